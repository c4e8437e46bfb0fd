import flask  # noqa: F401 - pytester would forget it after each run
import pytest
import sqlalchemy.dialects.sqlite  # noqa: F401

EXPECTED = "fixtures/a.expected.json"


@pytest.fixture
def site(box):
    """`site(source, *lines)` writes a project whose application is `app` in that source."""

    def write(source, *lines, settings="", conftest=""):
        lines = [{"kind": line} if isinstance(line, str) else line for line in lines]
        files = {"shop.py": source, "isplay.toml": f'app = "shop:app"\n{settings}', "fixtures/a.jsonl": lines}
        return box.write(files | {"conftest.py": conftest})

    return write


@pytest.fixture
def blessed(box):
    """`blessed()` blesses it, sees it pass, and gives its outputs and its state."""

    def bless(**options):
        box.pytest("--bless", changes=[EXPECTED], **options)
        box.pytest(passed=1, **options)
        content = box.json(EXPECTED)
        return [output["value"] for output in content["outputs"]], content["state"]

    return bless
