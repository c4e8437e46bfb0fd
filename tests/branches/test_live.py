"""What may run, shown with tools that note each call."""

import pytest

from tests.support.harness import line

TOOLS = """
from pathlib import Path

def note(name):
    with Path(__file__).with_name("ran.txt").open("a") as file:
        file.write(name + " ")

async def lookup(id):
    note("lookup")
    print("looking")
    return {"units": 1 // len(id)}

def ship(id):
    note("ship")

def audit(id):
    note("audit")
"""
SETTINGS = """
[tools.lookup]
call = "tools:lookup"
[tools.ship]
effect = "read"  # The rules know better.
call = "tools:ship"
[tools.audit]
call = "tools:audit"
"""
POLICIES = ["pause-for-fixture", "recorded-only", "blocked", "live-readonly"]


@pytest.fixture
def shop(shop):
    shop.box.write({"isplay.toml": SETTINGS, "tools.py": TOOLS, "ran.txt": ""})
    return shop


def resume_live(shop, monkeypatch, *options, **expected):
    with monkeypatch.context() as outside:
        outside.delenv("PYTEST_CURRENT_TEST")
        outside.delenv("PYTEST_VERSION", raising=False)
        return shop.box.isplay("replay", "resume", shop.id, "--live", *options, **expected)


def test_harmless_tools_run_until_a_mutating_call(shop, monkeypatch):
    shop.branch(shop.other_item, policy="live-readonly", trials=2)
    resumed = resume_live(shop, monkeypatch, "--json", exits=1, changes=...).json
    assert shop.box.read("ran.txt") == "lookup "
    assert resumed["not_run"] == ["`ship` is of class `external_mutation`, and a mutating tool is never run."]
    saved = shop.box.json(*resumed["written"])
    assert (saved["provenance"], saved["output"]) == ("live_readonly", {"units": 1})
    shop.add("ship", "sent", "--scope", "branch")
    resume_live(shop, monkeypatch, says="b#2: ok")


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("cause", [line("suspicion", id="z"), line("tool.call", tool="ship", args={"id": "z"})])
def test_nothing_runs_a_mutating_or_unclassified_tool(shop, monkeypatch, policy, cause):
    shop.branch({"head": 4, "insert": [cause]}, policy=policy)
    shop.fixture(toolName=cause["payload"].get("tool", "audit"), matcher={"id": "y"}, sideEffectClass="read")
    resume_live(shop, monkeypatch, exits=1 if policy == "live-readonly" else 2)


def test_nothing_runs_under_pytest_or_without_the_flag(shop):
    shop.branch(shop.other_item, policy="live-readonly")
    for options in ([], ["--bless"], ["--isplay-verify"]):
        shop.box.pytest("fixtures/t.jsonl::branch[b]", *options, exits=1, says="is paused")
    shop.box.isplay("replay", "resume", shop.id, exits=1)
    for process in (False, True):
        shop.box.isplay("replay", "resume", shop.id, "--live", process=process, exits=2, says="nothing runs live")


@pytest.mark.parametrize(
    ("item", "says", "ran"), [("", "ZeroDivisionError", ["ran.txt"]), ("[REDACTED:1]", "a mask", [])]
)
def test_a_failing_tool_or_a_masked_argument_saves_nothing(shop, monkeypatch, item, says, ran):
    shop.branch({"head": 4, "insert": [line("order", id=item)]}, policy="live-readonly")
    resume_live(shop, monkeypatch, exits=1, says=says, changes=ran)
