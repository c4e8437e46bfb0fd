import json

import pytest

from pytest_isplay.corpus.generate.fields import fresh_id, respelt, times_around
from pytest_isplay.corpus.mutate.edits import Declaration, edits_of
from pytest_isplay.rules.parser import parse_rules
from tests.support.harness import line

RULES = """
relation big(id: text)
rule big(o) :- order{id: o, cents: n}, n > 100.
"""
BOUNDARY = [line("order", id="o-1", cents=100), line("order", id="o-2", cents=101)]
LOOSE = [line("order", id="o-1", cents=5), line("order", id="o-2", cents=500)]
PIN = "fixtures/pinned/big_n_above_100"


def blessed(box, rules=RULES, lines=LOOSE, config="", **files):
    box.write({"isplay.toml": config, "main.rules": rules, "fixtures/a.jsonl": lines, **files})
    box.pytest("--bless", changes=...)
    return box


def scored(box, *options, **expected):
    return box.isplay("mutate", "--json", "--scenarios", 0, *options, **expected).json


def diffs(edits):
    return [(edit["old"], edit["new"]) for edit in edits]


def pinned(box, *options):
    """Write and bless. Gives the first report and the score afterwards, having checked that only pins appeared."""
    before = box.files()
    report = box.isplay("mutate", "--write", "--json", *options, changes=...).json
    assert {name: text for name, text in box.files().items() if name not in report["files"]} == before
    box.pytest("--bless", "fixtures/pinned", changes=...)
    return report, scored(box)


def edits(text):
    source = parse_rules("main.rules", text)
    return [edit for node in source.declarations for edit in edits_of(Declaration(source, node))]


def test_each_sort_of_edit_is_made_once_at_its_own_line():
    found = edits('rule a(x, true) :-\n  e{k: "v", id: x},  # a comment, 7\n  not b(x),\n  x <= 2.5.')
    assert [(edit.where.line, edit.kind, str(edit)) for edit in found] == [
        (1, "rule", "`rule a(x, true) ...` -> nothing"),
        (1, "constant", "`a(x, true)` -> `a(x, false)`"),
        (2, "condition", '`e{k: "v", id: x}` -> nothing'),
        (2, "constant", '`k: "v"` -> `k: "not v"`'),
        (2, "constant", '`k: "v"` -> `k: _`'),
        (3, "condition", "`not b(x)` -> nothing"),
        (3, "negation", "`not b(x)` -> `b(x)`"),
        (4, "condition", "`x <= 2.5` -> nothing"),
        (4, "comparison", "`x <= 2.5` -> `x < 2.5`"),
        (4, "constant", "`x <= 2.5` -> `x <= 3.5`"),
        (4, "constant", "`x <= 2.5` -> `x <= 1.5`"),
    ]


@pytest.mark.parametrize(
    ("text", "edited"),
    [
        ("rule assert a(x) :- on e{id: x}, b(x).", "rule assert a(x) :- on e{id: x}."),
        ("guard g(x) never a(x), not { b(x), c(x) }.", "guard g(x) never a(x), not { c(x) }."),
        ("guard g(x) never a(x), not { b(x), c(x) }.", "guard g(x) never a(x), b(x), c(x)."),
        ("rule a(n) :- n = sum(x) { b(x), (x) > (1) }.", "rule a(n) :- n = sum(x) { b(x), (x) >= (1) }."),
        ("rule a(x) :- b(x), (x + 1) > (x * 2).", "rule a(x) :- (x + 1) > (x * 2)."),
        ('query q() -> (x: int) allow "a" :- b(x).', "query q() -> (x: int)  :- b(x)."),
    ],
)
def test_edits_reach_into_every_form(text, edited):
    assert edited in [edit.text for edit in edits(text)]


def test_invariants_and_declarations_without_a_body_are_left_alone():
    assert edits('relation a(x: int)\nuntrusted e{k: "v"}\ninvariant i(x) never a(x), x > 1.') == []


def test_survivors_are_listed_and_the_score_is_gated(box):
    says = ["main.rules:2: `n > 100` -> `n >= 100`", "score 40%: killed 2 of 5 edits", "1 that don't load"]
    blessed(box).isplay("mutate", "--scenarios", 0, "--fail-under", 40, says=says, never_says="under")
    box.isplay("mutate", "--scenarios", 0, "--fail-under", 40.1, exits=1, says="under the 40.1% required")
    assert scored(box, "--fail-under", 41, exits=1)["ok"] is False
    assert scored(blessed(box, **{"fixtures/b.jsonl": BOUNDARY}))["score"] == 100


def test_a_survivors_difference_is_told_with_the_values_that_decide_it(box):
    says = ['where n is 101, the edited rules no longer conclude big(id: "o-', "--write makes fixtures"]
    blessed(box).isplay("mutate", says=says)


def test_written_fixtures_are_small_say_what_they_pin_and_kill(box):
    report, after = pinned(blessed(box))
    assert (report["files"], after["score"]) == ([f"{PIN}.jsonl", f"{PIN}_2.jsonl"], 100)
    for survivor in report["survivors"]:
        first, *comments, only = box.read(survivor["fixture"]).splitlines()
        assert first.startswith("# Pins `rule big` in main.rules")
        assert f"# `{survivor['old']}` -> `{survivor['new']}`: {survivor['difference']}" in comments
        assert [json.loads(only)] == survivor["observations"]


def test_nothing_is_overwritten_or_written_twice(box):
    blessed(box, **{f"{PIN}.jsonl": LOOSE})
    box.isplay("mutate", "--write", changes=[f"{PIN}_2.jsonl", f"{PIN}_3.jsonl"])
    box.isplay("mutate", "--write", exits=1, says=["isn't blessed", "pytest --bless fixtures/pinned"])


def test_a_rejection_is_declared_and_a_query_gets_a_check(box):
    rules = """
    relation order(id: text, cents: int)
    rule assert order(o, n) :- on order{id: o, cents: n}.
    guard too_big(o) never order(o, n), n > 1000.
    query price(id: text) -> (cents: int) allow "shop" :- order(id, cents).
    """
    report, after = pinned(blessed(box, rules))
    assert after["score"] == 100
    texts = "".join(map(box.read, report["files"]))
    for wanted in ('"cents": 1001}, "rejected_by": "too_big"}', '"denied": "forbidden"', '"rows"'):
        assert wanted in texts


def test_a_kind_that_no_fixture_has_is_made_up_and_no_invariant_is_broken(box):
    rules = """
    relation open(id: text)
    rule assert open(o) :- on order{id: o}.
    rule retract open(o) :- on voided{id: o}.
    rule retract open(o) :- on lost{id: o}.
    invariant nothing_is_lost(o) never lost{id: o}.
    """
    report, after = pinned(blessed(box, rules), "--scenarios", 200)
    assert [each["kind"] for each in report["survivors"][0]["observations"]] == ["order", "voided"]
    assert [survivor["line"] for survivor in after["survivors"]] == [4]


def test_shrinking_keeps_the_line_that_brings_an_id_in(box):
    rules = RULES + "relation known(id: text)\nrule known(o) :- opened{id: o}, order{id: o}."
    report, _ = pinned(
        blessed(box, rules, [line("opened", id="o-1"), line("opened", id="o-2"), *LOOSE]), "--scenarios", 300
    )
    boundaries = [survivor for survivor in report["survivors"] if survivor["old"] == "n > 100"]
    assert [[each["kind"] for each in survivor["observations"]] for survivor in boundaries] == [["opened", "order"]] * 3


def test_written_fixtures_are_masked_and_a_secret_is_never_printed(box):
    secret = "hunter" + "2-correct-horse"
    lines = [line("order", id=f"o-{cents}", cents=cents, card=secret) for cents in (5, 500)]
    blessed(box, lines=[line("order", id=f"o-{cents}", cents=cents) for cents in (5, 500)])
    box.write({"fixtures/a.jsonl": lines, "isplay.toml": '[redact]\nfields = ["**.card"]'})
    report, after = pinned(box)
    assert after["score"] == 100
    assert secret not in json.dumps(report) + "".join(map(box.read, report["files"]))
    assert '"card": "[REDACTED:1]"' in box.read(report["files"][0])


def test_an_edit_with_no_timeline_is_not_called_equivalent_but_can_be_excused(box):
    rules = RULES.replace("n > 100", "n > 100, n == n")
    says = ["no timeline was found in 20 scenarios", "# excuse `n == n` -> nothing: REASON"]
    blessed(box, rules, BOUNDARY).isplay("mutate", "--scenarios", 20, says=says, never_says="equivalent")
    box.edit("main.rules", "rule big", "#excuse `n==n`->nothing: it always holds\r\n\r\nrule big")
    report = scored(box, "--fail-under", 100)
    assert [each["reason"] for each in report["excused"]] == ["it always holds"]
    box.edit("main.rules", ": it always holds", "")
    box.isplay("mutate", exits=2, says="main.rules:2: this excuse gives no reason")
    box.edit("main.rules", "`n==n`", "`n==m`")
    box.isplay("mutate", exits=2, says="main.rules:2: this excuse names no edit")


def test_a_query_check_and_a_branch_can_each_be_what_notices(box):
    rules = RULES + "query all() -> (id: text) :- big(id)."
    patch = [{"op": "replace", "path": "/cents", "value": 100}]
    sidecars = {
        "fixtures/a.queries.json": {"checks": [{"name": "listed", "query": "all"}]},
        "fixtures/a.branches.json": {
            "branches": [{"name": "edge", "interventions": [{"head": 1, "patch": patch}, {"rules": ["main.rules"]}]}]
        },
    }
    killers = {(edit["old"], edit["new"]): edit["by"] for edit in scored(blessed(box, rules, **sidecars))["killed"]}
    assert killers["query all ...", ""] == "fixtures/a.jsonl::query[listed]"
    assert killers["n > 100", "n >= 100"] == "fixtures/a.jsonl::branch[edge]"


def test_a_recorded_digest_going_stale_is_not_noticing(box):
    from pytest_isplay import load

    blessed(box, RULES + "query all() -> (id: text) :- big(id).")
    world = load(box.path).world()
    for observation in LOOSE:
        world.append(observation)
    box.write({"fixtures/b.jsonl": [*LOOSE, *world.query_observations("all")]}).pytest("--bless", changes=...)
    report = scored(box)
    assert ("n > 100", "n >= 100") in diffs(report["survivors"])
    assert ("query all ...", "") in diffs(report["killed"])


def test_a_failing_fixture_kills_nothing(box):
    blessed(box).write({"fixtures/b.jsonl": BOUNDARY})
    box.isplay("mutate", "--scenarios", 0, says=["fails unedited: fixtures/b.jsonl::golden", "score 40%"])
    box.write({"fixtures/a.expected.json": None}).isplay("mutate", exits=1, says="no fixture passes")


def test_a_path_chooses_the_rule_files(box):
    blessed(box, **{"rules/more.rules": "relation any(id: text)\nrule any(o) :- order{id: o}.", "rules/no.rules": ""})
    assert diffs(scored(box, "rules/more.rules")["killed"]) == [("rule any(o) ...", "")]
    box.isplay("mutate", "rules/no.rules", exits=2, says="nothing to score")
    box.isplay("mutate", "fixtures", exits=2, says="holds none of the project's rules")
    box.isplay("mutate", "--write", "--scenarios", 0, exits=2, says="--write needs a search")
    box.edit("main.rules", "n > 100", "m > 100").isplay("mutate", exits=1, says="`m` is unbound")


def test_an_evaluator_is_sent_to_mutmut(box):
    box.copy("example_project/ledger").isplay("mutate", exits=2, says="mutmut")


@pytest.mark.parametrize(
    ("text", "old", "new", "wanted"),
    [
        ("Pay EUR 180.00 on c-180.", 18000, 18001, "Pay EUR 180.01 on c-180."),
        ("c-7 owes 7", 7, -1, "c-7 owes -1"),
        ("pay 180", 18000, 1, "pay 0.01"),
        ("c-1, not c-12", "c-1", "\\1", "\\1, not c-12"),
        ("pay 180", 17, 18, None),
    ],
)
def test_a_value_is_changed_within_prose(text, old, new, wanted):
    assert respelt(text, old, new) == wanted


def test_times_and_ids_keep_their_form():
    assert list(times_around("2026-03-01", [30, 10**12])) == ["2026-03-31", "2026-01-30"]
    assert "2026-03-01T00:05:00+00:00" in times_around("2026-03-01T00:00:00Z", [5])
    assert [fresh_id("c-1", {"c-2"}), fresh_id("ada", ())] == ["c-3", "ada-2"]


@pytest.mark.slow
def test_the_search_depends_on_its_seed_alone(box, monkeypatch):
    box.copy("tests/refunds")

    def found(seed, hash_seed):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        return box.isplay("mutate", "--json", "--scenarios", 30, "--seed", seed, process=True).json["survivors"]

    assert found(1, "1") == found(1, "2") != found(2, "1")


@pytest.mark.slow
def test_refunds_writes_its_own_missing_fixtures(box):
    report, after = pinned(box.copy("tests/refunds"))
    assert (report["score"] < 70, after["score"]) == (True, 100)


@pytest.mark.slow
def test_the_example_without_its_pins_writes_them_again(box):
    box.copy("example_project").write({name: None for name in box.files() if name.startswith("fixtures/pinned/")})
    report, after = pinned(box)
    assert (report["score"] < 75, after["score"]) == (True, 100)


def test_the_search_replays_edits_together_and_says_what_its_budget_left(box):
    def many(count, condition):
        return "".join(
            f"relation r{n}(n: int)\nrule r{n}(n) :- order{{cents: n}}, {condition}.\n" for n in range(count)
        )

    report = blessed(box, many(8, "n == n")).isplay("mutate", "--json", "--scenarios", 10).json
    assert (len(report["survivors"]), report["untried"]) == (8, 0)
    box.write({"main.rules": many(1, ", ".join(f"n + {n} > n" for n in range(2, 6)))}).pytest(
        "--bless", "--all", changes=...
    )
    box.isplay(
        "mutate", "--scenarios", 10, says=["budget ended after 4 scenarios: 6 more weren't tried on 16 survivors"]
    )
