import pytest

from pytest_isplay.model.diagnostics import EvaluationError
from pytest_isplay.proofs.support import RowSupport, supports
from pytest_isplay.world.rules_world import RulesWorld
from tests.support.histories import history_of, random_history, refunds_history
from tests.support.random_packages import query_params


def test_the_support_of_a_row_at_two_heads():
    history, order = refunds_history(), 'order("o-1", "ada", 12000)'
    absent = ['decision.refuted.receipt("o-1", _, _)']
    assert supports(history, "refundable", ("ada",), 5, ("o-1", 12000)) == [RowSupport([order], [0], absent)]
    assert supports(history, "refundable", ("ada",), 8, ("o-1", 3000)) == [
        RowSupport([order, 'refunded("o-1", "r-1", 9000)'], [1], absent)
    ]
    assert supports(history, "refundable", ("ada",), 8, ("o-1", 12000)) == []
    assert supports(history, "refundable", ("bob",), 8, ("o-1", 3000)) == []


def test_each_match_has_its_own_support():
    history = history_of("relation r(a: int, b: int) rule r(1, 3). rule r(1, 2). query q() -> (a: int) :- r(a, _).")
    assert [support.facts for support in supports(history, "q", (), 0, (1,))] == [["r(1, 2)"], ["r(1, 3)"]]


@pytest.mark.parametrize(
    ("condition", "spelt"),
    [
        ("not r(a, x, x)", "r(1, _, _)"),
        ("not r(a + 1, _, 7)", "r(2, _, 7)"),
        ('not e{ n:a,"odd key" : w, $source: "m"}', 'e{n: 1, "odd key": _, $source: "m"}'),
        ("not {r(a,b,_),b>a*2}", "{ r(1, b, _), b > (1 * 2) }"),
        ("not { e{v: v}, v.w == a, not r(a, a, a) }", "{ e{v: v}, v.w == 1, not { r(1, 1, 1) } }"),
        ('not { e{v: v}, x in v, starts_with(x, "a") }', '{ e{v: v}, x in v, starts_with(x, "a") }'),
    ],
)
def test_how_an_absence_is_spelt(condition, spelt):
    history = history_of(f"relation r(a: int, b: int, c: int) query q() -> (a: int) :- a = 1, {condition}.")
    assert supports(history, "q", (), 0, (1,))[0].absent == [spelt]


def test_every_row_of_a_random_query_has_support():
    supported = 0
    for history in map(random_history, range(40)):
        world = RulesWorld(history.rulebook)
        for observation in history.timeline.observations:
            world.append(observation)
        for name, query in history.package.queries.items():
            for params in query_params(query):
                try:
                    rows = world.evaluator.query(name, params)
                except EvaluationError:
                    continue
                assert all(supports(history, name, params, history.head, row) for row in rows)
                supported += len(rows)
    assert supported > 20
