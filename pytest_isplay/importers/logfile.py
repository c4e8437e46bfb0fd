"""The values in a log: one, one a line, several pretty-printed ones in a row, or a cassette's YAML."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from pytest_isplay.calls.messages.entries import DECODER, decoded
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.jsontext import JsonSyntaxError, parse
from pytest_isplay.model.values import Json
from pytest_isplay.project.text import read_text, tidy

_STRAYS = {"```": "a Markdown code fence", ",": "a comma between records"}
_BETWEEN_VALUES = re.compile(r"(?:\s+|(?:#|//).*)*")
_UNFINISHED_WORD = re.compile(r"[\w.+\\-]{0,8}\s*")
_CASSETTE = re.compile(r"(?:(?:#.*|---|)\n|version: 1\n)*interactions:")
_BINARIES = {
    b"\x1f\x8b": ("a gzip file", "Unpack it first."),
    b"PK\x03\x04": ("a zip file", "Unpack it first."),
    b"PAR1": ("a Parquet file", "Save its rows as JSON Lines."),
}


class Record(NamedTuple):
    value: Json
    where: Location


def read_records(path: Path, name: str) -> Iterator[Record]:
    """Each value with its line. An array's items are records of their own, unless there are several arrays."""
    try:
        with path.open("rb") as file:
            opening = file.peek(4)[:4]
            for signature, (what, remedy) in _BINARIES.items():
                if opening.startswith(signature):
                    raise InputError.of(f"is {what}, not JSON", remedy, Location(name))
            with io.TextIOWrapper(file, json.detect_encoding(opening)) as text:
                yield from records_in(text, name)
    except (OSError, UnicodeDecodeError) as error:
        read_text(path, name)  # Which names the line and the cause.
        raise InputError.of(f"can't be read: {error}", "Import it again.", Location(name)) from None


def records_in(file: TextIO, name: str) -> Iterator[Record]:
    records = _line_by_line(file, name)
    opening = list(islice(records, 2))
    if len(opening) == 1 and isinstance(opening[0].value, list):
        opening = [Record(item, opening[0].where) for item in opening[0].value]
    if not opening:
        raise InputError.of("the log is empty", "Export it again.", Location(name, 1))
    yield from chain(opening, records)


def _line_by_line(file: TextIO, name: str) -> Iterator[Record]:
    """From the first line that isn't a value by itself, the rest is read whole."""
    is_first = True
    for number, line in enumerate(file, 1):
        body = line.removeprefix("\ufeff")
        if _next_value(body, 0) == len(body):
            continue
        try:
            value = DECODER.decode(body)
        except ValueError:
            yield from _whole(tidy("\n" * (number - 1) + body + file.read(), name), name, is_first)
            return
        yield Record(value, Location(name, number))
        is_first = False


def _whole(text: str, name: str, is_all: bool) -> Iterator[Record]:
    if is_all and _CASSETTE.match(text):
        yield Record(parse_yaml(text, name), Location(name, 1))
        return
    spans = list(_values(text, name))
    if is_all and len(spans) == 1 and isinstance(spans[0][1], list):
        items = list(_items(text, spans[0][0]))
        spans = items if len(items) > 1 else spans
    line, reached = 1, 0
    for start, value in spans:
        line, reached = line + text.count("\n", reached, start), start
        yield Record(value, Location(name, line))


def _next_value(text: str, position: int) -> int:
    gap = _BETWEEN_VALUES.match(text, position)
    return gap.end() if gap else position


def _values(text: str, name: str) -> Iterator[tuple[int, Json]]:
    start = _next_value(text, 0)
    while start < len(text):
        try:
            value, end = DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(_syntax_problem(error, start, name)) from None
        yield start, value
        start = _next_value(text, end)


def _items(text: str, position: int) -> Iterator[tuple[int, Json]]:
    """The items of the valid array that opens at `position`."""
    while text[position] != "]" and text[start := _next_value(text, position + 1)] != "]":
        value, end = DECODER.raw_decode(text, start)
        yield start, value
        position = _next_value(text, end)


def _syntax_problem(error: json.JSONDecodeError, start: int, name: str) -> Diagnostic:
    """It quotes nothing, since half of a secret wouldn't be recognised and masked."""
    text = error.doc
    line, _, rest = text[start:].partition("\n")
    if line.startswith("{") and isinstance(decoded(rest.lstrip("\n").partition("\n")[0].rstrip()), dict):
        # In JSON Lines the fault is in this line, though the decoder may have read on into the next.
        try:
            DECODER.raw_decode(text[: start + len(line)], start)
        except json.JSONDecodeError as line_error:
            error, text = line_error, line_error.doc
    where = Location(name, error.lineno, error.colno)
    if stray := next((name for opening, name in _STRAYS.items() if line.startswith(opening)), None):
        return Diagnostic(f"{stray} isn't JSON", where, remedy="Remove it, and any others.")
    if text[start] not in "{[":
        return Diagnostic(
            "isn't JSON or JSON Lines", where, remedy="Export the log as JSON. Of YAML, only cassettes are read."
        )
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


def parse_yaml(text: str, name: str) -> Json:
    """It may hold bytes and dates. A Python object in it is never built."""
    import yaml

    loader = type("Loader", (yaml.SafeLoader,), {})
    yaml.add_multi_constructor(
        "tag:yaml.org,2002:python/", lambda _, __, node: node.value if isinstance(node.value, str) else None, loader
    )
    try:
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError) as error:
        # The error's own text quotes the file, and half of a secret wouldn't be masked.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "it can't be read"
        is_cut_off = mark and not text[mark.index :].strip()
        cause = "this cassette is cut off" if is_cut_off else f"this cassette isn't valid YAML: {problem}"
        raise InputError.of(
            cause, "Restore it, or record it again.", Location(name, mark.line + 1 if mark else 1)
        ) from None
