"""What the current step has done, so that it can be undone, and whether it is still within the limits."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NoReturn

from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Fact, FrozenObject, Row, Value

# Rows aren't the only way to exhaust memory, so the same limits bound matches and computed values.
_MATCHES_PER_ROW = 2
_LINES_BUILT_PER_STEP = 16
_BYTES_PER_ITEM = 16


class Journal:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.changes: dict[Fact, bool] = {}
        """Net changes to declared relations: True for a row that came, False for one that left."""
        self.hidden: dict[Fact, bool] = {}
        """The same for the engine's own tables."""
        self.intents: list[Fact] = []
        """Each row of an intent that came or left, however briefly."""
        self.undo: list[Any] = []
        """A function and its two arguments, again and again. Flat, since a step may write millions."""
        self.most_matches = limits.rows_per_observation * _MATCHES_PER_ROW
        self.checkpoint = limits.rows_per_observation
        """The number of changes past which `check_growth` is due."""
        self._bytes_built = 0

    def reset(self) -> None:
        self.changes.clear()
        self.hidden.clear()
        self.intents.clear()
        self.undo.clear()
        self.checkpoint = self._limits.rows_per_observation
        self._bytes_built = 0

    def unwind(self) -> None:
        undo = self.undo
        while undo:
            second, first = undo.pop(), undo.pop()
            restore: Callable[[Any, Any], None] = undo.pop()
            restore(first, second)

    def check_growth(self) -> None:
        net_new = 2 * sum(self.changes.values()) - len(self.changes)
        if net_new > self._limits.rows_per_observation:
            raise self._limits.exceeded("rows_per_observation", "the number of new rows from one observation")
        self.checkpoint = len(self.changes) + self._limits.rows_per_observation - net_new

    def too_many(self) -> NoReturn:
        raise self._limits.exceeded("rows_per_observation", "the number of matches from one observation")

    def bounded(self, rows: Iterable[Row]) -> tuple[Row, ...]:
        taken = tuple(islice(rows, self.most_matches + 1))
        if len(taken) > self.most_matches:
            self.too_many()
        return taken

    def built(self, value: Value) -> Value:
        """A text, list or object that a rule computed, which may be as large as a line."""
        size = len(value) if type(value) is str else self._size(value, self._limits.nesting)
        self._bytes_built += size
        if size > self._limits.line_bytes or self._bytes_built > self._limits.line_bytes * _LINES_BUILT_PER_STEP:
            raise self._limits.exceeded("line_bytes", "the size of what the rules compute from one observation")
        return value

    def _size(self, value: Value, depth: int) -> int:
        if depth == 0:
            raise self._limits.exceeded("nesting", "the depth of a computed value")
        size = 0
        for item in value.values() if type(value) is FrozenObject else value:
            size += _BYTES_PER_ITEM
            if type(item) is str:
                size += len(item)
            elif isinstance(item, tuple | FrozenObject):
                size += self._size(item, depth - 1)
        return size
