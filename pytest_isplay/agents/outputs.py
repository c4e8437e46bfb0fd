"""A recording's outputs, each to be repeated once, in any order."""

from collections import deque
from collections.abc import Iterable

from pytest_isplay.agents.run import CRASH
from pytest_isplay.calls.pool import fits_masks, has_mask
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import Json, follow


class Outputs:
    def __init__(self, recorded: Iterable[tuple[int, str, Json]]) -> None:
        """Each one's head, kind and payload, in order."""
        self._exact: dict[tuple[str, str], deque[int]] = {}
        self._loose: dict[str, dict[int, Json]] = {}
        """By kind, those that fit more than one payload, and so must be tried in turn."""
        for head, kind, payload in recorded:
            if kind == CRASH or has_mask(payload):
                self._loose.setdefault(kind, {})[head] = payload
            else:
                self._exact.setdefault((kind, canonical(payload)), deque()).append(head)

    def peek(self, kind: str, payload: Json) -> int | None:
        """The head of the first that fits and hasn't been claimed."""
        exact = self._exact.get((kind, canonical(payload)))
        path = ("type",) if kind == CRASH else ()  # A message may hold an address or a time.
        for head, recorded in self._loose.get(kind, {}).items():
            if exact and exact[0] < head:
                break
            if fits_masks(follow(recorded, path), follow(payload, path)):
                return head
        return exact[0] if exact else None

    def claim(self, kind: str, payload: Json) -> int | None:
        head = self.peek(kind, payload)
        if head and head in self._loose.get(kind, ()):
            del self._loose[kind][head]
        elif head:
            self._exact[kind, canonical(payload)].popleft()
        return head
