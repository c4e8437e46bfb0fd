import pytest

from pytest_isplay import LoadError
from pytest_isplay.rules.package import load_package
from tests.support.harness import line
from tests.support.worlds import rows, world_of

DECLARED = "relation order(id: text, cents: int) relation big(id: text) relation intent.pay(id: text)\n"


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ("rule big(o) :- order(o, _)", "isn't finished", "full stop"),
        ("rule big(o) :- order(o, _),, order(o, 1).", "unexpected `,`", "a name"),
        ("rule big(o) :- order(o, n), n not in [1].", "unexpected `not`", "`not x in"),
        ("rule big(o) :- order(o, n) and n > 1.", "unexpected `and`", "commas"),
        ("rule big(o) :- order(o, _), count { big(o) } > 1.", "unexpected", "Name an aggregate"),
        ("rule big(o) :- my-kind{id: o}.", "unexpected `{`", "takes quotes"),
        ("rule big(o) :- order(o, _), ?.", "unexpected `?`", "`not`, "),
        ("rule big(o) :- k{id: o, ok: True}.", "match anything", "`true`"),
        ("rule big('o').", "unexpected `'`", "double quotes"),
        ("// a comment", "unexpected `/`", "starts with `#`"),
        ("rule assert big(o) :- order(o, _).", "unexpected `order`", ":- on kind"),
        ("rule big(o) :- on k{id: o}.", "unexpected `k`", "Only `rule assert`"),
        ('rule big("\\d").', "invalid text", "backslash"),
        ("rule big(o) :- ordr(o, _).", "`ordr` isn't declared", "Did you mean `order`?"),
        ("rule big(o) :- order(o).", "has 2 columns, but is given 1", "(id, cents)"),
        ('rule big(o) :- order(o, "12").', '"12" (text) doesn\'t fit `cents: int`', "Correct the value"),
        ("rule big(true).", "true (a boolean) doesn't fit", "Correct the value"),
        ("rule big(x) :- order(o, _).", "`x` is unbound", "Bind it"),
        ("rule big(_) :- order(o, _).", "`_` is unbound", "bound variable"),
        ("rule big(o) :- order(o, _), y > 1, y = 2.", "`y` is unbound", "earlier"),
        ("rule big(o) :- not order(o, _).", "`o` is unbound", "local to a `not`"),
        ("rule big(o) :- order(o, _), not order(_, n), n = 1.", "used it as a local", "rename"),
        ("rule big(o) :- order(o, n), big(n).", "can never match", "order of the arguments"),
        ("rule big(lowr(o)) :- order(o, _).", "isn't a function", "`lower`"),
        ("rule big(lower(o, o)) :- order(o, _).", "takes 1 argument, not 2", ""),
        ("rule big(o) :- order(o, _), n = avg(c) { order(_, c) }.", "isn't an aggregate", "sum(x)"),
        ('rule big(o) :- order(o, _), matches(o, "(").', "isn't a regular expression", "`re`"),
        ("rule big(o) :- order(o, n), n.", "is a value, not a condition", "Compare"),
        ("rule big(o) :- order(o, 9223372036854775808).", "signed 64 bits", "text"),
        ("rule big(o) :- order(o, n), n > " + "1 + " * 70 + "1.", "nests more than", "Bind its parts"),
        ("rule big(o) :- " + "order(o, _), " * 100 + "order(o, _).", "100 conditions", "relation of its own"),
        ("rule big(o) :- " + "not " * 2000 + "order(o, _).", "nest 12 deep", "relation of its own"),
        ("relation big(id: text)", "declared twice", "x.rules:1"),
        ("relation a(x: string)", "isn't a type", "text, int"),
        ("relation a(x: int, x: int)", "listed twice", "own name"),
        ("relation a(id: int) key(ids)", "has no column `ids`", "`id`"),
        ("relation a(x: int) effect read", "only an intent", "intent.<tool>"),
        ("relation intent.a(x: int) effect reed", "isn't an effect class", "`read`"),
        ("relation effect.a(x: int)", "can't be named", "comes with"),
        ("relation decision.aproved.a(x: int)", "isn't a kind of decision", "`approved`"),
        ("relation a(x: int) key(x) rule a(1).", "can't have a key", "Remove the key"),
        ('rule big("a"). rule assert big(o) :- on k{id: o}.', "derived here, but stored", "Store one"),
        ("rule big(o) :- effect.pay(o, _).", "plain rule can't read", "guard"),
        ('rule effect.pay("a", "failed").', "no rule may write", "intent"),
        ("guard g(o) never big(o). invariant g(o) never big(o).", "declared twice", "Rename"),
        ("guard malformed(o) never big(o).", "names the rejection", "another name"),
        ("query q() -> (left: int) :- big(_).", "`left` is unbound", "Bind it"),
        ('guard g(o) never effect.pay(o, "faild").', "no effect has the status", "`failed`"),
        ("untrusted k{a: x}", "takes no variables", "literal"),
        ("guard g() never not big(_).", "g() is violated at head 0", "observed"),
        ('rule intent.pay("a").', 'intent.pay("a") holds at head 0', "observed"),
    ],
)
def test_a_mistake_is_reported_with_its_line_cause_and_remedy(text, cause, remedy):
    with pytest.raises(LoadError) as caught:
        world_of(DECLARED + text)
    (problem,) = caught.value.diagnostics
    assert (problem.where.file, problem.where.line, problem.excerpt) == ("x.rules", 2, text)
    assert cause in problem.cause
    assert remedy in problem.remedy


def test_an_evaluation_error_at_head_0_is_a_load_error():
    with pytest.raises(LoadError, match=r"(?s)at head 0, division by zero.*x\.rules:1"):
        world_of("relation a(x: int) rule a(1 / 0).")


def test_all_problems_come_at_once_and_a_broken_declaration_causes_no_more():
    files = {
        "b.rules": "relation c(x int)\nrule a(x) :- c(x).\nrule a(y).",
        "a.rules": "relation a(x: int)\nrule a(\nrule b(1).",
    }
    with pytest.raises(LoadError) as caught:
        load_package(files)
    places = [(problem.where.file, problem.where.line) for problem in caught.value.diagnostics]
    assert places == [("a.rules", 2), ("a.rules", 3), ("b.rules", 1), ("b.rules", 3)]


@pytest.mark.parametrize(("condition", "through"), [("not b(x)", "negation"), ("n = count { b(_) }", "an aggregate")])
def test_a_cycle_is_printed(condition, through):
    with pytest.raises(LoadError, match=f"(?s)depends on itself through {through}.*b -> a.*a -> c.*c -> b"):
        world_of(f"""
            relation a(x: int) relation b(x: int) relation c(x: int)
            rule a(x) :- k{{x: x}}, {condition}.
            rule b(x) :- c(x).
            rule c(x) :- a(x).
        """)


def test_keywords_are_contextual_and_a_declared_name_wins():
    world = world_of(
        """
        relation rule(key: int, in: int)  relation contains(never: int)  relation not(on: int)
        relation assert(count: int)
        rule rule(key, in) :- count{key: key, in: in}, in in [2, 3].
        rule contains(not) :- rule(not, _), not > 0.
        rule not(sum) :- contains(sum).
        rule assert(count) :- not(on), count = count { rule(on, _) }, not not(7).
        """,
        line("count", key=1, **{"in": 2}),
    )
    assert rows(world, "assert") == [(1,)]
