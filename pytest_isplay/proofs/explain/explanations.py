"""Why a fact holds, why it doesn't, or why it no longer does: in full as data, and in short for a failure."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pytest_isplay.model.values import Row
from pytest_isplay.proofs.explain.conditions import rejection_text
from pytest_isplay.proofs.explain.explainer import Explainer, exactly
from pytest_isplay.proofs.explain.reasons import Reason, nested, reason_lines
from pytest_isplay.proofs.explain.wording import lines_text
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import tentative
from pytest_isplay.proofs.proof import NoProofError, Proof, heads_of
from pytest_isplay.rules.fact_pattern import FactPattern

_MOST_PROOFS = 10
_SHORT_LINES = 8


@dataclass(frozen=True)
class Explanation:
    pattern: FactPattern
    head: int
    verdict: Literal["holds", "left", "never"]
    rows: int = 0
    """How many fit the pattern."""
    proofs: tuple[Proof, ...] = ()
    """Of the first few of those, in canonical order."""
    reasons: tuple[Reason, ...] = ()
    """Why none does; or for one stored row, why nothing has retracted it."""
    complete: bool = True
    """False if some causes weren't followed, because there were too many."""

    @property
    def heading(self) -> str:
        states = {"holds": "holds at", "left": "no longer holds at", "never": "never held, up to"}
        return f"{self.pattern} {states[self.verdict]} head {self.head}"


def explain(history: History, pattern: FactPattern, head: int) -> Explanation:
    explainer, relation = Explainer(history), pattern.relation
    rows = [stay.row for stay in history.lifetimes(pattern) if stay.covers(head)]
    if rows:
        first = sorted(rows, key=history.rulebook.shapes[relation].order)[:_MOST_PROOFS]
        proofs = tuple(explainer.prover.prove(relation, row, head) for row in first)
        staying = tuple(explainer.why_still(proofs[0], head)) if len(rows) == 1 else ()
        return Explanation(pattern, head, "holds", len(rows), proofs, staying)
    reasons = tuple(explainer.why_not(pattern, head))
    verdict: Literal["left", "never"] = "left" if explainer.departure(pattern, head) else "never"
    return Explanation(pattern, head, verdict, reasons=reasons, complete=not explainer.cut_short)


def short_explanation(history: History, relation: str, row: Row, head: int) -> list[str]:
    """A few plain lines for a failure. The row may come from an outdated expected file, and fit no relation."""
    declared = history.package.relations.get(relation)
    if declared is None or len(declared.columns) != len(row):
        return [f"the rules declare no relation `{relation}`" + (" with those columns" if declared else "")]
    try:
        explanation = explain(history, exactly(relation, row), min(head, history.head))
        if explanation.proofs:
            return _short_proof(history, explanation.heading, explanation.proofs[0], explanation.reasons)
    except NoProofError as error:
        return [str(error)]
    return [f"{explanation.heading}:", *_indented(reason_lines(explanation.reasons, _SHORT_LINES - 1))]


def first_head(history: History, relation: str, row: Row, head: int) -> int:
    """The observation with which an explanation of that row begins, or 0."""
    with suppress(NoProofError):
        explanation = explain(history, exactly(relation, row), min(head, history.head))
        cited = [
            *heads_of(*explanation.proofs[:1]),
            *(at for why, _ in nested(explanation.reasons) for at in why.heads),
        ]
        return next(filter(None, cited), 0)
    return 0


def short_violation(history: History, head: int, name: str, row: Row) -> list[str]:
    """A few plain lines, of which the first names every timeline line that the violation rests on."""
    try:
        proof = Explainer(history).prover.prove_violation(head, name, row)
    except NoProofError as error:
        return [str(error)]
    if proof.rule is None:
        return [f"{history.timeline.where(head)} was {rejection_text(history, head)}"]
    return _short_proof(history, f"{proof.fact} is violated at head {head}", proof, also=[head])


def short_non_violation(history: History, head: int, name: str) -> list[str]:
    """A few plain lines on why a guard or an invariant didn't reject the observation at that head."""
    rule, moment = history.package.constraints.get(name), tentative(head) if head in history.rejections else head
    return reason_lines(Explainer(history).why_not_violated(rule, moment), _SHORT_LINES) if rule else []


def _short_proof(
    history: History, heading: str, proof: Proof, more: Sequence[Reason] = (), also: Sequence[int] = ()
) -> list[str]:
    lines = lines_text(history.timeline, [*heads_of(proof), *also])
    steps = reason_lines([*Explainer(history).why(proof), *more], _SHORT_LINES - 1)
    return [f"{heading}, and rests on {lines or 'no observation'}:", *_indented(steps)]


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
