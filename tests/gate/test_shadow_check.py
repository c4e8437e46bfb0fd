import pytest

from pytest_isplay.engine import runtime, tallies, views
from pytest_isplay.engine.evaluator import Engine, _builder
from tests.support.harness import line
from tests.support.public_data import DATA, needs_data

RULES = """
relation item(id: int, v: json)  relation seen(id: int)  relation total(n: int)  relation one(id: int)
rule assert item(i, v) :- on put{id: i, v: v}.
rule retract item(i, v) :- on drop{id: i}, item(i, v).
rule seen(i) :- item(i, _).
rule total(n) :- n = sum(i) { item(i, _) }.
rule one(i) :- item(i, 1).
guard small(i) never item(i, _), i > 99.
"""
TIMELINE = [
    line("put", id=1, v="a"),
    line("put", id=2, v="b"),
    line("put", id=3, v=True),
    line("drop", id=1),
    line("put", id=100, v="c", rejected_by="small"),
]


def lose_deletions(patch):
    revise = views.View.revise
    patch.setattr(
        views.View,
        "revise",
        lambda self, match, old, new: revise(self, match, () if "seen" in self.table.name and new == () else old, new),
    )


def misadd(patch):
    patch.setattr(tallies, "rounded", lambda total: total + (total == 3))


def skip_rollback(patch):
    patch.setattr(Engine, "_roll_back", lambda self: self._journal.reset())


def take_true_for_one(patch):
    patch.setitem(runtime.NAMESPACE, "freeze", lambda value: int(value) if value is True else value)


@pytest.mark.parametrize(
    ("plant", "head", "evidence"),
    [
        (lose_deletions, 4, "only the engine has the row seen(1)"),
        (misadd, 2, "only the shadow has the row total(3)"),
        (skip_rollback, 5, 'only the engine has the row item(100, "c")'),
        (take_true_for_one, 3, "only the engine has the row one(3)"),
    ],
)
def test_a_fault_planted_in_the_engine_is_caught_at_its_head(box, monkeypatch, plant, head, evidence):
    box.write({"isplay.toml": "", "x.rules": RULES, "fixtures/a.jsonl": TIMELINE})
    plant(monkeypatch)
    box.pytest("--bless", exits=1, says=["refused: engines_disagree", f"a.jsonl:{head}: ", f"at head {head}", evidence])
    _builder.cache_clear()


def test_a_long_timeline_is_sampled_and_says_so_unless_cross_engines_is_given(box, monkeypatch):
    timeline = [*TIMELINE[:2], line("drop", id=2), *[line("idle")] * 600]
    box.write({"isplay.toml": "", "x.rules": RULES, "fixtures/a.jsonl": timeline})
    misadd(monkeypatch)
    box.pytest("--isplay-verify", "-k", "shadow and a.jsonl", says="checked 4 of 603 heads", passed=1)
    box.pytest("--cross-engines", "-k", "shadow and a.jsonl", exits=1, says="disagree at head 2")
    pinned = {"checks": [{"name": "n", "query": "q", "head": 2}]}
    box.write({"q.rules": "query q() -> (n: int) :- total(n).", "fixtures/a.queries.json": pinned})
    box.pytest("--isplay-verify", "-k", "shadow and a.jsonl", exits=1, says="disagree at head 2")


LEDGER = "fixtures/transfers.jsonl"


@pytest.fixture
def ledger(box):
    return box.copy("example_project/ledger")


def test_a_second_implementation_must_agree(ledger):
    ledger.pytest("--cross-engines", f"{LEDGER}::shadow", passed=1)
    ledger.edit("ledger_v1.py", '(payload["to"], payload["cents"])', '(payload["to"], payload["cents"] - 1)')
    says = [
        "refused: engines_disagree",
        "at head 3, in /state/accounts/ada/cents",
        "evaluator: 18000",
        "shadow:    17999",
    ]
    ledger.pytest("--bless", LEDGER, exits=1, says=says)


def test_a_check_that_cannot_run_is_skipped_and_fails_if_asked_for_by_name(ledger):
    ledger.edit("isplay.toml", 'shadow = "ledger_v1:Ledger"', "")
    named = [f"{LEDGER}::shadow", f"{LEDGER}::provenance"]
    ledger.pytest("--isplay-verify", "-rs", *named, says=["names no `shadow`", "proofs need rules"], skipped=2)
    for mode in (["--bless"], ["--isplay-verify", "-rs", "--isplay-bundle=b.json"]):  # Unasked, they make no noise.
        ledger.pytest(*mode, LEDGER, never_says=["`shadow`", "proofs"], changes=["b.json"] * (len(mode) > 1))
    checks = {check["name"]: check for check in ledger.json("b.json")["projects"][0]["fixtures"][0]["checks"]}
    assert [(checks[name]["status"], checks[name]["reason"]) for name in ("shadow", "provenance")] == [
        ("skipped", "not_applicable")
    ] * 2
    ledger.pytest("--cross-engines", LEDGER, exits=1, says="--cross-engines needs a `shadow`")


def test_a_rejection_that_changed_something_is_caught(ledger):
    ledger.write({"isplay.toml": "evaluator = 'ledger_v1:Ledger'\nvolatile = ['/**/updated_at']"})
    ledger.edit(
        "ledger_v1.py", 'raise Rejected("overdraft")', 'self.accounts["ada"]["cents"] = 1; raise Rejected("overdraft")'
    )
    says = [f"{LEDGER}:5: this observation was rejected, but it changed /state/accounts/ada/cents", "before: 18000"]
    ledger.pytest("--isplay-verify", f"{LEDGER}::rollback", exits=1, says=says)
    ledger.write({LEDGER.replace(".jsonl", ".queries.json"): None})
    ledger.pytest("--bless", LEDGER, exits=1, says="refused: check_failed")


def test_nested_differences_in_an_evaluators_state_are_pointed_at(ledger):
    ledger.edit(LEDGER, '"cents": 18000', '"cents": 17000').edit(LEDGER, '"ada"', '"__ada"')
    says = [
        "/state/accounts/reserve/cents: expected 32000, got 33000",
        "/state/accounts/__ada: expected nothing",
        "/value/email",
    ]
    ledger.pytest(f"{LEDGER}::golden", exits=1, says=says)


def test_a_proof_that_does_not_check_refuses(refunds, monkeypatch):
    from pytest_isplay.model.diagnostics import Diagnostic
    from pytest_isplay.proofs import audit

    monkeypatch.setattr(audit, "provenance_problems", lambda _: (1, [Diagnostic("a step doesn't follow")]))
    refunds.write({"fixtures/review.expected.json": None}).pytest("--bless", exits=1, says="refused: check_failed")


@needs_data
@pytest.mark.slow
def test_the_airline_runs_bless_pass_and_cross_engines(box):
    box.write({"isplay.toml": "", "airline.rules": (DATA / "airline.rules").read_bytes()})
    box.isplay("import", DATA / "airline/runs.json", "--messages", "traj", "-o", "fixtures", changes=...)
    box.pytest("--bless", changes=..., passed=100)
    box.pytest("--cross-engines", "fixtures", passed=501)
    expected = [box.json(name) for name in sorted(box.files()) if name.endswith(".expected.json")]
    found = [{"run": run, "findings": e["facts"]["finding"]} for run, e in enumerate(expected, 1) if e["facts"]]
    assert found == box.json(DATA / "airline/findings.json")
    assert (sum(e["observations"] for e in expected), len(found), sum(len(f["findings"]) for f in found)) == (
        3007,
        32,
        84,
    )
