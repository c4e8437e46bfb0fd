"""Timelines: one observation a line."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.model.jsontext import JsonSyntaxError, one_line, parse
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.text import read_text
from pytest_isplay.world.base import kind_of, not_an_observation


@dataclass
class Timeline:
    name: str
    lines: list[str]
    """Every line of the file, comments and blank ones too."""
    observations: list[JsonObject] = field(default_factory=list)
    """Plain and valid, without `rejected_by`. The one at index 0 leads to head 1."""
    line_numbers: list[int] = field(default_factory=list)
    declared: dict[int, frozenset[str]] = field(default_factory=dict)
    """For each head with a `rejected_by`, its names."""

    @classmethod
    def of(cls, name: str, observations: list[JsonObject]) -> "Timeline":
        return cls(name, list(map(one_line, observations)), observations, list(range(1, len(observations) + 1)))

    @property
    def rejections(self) -> set[str]:
        """Every name that a line declares."""
        return set().union(*self.declared.values())

    def where(self, head: int) -> Location:
        return Location(self.name, self.line_numbers[head - 1] if head else 0)

    def text_at(self, head: int) -> str:
        return self.lines[self.line_numbers[head - 1] - 1] if head else ""

    def problem(self, head: int, cause: str, remedy: str = "", details: Iterable[str] = ()) -> Diagnostic:
        return Diagnostic(cause, self.where(head), self.text_at(head), tuple(details), remedy)


def timeline_text(observations: Iterable[JsonObject]) -> str:
    return "".join(one_line(observation) + "\n" for observation in observations)


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//"))


def read_timeline(path: Path, name: str, kind_field: str, limits: Limits) -> Timeline:
    refuse_long_lines(path, name, limits)
    timeline = parse_timeline(read_text(path, name), name, kind_field, limits)
    if not timeline.observations:
        remedy = f'Write one observation a line: {{"{kind_field}": "shop.order", "payload": {{...}}}}.'
        raise InputError.of("the timeline is empty: it has no observations", remedy, Location(name, 1))
    return timeline


def refuse_long_lines(path: Path, name: str, limits: Limits) -> None:
    """Before reading the whole file, which might not fit in memory."""
    if not os.access(path, os.R_OK) or not path.is_file() or path.stat().st_size <= limits.line_bytes:
        return
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(limits.line_bytes + 3), b""), 1):
            if len(line) > limits.line_bytes and len(line.rstrip(b"\r\n")) > limits.line_bytes:
                raise limits.exceeded("line_bytes", "the length of this line").at(Location(name, number))


@collector_paused()
def parse_timeline(text: str, name: str, kind_field: str, limits: Limits) -> Timeline:
    timeline = Timeline(name, text.split("\n"))
    for number, line in enumerate(timeline.lines, 1):
        if not line.startswith("{") and (not line.strip() or is_comment(line)):
            continue
        try:
            observation = parse(line, limits)
            if type(observation) is not dict or type(kind_of(observation, kind_field)) is not str:
                raise _wrong_layout(text, observation) or not_an_observation(observation, kind_field)
            if "rejected_by" in observation:
                timeline.declared[len(timeline.observations) + 1] = _names(observation.pop("rejected_by"))
        except JsonSyntaxError as error:
            fault = Diagnostic(f"isn't valid JSON: {error.cause}", remedy="Each line must be one whole JSON object.")
            rest = "\n".join(timeline.lines[number - 1 :])
            raise (_wrong_layout(rest, None) or InputError(fault)).at(
                Location(name, number, error.column), line
            ) from None
        except InputError as error:
            raise error.at(Location(name, number), line) from None
        timeline.observations.append(observation)
        timeline.line_numbers.append(number)
    return timeline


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
