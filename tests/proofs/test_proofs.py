import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import force_setattr, replace

from pytest_isplay.proofs import search
from pytest_isplay.proofs.audit import provenance_problems
from pytest_isplay.proofs.check.checker import Checker
from pytest_isplay.proofs.explain.explanations import short_explanation
from pytest_isplay.proofs.lifetimes import tentative
from pytest_isplay.proofs.proof import NoProofError, Proof, heads_of, walk
from pytest_isplay.proofs.prover import Prover
from pytest_isplay.report.text.proofs import proof_lines, proofs_json
from pytest_isplay.world.rules_world import RulesWorld
from tests.support.histories import history_of, random_history, refunds_history

SEEDS = range(int(os.environ.get("ISPLAY_TEST_SEEDS", 40)))


def proofs_in(history, heads, prover=None):
    prover = prover or Prover(history)
    for head in heads:
        for relation in history.package.relations:
            for row in history.rows(relation, head):
                yield prover.prove(relation, row, head), (relation, row, head)
        for name, row in sorted(history.rejections[head].violations, key=repr) if head in history.rejections else ():
            yield prover.prove_violation(head, name, row), None


def test_a_history_gives_the_world_at_every_head():
    for seed in SEEDS:
        history = random_history(seed)
        world = RulesWorld(history.rulebook)
        for observation in history.timeline.observations:
            world.append(observation)
            for relation in history.package.relations:
                assert Counter(history.rows(relation, world.head)) == Counter(iter(world.evaluator.rows(relation)))


def test_a_rejected_head_has_a_tentative_world():
    history = refunds_history()
    row = ("r-2", "o-1", 4000)
    assert [history.holds("intent.pay_refund", row, moment) for moment in (6, tentative(7), 7)] == [False, True, False]


def test_a_row_is_found_among_many_that_have_left():
    history = history_of(
        "relation v(n: int) key() rule assert v(n) :- on e{n: n}.", *(("e", {"n": n}) for n in range(600))
    )
    assert [history.rows("v", head) for head in range(601)] == [[], *([(n,)] for n in range(600))]


def test_every_fact_and_violation_has_a_proof_that_the_checker_confirms():
    kinds = Counter()
    for seed in SEEDS:
        history = random_history(seed)
        checker, proved = Checker(history), list(proofs_in(history, range(history.head + 1)))
        for proof, claim in proved:
            assert checker.fault(proof, claim) is None, seed
        steps = list(walk(*(proof for proof, _ in proved)))
        kinds.update(step.kind for step in steps)
        kinds["recursive"] += sum(
            step.kind == "derived" and step.name in {p.name for p in step.premises} for step in steps
        )
        assert {step.kind for step in steps if not step.premises} <= {
            "observation",
            "constant",
            "absence",
            "aggregate",
            "match",
        }
    assert len(kinds) == 10
    assert min(kinds.values()) >= 5


def test_running_proofs_agree_with_the_rules_at_every_head(monkeypatch):
    monkeypatch.setattr(search, "LARGE_GROUP", 0)
    carried = 0
    for seed in SEEDS:
        history = random_history(seed)
        assert provenance_problems(history)[1] == [], seed
        checker = Checker(history, running=True)
        proved = [
            pair for pair in proofs_in(history, range(history.head + 1), Prover(history, running=True)) if pair[1]
        ]
        for proof, claim in proved:
            assert checker.fault(proof, claim) is None, seed
        steps = walk(*(proof for proof, _ in proved))
        carried += sum(s.kind == "aggregate" and s.premises[0].kind == "aggregate" for s in steps if s.premises)
    assert carried > 100


def tamperings(step, history):
    """Changed copies of a step, none of which can be sound."""
    if step.rule:
        yield "no rule", replace(step, rule=None)
        yield "another rule", replace(step, rule=next(r for r in history.package.rules if r.name != step.name))
        yield "another value", replace(step, binding={**step.binding, "stray": 1})
    if step.row:
        yield "another row", replace(step, row=("forged", *step.row[1:]))
    yield "a head to come", replace(step, moment=history.head + 1)
    if step.premises:
        yield f"a premise of {step.kind} dropped", replace(step, premises=step.premises[:-1])
        yield f"a premise of {step.kind} repeated", replace(step, premises=(*step.premises, step.premises[-1]))
    for at, premise in enumerate(step.premises):
        forgeries = {}
        if premise.kind == "observation":
            forgeries = {"another line": replace(premise, line=premise.line + 1)}
            if step.rule:
                forgeries["another atom"] = replace(premise, atom=99)
        elif premise.kind == "absence" and premise.condition:
            forgeries = {"a narrowed absence": replace(premise, binding={**premise.binding, "stray": 1})}
        elif premise.kind == "derived":
            forgeries = {"a bare claim": Proof("constant", premise.moment, premise.name, premise.row)}
        for name, forged in forgeries.items():
            yield name, replace(step, premises=(*step.premises[:at], forged, *step.premises[at + 1 :]))


def test_no_tampered_step_passes_the_checker():
    tried = Counter()
    for seed in SEEDS[:20]:
        history = random_history(seed)
        checker = Checker(history)
        for step in walk(*(proof for proof, _ in proofs_in(history, [history.head, *history.rejections]))):
            if step.kind not in ("observation", "match", "absence"):
                for name, forged in tamperings(step, history):
                    assert checker.fault(forged), (seed, name, step)
                    tried[name] += 1
    assert len(tried) == 19


RULES = """
relation open(n: int)
relation quiet()
relation size(n: int)
relation p()
relation seen(n: int)
rule assert open(n) :- on opened{n: n}.
rule retract open(n) :- on closed{n: n}.
rule quiet() :- not alarm{}.
rule size(n) :- n = count { opened{} }.
rule p() :- p().
rule p() :- alarm{}.
rule seen(n) :- opened{n: n}.
guard small(n) never opened{n: n}, n > 9.
"""
EVENTS = [("opened", {"n": 1}), ("closed", {"n": 1}), ("alarm", {}), ("opened", {"n": 2}), ("opened", {"n": 10})]


@pytest.fixture
def history():
    return history_of(RULES, *EVENTS)


def moved(proof, head):
    premises = tuple(moved(one, head) for one in proof.premises)
    return proof if proof.kind == "observation" else replace(proof, moment=head, premises=premises)


def test_a_stored_row_must_not_have_left(history):
    proof = Prover(history).prove("open", (1,), 1)
    assert Checker(history).fault(proof, ("open", (1,), 1)) is None
    assert "hasn't held from head 1 to head 2" in Checker(history).fault(proof, ("open", (1,), 2))


def test_an_absence_is_looked_for_again(history):
    assert "is there" in Checker(history).fault(moved(Prover(history).prove("quiet", (), 2), 3))


def test_an_aggregate_must_list_every_match(history):
    assert "exactly those" in Checker(history).fault(moved(Prover(history).prove("size", (1,), 3), 4))


def test_a_proof_may_not_rest_on_itself(history):
    rule = history.package.writers["p"][0]
    circle = Proof("derived", 1, "p", (), (), rule, {})
    force_setattr(circle, "premises", (circle,))
    assert "rests on itself" in Checker(history).fault(circle)
    assert heads_of(Prover(history).prove("p", (), 3)) == [3]


def test_a_proof_may_not_rest_on_a_rejected_observation(history):
    proof = Prover(history).prove("seen", (10,), tentative(5))
    assert Checker(history).fault(proof) is None
    assert "rejected" in Checker(history).fault(moved(proof, 5))


def test_what_does_not_hold_has_no_proof(history):
    with pytest.raises(NoProofError, match=r"open\(1\) doesn't hold at head 2"):
        Prover(history).prove("open", (1,), 2)
    with pytest.raises(NoProofError, match="isn't violated"):
        Prover(history).prove_violation(4, "small", (2,))


def test_provenance_counts_the_last_rows_and_every_decision():
    assert provenance_problems(refunds_history()) == (12, [])


@pytest.mark.parametrize("fact", [("order", ("o-7", "eve", 1)), ("decision.approved.refund", ("r-9", "o-1", 1))])
def test_provenance_finds_a_row_that_the_rules_do_not_give(fact):
    history = refunds_history()
    history.transitions[3].changes[fact] = True
    problem = provenance_problems(history)[1][0]
    assert (str(problem.where), problem.cause.partition("(")[0]) == ("fixtures/review.jsonl:3", fact[0])


@pytest.mark.parametrize("function", ["count", "sum(n)", "max(n)"])
def test_a_growing_group_costs_a_few_steps_an_observation(function):
    rules = f"""relation decision.rejected.late(id: int, total: int)
        rule assert decision.rejected.late(i, t) :- on e{{n: i}}, t = {function} {{ e{{n: n}}, not void{{n: n}} }}."""
    history = history_of(rules, *(("void", {"n": n - 9}) if n % 7 == 0 else ("e", {"n": n}) for n in range(400)))
    prover, name = Prover(history, running=True), "decision.rejected.late"
    proofs = [prover.prove(name, row, 400) for row in history.rows(name, 400)]
    assert len(list(walk(*proofs))) < 10 * 400
    assert provenance_problems(history)[1] == []
    assert Checker(history).fault(proofs[-1]), "only a running checker takes a group's earlier state"
    last = proofs[-1].premises[-1]
    assert Checker(history, running=True).fault(replace(last, premises=last.premises[:1]))


CHAINS = {
    "recursion": ("rule at(0). rule at(b) :- at(a), e{from: a, to: b}.", 5000),
    "arithmetic": ("rule at(0) :- e{}. rule at(n + 1) :- at(n), n < 5000.", 1),
    "stored": ("rule assert at(1) :- on e{from: 0}. rule assert at(b) :- on e{from: a, to: b}, at(a).", 5000),
}


@pytest.mark.parametrize(("rules", "length"), CHAINS.values(), ids=CHAINS)
def test_a_proof_5000_steps_deep(rules, length):
    history = history_of(f"relation at(n: int) {rules}", *(("e", {"from": n, "to": n + 1}) for n in range(length)))
    proof, again = (Prover(history).prove("at", (5000,), length) for _ in range(2))
    assert Checker(history).fault(proof) is None
    assert (proof, hash(proof), repr(proof)) == (again, hash(again), repr(again))
    assert proof != proof.premises[-1]
    assert heads_of(proof) == list(range(1, length + 1))
    assert len(json.loads(json.dumps(proofs_json([proof], history.timeline)))["nodes"]) > 5000
    lines = proof_lines(proof, history.timeline)
    assert len(lines) < 60
    assert "steps left out" in lines[-2]
    assert len("".join(short_explanation(history, "at", (5000,), length))) < 1500
    del proof, again


@pytest.mark.slow
def test_proofs_do_not_depend_on_the_hash_seed():
    script = """if True:
        import sys
        from pytest_isplay.proofs.prover import Prover
        from pytest_isplay.report.text.proofs import proofs_json
        from tests.support.histories import random_history
        for history in map(random_history, range(8)):
            prover, head = Prover(history), history.head
            facts = [(name, row) for name in history.package.relations for row in history.rows(name, head)]
            print(ascii(proofs_json([prover.prove(*fact, head) for fact in facts], history.timeline)))
    """
    root = Path(__file__).parents[2]
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], cwd=root, env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
    assert b"'derived'" in first
