"""`run.inputs`. An input happens when the agent first reads it, and not when the run starts."""

from collections.abc import Callable, Iterator
from typing import Any

from pytest_isplay.calls.events import Line
from pytest_isplay.model.values import JsonObject, thaw


class Inputs(list[JsonObject]):
    """A list that tells how far it has been read."""

    def __init__(self, lines: list[Line], on_read: Callable[[int], None]) -> None:
        """Hold copies of the lines' observations.

        `on_read` is given each input's head in the base, once and in order.
        """
        super().__init__(thaw(line.observation) for line in lines)
        self._heads, self._on_read, self._read = [line.base_head for line in lines], on_read, 0

    def __iter__(self) -> Iterator[JsonObject]:
        for count, observation in enumerate(super().__iter__(), 1):
            self._read_up_to(count)
            yield observation

    def __getitem__(self, index: Any) -> Any:
        found, places = super().__getitem__(index), range(1, len(self) + 1)[index]
        self._read_up_to(max(places, default=0) if isinstance(index, slice) else places)
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def _read_up_to(self, count: int) -> None:
        heads, self._read = self._heads[self._read : count], max(self._read, count)
        for head in filter(None, heads):
            self._on_read(head)
