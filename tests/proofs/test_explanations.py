import os
from collections import Counter

import pytest

from pytest_isplay.proofs.explain.explainer import exactly
from pytest_isplay.proofs.explain.explanations import explain, short_explanation, short_non_violation, short_violation
from pytest_isplay.proofs.explain.reasons import nested
from pytest_isplay.report.text.proofs import explanation_json, explanation_lines
from pytest_isplay.rules.fact_pattern import FactPattern
from tests.support.histories import history_of, random_history, refunds_history

REFUND = ("r-1", "o-1", 9000)
BREAKS = {
    "a comparison": (
        ("n <= paid", "n >= paid"),
        ("intent.pay_refund", REFUND, 8),
        "refunds.rules:39: before fixtures/review.jsonl:6, proposal._sound",
        "needs `n >= paid`, but n = 9000 (fixtures/review.jsonl:4), paid = 12000 (fixtures/review.jsonl:2)",
    ),
    "a literal": (
        ('"manager"', '"boss"'),
        ("effect.pay_refund", (*REFUND, "succeeded"), 8),
        "refunds.rules:43: ",
        'the nearest, at fixtures/review.jsonl:5, has $source: "manager", not "boss"',
    ),
    "a field": (
        ("customer: c,", "custmer: c,"),
        ("proof_of_purchase", ("o-1",), 8),
        "refunds.rules:8: ",
        "at fixtures/review.jsonl:2, has no field `custmer` (Did you mean `customer`?)",
    ),
    "a kind": (
        ("on policy.changed", "on policy.change"),
        ("auto_limit", (5000,), 8),
        "refunds.rules:10: ",
        "no `policy.change` has been observed. Did you mean `policy.changed`?",
    ),
    "a guard": (
        ("total > paid", "total > 100"),
        ("intent.pay_refund", REFUND, 5),
        "would have come at fixtures/review.jsonl:5",
        'rejected by within_price("o-1", 9000) at refunds.rules:49',
    ),
    "an unexpected row that rests on an absence": (
        ("n > 0", "n < 0"),
        ("decision.rejected.refund", ("r-1",), 4),
        "refunds.rules:39: ",
        "needs `n < 0`, but n = 9000 (fixtures/review.jsonl:4)",
    ),
    "an unexpected row that a loosened test lets through": (
        ("n <= most", "n >= most"),
        ("intent.pay_refund", REFUND, 4),
        "refunds.rules:41: ",
        "`n >= most` with n = 9000, most = 5000",
    ),
    "an unexpected row that wasn't retracted": (
        ('status: "ok", args.request: r}', 'status: "error", args.request: r}'),
        ("proposal.refund", REFUND, 8),
        "refunds.rules:36: retracting",
        'at fixtures/review.jsonl:6, has status: "ok", not "error"',
    ),
}


@pytest.mark.parametrize(("edit", "asked", "start", "cause"), BREAKS.values(), ids=BREAKS)
def test_the_short_form_names_what_was_broken(edit, asked, start, cause):
    lines = short_explanation(refunds_history(*edit), *asked)
    assert len(lines) <= 8
    assert any(start in line and cause in line for line in lines)


def test_a_violation_names_every_line_that_it_rests_on():
    lines = short_violation(refunds_history(), 7, "within_price", ("o-1", 13000))
    assert lines[0] == 'within_price("o-1", 13000) is violated at head 7, and rests on fixtures/review.jsonl:1-7:'
    assert "`total > paid` with total = 13000, paid = 12000" in lines[1]
    assert len(lines) <= 8


def test_why_a_guard_let_an_observation_through():
    (line,) = short_non_violation(refunds_history("total > paid", "total > 2 * paid"), 7, "within_price")
    assert line.startswith("refunds.rules:52: violating within_price needs `total > 2 * paid`, but total = 13000 (")
    assert short_non_violation(refunds_history(), 7, "within_price") == []
    assert short_non_violation(refunds_history(), 7, "no_such_guard") == []


RULES = """relation v(k: text, n: int) key(k)
relation total(n: int)
relation free(k: text)
relation intent.send(k: text)
rule assert v(k, n) :- on set{k: k, n: n}, n > 0.
rule assert v(k, n) :- on set{k: k, also: n}.
rule retract v(k, n) :- on set{k: k, drop: n}.
rule total(t) :- t = sum(n) { v(_, n) }.
rule free(k) :- set{k: k}, not lock{k: k}.
rule intent.send(k) :- free(k).
"""


def put(**fields):
    return "set", {"k": "a", **fields}


@pytest.mark.parametrize(
    ("observations", "fact", "wanted"),
    [
        ([put(n=1), put(n=2)], ("v", ("a", 1)), 'x.rules:5: v("a", 1) left at x.jsonl:2, replaced by v("a", 2)'),
        ([put(n=1), put(drop=1)], ("v", ("a", 1)), 'x.rules:7: v("a", 1) left at x.jsonl:2, retracted on set'),
        ([put(n=1, also=2)], ("v", ("a", 1)), 'asserted at x.jsonl:1, but so is v("a", 2), with the same key'),
        ([put(n=1, drop=1)], ("v", ("a", 1)), "asserted at x.jsonl:1, but the rule at x.rules:7 retracts it"),
        ([put(n=0)], ("v", ("a", 0)), 'on set at x.jsonl:1, v("a", 0) needs `n > 0`, but n = 0 (x.jsonl:1)'),
        ([put(n=None)], ("v", ("a", 1)), "at x.jsonl:1, has n: null, not 1"),
        ([put(n=2)], ("total", (3,)), "but that gives 2 instead of 3"),
        ([put(), ("lock", {"k": "a"})], ("free", ("a",)), "`not lock{k: k}`, but there is lock at x.jsonl:2"),
        (
            [put(), ("tool.result", {"tool": "send", "args": {"k": "b"}})],
            ("effect.send", ("a", "succeeded")),
            'at x.jsonl:2, has args: {"k": "b"}, not {"k": "a"}',
        ),
        ([put(), ("lock", {"k": "a"})], ("effect.send", ("a", "requested")), 'its status became "withdrawn"'),
        ([put()], ("gone", (1,)), "the rules declare no relation `gone`"),
        ([put()], ("v", (1,)), "with those columns"),
        ([put(n=1)], ("v", ("a", "x" * 900)), "x" * 900),
    ],
)
def test_each_kind_of_cause(observations, fact, wanted):
    assert wanted in "\n".join(short_explanation(history_of(RULES, *observations), *fact, len(observations)))


def test_a_malformed_observation_is_named_with_its_fault():
    rules = "untrusted say relation proposal.p(n: int) rule assert proposal.p(n) :- on say{k: _, n: n}."
    history = history_of(rules, ("say", {"k": 1, "n": "many"}))
    (line,) = short_violation(history, 1, "malformed", ())
    assert line.startswith('x.jsonl:1 was rejected as malformed: "many"')
    (reason,) = explain(history, FactPattern("proposal.p", (None,)), 1).reasons
    assert "x.jsonl:1, but that line was rejected as malformed" in reason.text


def test_a_long_way_to_the_cause_is_cut_short_and_says_so():
    rules = "relation at(n: int) rule at(0) :- go{}. rule at(b) :- e{from: a, to: b}, at(a)."
    history = history_of(rules, *(("e", {"from": n, "to": n + 1}) for n in range(2000)))
    explanation = explain(history, exactly("at", (2000,)), 2000)
    assert not explanation.complete
    assert "not every cause was followed" in explanation_lines(explanation, history.timeline)[-1]


@pytest.mark.slow
def test_whatever_is_asked_of_a_random_package_gets_an_answer():
    kinds = Counter()
    for seed in range(int(os.environ.get("ISPLAY_TEST_SEEDS", 25))):
        history = random_history(seed)
        for name, relation in history.package.relations.items():
            rows = list(dict.fromkeys(stay.row for stay in history.relation(name).lifetimes))
            mixed = [(*rows[0][:-1], *rows[-1][-1:])] if rows else []
            patterns = [
                FactPattern(name, (None,) * len(relation.columns)),
                *(exactly(name, r) for r in rows[:3] + mixed),
            ]
            for pattern, head in ((p, h) for p in patterns for h in (0, history.head // 2, history.head)):
                explanation = explain(history, pattern, head)
                assert bool(explanation.proofs) == any(map(pattern.matches, history.rows(name, head)))
                assert explanation.proofs or explanation.reasons, (seed, pattern, head)
                assert len(explanation_lines(explanation, history.timeline)) < 500
                assert explanation_json(explanation, history.timeline)["verdict"] == explanation.verdict
                kinds.update(reason.kind for reason, _ in nested(explanation.reasons))
        for head, rejection in history.rejections.items():
            assert all(len(short_violation(history, head, *violation)) > 1 for violation in rejection.violations)
    assert len(kinds) == 11
