"""Reads the values in a log: one, one a line, several pretty-printed ones in a row, or a cassette's YAML."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from pytest_isplay.calls.messages.entries import DECODER, decoded
from pytest_isplay.importers.spool import Spool
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.jsontext import JsonSyntaxError, parse
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits
from pytest_isplay.model.values import Json
from pytest_isplay.project.text import decode, tidy

_STRAYS = {"```": "a Markdown code fence", ",": "a comma between records"}
_BETWEEN_VALUES = re.compile(r"(?:\s+|(?:#|//).*)*")
_UNFINISHED_WORD = re.compile(r"[\w.+\\-]{0,8}\s*")
_CASSETTE = re.compile(r"(?:(?:#.*|---|)\n|version: 1\n)*(?:interactions|requests):")
_PIECE = 2**18
_NEXT_TEXT, _NEXT_EVENT = re.compile('["\n]'), re.compile(r"}\s*{")
_ROOM_FOR_MEDIA = 4
"""How many times `line_bytes` a text in an agent's log may take. An image is left out, so it may be past that limit."""
_BINARIES = {
    b"PK\x03\x04": (
        "a zip file",
        "Unpack it first. For an `.eval` log of Inspect's, run `inspect log convert --to json`.",
    ),
    b"PAR1": ("a Parquet file", "Save its rows as JSON Lines."),
}


class Record(NamedTuple):
    value: Json
    where: Location


def unzipped(path: Path) -> Path:
    """Give a file's name without `.gz`."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


@contextmanager
def opened(path: Path, name: str) -> Iterator[TextIO]:
    """Open a log as text, gzipped or not. Whatever then stops it being read is raised as an InputError."""
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            opening = file.peek(4)[:4]
            for signature, (what, remedy) in _BINARIES.items():
                if opening.startswith(signature):
                    raise InputError.of(f"is {what}, not text", remedy, Location(name))
            with io.TextIOWrapper(file, json.detect_encoding(opening)) as text:
                try:
                    yield text
                except UnicodeDecodeError:
                    file.seek(0)
                    decode(file.read(), name)  # Which names the line and the cause.
                    raise
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = "this gzip file is cut off" if isinstance(error, EOFError) else "this gzip file is damaged"
        raise InputError.of(cause, "Copy or export it again.", Location(name)) from None
    except (OSError, UnicodeDecodeError) as error:
        cause = f"can't be read: {getattr(error, 'strerror', None) or error}"
        raise InputError.of(cause, "Check the path and its permissions.", Location(name)) from None


def read_records(
    path: Path, name: str, limits: Limits = DEFAULT_LIMITS, *, are_events: bool = False
) -> Iterator[Record]:
    """Yield each value with its line. An array's items are records of their own, unless there are several arrays."""
    with opened(path, name) as text:
        yield from records_in(text, name, limits, are_events=are_events)


def records_in(
    file: TextIO, name: str, limits: Limits = DEFAULT_LIMITS, *, are_events: bool = False
) -> Iterator[Record]:
    records = _line_by_line(Lines(file, name, limits, are_events), name)
    opening = list(islice(records, 2))
    if len(opening) == 1 and isinstance(opening[0].value, list):
        opening = [Record(item, opening[0].where) for item in opening[0].value]
    if not opening:
        raise InputError.of("the log is empty", "Export it again.", Location(name, 1))
    yield from chain(opening, records)


class Lines:
    """Reads a log's lines, and refuses one that no timeline could hold before it is in memory.

    A line may be a whole export, of any size. So what is limited is one event or, in other lines, one text.
    """

    def __init__(self, file: TextIO, name: str, limits: Limits, are_events: bool) -> None:
        self._file, self._name, self._limits, self._are_events = file, name, limits, are_events
        self.number = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(_PIECE):
            self.number += 1
            if len(line) == _PIECE and not line.endswith("\n"):
                is_event = self._are_events and not line.lstrip("\ufeff \t").startswith("[")
                line = self._joined(self._rest_of(line), _NEXT_EVENT if is_event else _NEXT_TEXT)
            yield line

    def rest(self) -> str:
        self.number += 1
        return self._joined(iter(partial(self._file.read, _PIECE), ""), _NEXT_TEXT)

    def _rest_of(self, piece: str) -> Iterator[str]:
        yield piece
        while not piece.endswith("\n") and (piece := self._file.readline(_PIECE)):
            yield piece

    def _joined(self, pieces: Iterable[str], boundary: re.Pattern[str]) -> str:
        """Join pieces, which wait on disk until it is known that no stretch without a boundary is too long."""
        longest = self._limits.line_bytes * (1 if self._are_events else _ROOM_FOR_MEDIA)
        size, backslash, line, tickets = 0, "", self.number, []
        with closing(Spool[str]()) as spool:
            for piece in pieces:
                plain = (backslash + piece).replace("\\\\", ".").replace('\\"', ".")
                backslash = "\\" if plain.endswith("\\") else ""
                size = 0 if boundary.search(plain) else size + len(plain) - 5 * plain.count("\\u")
                if size > longest:
                    what = "the length of this line" if boundary is _NEXT_EVENT else "the length of a text in this line"
                    raise self._limits.exceeded("line_bytes", what).at(Location(self._name, line))
                line += piece.count("\n")
                tickets.append(spool.put(piece))
            return "".join(map(spool.get, tickets))


def _line_by_line(lines: Lines, name: str) -> Iterator[Record]:
    """Read a value from each line. From the first line that isn't one by itself, the rest is read whole."""
    is_first = True
    for line in lines:
        body = line.removeprefix("\ufeff")
        if _next_value(body, 0) == len(body):
            continue
        try:
            value = DECODER.decode(body)
        except ValueError:
            yield from _whole(tidy("\n" * (lines.number - 1) + body + lines.rest(), name), name, is_first)
            return
        yield Record(value, Location(name, lines.number))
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
    """Yield the items of the valid array that opens at `position`."""
    while text[position] != "]" and text[start := _next_value(text, position + 1)] != "]":
        value, end = DECODER.raw_decode(text, start)
        yield start, value
        position = _next_value(text, end)


def _syntax_problem(error: json.JSONDecodeError, start: int, name: str) -> Diagnostic:
    """Explain a syntax error. It quotes nothing, since half of a secret wouldn't be recognised and masked."""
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
            "isn't JSON or JSON Lines",
            where,
            remedy="Export the log as JSON. Of YAML, only cassettes are read. A .csv file needs --events.",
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
    """Parse a cassette's YAML, which may hold bytes and dates. A Python object in it is never built."""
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
