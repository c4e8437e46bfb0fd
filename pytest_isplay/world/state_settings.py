"""Taking out of an evaluator's values what may vary from one replay to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

from pytest_isplay.model.canonical import order, show
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.globs import PathGlobs, Progress, advance
from pytest_isplay.model.values import MISSING, Bag, FieldPath, Json, JsonObject
from pytest_isplay.redact.settings import RedactSettings
from pytest_isplay.world.base import kind_of

VOLATILE = "[VOLATILE]"
START = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class StateSettings:
    """The project file's keys for an evaluator, loaded."""

    volatile: PathGlobs = field(default_factory=PathGlobs)
    unordered: PathGlobs = field(default_factory=PathGlobs)
    rejections: tuple[type[BaseException], ...] = ()
    clock: str | None = None
    start: datetime = START
    """When the evaluator is made."""
    tick: timedelta = timedelta()
    """How long after the last one a line without a time comes."""
    culprit: str = ""
    """What messages call the evaluator, if not by its methods."""
    generated_ids: tuple[str, ...] = ()
    redact: RedactSettings = field(default_factory=RedactSettings)
    steps: bool = False
    has_invariants: bool = False
    """They read the whole state after every line, however the steps are thinned."""

    @cached_property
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


def settled(value: Json, rename: Callable[[str], str | int]) -> Json:
    """A plain copy, whose sets are put in order last of all."""
    if type(value) is dict:
        return {str(rename(key)): settled(item, rename) for key, item in value.items()}
    if isinstance(value, list):
        items = [settled(item, rename) for item in value]
        return sorted(items, key=order) if type(value) is Bag else items
    return rename(value) if type(value) is str else value


_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def time_of(observation: JsonObject, field: str) -> datetime | None:
    stated = kind_of(observation, field)
    if stated is MISSING or stated is None:
        return None
    try:
        if type(stated) in (int, float):
            return _EPOCH + timedelta(seconds=stated)
        moment = datetime.fromisoformat(stated)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, TypeError, OverflowError):
        cause = f"`{field}` sets the clock, but {show(stated)} isn't a time"
        remedy = 'Write ISO 8601, as in "2026-03-02T09:30:00Z", or a number of seconds (not milliseconds) since 1970.'
        raise InputError.of(cause, remedy) from None
