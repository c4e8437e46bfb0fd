import pytest

from pytest_isplay.corpus.compose.composition import Composition
from pytest_isplay.project.project import find_project
from tests.support.harness import REPOSITORY, line

CONFIG = """
[agents.shop]
rules = ["shop.rules"]
exports = ["order"]
sources = ["shop-bot"]

[agents.risk]
rules = ["risk.rules"]
exports = ["held"]
sources = ["risk-bot"]

[composition]
commute = ["shop", "risk"]
"""
SHOP = """
relation order(id: text)
relation ready(id: text)
rule assert order(o) :- on ordered{id: o}.
rule ready(o) :- order(o), not held(o).
"""
RISK = """
relation held(id: text)
rule held(o) :- flagged{id: o}, order(o).
"""
SHIPS = "relation intent.ship(id: text) effect {}\nrule intent.ship(o) :- ready(o).\n"


def shop(kind, **payload):
    return line(kind, source="shop-bot", **payload)


def risk(kind, **payload):
    return line(kind, source="risk-bot", **payload)


@pytest.fixture
def agents(box):
    timeline = [shop("ordered", id="a"), line("tick"), risk("flagged", id="b"), line("tick"), shop("ordered", id="b")]
    return box.write({"isplay.toml": CONFIG, "shop.rules": SHOP, "risk.rules": RISK, "fixtures/a.jsonl": timeline})


def compose(box, **expected):
    return box.pytest("--isplay-verify", "isplay.toml::composition", "-rs", **expected)


def test_it_runs_only_under_verify_and_where_configured(agents):
    compose(agents, passed=1)
    agents.pytest("--collect-only", never_says="composition")
    agents.write({"isplay.toml": ""}).pytest("--collect-only", "--isplay-verify", never_says="<CaseItem composition")


def test_two_agents_define_one_relation(agents):
    agents.write({"risk.rules": RISK + "rule assert order(o) :- on flagged{id: o}.\n"})
    compose(agents, exits=1, says=["risk.rules:3:", "`order` is defined by `shop` and by `risk`", "shop: shop.rules:1"])


def test_reading_what_is_not_exported(agents):
    agents.edit("isplay.toml", '["held"]', "[]")
    compose(agents, exits=1, says=["shop.rules:4:", "`shop` reads `held`, which `risk` doesn't export"])


def test_an_effect_is_exported_with_its_intent(agents):
    guard = 'guard calm(o) never effect.ship(o, "failed").\n'
    agents.write({"shop.rules": SHOP + SHIPS.format("read"), "risk.rules": RISK + guard})
    compose(agents, exits=1, says="`risk` reads `effect.ship`, which `shop` doesn't export")
    compose(agents.edit("isplay.toml", '["order"]', '["order", "intent.ship"]'), passed=1)


@pytest.mark.slow
def test_an_order_that_changes_a_mutating_effect_is_shown_as_the_shortest_pair(agents):
    agents.write({"shop.rules": SHOP + SHIPS.format("write")})
    pair = """\
fixtures/a.jsonl:3: the order of `risk` and `shop` matters
  with `risk` first:
    line 3: {"kind": "flagged", "payload": {"id": "b"}, "source": "risk-bot"}
    line 5: {"kind": "ordered", "payload": {"id": "b"}, "source": "shop-bot"}
  with `shop` first:
    line 5: {"kind": "ordered", "payload": {"id": "b"}, "source": "shop-bot"}
    line 3: {"kind": "flagged", "payload": {"id": "b"}, "source": "risk-bot"}
    only this ends with effect.ship("b", "withdrawn")
"""
    compose(agents, exits=1, says=pair)
    (result,) = agents.isplay("verify", "--json", "-k", "composition", exits=1).json["results"]
    assert result["code"] == "composition_failed"
    assert [side["lines"] for side in result["evidence"]["counterexample"]["timelines"]] == [[3, 5], [5, 3]]


def test_a_harmless_effect_may_differ(agents):
    compose(agents.write({"shop.rules": SHOP + SHIPS.format("read")}), passed=1)


def test_an_order_that_changes_final_facts_and_the_shortest_of_all_fixtures(agents):
    rules = RISK.replace("rule held(o) :- flagged", "rule assert held(o) :- on flagged")
    rules += "rule assert held(o) :- on swept{}, armed{}, order(o).\n"
    longer = [line("armed"), shop("ordered", id="a"), risk("swept")]
    agents.write({"risk.rules": rules, "fixtures/0.jsonl": longer})
    compose(agents, exits=1, says=["fixtures/a.jsonl:3:", 'ends with ready("b")', 'ends with held("b")'])


def test_each_agent_keeps_its_own_order_and_others_lines_are_not_blamed(agents):
    rules = SHOP + "rule retract order(o) :- on cancelled{id: o}.\n"
    timeline = [shop("ordered", id="a"), risk("flagged", id="a"), line("cancelled", id="a"), risk("flagged", id="b")]
    timeline += [shop("ordered", id="b"), risk("flagged", id="c"), shop("cancelled", id="b")]
    compose(agents.write({"shop.rules": rules, "fixtures/a.jsonl": timeline}), passed=1)


def test_an_order_that_only_errs_one_way(agents):
    agents.write({"risk.rules": RISK + "rule held(o) :- flagged{id: o}, n = count { order(o) }, 1 / n > 0.\n"})
    agents.write({"fixtures/a.jsonl": [shop("ordered", id="a"), risk("flagged", id="a")]})
    compose(agents, exits=1, says="only this ends with an error: division by zero")


def test_a_fixture_that_errs_by_itself_neither_passes_nor_blames_the_order(agents):
    agents.write({"risk.rules": RISK + "rule held(o) :- banned{id: o}.\n"})
    broken = [shop("ordered", id=1), risk("banned", id=2)]
    compose(agents.write({"fixtures/b.jsonl": broken}), passed=1, says="composition left out 1 failing fixture")
    compose(agents.write({"fixtures/a.jsonl": None}), exits=1, says="leaving out 1 failing fixture")


def test_a_race_is_not_shrunk_into_two_orders_that_both_err(agents):
    rules = "relation share(x: float) key()\nrule assert share(d / n) :- on split{d: d}, n = count { order(_) }.\n"
    timeline = [line("ordered", id="a"), risk("split", d=1), shop("split", d=2)]
    agents.write({"risk.rules": RISK + rules, "fixtures/a.jsonl": timeline})
    compose(agents, exits=1, says=["only this ends with share(1)", "line 1:"], never_says="an error")


def test_a_search_that_was_cut_short_or_had_nothing_to_do_says_so(agents):
    many = [agent("tick", n=n) for n in range(12) for agent in (shop, risk)]
    compose(agents.write({"fixtures/a.jsonl": many}), passed=1, says="isn't all for 1 fixture")
    agents.write({"fixtures/a.jsonl": [shop("tick")], "fixtures/b.jsonl": [risk("tick")]})
    compose(agents, exits=1, says="no fixture has observations of two")


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('["shop", "risk"]', '["shop", "rsk"]', ["isplay.toml:12:", "`rsk`, which isn't an agent", "mean `risk`?"]),
        ('["shop", "risk"]', '["shop"]', "names only one agent"),
        ('["order"]', '["ordr"]', ["isplay.toml:3:", "which its rules don't define", "mean `order`?"]),
        ('["order"]', '["order", "held"]', "`shop` exports `held`, which its rules don't define"),
        ('["risk-bot"]', '["riskbot"]', ["isplay.toml:9:", "has the source `riskbot`", "mean `risk-bot`?"]),
        ('["risk-bot"]', '["shop-bot"]', "`shop-bot` is among the sources of both"),
        ('["risk-bot"]', "[]", "it has no `sources`"),
        ('["risk.rules"]', '["*.rules"]', "`shop.rules` is among the rules of both"),
        ('["risk.rules"]', '["nope.rules"]', "`nope.rules` matches no file"),
    ],
)
def test_mistakes_in_the_configuration(agents, old, new, says):
    compose(agents.edit("isplay.toml", old, new), exits=1, says=says)


def test_the_analysis_marks_negation_and_aggregates():
    analysis = Composition(find_project(REPOSITORY / "example_project")).as_json()
    reads = {(read["reader"], read["owner"], read["relation"], read["rule"]): read for read in analysis["reads"]}
    assert reads["fraud", "intake", "claim", "on_hold"]["through"] == []
    assert reads["payout", "fraud", "on_hold", "proposal._sound"]["through"] == ["negation"]
    assert reads["payout", "intake", "claim", "within_cover"]["through"] == ["aggregate"]
    assert all(read["exported"] for read in analysis["reads"])
    assert (analysis["commute"], analysis["conflicts"]) == (["fraud", "intake"], [])


def test_the_example_composes(box):
    compose(box.copy("example_project"), passed=1, never_says="isn't all")
