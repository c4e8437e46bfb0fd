import json
import random

import pytest

from pytest_isplay.corpus.coverage import merge_coverage
from tests.support.harness import line

RULES = """
relation door(name: text) key(name)
relation lit(name: text)
relation started()
rule started().
rule assert door(d) :- on opened{door: d}.
rule assert door(d) :- on opened{door: d, hard: true}.
rule retract door(d) :- on closed{door: d}.
rule lit(d) :- door(d).
rule lit(d) :- door(d), d == "a".
rule lit(d) :- door(d), d == "vault".
guard no_vault(d) never door(d), d == "vault".
guard no_roof(d) never door(d), d == "roof".
invariant sane(d) never door(d), not lit(d).
query doors() -> (name: text) allow "guard" :- door(name).
query lights() -> (name: text) allow "guard" :- lit(name).
"""
CHECKS = [
    {"name": "none", "query": "doors", "caller": "guard", "rows": []},
    {"name": "denied", "query": "lights", "denied": "forbidden"},
]
SAVE = """
import json, pathlib
from pytest_isplay.plugin.reporters.coverage import coverage_of

def pytest_terminal_summary(config):
    pathlib.Path("coverage.json").write_text(json.dumps(coverage_of(config)))
"""


@pytest.fixture
def doors(box):
    box.write(
        {
            "isplay.toml": "",
            "doors.rules": RULES,
            "fixtures/a.jsonl": [line("opened", door="a", hard=True), line("closed", door="a")],
            "fixtures/a.queries.json": {"checks": CHECKS},
            "fixtures/b.jsonl": [line("opened", door="vault", rejected_by="no_vault")],
        }
    )
    box.pytest("--bless", changes=...)
    return box


def section(run):
    lines = list(filter(None, run.stdout.split(" isplay coverage ")[1].splitlines()[1:]))
    return lines[: next(at for at, text in enumerate(lines) if text.startswith("="))]


def test_what_is_dead_is_named_by_file_and_line(doors):
    # Lines 6 and 9 only repeat another rule's row, which later leaves. Line 10 fires only in a rejected step.
    assert section(doors.pytest("--isplay-cov")) == [
        "72.7% covered: 6 of 7 rules, 1 of 2 guards, 1 of 2 queries",
        "  doors.rules:10: never fired: rule lit(d)",
        "  doors.rules:12: never tripped: guard no_roof(d)",
        "  doors.rules:15: never checked: query lights() -> (name: text)",
    ]


@pytest.mark.slow
def test_it_is_the_same_under_xdist(doors):
    pytest.importorskip("xdist")
    doors.write({"conftest.py": SAVE})
    alone = doors.pytest("--isplay-cov", changes=["coverage.json"])
    spread = doors.pytest("--isplay-cov-fail-under=73", "-n2", process=True, exits=1, changes=[])
    assert section(spread) == [*section(alone), "FAILED: coverage is 72.7%, below 73%"]


def test_shards_merge_to_the_whole_in_any_order(doors):
    doors.write({"conftest.py": SAVE})

    def measured(*args):
        doors.pytest("--isplay-cov", *args, changes=...)
        return doors.json("coverage.json")

    shards = [part for choice in ("b.jsonl", "a.jsonl and golden", "query") for part in measured("-k", choice)]
    assert [shard["complete"] for shard in shards] == [False] * 3
    random.Random(1).shuffle(shards)
    whole = measured()
    assert whole[0]["complete"]
    assert json.dumps(merge_coverage([*merge_coverage(shards[:2]), shards[2]])) == json.dumps(whole)


def test_the_threshold_gates(doors):
    doors.pytest("--isplay-cov-fail-under=72.7", says="72.7% covered", never_says="FAILED")
    doors.pytest("--isplay-cov-fail-under=72.8", exits=1, says="FAILED: coverage is 72.7%, below 72.8%", passed=4)
    doors.pytest("--isplay-cov-fail-under=101", exits=4, says="from 0 to 100")
    doors.pytest("--isplay-cov-fail-under=nan", exits=4, says="from 0 to 100")


@pytest.mark.parametrize(("args", "whole"), [(["fixtures/b.jsonl"], 1), (["-k", "golden"], 1), (["-k", "none"], 0)])
def test_a_partial_run_says_so(doors, args, whole):
    doors.pytest("--isplay-cov", *args, says=f"only part of the corpus ran: {whole} of 2 fixtures in full")


def test_a_replay_that_fails_covers_nothing(doors):
    doors.write({"fixtures/c.jsonl": [line("opened", door="roof", rejected_by="no_roof"), line("opened", door=7)]})
    doors.pytest("--isplay-cov", exits=1, says=["never tripped: guard no_roof", "2 of 3 fixtures in full"])


def test_a_threshold_never_passes_for_nothing(box):
    box.copy("example_project/ledger")
    box.pytest("--isplay-cov", says="no rule coverage: the project has its own evaluator")
    box.pytest("--isplay-cov-fail-under=0", exits=1, says="FAILED: 0% is required, but no rule coverage was measured")


@pytest.mark.slow
def test_the_example_is_fully_covered(box):
    box.copy("example_project").pytest(
        "--isplay-cov-fail-under=100", "fixtures", "ledger", says=["100% covered", "ledger: no rule coverage"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(("choice", "complete"), [("", True), ("delivered", False)])
def test_a_project_with_only_an_agent_is_complete_when_that_ran(box, choice, complete):
    run = box.copy("example_project/agent").isplay("test", "--json", "--cov", "-k", choice, process=True)
    assert [coverage["complete"] for coverage in run.json["coverage"]] == [complete]
