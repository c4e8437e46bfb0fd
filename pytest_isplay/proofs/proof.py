"""A proof as data: what the prover builds, and the checker confirms."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import msgspec

from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import Row
from pytest_isplay.proofs.lifetimes import Moment, head_of
from pytest_isplay.proofs.terms import Binding
from pytest_isplay.rules.tree import Aggregate, Not, Rule

Kind: TypeAlias = Literal[
    "derived", "constant", "asserted", "effect", "violation", "observation", "absence", "aggregate", "match"
]


class Proof(msgspec.Struct, frozen=True, eq=False, gc=False):
    """One step, with the steps that it rests on. Those are shared, so go through them with `walk`.

    - `derived`, `constant`, `asserted`, `violation`: `rule` gives `name(row)` under `binding`. The premises are the
      observation that fired it, if any, then one for each source, then one for each `not` and aggregate.
    - `effect`: rests on its intent, or on its earlier status and on what changed that.
    - `observation`: the atom `name`, at position `atom` of the observation on the timeline's `line`.
    - `absence`: the `not` in `condition` has no match under `binding`; without one, `name(row)` doesn't hold.
    - `aggregate`: the function `name` gives `row[0]` over its premises, each a `match` of the condition's body.
    """

    kind: Kind
    moment: Moment
    """When it holds. For a stored row or an effect, when that came."""
    name: str
    row: Row = ()
    premises: tuple["Proof", ...] = ()
    rule: Rule | None = None
    binding: Binding | None = None
    condition: Not | Aggregate | None = None
    line: int = 0
    atom: int = 0

    @property
    def head(self) -> int:
        return head_of(self.moment)

    @property
    def fact(self) -> str | None:
        """The id of the row or the violation that this step concludes."""
        return None if self.kind in ("observation", "absence", "aggregate", "match") else fact_id(self.name, self.row)

    def _own(self) -> tuple[object, ...]:
        spans = (self.rule and self.rule.span, self.condition and self.condition.span)
        return self.kind, self.moment, self.name, self.row, self.binding, self.line, self.atom, spans

    # None of these recurses, since a proof may be thousands of steps deep.
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Proof):
            return NotImplemented
        pairs, seen = [(self, other)], set()
        for left, right in pairs:
            if left is not right and (id(left), id(right)) not in seen:
                seen.add((id(left), id(right)))
                if left._own() != right._own() or len(left.premises) != len(right.premises):
                    return False
                pairs += zip(left.premises, right.premises, strict=True)
        return True

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.kind, self.moment, self.name, self.row))

    def __repr__(self) -> str:
        return f"<Proof {self.kind} {self.fact or self.name} at head {self.head}>"


class NoProofError(IsplayError):
    """The row doesn't hold there, or the rules don't account for it."""


def walk(*proofs: Proof) -> Iterator[Proof]:
    """Each distinct step once, depth first."""
    waiting, seen = list(reversed(proofs)), set()
    while waiting:
        if id(step := waiting.pop()) not in seen:
            seen.add(id(step))
            yield step
            waiting += reversed(step.premises)


def heads_of(*proofs: Proof) -> list[int]:
    """The observations that proofs rest on, in order."""
    return sorted({step.head for step in walk(*proofs) if step.kind == "observation"})
