import importlib
import pkgutil

import pytest

import pytest_isplay

pytest.register_assert_rewrite("tests.support")

# Tests run copies of these projects. Running them here would leave their modules in this process.
collect_ignore = ["formats/1", "refunds"]

# pytester forgets whatever an in-process run imports. Importing it all first keeps classes identical across runs.
for module in pkgutil.walk_packages(pytest_isplay.__path__, "pytest_isplay."):
    if not module.name.endswith("__main__") and ".adapters." not in module.name:
        importlib.import_module(module.name)
for name in ("deepdiff", "asyncio", "concurrent.futures.thread"):
    importlib.import_module(name)


@pytest.fixture
def box(pytester, monkeypatch):
    from tests.support.harness import Box

    for name in ("CI", "GITHUB_ACTIONS", "PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_XDIST_TESTRUNUID"):
        monkeypatch.delenv(name, raising=False)  # They describe this run, not the one under test.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:randomly -p no:asyncio")  # test_coexistence.py turns them back on.
    return Box(pytester)


@pytest.fixture
def refunds(box):
    """A box that holds the refunds project."""
    return box.copy("tests/refunds")
