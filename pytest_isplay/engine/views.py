"""Views keep each match of a rule with the rows that it gave, and revise only the dirty ones.

Invariant: between steps, no match is dirty, and a derived row is present exactly if it has support.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from pytest_isplay.engine.journal import Journal
from pytest_isplay.model.values import Fact, Row, Value

Match: TypeAlias = Row
Rows: TypeAlias = tuple[Row, ...]
Dirty: TypeAlias = dict[Match, None]
Index: TypeAlias = dict[Any, Collection[Row]]


class Mutation(Protocol):
    def __call__(self, row: Row, wake: bool = True) -> None: ...


@dataclass(slots=True, eq=False)
class Table:
    name: str
    rows: dict[Row, None]
    add: Mutation
    remove: Mutation
    key: tuple[int, ...] | None
    by_key: Index | None
    support: dict[Row, int] = field(default_factory=dict)
    witness: dict[Row, Match] = field(default_factory=dict)
    """In recursion, the match that first gave a row. A row without one rests on all of its matches."""


class View:
    def __init__(self, dirty: Dirty, evaluate: Callable[[Match], Rows], journal: Journal, table: Table) -> None:
        self.dirty, self.evaluate, self.journal, self.table = dirty, evaluate, journal, table
        self.given: dict[Match, Rows] = {}

    def refresh(self) -> None:
        evaluate, given, table = self.evaluate, self.given, self.table
        for match in self.dirty:
            new, old = evaluate(match), given.get(match, ())
            if new != old:
                self.revise(match, old, new)
                for row in new:
                    if row not in table.rows:
                        table.add(row)
                for row in old:
                    if row not in table.support and row in table.rows:
                        table.remove(row)
        self.dirty.clear()

    def revise(self, match: Match, old: Rows, new: Rows) -> None:
        journal, support = self.journal, self.table.support
        if len(journal.changes) > journal.checkpoint:
            journal.check_growth()
        journal.undo += (self, match, old)
        if new:
            self.given[match] = new
        else:
            del self.given[match]
        for row in new:
            support[row] = support.get(row, 0) + 1
        for row in old:
            if remaining := support.pop(row) - 1:
                support[row] = remaining

    def __call__(self, match: Match, old: Rows) -> None:
        """Undo a revision. A bound method would cost the journal an object each time or, if kept, make a cycle."""
        current = self.given.get(match, ())
        self.revise(match, current, old)
        del self.journal.undo[-3:]
        for row in current + old:
            self.table.witness.pop(row, None)


class Cycle:
    """Mutually recursive views. Counting isn't enough here, since rows can support each other in a ring.

    So first remove every row whose witness is in doubt, and all that rests on it. What remains is
    true, and only then is any condition evaluated.
    """

    def __init__(self, views: Sequence[View], base_cases: Collection[View]) -> None:
        self._views, self._base_cases = views, base_cases

    def refresh(self) -> None:
        doubted: list[tuple[Table, Row]] = []
        pending: dict[View, Dirty] = {view: {} for view in self._views}
        while view := self._next():
            batch = _take(view.dirty)
            pending[view].update(batch)
            doubted += _withdraw(view, batch)
        for table, row in doubted:
            if row in table.support:
                table.add(row)
        for view, matches in pending.items():
            view.dirty.update(matches)
        while view := self._next():
            _derive(view, _take(view.dirty), is_base_case=view in self._base_cases)

    def _next(self) -> View | None:
        for view in self._views:
            if view.dirty:
                return view
        return None


def _take(dirty: Dirty) -> Dirty:
    batch = dirty.copy()
    dirty.clear()
    return batch


def _withdraw(view: View, matches: Dirty) -> list[tuple[Table, Row]]:
    table, removed = view.table, []
    for match in matches:
        if old := view.given.get(match):
            view.revise(match, old, ())
            for row in old:
                if row in table.rows and table.witness.get(row, match) == match:
                    table.witness.pop(row, None)
                    table.remove(row)
                    removed.append((table, row))
    return removed


def _derive(view: View, matches: Dirty, *, is_base_case: bool) -> None:
    table = view.table
    for match in matches:
        if match not in view.given and (new := view.evaluate(match)):
            view.revise(match, (), new)
            for row in new:
                if is_base_case or row not in table.rows:  # A base case rests on no row of the cycle.
                    table.witness[row] = match
                if row not in table.rows:
                    table.add(row)


@dataclass(slots=True)
class Constraint:
    """A guard or an invariant. An accepted state has no match, so only dirty ones can be violations."""

    dirty: Dirty
    evaluate: Callable[[Match], Rows]
    name: str
    violations: dict[Fact, None]

    def refresh(self) -> None:
        for match in self.dirty:
            for row in self.evaluate(match):
                self.violations[self.name, row] = None
        self.dirty.clear()


@dataclass(slots=True)
class Threshold:
    """Wakes the rows whose compared column lies between a setting's old and new value."""

    index: Index
    keys: list[Value]
    wake: Callable[[Row], None]
    moved: list[Value] = field(default_factory=list)

    def refresh(self) -> None:
        keys = self.keys
        if len(self.moved) == 2:  # It was replaced. If it came or left, every row is touched.
            keys = keys[bisect_left(keys, min(self.moved)) : bisect_right(keys, max(self.moved))]
        self.moved.clear()
        for key in keys:
            for row in self.index[key]:
                self.wake(row)
