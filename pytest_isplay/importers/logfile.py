"""The JSON values in a log: one, one a line, or several pretty-printed ones in a row."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.jsontext import JsonSyntaxError, parse, parse_number
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json

KNOWN_FORMATS = "Known formats are OpenAI chat and Responses, Anthropic Messages, LangChain messages and OTLP JSON."

_STRAYS = {"```": "a Markdown code fence", ",": "a comma between records"}
_BETWEEN_VALUES = re.compile(r"(?:\s+|(?:#|//).*)*")
_UNFINISHED_WORD = re.compile(r"[\w.+\\-]{0,8}\s*")


class Record(NamedTuple):
    value: Json
    where: Location


def _number(text: str) -> Json:
    try:
        return parse_number(text)
    except InputError:
        return text


# A NaN among a run's metrics mustn't stop the import, so a number that a timeline can't hold becomes text.
_DECODER = json.JSONDecoder(parse_int=_number, parse_float=_number, parse_constant=str)


def decoded(value: Json) -> Json:
    """What a text is the JSON of. Anything else stays as it is."""
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(value) if isinstance(value, str) else value
    return value


def read_records(text: str, name: str, limits: Limits) -> list[Record]:
    """Each value with its line. An array's items are records of their own, unless there are several arrays."""
    try:
        spans = list(_values(text, name))
        if len(spans) == 1 and isinstance(spans[0][1], list):
            spans = list(_items(text, spans[0][0]))
    except RecursionError:
        raise limits.exceeded("nesting", "the depth of the log").at(Location(name, 1)) from None
    if not spans:
        raise InputError.of("the log is empty", "Export it again.", Location(name, 1))
    records, line, reached = [], 1, 0
    for start, value in spans:
        line, reached = line + text.count("\n", reached, start), start
        records.append(Record(value, Location(name, line)))
    return records


def _next_value(text: str, position: int) -> int:
    gap = _BETWEEN_VALUES.match(text, position)
    return gap.end() if gap else position


def _values(text: str, name: str) -> Iterator[tuple[int, Json]]:
    start = _next_value(text, 0)
    while start < len(text):
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(_syntax_problem(error, start, name)) from None
        yield start, value
        start = _next_value(text, end)


def _items(text: str, position: int) -> Iterator[tuple[int, Json]]:
    """The items of the valid array that opens at `position`."""
    while text[position] != "]" and text[start := _next_value(text, position + 1)] != "]":
        value, end = _DECODER.raw_decode(text, start)
        yield start, value
        position = _next_value(text, end)


def _syntax_problem(error: json.JSONDecodeError, start: int, name: str) -> Diagnostic:
    """It quotes nothing, since half of a secret wouldn't be recognised and masked."""
    text = error.doc
    line, _, rest = text[start:].partition("\n")
    if line.startswith("{") and isinstance(decoded(rest.lstrip("\n").partition("\n")[0].rstrip()), dict):
        # In JSON Lines the fault is in this line, though the decoder may have read on into the next.
        try:
            _DECODER.raw_decode(text[: start + len(line)], start)
        except json.JSONDecodeError as line_error:
            error, text = line_error, line_error.doc
    where = Location(name, error.lineno, error.colno)
    if stray := next((name for opening, name in _STRAYS.items() if line.startswith(opening)), None):
        return Diagnostic(f"{stray} isn't JSON", where, remedy="Remove it, and any others.")
    if text[start] not in "{[":
        return Diagnostic("isn't JSON or JSON Lines", where, remedy=KNOWN_FORMATS)
    if error.msg.startswith("Unterminated") or _UNFINISHED_WORD.fullmatch(text, error.pos):
        where = Location(name, text.rstrip().count("\n") + 1)
        return Diagnostic("is cut off before the value ends", where, remedy="Export it again, or remove that record.")
    cause = error.msg.lower()
    try:
        parse(text[start:])
    except JsonSyntaxError as explained:
        cause = explained.cause
    except InputError:
        pass
    return Diagnostic(f"isn't valid JSON: {cause}", where, remedy="Correct the JSON, or export the log again.")
