"""Where SQL's meaning, or SQLite's limits, differ from the language's."""

import pytest

from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import EvaluationError

JOINED = "relation both(v: json)  rule both(v) :- left{v: v}, right{v: v}."


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (True, 1),
        (False, 0),
        ("1", 1),
        ("true", True),
        ([True], [1]),
        ({"a": True}, {"a": 1}),
        ("a", "A"),
        ("a", "a "),
        ("a\0b", "a\0c"),
        ("a\0", "a"),
        ("\ud800", "\\ud800"),
        (2**53, 2**53 + 1),
        (2**63 - 1, 2.0**63),
        (0.3, 0.1 + 0.2),
    ],
    ids=ascii,
)
def test_values_join_only_with_themselves(shadow_of, left, right):
    shadow = shadow_of(JOINED)
    shadow.see("left", v=left)
    shadow.see("right", v=right)
    assert shadow.shown("both") == []
    shadow.see("right", v=left)
    assert shadow.shown("both") == [show(left)]


def test_the_order_of_keys_means_nothing(shadow_of):
    shadow = shadow_of(JOINED)
    shadow.see("left", v={"a": 1, "b": 2})
    shadow.see("right", v={"b": 2, "a": 1})
    assert shadow.shown("both") == ['{"a": 1, "b": 2}']


def test_null_in_a_row_joins_with_null(shadow_of):
    shadow = shadow_of("""
        relation a(v: json)  relation b(v: json)
        rule a(v) :- v in [null, 1, true].
        rule b(v) :- a(v), a(v), not v == 1.
    """)
    assert shadow.shown("b") == ["null", "true"]


def test_arithmetic_is_not_sqls(shadow_of):
    shadow = shadow_of("relation r(q: float, m: int)  rule r(a / b, a % b) :- pair{a: a, b: b}.")
    shadow.see("pair", a=7, b=2)
    shadow.see("pair", a=-7, b=2)
    with pytest.raises(EvaluationError, match="division by zero"):
        shadow.see("pair", a=1, b=0)
    assert shadow.shown("r") == ["-3.5, 1", "3.5, 1"]


def test_a_sum_is_exact_and_numbers_are_not_ordered_as_text(shadow_of):
    shadow = shadow_of("""
        relation r(total: float, most: float)
        rule r(total, most) :- total = sum(x) { n{x: x} }, most = max(x) { n{x: x} }.
    """)
    for x in (10**16, 0.5, 9, 0.25, -(10**16)):
        shadow.see("n", x=x)
    assert shadow.shown("r") == ["9.75, 10000000000000000"]


def test_names_keep_their_case_and_may_be_sqls_own(shadow_of):
    shadow = shadow_of("""
        relation order(select: int, SELECT: int)  relation Order(rowid: int)  relation sqlite_master(whole: int)
        rule order(1, 2).
        rule Order(b) :- order(_, b).
        rule sqlite_master(a) :- order(a, _).
    """)
    assert [shadow.shown(name) for name in ("order", "Order", "sqlite_master")] == [["1, 2"], ["2"], ["1"]]


def test_quotes_stay_text(shadow_of):
    shadow = shadow_of(r"""
        relation said(text: text)  relation hit()
        rule said(t) :- say{text: t}.
        rule hit() :- said("it's \"?\"; -- %").
    """)
    shadow.see("say", text='it\'s "?"; -- x')
    assert shadow.rows("hit") == set()
    shadow.see("say", text='it\'s "?"; -- %')
    assert shadow.rows("hit") == {()}


def test_no_columns(shadow_of):
    shadow = shadow_of("""
        relation lit()  relation dark()  relation pings(n: int)
        rule assert lit() :- on up{}.
        rule retract lit() :- on down{}.
        rule dark() :- not lit().
        rule pings(n) :- n = count { up{} }.
    """)
    assert shadow.see("up").changes == {
        ("lit", ()): True,
        ("dark", ()): False,
        ("pings", (0,)): False,
        ("pings", (1,)): True,
    }
    shadow.see("up")
    shadow.see("down")
    assert (shadow.rows("lit"), shadow.rows("dark"), shadow.rows("pings")) == (set(), {()}, {(2,)})


def test_more_sources_than_sqlite_can_join(shadow_of):
    hops = ", ".join(f"next(x{i}, x{i + 1})" for i in range(100))
    shadow = shadow_of(f"""
        relation next(a: int, b: int)  relation far(a: int, b: int)
        rule next(a, (a + 1) % 3) :- a in [0, 1, 2].
        rule far(x0, x100) :- {hops}.
    """)
    assert shadow.rows("far") == {(0, 1), (1, 2), (2, 0)}


@pytest.mark.slow
def test_more_columns_than_sqlite_can_hold(shadow_of):
    width = 2100
    columns, zeros = ", ".join(f"c{i}: int" for i in range(width + 2)), ", ".join("0" * width)
    shadow = shadow_of(f"""
        relation wide({columns})  relation small(n: int)  relation r(what: text, n: int)
        rule small(n) :- n in [2, 3].
        rule wide({zeros}, a, b) :- a in [1, 2], b in [1, 5].
        rule r("same", a) :- wide({zeros}, a, a).
        rule r("joined", a) :- wide({zeros}, a, 5), small(a).
        rule r("absent", a) :- small(a), not wide({zeros}, a, _).
    """)
    assert shadow.rows("r") == {("same", 1), ("joined", 2), ("absent", 3)}
