"""Timelines: one observation a line."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.model.jsontext import JsonSyntaxError, one_line, parse
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.directives import directive, included_path, refuse_misspelt
from pytest_isplay.project.repeats import REPEATS, Expander
from pytest_isplay.project.text import read_text
from pytest_isplay.world.base import kind_of, not_an_observation
from pytest_isplay.world.precedent import Precedent

_HERE = Path()
_MOST_INCLUDES = 1000
_DEEPEST_INCLUDE = 50
_PATHS = "Write `#@include PATH` alone on its line, with the path from this file's folder."


@dataclass
class Timeline:
    name: str
    lines: list[str]
    """Every line of the file, comments and blank ones too."""
    observations: list[JsonObject] = field(default_factory=list)
    """Plain and valid, without `rejected_by`. The one at index 0 leads to head 1."""
    line_numbers: list[int] = field(default_factory=list)
    """In this file. For an included observation, that of the `#@include`."""
    declared: dict[int, frozenset[str]] = field(default_factory=dict)
    """For each head with a `rejected_by`, its names."""
    rejections: frozenset[str] = frozenset()
    """Every name that a line declares. An excerpt keeps them all."""
    included: dict[int, Location] = field(default_factory=dict)
    """For each head whose line is in another file, where."""
    included_lines: dict[str, list[str]] = field(default_factory=dict)
    """Every line of each such file, by its name."""
    precedent: Precedent = field(default_factory=Precedent)
    """What its expected file has settled. An excerpt has none."""

    @classmethod
    def of(cls, name: str, observations: list[JsonObject], rejected: Mapping[int, str] | None = None) -> "Timeline":
        """Make a timeline from observations. `rejected` gives the `rejected_by` of some heads."""
        rejected, heads = rejected or {}, list(range(1, len(observations) + 1))
        lines = [
            one_line({**observation, "rejected_by": rejected[head]} if head in rejected else observation)
            for head, observation in enumerate(observations, 1)
        ]
        declared = {head: frozenset([name]) for head, name in rejected.items()}
        return cls(name, lines, observations, heads, declared, frozenset(rejected.values()))

    @property
    def files(self) -> dict[str, list[str]]:
        """The lines of this file and of those that it includes."""
        return {self.name: self.lines, **self.included_lines}

    @property
    def whole_text(self) -> str:
        """The text of all its files, for searching. What parses to this timeline again is its own `lines`."""
        return "\n".join(chain.from_iterable(self.files.values()))

    def emptied(self) -> "Timeline":
        """Return a copy with no observations yet, to `take` some."""
        return Timeline(self.name, self.lines, rejections=self.rejections, included_lines=self.included_lines)

    def take(self, source: "Timeline", head: int) -> None:
        """Add one of the source's observations. It still knows its line."""
        self.observations.append(source.observations[head - 1])
        self.line_numbers.append(source.line_numbers[head - 1])
        if head in source.included:
            self.included[len(self.observations)] = source.included[head]

    def where(self, head: int) -> Location:
        return self.included.get(head) or Location(self.name, self.line_numbers[head - 1] if head else 0)

    def text_at(self, head: int) -> str:
        if where := self.included.get(head):
            return self.included_lines[where.file][where.line - 1]
        return self.lines[self.line_numbers[head - 1] - 1] if head else ""

    def problem(self, head: int, cause: str, remedy: str = "", details: Iterable[str] = ()) -> Diagnostic:
        return Diagnostic(cause, self.where(head), self.text_at(head), tuple(details), remedy)


def timeline_text(observations: Iterable[JsonObject]) -> str:
    return "".join(one_line(observation) + "\n" for observation in observations)


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//"))


def read_timeline(path: Path, name: str, kind_field: str, limits: Limits, root: Path = _HERE) -> Timeline:
    refuse_long_lines(path, name, limits)
    timeline = parse_timeline(read_text(path, name), name, kind_field, limits, root)
    if not timeline.observations:
        remedy = f'Write one observation a line: {{"{kind_field}": "shop.order", "payload": {{...}}}}.'
        raise InputError.of("the timeline is empty: it has no observations", remedy, Location(name, 1))
    return timeline


def refuse_long_lines(path: Path, name: str, limits: Limits) -> None:
    """Refuse a line that is too long before reading the whole file, which might not fit in memory."""
    with suppress(OSError):  # Reading it says what is wrong.
        if path.stat().st_size <= limits.line_bytes:
            return
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(limits.line_bytes + 3), b""), 1):
                if len(line) > limits.line_bytes and len(line.rstrip(b"\r\n")) > limits.line_bytes:
                    raise limits.exceeded("line_bytes", "the length of this line").at(Location(name, number))


@collector_paused()
def parse_timeline(text: str, name: str, kind_field: str, limits: Limits, root: Path = _HERE) -> Timeline:
    """Parse a timeline's text, with the files that it includes.

    `name` leads from `root`, the project's folder, to where the text is or would be.
    """
    reader = _Reader(Timeline(name, text.split("\n")), kind_field, limits, root)
    reader.read(name, reader.timeline.lines, ())
    reader.timeline.rejections = frozenset().union(*reader.timeline.declared.values())
    return reader.timeline


@dataclass
class _Reader:
    timeline: Timeline
    kind_field: str
    limits: Limits
    root: Path
    includes: int = 0
    expander: Expander = field(default_factory=Expander)

    def read(self, name: str, lines: list[str], via: tuple[Location, ...]) -> None:
        """Add one file's lines to the timeline. `via` is the `#@include` lines that led to this file."""
        timeline, kind_field, limits = self.timeline, self.kind_field, self.limits
        for number, line in enumerate(lines, 1):
            try:
                if not line.startswith("{") and (not line.strip() or is_comment(line)):
                    if (found := directive(line)) and found.word == "include":
                        self._include(found.argument, (*via, Location(name, number)))
                    elif not (found and found.word == "mark"):
                        refuse_misspelt(line)
                    continue
                observation = parse(line, limits)
                if type(observation) is not dict or type(kind_of(observation, kind_field)) is not str:
                    raise _wrong_layout("\n".join(lines), observation) or not_an_observation(observation, kind_field)
                if "rejected_by" in observation:
                    timeline.declared[len(timeline.observations) + 1] = _names(observation.pop("rejected_by"))
                if REPEATS in observation:
                    self.expander.expand(observation, timeline.observations)
            except JsonSyntaxError as error:
                cause, remedy = f"isn't valid JSON: {error.cause}", "Each line must be one whole JSON object."
                fault = _wrong_layout("\n".join(lines[number - 1 :]), None) or InputError.of(cause, remedy)
                raise fault.at(Location(name, number, error.column), line) from None
            except InputError as error:
                raise error.at(Location(name, number), line) from None
            timeline.observations.append(observation)
            timeline.line_numbers.append(via[0].line if via else number)
            if via:
                timeline.included[len(timeline.observations)] = Location(name, number)

    def _include(self, argument: str, via: tuple[Location, ...]) -> None:
        root, known = self.root.absolute(), self.timeline.included_lines
        path = included_path(root / via[-1].file, argument)
        if not argument or "\0" in argument:
            raise InputError.of("`#@include` needs a path", _PATHS)
        if not (path.is_relative_to(root) and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))):
            raise InputError.of(f"`{argument}` is outside the project", "Move that file into it.")
        name = path.relative_to(root).as_posix()
        if not os.path.isfile(path):  # noqa: PTH113 - it never raises
            raise InputError.of(f"there is no file `{name}` to include", _PATHS)
        if os.path.realpath(path) in (os.path.realpath(root / link.file) for link in via):
            circle = " -> ".join([*map(str, via), name])
            raise InputError.of(f"the includes go round in a circle: {circle}", "Remove one of them.")
        self.includes += 1
        if self.includes > _MOST_INCLUDES or len(via) > _DEEPEST_INCLUDE:
            cause = f"a timeline may have {_MOST_INCLUDES:,} includes in all, nested {_DEEPEST_INCLUDE} deep"
            raise InputError.of(cause, "Write some of those lines out.")
        if name not in known:
            refuse_long_lines(path, name, self.limits)
            known[name] = read_text(path, name).split("\n")
        self.read(name, known[name], via)


def _wrong_layout(rest: str, parsed: Json) -> InputError | None:
    """The error, if what starts here is an array or spreads over several lines."""
    remedy = "Write one observation a line, with no commas between them. `jq -c` does that."
    if isinstance(parsed, list) or (parsed is None and rest.lstrip().startswith("[")):
        return InputError.of("this is a JSON array, not JSON Lines", remedy.replace("-c", "-c '.[]'"))
    if parsed is None and _starts_with_object(rest):
        return InputError.of("this object is pretty-printed over several lines", remedy)
    return None


def _starts_with_object(text: str) -> bool:
    try:
        value, end = json.JSONDecoder().raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and "\n" in text.lstrip()[:end]


def _names(declared: Json) -> frozenset[str]:
    names = [declared] if isinstance(declared, str) else declared
    if not (isinstance(names, list) and all(isinstance(name, str) and name for name in names)):
        raise InputError.of("`rejected_by` takes a name, or a list of names", "Name the guard, in quotes.")
    return frozenset(names)
