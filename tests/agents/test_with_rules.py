"""A project with rules and an agent: what the agent recomputes goes through the world."""

import pytest

from tests.support.harness import line

RULES = """
    relation approved(cents: int)
    relation paid(cents: int)
    relation intent.pay(cents: int) effect external_mutation
    relation intent.notify(cents: int) effect write

    rule assert approved(n) :- on order{cents: n}, n < 1000.
    rule intent.pay(n) :- approved(n).
    rule assert paid(n) :- on tool.result{tool: "pay", args.cents: n}.
    rule intent.notify(n) :- paid(n).
    invariant only_approved(n) never paid(n), not approved(n).
"""
AGENT = """
    import pytest_isplay as isplay

    @isplay.tool(effect="external_mutation")
    def pay(cents):
        raise SystemExit("this must never run")

    def handle(run):
        for order in run.inputs:
            if order["payload"].get("wanted", True):
                run.emit("reply", pay(order["payload"]["cents"]))
"""
PAY = {"tool": "pay", "args": {"cents": 5}}
TIMELINE = [
    line("order", cents=5),
    line("tool.call", **PAY),
    line("tool.result", **PAY, output="paid"),
    line("tool.result", tool="notify", args={"cents": 5}, output="sent"),
    {"kind": "reply", "payload": "paid", "emitted": True},
]
ID, FROZEN = "fixtures/a.jsonl::b", "fixtures/a@b.expected.json"


@pytest.fixture
def shop(box):
    box.write({"isplay.toml": 'agent = "till:handle"', "a.rules": RULES, "till.py": AGENT, "out.json": '"done"'})
    box.write({"fixtures/a.jsonl": TIMELINE}).pytest("--bless", changes=["fixtures/a.expected.json"], passed=2)
    return box


def with_branch(box, **changes):
    patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in changes.items()]
    branch = {"name": "b", "interventions": [{"head": 1, "patch": patch}] if patch else []}
    return box.write({"fixtures/a.branches.json": {"branches": [branch]}})


def add(box, tool):
    box.isplay("fixtures", "add", ID, "--tool", tool, "--file", "out.json", changes=...)


def test_with_no_intervention_it_is_exact(shop):
    assert with_branch(shop).isplay("replay", "metrics", ID, "--json").json["comparability"] == "exact"


def test_the_agents_call_answers_its_effect_and_other_effects_need_their_own_result(shop):
    with_branch(shop, cents=7)
    for tool in ("pay", "notify"):
        needed = shop.isplay("fixtures", "required", ID, "--json", exits=1).json["requirements"]
        assert [(need["toolName"], need["args"]) for need in needed] == [(tool, {"cents": 7})]
        add(shop, tool)
    shop.pytest("--bless", changes=[FROZEN], passed=3)
    frozen = shop.json(FROZEN)
    assert frozen["facts"]["paid"] == [{"cents": 7}]
    assert [(effect["tool"], effect["status"]) for effect in frozen["effects"]] == [
        ("pay", "succeeded"),
        ("notify", "succeeded"),
    ]
    assert (frozen["metrics"]["fixture_dependency_count"], frozen["agent"][-1]["payload"]) == (2, "done")
    test = f"""
        import dataclasses, pytest_isplay as isplay, till

        def test_it():
            with isplay.replay("fixtures/a.jsonl", "b") as run:
                till.handle(run)
            assert dataclasses.asdict(run.metrics) == {frozen["metrics"]}
    """
    shop.write({"test_it.py": test, "pytest.ini": "[pytest]\npythonpath = ."}).pytest("test_it.py", passed=1)


def test_an_effect_stays_open_once_the_agent_doesnt_make_its_call(shop):
    with_branch(shop, wanted=False).pytest("--bless", changes=[FROZEN], passed=3)
    assert [(effect["tool"], effect["status"]) for effect in shop.json(FROZEN)["effects"]] == [("pay", "requested")]


def test_a_recomputed_call_can_break_an_invariant(shop):
    add(with_branch(shop, cents=5000), "pay")
    shop.pytest(exits=1, passed=2, failed=1, says="breaks the invariant `only_approved`")


def test_a_timeline_that_isnt_the_agents_is_left_to_the_rules(shop):
    with_branch(shop).write({"fixtures/a.jsonl": TIMELINE[:1], "fixtures/a.expected.json": None})
    shop.pytest("--bless", "-rs", changes=..., passed=2, skipped=1, says="isn't a run of the agent")
    assert "agent" not in shop.json(FROZEN)
