"""With rules alone, the shadow and the proofs run in the fresh processes. With mappers they run in pytest's."""

import json
import os

import pytest

from pytest_isplay.engine import tallies
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.proofs import audit
from tests.support.harness import line

RULES = """
relation item(id: int)  relation total(n: int)  relation _held(password: text, n: int)
rule assert item(i) :- on put{id: i}.
rule total(n) :- n = sum(i) { item(i) }.
rule _held(v, n) :- put{v: v}, total(n).
"""
MAPPER = """
import pytest_isplay as isplay

@isplay.mapper("put", emits=["put"])
def put(observation):
    return isplay.Atom("put", observation["payload"])
"""
MISADD = "from pytest_isplay.engine import tallies; tallies.rounded = lambda total: total + (total == 3)"
IN_THE_PROOFS = "import os; from pytest_isplay.proofs import audit; audit.provenance_problems = lambda history: "
UNPROVED = IN_THE_PROOFS + """(1, [history.timeline.problem(1, "a step doesn't follow")])"""
HIDDEN = "plum" + "-harbour-71"


@pytest.fixture
def rules(box):
    timeline = [line("put", id=1, v=HIDDEN), line("put", id=2)]
    return box.write({"isplay.toml": "", "x.rules": RULES, "fixtures/a.jsonl": timeline})


@pytest.mark.slow
@pytest.mark.fresh_processes
@pytest.mark.parametrize(
    ("fault", "item", "says"),
    [
        (MISADD, "shadow", ["a.jsonl:2: the engine and its shadow disagree", "only the shadow has the row total(3)"]),
        (UNPROVED, "provenance", "a.jsonl:1: a step doesn't follow"),
        (IN_THE_PROOFS + "os._exit(9)", "provenance", "the replay made its process exit, with status 9"),
    ],
    ids=["disagreement", "unproved", "cut-short"],
)
def test_what_goes_wrong_in_a_fresh_process_fails_its_check_and_refuses_bless(rules, monkeypatch, fault, item, says):
    rules.write({"planted/sitecustomize.py": fault})
    monkeypatch.setenv("PYTHONPATH", str(rules.path / "planted"), prepend=os.pathsep)
    for options in (["--isplay-verify", f"fixtures/a.jsonl::{item}"], ["--bless"]):
        rules.pytest(*options, process=True, exits=1, says=says, never_says=HIDDEN, failed=1)


def test_with_mappers_both_still_refuse(rules, monkeypatch):
    rules.write({"isplay.toml": "mappers = ['maps.py']", "maps.py": MAPPER})
    with monkeypatch.context() as patch:
        patch.setattr(tallies, "rounded", lambda total: total + (total == 3))
        rules.pytest("--bless", exits=1, says="refused: engines_disagree", never_says=HIDDEN)
    monkeypatch.setattr(audit, "provenance_problems", lambda _: (1, [Diagnostic("a step doesn't follow")]))
    rules.pytest("--bless", exits=1, says="refused: check_failed")


@pytest.mark.fresh_processes
def test_working_a_timeline_ahead_mixes_nothing_up(box):
    timelines = {f"fixtures/{name}.jsonl": [line("put", id=number)] for number, name in enumerate("abcde", 1)}
    box.write({"isplay.toml": "", "x.rules": RULES, **timelines})
    box.write({"fixtures/b.jsonl": '{"kind": ', "fixtures/d.jsonl": "#@mark skip\n" + box.read("fixtures/d.jsonl")})
    written = [f"fixtures/{name}.expected.json" for name in "ace"]
    box.pytest("--bless", exits=1, says="b.jsonl:1:", changes=written, passed=3, failed=1, skipped=1)
    assert [box.json(name)["facts"]["total"] for name in written] == [[{"n": 1}], [{"n": 3}], [{"n": 5}]]


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_a_timeline_that_a_hook_writes_just_in_time_is_blessed_as_written(rules):
    hook = f"""
def pytest_runtest_setup(item):
    if item.path.name == "b.jsonl":
        item.path.write_text({json.dumps(line("put", id=7))!r} + "\\n")
"""
    rules.write({"conftest.py": hook, "fixtures/b.jsonl": [line("put", id=1)]})
    rules.pytest("--bless", changes=["fixtures/a.expected.json", "fixtures/b.expected.json", "fixtures/b.jsonl"])
    assert rules.json("fixtures/b.expected.json")["facts"]["total"] == [{"n": 7}]
