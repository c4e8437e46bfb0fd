import compileall
import gc
import importlib
import os
import pkgutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import pytest_isplay

pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.support.http"]

CHILDREN = Path(__file__).parent / "support/children"

# Tests run copies of these projects. Running them here would leave their modules in this process.
collect_ignore = [
    "formats/1",
    "formats/1-clients",
    "formats/1-later",
    "formats/1-marked",
    "formats/1-steps",
    "formats/1-web",
    "refunds",
    "services",
]

gc.set_threshold(100_000)  # Each run in this process leaves thousands of objects, and one search serves for many.
compileall.compile_dir(pytest_isplay.__path__[0], quiet=1)  # Once for all processes, even with PYTHONDONTWRITEBYTECODE.

# pytester forgets whatever an in-process run imports. Importing it all first keeps classes identical across runs.
for module in pkgutil.walk_packages(pytest_isplay.__path__, "pytest_isplay."):
    if not module.name.endswith("__main__") and ".web.django" not in module.name:
        importlib.import_module(module.name)
for name in ("harness", "plugins", "servers", "stand_in"):
    importlib.import_module(f"tests.support.{name}")
for name in ("jsonpatch", "psutil", "asyncio", "concurrent.futures.thread", "sqlalchemy.orm"):
    with suppress(ModuleNotFoundError):
        importlib.import_module(name)


def pytest_itemcollected(item):
    if item.path.parent.name in ("browser", "frameworks"):  # They need what only `tox -e slow` installs.
        item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # What there is by now stays to the end.


@pytest.fixture(autouse=True)
def no_replay_stays_open():
    """It would guard, and fail, every later test."""
    from pytest_isplay.sandbox.scope import open_replays, own_scope

    yield
    left, open_replays[:] = len(open_replays), []
    own_scope.set(None)
    assert not left


@pytest.fixture(scope="session")
def bytecode(tmp_path_factory):
    """Where PYTHONDONTWRITEBYTECODE is set, each process that a test starts would compile every plugin."""
    if not sys.dont_write_bytecode:
        return
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    subprocess.run(command, cwd=tmp_path_factory.mktemp("empty"), env=environment, capture_output=True, check=False)


@pytest.fixture
def box(pytester, monkeypatch, request, bytecode):
    from tests.support.harness import Box
    from tests.support.plugins import STAND_IN, options_for, start_quickly
    from tests.support.stand_in import stand_in

    if not request.node.get_closest_marker("fresh_processes"):
        stand_in(monkeypatch)
    for name in ("CI", "GITHUB_ACTIONS", "PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_XDIST_TESTRUNUID"):
        monkeypatch.delenv(name, raising=False)  # They describe this run, not the one under test.
    is_service = request.node.path.name.endswith(("services.py", "test_django.py", "test_docs.py"))
    options = options_for("django") if is_service else options_for()
    if request.node.get_closest_marker("stand_in"):
        options = " ".join([options, *STAND_IN])
        monkeypatch.syspath_prepend(CHILDREN)
    monkeypatch.setenv("PYTEST_ADDOPTS", options)
    monkeypatch.setenv("PYTHONPATH", str(CHILDREN), prepend=os.pathsep)
    start_quickly(monkeypatch)
    return Box(pytester)


@pytest.fixture
def refunds(box):
    """A box that holds the refunds project."""
    return box.copy("tests/refunds")


@pytest.fixture
def server():
    from tests.support.servers import counting_server

    with counting_server() as running:
        yield running


@pytest.fixture(scope="session")
def empty_cluster():
    from tests.support.servers import postgres_cluster

    with postgres_cluster() as folder:
        yield folder


@pytest.fixture
def postgres(empty_cluster):
    from tests.support.servers import postgres_server

    with postgres_server(empty_cluster) as port:
        yield port
