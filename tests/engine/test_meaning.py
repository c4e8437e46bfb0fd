"""What the language means, case by case. test_against_shadow.py covers the combinations."""

import pytest

from pytest_isplay import EvaluationError, IsplayError
from pytest_isplay.model.values import same
from tests.support.harness import line
from tests.support.worlds import rows, world_of

FIELDS = {"n": 7, "t": "Ab", "yes": True, "none": None, "xs": [3, 1, 3], "o": {"a": [{"b": 5}], "odd key": 1}}


def values(body):
    return [row["x"] for row in world_of(f"relation r(x: json) rule r(x) :- {body}.", line("k", **FIELDS)).facts("r")]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("k{o.a.0.b: x}", [5]),
        ('"k"{o."odd key": x}', [1]),
        ("k{$head: x}", [1]),
        ("k{$kind: x}", ["k"]),
        ("k{absent: x}", []),
        ("k{none: x}", []),
        ("k{none: null, n: x}", [7]),
        ("k{absent: null, n: x}", []),
        ("k{yes: 1, n: x}", []),
        ("k{n: 7.0, xs: [3, 1, 3], t: x}", ["Ab"]),
        ("k{n: n, n: n + 0, t: x}", ["Ab"]),
        ("k{o: o}, x = o.a.0.b", [5]),
        ("k{o: o}, x = o.absent", []),
        ("k{o: o}, not o.absent == 1, x = 1", [1]),
        ("x = [7 / 2, 8 / 2, -7 % 3, 1 + 2 * 3, (1 + 2) * 3, 1 - -1]", [[3.5, 4, 2, 7, 9, 2]]),
        ("x = 9007199254740993 / 1", [9007199254740993]),
        ('k{t: t}, x = [lower(t), upper(t), len(t), concat(t, "-", t), abs(-2)]', [["ab", "AB", 2, "Ab-Ab", 2]]),
        ('x = [number("12.0"), seconds("1970-01-02"), seconds("1970-01-01T01:00:00+01:00")]', [[12, 86400, 0]]),
        ('k{n: n}, x = {"n": n, "yes": true}', [{"n": 7, "yes": True}]),
        ('k{t: x}, contains(x, "b"), starts_with(x, "A"), ends_with(x, "b"), matches(x, "b$")', ["Ab"]),
        ('x in [1, true, "1"], x != "1"', [True, 1]),
        ("k{n: x}, x in [7, 8], x = 7", [7]),
        ("k{xs: xs}, x = count { i in xs }", [3]),
        ("k{xs: xs}, x = sum(i) { i in xs }", [7]),
        ("k{xs: xs}, a = min(i) { i in xs }, b = max(i) { i in xs }, x = [a, b]", [[1, 3]]),
        ("a = count { none{} }, b = sum(n) { none{n: n} }, x = [a, b]", [[0, 0]]),
        ("x = min(n) { none{n: n} }", []),
        ("x = sum(i) { i in [1e16, 0.5, 0.5, -1e16, 0.1, 0.2, 0.3] }", [1.6]),
        ("k{xs: xs}, 3 = count { i in xs }, x = 1", [1]),
        ("k{xs: xs}, x in xs, not { y in xs, y > x }", [3]),
    ],
)
def test_a_condition(body, expected):
    assert same(values(body), expected)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("k{t: t}, t > 500, x = 1", r'`>` takes two numbers or two texts, not "Ab" \(text\) and 500'),
        ("k{yes: y}, x = y + 1", "`\\+` takes two numbers, not true"),
        ("k{t: t}, x in t", "`in` takes a list"),
        ("k{n: n}, x = n / 0", "division by zero"),
        ("k{n: n}, x = n * 9223372036854775807", "overflow"),
        ("k{n: n}, x = n * 1e308", "overflow"),
        ("k{t: t}, x = number(t)", "can't read"),
        ("k{t: t}, x = seconds(t)", "ISO 8601"),
        ("k{n: n}, x = lower(n)", "takes text"),
        ("k{n: n}, x = len(n)", "text, a list or an object"),
        ("x = sum(t) { k{t: t} }", "`sum` takes numbers"),
        ('k{n: n}, x = max(i) { i in [n, "a"] }', "all numbers or all texts"),
    ],
)
def test_a_wrong_type_is_an_error_that_names_the_rule_and_the_value(body, message):
    with pytest.raises(EvaluationError, match=f"(?s){message}.*x.rules:1:\\d+: rule r\\(x\\)"):
        values(body)


@pytest.mark.parametrize(
    "rule", ["rule r(n) :- k{n: n}.", "rule r(1) :- k{n: n}, not s(n).", "rule r(1) :- k{n: n}, s(n)."]
)
def test_a_field_that_misfits_a_column_is_an_error_not_a_miss(rule):
    world = world_of(f"relation r(n: int) relation s(n: int) {rule}")
    with pytest.raises(EvaluationError, match=r"\"9\" \(text\) doesn't fit `n: int`"):
        world.append(line("k", n="9"))
    assert (world.head, world.snapshot()["facts"]) == (0, {})


def test_the_same_nonsense_from_an_untrusted_source_is_a_rejection():
    world = world_of('untrusted k{by: "model"} relation candidate.r(n: int) rule candidate.r(n) :- k{n: n}.')
    assert not world.append(line("k", n="9", by="model")).accepted
    assert world.snapshot()["violations"] == [{"head": 1, "name": "malformed", "row": {}}]
    with pytest.raises(EvaluationError):
        world.append(line("k", n="9", by="shop"))


def test_a_half_updated_state_raises_no_false_error():
    world = world_of(
        """
        relation a(n: int) key()  relation b(n: int) key()  relation ratio(n: float)
        rule assert a(n) :- on set{a: n}.
        rule assert b(n) :- on set{b: n}.
        rule ratio(1 / (x - y)) :- a(x), b(y).
        """,
        line("set", a=1, b=2),
        line("set", a=2, b=1),
    )
    assert rows(world, "ratio") == [(1,)]


STORED = """
relation price(item: text, cents: int) key(item)  relation before(n: int) key()
rule assert price(i, n) :- on set{item: i, prices: ns}, n in ns.
rule retract price(i, n) :- on set{item: i, drop: n}.
rule assert before(n) :- on set{}, n = count { set{} }.
"""


def test_a_key_replaces_and_a_body_sees_the_world_before():
    world = world_of(STORED, line("set", item="a", prices=[1]), line("set", item="a", prices=[2]))
    assert (rows(world, "price"), rows(world, "before")) == ([("a", 2)], [(1,)])
    assert {"head": 2, "relation": "price", "row": {"item": "a", "cents": 1}} in world.snapshot()["retracted"]


@pytest.mark.parametrize(
    ("payload", "recorded"), [({"prices": [2, 3], "drop": 1}, [2, 3]), ({"prices": [2], "drop": 2}, [2])]
)
def test_a_contradiction_changes_nothing_and_is_recorded(payload, recorded):
    world = world_of(STORED, line("set", item="a", prices=[1]), line("set", item="a", **payload))
    assert rows(world, "price") == [("a", 1)]
    assert [entry["row"]["cents"] for entry in world.snapshot()["contradictions"]] == recorded


GRAPH = """
relation edge(a: int, b: int)  relation reach(n: int)
rule assert edge(a, b) :- on link{a: a, b: b}.
rule retract edge(a, b) :- on cut{a: a, b: b}.
rule reach(0).
rule reach(b) :- reach(a), edge(a, b).
guard not_nine() never reach(9).
"""


def test_a_ring_does_not_support_itself_and_a_rejection_leaves_nothing():
    world = world_of(GRAPH, *(line("link", a=a, b=b) for a, b in [(0, 1), (1, 2), (2, 1), (5, 9)]))
    before = world.snapshot()["facts"]
    assert [violation.name for violation in world.append(line("link", a=2, b=5)).violations] == ["not_nine"]
    assert (world.head, world.snapshot()["facts"]) == (5, before)
    world.append(line("cut", a=0, b=1))
    assert rows(world, "reach") == [(0,)]


def result(status="ok", **args):
    return line("tool.result", tool="go", args=args or {"n": 1}, **({"status": status} if status else {}))


ON, OFF = line("on"), line("off")


@pytest.mark.parametrize(
    ("effect_class", "observations", "effects"),
    [
        ("write", [ON, result(None)], [(1, "succeeded")]),
        ("write", [ON, result("error"), result()], [(1, "failed")]),
        ("write", [ON, result("unknown"), OFF], [(1, "reconcile_required")]),
        ("write", [ON, result("unknown"), result()], [(1, "succeeded")]),
        ("write", [ON, result(n=2), result(n=True), result(n=1, more=0)], [(1, "requested")]),
        ("write", [ON, OFF], [(1, "withdrawn")]),
        ("write", [ON, OFF, result()], [(1, "succeeded")]),
        ("write", [ON, OFF, ON], [(1, "requested")]),
        ("unknown", [ON, result(), OFF, ON], [(1, "succeeded")]),
        ("read", [ON, result(), OFF, ON], [(1, "succeeded"), (4, "requested")]),
        ("read", [ON, result("unknown"), OFF, ON], [(1, "reconcile_required")]),
        ("write", [ON, {**result(), "source": "forger"}], [(1, "requested")]),
    ],
)
def test_the_life_of_an_effect(effect_class, observations, effects):
    world = world_of(f"""
        relation intent.go(n: int) effect {effect_class}
        rule assert intent.go(1) :- on on{{}}.
        rule retract intent.go(1) :- on off{{}}.
        guard forged() never tool.result{{$source: "forger"}}.
    """)
    opened = [effect.id for observation in observations for effect in world.append(observation).effects]
    assert [(effect["head"], effect["status"]) for effect in world.snapshot()["effects"]] == effects
    assert len(opened) == len(set(opened)) == len(effects)
    assert rows(world, "effect.go") == [(1, effects[-1][1])]


def test_an_unknown_status_is_an_error():
    with pytest.raises(EvaluationError, match='status "done"'):
        world_of("", result("done"))


def test_text_in_rules_never_becomes_python():
    hostile = '\\"); raise SystemExit #\\n{0}'
    world = world_of(f'relation r(x: text) rule r(concat(x, "{hostile}")) :- "{hostile}"{{"{hostile}": x}}.')
    text = '"); raise SystemExit #\n{0}'
    world.append({"kind": text, "payload": {text: "a"}})
    assert rows(world, "r") == [("a" + text,)]


def test_a_body_may_join_more_sources_than_python_nests_loops():
    chain = ", ".join(f"e(x{n}, x{n + 1})" for n in range(30))
    rules = f"relation e(a: int, b: int) relation r(a: int) rule e(a, a + 1) :- k{{a: a}}. rule r(x30) :- {chain}."
    assert rows(world_of(rules, *(line("k", a=a) for a in range(31))), "r") == [(30,), (31,)]


@pytest.mark.parametrize(
    ("rule", "limit"),
    [
        ("rule r(n + 1) :- r(n).", "rows_per_observation"),
        ("rule r([a, b, c]) :- k{xs: xs}, a in xs, b in xs, c in xs.", "rows_per_observation"),
        ("rule s(x) :- k{xs: xs}, x in xs. rule r([a, b, c]) :- s(a), s(b), s(c).", "rows_per_observation"),
        ("rule assert s([a, b]) :- on k{xs: xs}, a in xs, b in xs.", "rows_per_observation"),
        ('rule s("a") :- r(_). rule s(concat(t, t)) :- s(t).', "line_bytes"),
        ("rule r([x, x]) :- r(x).", "line_bytes"),
        ("rule r([x]) :- r(x).", "nesting"),
    ],
)
def test_a_runaway_meets_its_limit_and_leaves_the_world_as_it_was(rule, limit):
    rules = f"relation r(x: json) relation s(x: json) rule r(0) :- k{{}}. {rule}"
    world = world_of(rules, rows_per_observation=500, line_bytes=100_000)
    with pytest.raises(IsplayError, match=f"exceeds the limit `{limit}`"):
        world.append(line("k", xs=list(range(30))))
    assert world.append(line("other")).head == 1
    assert world.snapshot()["facts"] == {}
