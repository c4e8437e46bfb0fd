"""A recording's outputs, each to be repeated once, in any order."""

from collections import deque
from collections.abc import Iterable

from pytest_isplay.agents.run import CRASH
from pytest_isplay.calls.events import Trace
from pytest_isplay.calls.pool import fits_masks, has_mask
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import Json, follow


class Outputs:
    def __init__(self, base: Trace, heads: Iterable[int]) -> None:
        self._base = base
        self._exact: dict[tuple[str, str], deque[int]] = {}
        self._loose: dict[str, deque[int]] = {}
        """By kind, those that fit more than one payload, and so must be tried in turn."""
        for head in heads:
            kind, payload = base.events[head - 1].name, base.payload(head)
            if kind == CRASH or has_mask(payload):
                self._loose.setdefault(kind, deque()).append(head)
            else:
                self._exact.setdefault((kind, canonical(payload)), deque()).append(head)

    def peek(self, kind: str, payload: Json) -> int | None:
        """The head of the first that fits and hasn't been claimed."""
        exact = self._exact.get((kind, canonical(payload)))
        path = ("type",) if kind == CRASH else ()  # A message may hold an address or a time.
        for head in self._loose.get(kind, ()):
            if exact and exact[0] < head:
                break
            if fits_masks(follow(self._base.payload(head), path), follow(payload, path)):
                return head
        return exact[0] if exact else None

    def claim(self, kind: str, payload: Json) -> int | None:
        if head := self.peek(kind, payload):
            exact = self._exact.get((kind, canonical(payload)))
            (exact if exact and exact[0] == head else self._loose[kind]).remove(head)
        return head
