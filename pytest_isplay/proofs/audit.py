"""Proving all that a replay concluded, and having the checker confirm it."""

from collections.abc import Iterator
from operator import itemgetter

from msgspec.structs import force_setattr

from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.proofs.check.checker import Checker
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import Lifetime, Moment, head_of
from pytest_isplay.proofs.proof import NoProofError, Proof
from pytest_isplay.proofs.prover import Prover

_MOST_PROBLEMS = 20


@collector_paused()
def provenance_problems(history: History) -> tuple[int, list[Diagnostic]]:
    """Prove and check every row at the last head, and each decision and intent where it came. Gives their number."""
    prover, checker = Prover(history, running=True), Checker(history, running=True)
    checked, problems = 0, []
    remedy = "The rules don't bear out what was evaluated. That is a fault in pytest-isplay: please report it."
    for moment, relation, lifetime in _obligations(history):
        checked += 1
        try:
            proof = prover.prove_lifetime(relation, lifetime, moment)
            fault = checker.fault(proof, (relation, lifetime.row, moment))
        except NoProofError as error:
            fault = error.diagnostics[0].cause
        if not fault:
            _keep_only_conclusions(proof)
        else:
            cause = f"{fact_id(relation, lifetime.row)} has no valid proof at head {head_of(moment)}"
            problems.append(history.timeline.problem(head_of(lifetime.start), cause, remedy, [fault]))
            if len(problems) == _MOST_PROBLEMS:
                break
    return checked, problems


def _keep_only_conclusions(confirmed: Proof) -> None:
    """Later proofs need a confirmed step's row, and not how it came about, which is most of the memory."""
    steps = [confirmed]
    for step in steps:
        if step.rule and step.binding is not None:
            steps += step.premises
            force_setattr(step, "premises", ())
            force_setattr(step, "binding", None)


def _obligations(history: History) -> Iterator[tuple[Moment, str, Lifetime]]:
    """In the order of the heads at which their rules are applied, so that each can build on those before it."""
    due: list[tuple[Moment, Moment, str, Lifetime]] = []
    last = history.head
    for name in history.package.relations:
        stored, decisive = name in history.package.stored, name.startswith(("decision.", "intent."))
        for lifetime in () if name.startswith("effect.") else history.relation(name).lifetimes:
            start = lifetime.start
            if lifetime.end > last:
                due.append((start if stored else last, last, name, lifetime))
            if decisive and start < last and start == head_of(start):
                due.append((start, start, name, lifetime))
    due.sort(key=itemgetter(0))
    due.reverse()
    while due:  # It shrinks as the proofs grow.
        yield due.pop()[1:]
