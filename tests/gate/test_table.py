"""What verifies can be blessed, and the one place that teaches a redactor stays the only one."""

import re
from pathlib import Path

import pytest

import pytest_isplay
from pytest_isplay.gate import cases, table
from pytest_isplay.gate.outcomes import passed


@pytest.mark.parametrize("project", ["example_project/ledger", "tests/refunds"])
def test_verify_runs_every_check_that_bless_does(box, monkeypatch, project):
    ran = []
    for name in [name for name in vars(table) if name.startswith("check_")]:
        monkeypatch.setattr(table, name, lambda *_, name=name: ran.append(name) or passed())
    monkeypatch.setattr(cases, "check_query", lambda *_, **__: ran.append("check_sidecar") or passed())
    box.copy(project).pytest("fixtures", "--isplay-verify")
    verified, ran[:] = set(ran), []
    box.pytest("fixtures", "--bless", "--all", "-k", "golden")
    parts_of_others = {"check_written_secrets", "check_repeats", "check_scout_survives"}
    assert verified == set(ran) - parts_of_others
    assert len(verified) >= 9


def test_only_one_module_teaches_a_redactor():
    root = Path(pytest_isplay.__file__).parent
    sources = {path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in root.rglob("*.py")}
    assert [name for name, text in sources.items() if re.search(r"redactor\.learn\b", text)] == ["gate/secrets.py"]
