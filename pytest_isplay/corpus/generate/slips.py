"""A fixture's single slips: each small thing that can go wrong with one of its lines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Final, TypeAlias

from pytest_isplay.calls.answers import TIMEOUT
from pytest_isplay.corpus.generate.fields import sort_of, with_leaf
from pytest_isplay.corpus.generate.saves import saved_names, usable
from pytest_isplay.corpus.generate.scenarios import LONGEST, GeneratedLine, lines_of
from pytest_isplay.corpus.surroundings import Surroundings
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.scalars import is_number
from pytest_isplay.model.values import MISSING, FieldPath, Json, JsonObject, follow, same
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import kind_of
from pytest_isplay.world.script import ANSWERS
from pytest_isplay.world.state_settings import START, time_of

_DELAYS: Final = {"a day": timedelta(days=1), "a year": timedelta(days=366)}
_CREDENTIALS: Final = ("authorization", "cookie")


@dataclass(frozen=True)
class Source:
    """A fixture that scenarios start from."""

    timeline: Timeline
    surroundings: Surroundings
    calls: Mapping[int, list[JsonObject]]
    """The outgoing calls of each head."""


@dataclass(frozen=True)
class Slip:
    source: Source
    what: str
    """Such as `fixtures/paid.jsonl:3 sent twice`."""
    lines: list[GeneratedLine]


_Slips: TypeAlias = Iterator[tuple[str, list[GeneratedLine]]]


def slips_of(project: Project, sources: Sequence[Source]) -> Iterator[Slip]:
    """Yield one sort of slip for every fixture, and then the next sort. A line that fixtures share slips once."""
    slippers, seen = [_Slipper(project, source) for source in sources], set()
    for sort in _SORTS:
        for slipper in slippers:
            for at, line in enumerate(slipper.lines):
                for how, lines in sort(slipper, at):
                    if (key := (slipper.source.surroundings, line.origin, how)) not in seen:
                        seen.add(key)
                        yield Slip(slipper.source, f"{line.origin} {how}", lines)


def in_time_order(lines: list[GeneratedLine], clock: str) -> list[GeneratedLine]:
    """Take the time off each request that would set the clock back, which no client can do."""
    ordered, now = list[GeneratedLine](), None
    for line in lines:
        stated = _time(line, clock)
        if stated and now and stated < now:
            line, stated = replace(line, observation=_without(line.observation, (clock,))), None
        now = stated or (now or START) + timedelta(seconds=1)
        ordered.append(line)
    return ordered


class _Slipper:
    """The maker of one fixture's slips.

    Each method yields one sort of slip of the line at an index: how it slipped, and the whole scenario.
    """

    def __init__(self, project: Project, source: Source) -> None:
        self.source, self.lines = source, lines_of(source.timeline)[:LONGEST]
        self._config, self._saved = project.config, saved_names(source.timeline.observations)

    def twice(self, at: int) -> _Slips:
        yield "sent twice", [*self.lines[: at + 1], *self.lines[at:]]

    def dropped(self, at: int) -> _Slips:
        if self._gets_to(at, lines := [*self.lines[:at], *self.lines[at + 1 :]]):
            yield "dropped", lines

    def swapped(self, at: int) -> _Slips:
        pair = self.lines[at : at + 2]
        lines = [*self.lines[:at], *reversed(pair), *self.lines[at + 2 :]]
        if pair[0].observation != pair[-1].observation and self._gets_to(at, lines):
            yield f"swapped with {pair[1].origin}", lines

    def by_another(self, at: int) -> _Slips:
        if not self._is_request(line := self.lines[at].observation):
            return
        anonymous = _without(line, ("as",))
        for name in (name for name in line.get("headers", ()) if name.lower() in _CREDENTIALS):
            anonymous = _without(anonymous, ("headers", name))
        for client in dict.fromkeys(earlier.observation.get("as") for earlier in self.lines[:at]):
            if client not in (None, line.get("as")):
                yield f"sent by {client}", self._with(at, {**anonymous, "as": client})
        if at and anonymous != line:  # On the first line, everyone is a stranger.
            yield "sent by a stranger", self._with(at, anonymous)

    def later(self, at: int) -> _Slips:
        """Send a line later, and the lines after it as much later."""
        if not (clock := self._config.clock) or "." in clock or not at:
            return
        times = [_time(line, clock) for line in self.lines]
        times[at] = next(filter(None, times[at::-1]), START if self._config.app else None)
        for words, delay in _DELAYS.items() if times[at] else ():
            with suppress(OverflowError):
                rest = zip(self.lines[at:], times[at:], strict=True)
                moved = [_at(line, clock, time + delay) if time else line for line, time in rest]
                yield f"sent {words} later", [*self.lines[:at], *moved]

    def with_failing_call(self, at: int) -> _Slips:
        line = self.lines[at].observation
        for call in self.source.calls.get(at + 1, ()):
            failures: JsonObject = {"timing out": TIMEOUT}
            if type(call["status"]) is int:  # A wrapped tool has no status code.
                failures["answering 500"] = {"status_code": 500, "text": "Internal Server Error"}
            for words, answer in failures.items():
                answers = {**line.get(ANSWERS, {}), call["tool"]: answer}
                yield f"with `{call['tool']}` {words}", self._with(at, {**line, ANSWERS: answers})

    def with_bad_field(self, at: int, words: str, spoil: Callable[[Json], Json]) -> _Slips:
        line = self.lines[at].observation
        for path in self._fields(line):
            value = follow(line, path)
            if (bad := spoil(value)) is MISSING:
                yield f"with `{'.'.join(path)}` {words}", self._with(at, _without(line, path))
            elif not same(bad, value) and not (bad is None and self._config.app and path[0] == "form"):
                yield f"with `{'.'.join(path)}` {words}", self._with(at, with_leaf(line, path, bad))

    def _fields(self, line: JsonObject) -> Iterator[FieldPath]:
        """Yield the paths of a line's fields. A job's arguments come from no client, so they stay as they are."""
        config = self._config
        for path in _paths(line):
            if config.app or "payload" in line:
                is_field = len(path) > 1 and path[0] in (("json", "form") if config.app else ("payload",))
            else:
                is_field = not path[0].startswith("$") and path[0] != "origin"
            if is_field and ".".join(path) not in (config.kind_field, config.clock):
                yield path

    def _is_request(self, line: JsonObject) -> bool:
        return bool(self._config.app) and kind_of(line, self._config.kind_field) not in self._config.jobs

    def _gets_to(self, at: int, lines: list[GeneratedLine]) -> bool:
        """Whether a replay would run that line. If not, it would only repeat the fixture's opening."""
        return usable([line.observation for line in lines[: at + 1]], self._saved) > at

    def _with(self, at: int, observation: JsonObject) -> list[GeneratedLine]:
        return [
            *self.lines[:at],
            GeneratedLine(observation, self.lines[at].origin, altered=True),
            *self.lines[at + 1 :],
        ]


def _negative(value: Json) -> Json:
    if sort_of(value) == "numeral":
        return "-" + value.removeprefix("-")
    return (-abs(value) or -1) if is_number(value) else value


_BAD_VALUES: Final[dict[str, Callable[[Json], Json]]] = {
    "missing": lambda _: MISSING,
    "null": lambda _: None,
    "empty": lambda value: type(value)(),
    "negative": _negative,
    "of another type": lambda value: 1 if sort_of(value) in ("str", "time") else "text",
}
_SORTS: Final[tuple[Callable[[_Slipper, int], _Slips], ...]] = (
    _Slipper.twice,
    _Slipper.dropped,
    _Slipper.swapped,
    _Slipper.by_another,
    _Slipper.later,
    _Slipper.with_failing_call,
    *(partial(_Slipper.with_bad_field, words=words, spoil=spoil) for words, spoil in _BAD_VALUES.items()),
)


def _paths(value: Json, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the path of each member at any depth. A list's first item stands for the others."""
    if type(value) is list and value:
        yield from _paths(value[0], (*path, "0"))
    for key, member in value.items() if type(value) is dict else ():
        yield (*path, key)
        yield from _paths(member, (*path, key))


def _without(line: JsonObject, path: FieldPath) -> JsonObject:
    rest = {key: member for key, member in follow(line, path[:-1]).items() if key != path[-1]}
    changed: JsonObject = with_leaf(line, path[:-1], rest)
    return changed


def _time(line: GeneratedLine, clock: str) -> datetime | None:
    with suppress(InputError):  # It may be a placeholder.
        return time_of(line.observation, clock)
    return None


def _at(line: GeneratedLine, clock: str, time: datetime) -> GeneratedLine:
    spelt = int(time.timestamp()) if is_number(line.observation.get(clock)) else time.isoformat().replace("+00:00", "Z")
    return GeneratedLine({**line.observation, clock: spelt}, line.origin, altered=True)
