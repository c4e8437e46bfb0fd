"""A format from an installed package, which is the manual's example."""

import json
import re
import sys
from pathlib import Path

import pytest

from pytest_isplay.importers.registry import installed_formats
from tests.support.harness import REPOSITORY

MANUAL = (REPOSITORY / "docs/import.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"file: helpdesk_logs.py -->\n```python\n(.*?)```", MANUAL, re.DOTALL)[1]
TICKET = {"ticket": 1, "turns": [{"by": by, "text": "Hi"} for by in ("customer", "robot", "bot")]}


@pytest.fixture
def install(tmp_path, monkeypatch):
    def installed(source):
        (tmp_path / "site/helpdesk-1.dist-info").mkdir(parents=True)
        (tmp_path / "site/helpdesk-1.dist-info/METADATA").write_text("Name: helpdesk\nVersion: 1\n")
        (tmp_path / "site/helpdesk-1.dist-info/entry_points.txt").write_text("[isplay]\nhelpdesk = helpdesk_logs\n")
        (tmp_path / "site/helpdesk_logs.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path / "site")
        installed_formats.cache_clear()

    yield installed
    sys.modules.pop("helpdesk_logs", None)
    installed_formats.cache_clear()


def test_it_is_detected_and_may_be_named(install, imported):
    install(EXAMPLE)
    log = imported([TICKET, TICKET], "--format", "helpdesk")
    assert (log.runs, log.left_out) == ([[("user", "Hi"), ("assistant", "Hi")]] * 2, {"turn by robot": 2})


@pytest.mark.parametrize(
    ("edit", "second", "message"),
    [
        (("", ""), {"ticket": 2}, "log.jsonl:2: the format `helpdesk` raised KeyError"),
        (("", ""), {"a": 1}, "log.jsonl:2: the log is mixed: this record is in no known format"),
        (("in records:", "in [next(records)]:"), TICKET, "log.jsonl:2: the format `helpdesk` stopped before"),
        (("yield [", "yield from ["), TICKET, "log.jsonl:1: the format `helpdesk` yielded no list"),
        (('"helpdesk", ', ""), TICKET, "Return `(name, recognises, runs)`"),
        (("import pluggy", "import no_such_module"), TICKET, "raised ModuleNotFoundError"),
    ],
)
def test_its_mistakes_are_reported_as_its_own(install, isplay, edit, second, message):
    install(EXAMPLE.replace(*edit))
    Path("log.jsonl").write_text(f"{json.dumps(TICKET)}\n{json.dumps(second)}\n")
    result = isplay("import", "log.jsonl", "-o", "out")
    assert (result.exit_code, Path("out").exists()) == (1, False)
    assert message in result.stderr
