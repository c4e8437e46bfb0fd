"""Running results for `not` and the aggregates, so that a growing group isn't read again and again."""

from bisect import bisect_left, insort
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from pytest_isplay.engine.journal import Journal
from pytest_isplay.engine.views import Dirty, Match, Rows
from pytest_isplay.model.canonical import order
from pytest_isplay.model.scalars import ScalarError, aggregate, rounded
from pytest_isplay.model.values import Row, Value

Fold: TypeAlias = Callable[[Any, Value, int], Any]
"""A group's state after a value comes (1) or leaves (-1). A falsy state is an empty one."""


@dataclass(frozen=True, slots=True)
class Raised:
    """Stands for the value of a match that raised."""

    cause: str


class Tally:
    """Each row of a match is its group and then one value."""

    def __init__(
        self,
        dirty: Dirty,
        evaluate: Callable[[Match], Rows],
        journal: Journal,
        function: str,
        wake: Callable[[Row], None],
    ) -> None:
        self.dirty, self._evaluate, self._journal, self._function, self._wake = dirty, evaluate, journal, function, wake
        self._given: dict[Match, Rows] = {}
        self._failures: dict[Row, list[str]] = {}
        self._states: dict[Row, Any] = {}
        self._fold = _FOLDS[function]

    def result(self, group: Row) -> Value | None:
        if self._failures and group in self._failures:
            raise ScalarError(min(self._failures[group]))
        state = self._states.get(group)
        if self._fold is _fold_sorted:
            # The two ends are of one type only if everything between them is.
            return state and aggregate(self._function, (state[0], state[-1]))
        if state is None:
            return 0
        return rounded(state[0] if state[1] else int(state[0])) if self._fold is _fold_sum else state

    def refresh(self) -> None:
        for match in self.dirty:
            new, old = self._evaluate(match), self._given.get(match, ())
            if new or old:
                group = (new or old)[0][:-1]
                before = self._outline(group)
                self._journal.undo += (self._revise, match, old)
                self._revise(match, new)
                if self._outline(group) != before:
                    self._wake(group)
        self.dirty.clear()

    def _outline(self, group: Row) -> object:
        """Changes whenever the result does, and never raises."""
        state = self._states.get(group)
        if state and self._fold is _fold_sorted:
            state = state[0], state[-1]
        return bool(state) if self._function == "not" else state, group in self._failures

    def _revise(self, match: Match, new: Rows) -> None:
        old = self._given.pop(match, ())
        if new:
            self._given[match] = new
        for rows, sign in ((new, 1), (old, -1)):
            for row in rows:
                group, value = row[:-1], row[-1]
                if type(value) is Raised:
                    _update(self._failures, group, _fold_sorted, value.cause, sign)
                else:
                    _update(self._states, group, self._fold, value, sign)


def _update(states: dict[Row, Any], group: Row, fold: Fold, value: Value, sign: int) -> None:
    if state := fold(states.get(group), value, sign):
        states[group] = state
    else:
        states.pop(group, None)


def _fold_count(count: int | None, _: Value, sign: int) -> int:
    return (count or 0) + sign


def _fold_sum(state: tuple[int | Fraction, int] | None, value: int | Fraction, sign: int) -> object:
    """The exact total, and how many of its terms weren't integers."""
    total, inexact = state or (0, 0)
    total, inexact = total + sign * value, inexact + sign * (type(value) is not int)
    return (total, inexact) if total or inexact else None


def _fold_sorted(values: list[Value] | None, value: Value, sign: int) -> list[Value]:
    values = values or []
    if sign > 0:
        insort(values, value, key=order)
    else:
        del values[bisect_left(values, order(value), key=order)]
    return values


_FOLDS: dict[str, Fold] = {
    "not": _fold_count,
    "count": _fold_count,
    "sum": _fold_sum,
    "min": _fold_sorted,
    "max": _fold_sorted,
}
