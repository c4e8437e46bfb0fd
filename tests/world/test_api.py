import json
import subprocess
import sys

import pytest

import pytest_isplay as isplay
from tests.support.harness import REPOSITORY, line

REFUNDS = REPOSITORY / "tests/refunds"
REVIEW = [json.loads(text) for text in (REFUNDS / "fixtures/review.jsonl").read_text().splitlines()]


@pytest.fixture
def world():
    return isplay.load(REFUNDS).world()


def test_production_gets_what_the_tests_get(world):
    steps = [world.append(observation) for observation in REVIEW]
    assert world.snapshot() == json.loads((REFUNDS / "fixtures/review.expected.json").read_text())
    assert [step.head for step in steps if not step.accepted] == [7]
    assert steps[6].violations == [isplay.Violation("within_price", {"o": "o-1", "total": 13000})]
    (effect,) = [effect for step in steps for effect in step.effects]
    assert (effect.tool, effect.args) == ("pay_refund", {"request": "r-1", "order": "o-1", "cents": 9000})
    effect.args["note"] = "added by the caller"
    assert effect.id == "03033af2f4bb402262d58c4ae2217384"
    assert world.query("refundable", {"customer": "ada"}, caller="support") == [{"order": "o-1", "left": 3000}]


def test_production_never_imports_pytest():
    code = f"""
import sys, pytest_isplay as isplay
for name in isplay.__all__: getattr(isplay, name)
isplay.load({str(REFUNDS)!r}).world().append({REVIEW[0]!r})
print([name for name in ("pytest", "_pytest", "pluggy", "click") if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_flat_event_and_python_values_are_observations_too(world):
    world.append({"kind": "shop.order", "id": "o-1", "customer": "ada", "cents": 12.0})
    assert repr(world.facts("order")) == "[{'id': 'o-1', 'customer': 'ada', 'cents': 12}]"


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ([], "is an object, not a list"),
        ({"type": "x"}, 'kind_field = "type"'),
        ({"kind": 3}, "must be text"),
        (line("policy.changed", auto_limit_cents=float("nan")), "at /payload/auto_limit_cents is nan"),
        (line("policy.changed", auto_limit_cents="9"), "doesn't fit `cents: int`"),
        ({"kind": "shop.order", "payload": "text"}, "this payload is text"),
    ],
)
def test_an_observation_that_raises_leaves_the_world_as_it_was(world, observation, message):
    world.append(REVIEW[0])
    before = world.snapshot()
    with pytest.raises(isplay.IsplayError, match=message):
        world.append(observation)
    assert (world.head, world.snapshot()) == (1, before)


def test_a_misspelt_relation_gets_a_suggestion(world):
    with pytest.raises(isplay.IsplayError, match="Did you mean `order`"):
        world.facts("orders")


@pytest.mark.parametrize(
    ("name", "params", "caller", "reason"),
    [
        ("refundible", {"customer": "ada"}, "support", "unknown_query"),
        ("refundable", {"customer": "ada"}, "llm", "forbidden"),
        ("refundable", {}, None, "forbidden"),
        ("refundable", {}, "support", "bad_parameter"),
        ("refundable", {"customer": "ada", "more": 1}, "support", "bad_parameter"),
        ("refundable", {"customer": 7}, "support", "bad_parameter"),
        ("refundable", {"customer": object()}, "support", "bad_parameter"),
    ],
)
def test_a_denied_query_reads_no_fact(world, name, params, caller, reason):
    class Tripwire:
        def __getattr__(self, name):
            raise AssertionError(f"the evaluator's {name} was touched")

    world.evaluator = Tripwire()
    with pytest.raises(isplay.QueryDenied) as denial:
        world.query(name, params, caller=caller)
    assert denial.value.reason == reason
    with pytest.raises(AssertionError, match="query was touched"):
        world.query("refundable", {"customer": "ada"}, caller="support")


def test_loading_what_is_no_project_says_so(tmp_path):
    with pytest.raises(isplay.LoadError, match=r"no isplay\.toml"):
        isplay.load(tmp_path)
    with pytest.raises(isplay.LoadError, match="doesn't exist"):
        isplay.load(REFUNDS / "typo")
