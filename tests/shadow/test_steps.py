"""What a step means, with the right values written out."""

from contextlib import closing

import pytest

from pytest_isplay.model.diagnostics import EvaluationError
from pytest_isplay.model.evaluator import EffectRecord, Event
from pytest_isplay.model.limits import LimitError, Limits
from pytest_isplay.rules.package import load_package
from pytest_isplay.shadow.evaluator import Shadow

KEYED = """
    relation r(k: text, v: int) key(k)
    rule assert r(k, v) :- on change{k: k, add: vs}, v in vs.
    rule retract r(k, v) :- on change{k: k, remove: vs}, v in vs.
"""
CALLS = """
    relation intent.call(id: int) effect {}
    rule assert intent.call(id) :- on want{{id: id}}.
    rule retract intent.call(id) :- on forget{{id: id}}.
    guard refused() never tool.result{{output: "bad"}}, effect.call(_, "succeeded").
"""


@pytest.mark.parametrize(
    ("add", "remove", "kept", "contradicted"),
    [
        ([2], [], [2], []),
        ([2, 2], [1], [2], []),
        ([], [1], [], []),
        ([], [9], [1], []),
        ([2, 3], [1], [1], [2, 3]),
        ([1], [1], [1], [1]),
        ([2], [2], [1], [2]),
        ([2], [1, 2], [], [2]),
    ],
)
def test_changes_to_a_key_apply_together(shadow_of, add, remove, kept, contradicted):
    shadow = shadow_of(KEYED)
    shadow.see("change", k="a", add=[1])
    did = shadow.see("change", k="a", add=add, remove=remove)
    assert shadow.rows("r") == {("a", v) for v in kept}
    assert sorted(did.contradictions) == [("r", ("a", v)) for v in contradicted]


def test_patterns(shadow_of):
    shadow = shadow_of("""
        relation r(what: text, head: int)
        rule r("present", h) :- e{v: _, $head: h}.
        rule r("null", h) :- e{v: null, $head: h, $source: "desk"}.
        rule r("twice", h) :- e{v.0: x, v.1: x, $head: h}.
    """)
    for payload in ({}, {"v": None}, {"v": [1, True]}, {"v": [1, 1]}, {"v": {"0": 2, "1": 2}}, {"v": "aa"}):
        shadow.see("e", **payload)
    assert shadow.rows("r") == {("null", 2), ("twice", 4), ("twice", 5), *(("present", h) for h in (3, 4, 5, 6))}


def test_an_atom_of_the_wrong_type_errs_even_if_nothing_would_join(shadow_of):
    shadow = shadow_of("relation a(n: int)  relation b()  rule a(n) :- x{n: n}.  rule b() :- e{n: n, ok: true}, a(n).")
    shadow.see("e", n="1", ok=False)
    with pytest.raises(EvaluationError, match=r'"1" \(text\)'):
        shadow.see("e", n="1", ok=True)


def test_an_inner_error_counts_only_where_the_outer_binding_gets_there(shadow_of):
    shadow = shadow_of("""
        relation r(n: int)
        rule r(n) :- e{n: n, items: items}, n > 0, not { x in items, 6 / x > 0 }.
        guard any(n) never e{n: n}, n > 1.
    """)
    shadow.see("e", n=0, items=[1, 0])
    with pytest.raises(EvaluationError, match="division by zero"):
        shadow.see("e", n=2, items=[1, 0])
    assert shadow.see("e", n=2, items=[]).violations == [("any", (2,))]
    assert shadow.see("e", n=1, items=[-1]).changes == {("r", (1,)): True}


def statuses(shadow):
    return [(effect.head, effect.occurrence, effect.status) for effect in shadow.effects()]


@pytest.mark.parametrize(("effect_class", "again"), [("write", []), ("read", [(9, 2, "requested")])])
def test_the_life_of_an_effect(shadow_of, effect_class, again):
    shadow = shadow_of(CALLS.format(effect_class))
    assert shadow.see("want", id=1).opened == [EffectRecord(1, "call", (1,), "requested", 1)]
    shadow.see("forget", id=1)
    assert shadow.rows("effect.call") == {(1, "withdrawn")}
    assert shadow.see("want", id=1).opened == []
    shadow.see("tool.result", tool="call", args={"id": 1}, status="unknown")
    shadow.see("forget", id=1)
    assert shadow.see("tool.result", tool="call", args={"id": 1}, status="ok", output="bad").violations
    assert statuses(shadow) == [(1, 1, "reconcile_required")]
    shadow.see("tool.result", tool="call", args={"id": 1}, status="error")
    shadow.see("tool.result", tool="call", args={"id": 1}, status="ok")
    shadow.see("want", id=1)
    assert statuses(shadow) == [(1, 1, "failed"), *again]


@pytest.mark.parametrize(
    "result",
    [{"args": {"id": True}}, {"args": {"id": 1, "more": 1}}, {"args": [1]}, {}, {"tool": [], "args": {"id": 1}}],
)
def test_a_result_for_something_else_settles_nothing(shadow_of, result):
    shadow = shadow_of(CALLS.format("write"))
    shadow.see("want", id=1)
    shadow.see("tool.result", **{"tool": "call", "status": "ok"} | result)
    assert statuses(shadow) == [(1, 1, "requested")]


def test_catching_up_replaces_rows_adds_atoms_and_copies_the_effects(shadow_of):
    shadow = shadow_of(CALLS.format("write") + "relation wants(n: int)  rule wants(n) :- n = count { want{} }.")
    shadow.see("want", id=1)
    theirs = EffectRecord(2, "call", (7,), "requested", 1)
    history = [Event(head, "want", {"id": 7}, {}, [("want", {"id": 7})]) for head in (1, 2)]
    shadow.catch_up({"intent.call": [(7,)]}, history, [theirs])
    assert (shadow.rows("wants"), shadow.rows("intent.call")) == ({(3,)}, {(7,)})
    did = shadow.see("tool.result", tool="call", args={"id": 7}, status="ok")
    assert did.changes == {("effect.call", (7, "requested")): False, ("effect.call", (7, "succeeded")): True}
    assert theirs.status == "requested"


def test_deep_recursion_leaves_with_its_support(shadow_of):
    shadow = shadow_of("""
        relation last(n: int) key()  relation reached(n: int)
        rule assert last(n) :- on limit{n: n}.
        rule reached(0).
        rule reached(n + 1) :- reached(n), last(most), n < most.
    """)
    shadow.see("limit", n=500)
    assert shadow.rows("reached") == {(n,) for n in range(501)}
    shadow.see("limit", n=1)
    assert shadow.rows("reached") == {(0,), (1,)}


def test_endless_recursion_is_stopped(shadow_of):
    rules = "relation up(n: int)  rule up(n) :- go{n: n}.  rule up(n + 1) :- up(n)."
    shadow = shadow_of(rules, limits=Limits(rows_per_observation=50))
    with pytest.raises(LimitError, match="rows_per_observation"):
        shadow.see("go", n=0)
    assert shadow.rows("up") == set()


def test_an_error_at_head_0(shadow_of):
    with pytest.raises(EvaluationError, match="division by zero"):
        shadow_of("relation r(n: float)  rule r(1 / n) :- n = count { e{} }.")


def test_a_query_errs_only_when_asked(shadow_of):
    shadow = shadow_of("query share(parts: int) -> (each: float) :- e{n: n}, each = n / parts.")
    shadow.see("e", n=3)
    assert shadow.query("share", (2,)) == {(1.5,)}
    with pytest.raises(EvaluationError, match="division by zero"):
        shadow.query("share", (0,))


def test_a_guard_is_asked_again_after_it_rejected_and_after_catching_up(shadow_of):
    shadow = shadow_of("relation r(v: int)  rule assert r(v) :- on put{v: v}.  guard small(v) never r(v), v > 9.")
    assert [shadow.see("put", v=10).violations for _ in range(2)] == [[("small", (10,))]] * 2
    assert not shadow.see("other").violations
    shadow.catch_up({"r": [(11,)]}, [], [])
    assert [shadow.see("other").violations for _ in range(2)] == [[("small", (11,))]] * 2


def test_a_stratum_follows_what_it_reads_at_any_depth(shadow_of):
    shadow = shadow_of("""
        relation known(v: int)  relation open(n: int)
        rule known(v) :- v in [1, 2].
        rule open(n) :- n = count { known(v), not done{v: v} }.
        guard some() never open(0).
    """)
    shadow.see("done", v=1)
    assert shadow.see("done", v=2).violations
    shadow.see("other")
    assert shadow.shown("open") == ["1"]
    shadow.catch_up({}, [Event(4, "done", {"v": 2}, {}, [("done", {"v": 2})])], [])
    assert (shadow.shown("known"), shadow.shown("open")) == (["1", "2"], ["0"])


def test_shadows_of_one_package_share_nothing_though_a_database_is_used_again():
    package = load_package({"x.rules": "relation n(n: int)  rule n(n) :- n = count { tick{} }."})
    tick = Event(1, "tick", {}, {}, [("tick", {})])
    with closing(Shadow(package)) as first:
        first.step(tick)
    first.close()
    with closing(Shadow(package)) as second, closing(Shadow(package)) as third:
        second.step(tick)
        third.step(tick)
        assert second.rows("n") == third.rows("n") == {(1,)}
