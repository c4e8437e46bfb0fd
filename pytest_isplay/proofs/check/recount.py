"""The checker's own way through a body, for what a proof can only claim: that there are no further matches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from pytest_isplay.model.scalars import OPERATIONS, aggregate, items
from pytest_isplay.model.values import MISSING, Row, Value, follow
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import Index, Lifetime, Moment, head_of
from pytest_isplay.rules.tree import (
    Aggregate,
    Bind,
    Body,
    Const,
    Each,
    Expr,
    Lookup,
    Not,
    Read,
    Source,
    Step,
    Test,
    Var,
)

Values: TypeAlias = dict[str, Value]
Signature: TypeAlias = tuple[tuple[object, ...], frozenset[tuple[str, Value]]]
"""A match: each source's row, or its atom's head and position, and the values of its variables."""


def value_of(expr: Expr, values: Values) -> Value:
    if isinstance(expr, Var):
        return values[expr.name]
    if isinstance(expr, Const):
        return expr.value
    return OPERATIONS[expr.operation](*[value_of(arg, values) for arg in expr.args])


def bind(source: Source, row: Row, values: Values) -> bool:
    """Add the source's variables to `values`, and tell whether the row fits."""
    if len(row) != len(source.terms):
        return False
    atom = not isinstance(source, Read)
    for term, value in zip(source.terms, row):  # noqa: B905 - a hot path
        if isinstance(term, Const):
            if term.value != value:
                return False
        elif values.setdefault(term.name, value) != value or (atom and (value is None or value is MISSING)):
            return False
    return True


def choices(step: Bind | Each | Lookup, values: Values) -> Sequence[Value]:
    """The values that a step may give its variable."""
    if isinstance(step, Bind):
        return [value_of(step.expr, values)]
    if isinstance(step, Each):
        return items(value_of(step.expr, values))
    found = follow(values[step.base.name], step.path)
    return [] if found is MISSING or found is None else [found]


class Recount:
    def __init__(self, history: History) -> None:
        self._history = history

    def matches(
        self, body: Body, values: Values, moment: Moment, fixed: dict[int, Lifetime] | None = None
    ) -> Iterator[tuple[Values, dict[int, Lifetime]]]:
        fixed = fixed or {}
        if len(fixed) == len(body.sources):
            yield from ((result, fixed) for result in self._after(body.steps, values, moment))
            return
        ways = [(at, *self._way_in(source, values)) for at, source in enumerate(body.sources) if at not in fixed]
        at, index, key = ways[0] if len(ways) == 1 else min(ways, key=lambda way: len(way[1].buckets.get(way[2], ())))
        for lifetime in index.at(key, moment):
            if bind(body.sources[at], lifetime.row, extended := dict(values)):
                yield from self.matches(body, extended, moment, {**fixed, at: lifetime})

    def _way_in(self, source: Source, values: Values) -> tuple[Index, Row]:
        given = {
            at: value_of(term, values)
            for at, term in enumerate(source.terms)
            if isinstance(term, Const) or term.name in values
        }
        return self._history.table(source).index(tuple(given)), tuple(given.values())

    def _after(self, steps: Sequence[Step], values: Values, moment: Moment) -> list[Values]:
        results = [values]
        for step in steps:
            results = [after for before in results for after in self._step(step, before, moment)]
        return results

    def _step(self, step: Step, values: Values, moment: Moment) -> list[Values]:
        if isinstance(step, Test):
            return [values] if value_of(step.call, values) is True else []
        if isinstance(step, Not):
            return [] if any(self.matches(step.body, values, moment)) else [values]
        if isinstance(step, Aggregate):
            terms = [value_of(step.term, inner) for inner, _ in self.matches(step.body, values, moment)]
            result = aggregate(step.function, terms)
            return [] if result is None else [{**values, step.target.name: result}]
        return [{**values, step.target.name: value} for value in choices(step, values)]

    def census(
        self, body: Body, values: Values, moment: Moment, fixed: dict[int, Lifetime] | None = None
    ) -> Counter[Signature]:
        return Counter(
            (tuple([_mark(source, used[at]) for at, source in enumerate(body.sources)]), frozenset(inner.items()))
            for inner, used in self.matches(body, values, moment, fixed)
        )

    def difference(
        self, body: Body, outer: Values, earlier: Moment, later: Moment
    ) -> tuple[Counter[Signature], Counter[Signature]]:
        """The matches that came between two moments, and those that left."""
        joined = {term.name for source in body.sources for term in source.terms if isinstance(term, Var)}
        found: dict[Moment, dict[Signature, int]] = {earlier: {}, later: {}}
        for at, (source, under) in enumerate(body.all_sources()):
            index, key = self._way_in(source, outer)
            for lifetime in index.changed(key, earlier, later):
                if not bind(source, lifetime.row, values := dict(outer)):
                    continue
                narrowed = outer | {name: value for name, value in values.items() if name in joined}
                for moment, matches in found.items():
                    if under or lifetime.covers(moment):
                        matches.update(self.census(body, narrowed, moment, None if under else {at: lifetime}))
        before, after = Counter(found[earlier]), Counter(found[later])
        return after - before, before - after


def _mark(source: Source, lifetime: Lifetime) -> object:
    return lifetime.row if isinstance(source, Read) else (head_of(lifetime.start), lifetime.atom)
