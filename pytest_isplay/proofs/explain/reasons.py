"""An explanation's steps as data, and as a bounded number of lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pytest_isplay.model.diagnostics import Location, counted
from pytest_isplay.proofs.explain.wording import line_of
from pytest_isplay.rules.tree import Span

ReasonKind: TypeAlias = Literal[
    "holds", "needs", "lost", "fails", "blocked", "unmatched", "rejected", "contradicted", "removed", "later", "status"
]
_PASSING_ON = ("holds", "needs", "lost")


@dataclass(frozen=True, slots=True)
class Reason:
    kind: ReasonKind
    text: str
    """A sentence that makes sense on its own, with users' values whole."""
    rule: Location | None = None
    heads: tuple[int, ...] = ()
    """The observations that the text names."""
    causes: tuple["Reason", ...] = ()

    def __str__(self) -> str:
        return f"{self.rule}: {self.text}" if self.rule else self.text


def reason_at(
    kind: ReasonKind, text: str, span: Span | None, heads: Iterable[int] = (), causes: Iterable[Reason] = ()
) -> Reason:
    return Reason(kind, text, line_of(span.where) if span else None, tuple(sorted(set(heads))), tuple(causes))


def nested(reasons: Sequence[Reason], above: tuple[Reason, ...] = ()) -> Iterator[tuple[Reason, tuple[Reason, ...]]]:
    """Each reason, depth first, with those that it explains."""
    for reason in reasons:
        yield reason, above
        yield from nested(reason.causes, (*above, reason))


def reason_lines(reasons: Sequence[Reason], most: int) -> list[str]:
    """Indented. Where they don't all fit, root causes are kept before the steps that lead to them."""
    distinct: dict[str, tuple[Reason, tuple[Reason, ...]]] = {}
    for reason, above in nested(reasons):
        distinct.setdefault(str(reason), (reason, above))

    def rank(text: str) -> tuple[bool, int, bool, int]:
        reason, above = distinct[text]
        # Far down a proof, why something is absent is seldom news.
        into_proof = sum(other.kind == "holds" for other in above)
        return reason is not reasons[0], into_proof, reason.kind in _PASSING_ON, len(above)

    kept = set(distinct if len(distinct) <= most else sorted(distinct, key=rank)[: most - 1])
    lines = [
        "  " * sum(str(other) in kept for other in above) + text
        for text, (_, above) in distinct.items()
        if text in kept
    ]
    if left_out := len(distinct) - len(kept):
        lines.append(f"... {counted(left_out, 'step')} left out")
    return lines
