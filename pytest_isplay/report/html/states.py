"""An evaluator's whole state at each step. What two steps have in common is in the page once."""

import json
from collections.abc import Container
from itertools import count

from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.report.html.abridging import abridged

_MOST_CHARACTERS = 3_000_000


class States:
    """When room runs short, it keeps those nearest to the head `focus`."""

    def __init__(self, secrets: Secrets, heads: Container[int], focus: int) -> None:
        self._secrets, self._heads, self._focus = secrets, heads, focus
        self._next_head, self._room = count(), _MOST_CHARACTERS
        self._texts: dict[int, str] = {}

    def see(self, state: Json) -> None:
        """To be given the state at every head, from 0."""
        self._secrets.learn(state)
        if (head := next(self._next_head)) and head in self._heads:
            self._texts[head] = json.dumps(state, sort_keys=True)
            self._room -= len(self._texts[head])
        while self._room < 0 and len(self._texts) > 1:
            self._room += len(self._texts.pop(max(self._texts, key=lambda kept: abs(kept - self._focus))))

    def as_json(self) -> JsonObject:
        """`at` gives each head's state. There and inside `parts`, `[n]` stands for the list or object `parts[n]`."""
        numbers: dict[str, int] = {}

        def shared(value: Json) -> Json:
            if isinstance(value, dict):
                part: Json = {key: shared(item) for key, item in value.items()}
            elif isinstance(value, list):
                part = list(map(shared, value))
            else:
                return value
            return [numbers.setdefault(json.dumps(part), len(numbers))]

        mask_at = self._secrets.redactor.mask_at
        at = {head: shared(abridged(mask_at(("state",), json.loads(text)))) for head, text in self._texts.items()}
        return {"at": at, "parts": list(map(json.loads, numbers))}
