"""Taking out of an evaluator's values what may vary from one replay to the next."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from pytest_isplay.model.canonical import order
from pytest_isplay.model.globs import PathGlobs, Progress, advance
from pytest_isplay.model.values import Bag, FieldPath, Json

VOLATILE = "[VOLATILE]"


@dataclass(frozen=True)
class StateSettings:
    """The project file's keys for an evaluator, loaded."""

    volatile: PathGlobs = field(default_factory=PathGlobs)
    unordered: PathGlobs = field(default_factory=PathGlobs)
    rejections: tuple[type[BaseException], ...] = ()
    clock: str | None = None
    generated_ids: re.Pattern[str] | None = None
    steps: bool = False
    rereaders: tuple[str, ...] = ()
    """The keys that are set, of those that have the whole state read after every line."""

    @property
    def reshapes(self) -> bool:
        return bool(self.volatile or self.unordered or self.generated_ids)

    def masked(self, value: Json, place: FieldPath) -> Json:
        """What is at a place of the output, with its volatile parts masked, and a Bag for each unordered list."""
        if place[0] == "outputs" and self.volatile.matches(place[:1]):
            return VOLATILE
        volatile = frozenset() if place[0] == "queries" else self.volatile.progress_at(place)
        return _masked(value, volatile, self.unordered.progress_at(place))


def _masked(value: Json, volatile: Progress, unordered: Progress) -> Json:
    if () in volatile:
        return VOLATILE
    if not (volatile or unordered):
        return value
    if isinstance(value, dict):
        return {key: _masked(item, advance(volatile, key), advance(unordered, key)) for key, item in value.items()}
    if isinstance(value, list):
        items = (
            _masked(item, advance(volatile, str(at)), advance(unordered, str(at))) for at, item in enumerate(value)
        )
        return Bag(items) if type(value) is Bag or () in unordered else list(items)
    return value


def settled(value: Json, rename: Callable[[str], str]) -> Json:
    """A plain copy, whose sets are put in order last of all."""
    if type(value) is dict:
        return {rename(key): settled(item, rename) for key, item in value.items()}
    if isinstance(value, list):
        items = [settled(item, rename) for item in value]
        return sorted(items, key=order) if type(value) is Bag else items
    return rename(value) if type(value) is str else value
