"""Reads a log of events, such as webhook deliveries, whose records are observations as they stand."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pytest_isplay.calls.messages.entries import LoggedEvent, Omitted, as_text, decoded
from pytest_isplay.importers.hook import LoggedRun
from pytest_isplay.importers.logfile import Lines, Record, opened, read_records, unzipped
from pytest_isplay.importers.spool import Spool
from pytest_isplay.model.diagnostics import InputError, Location, counted, did_you_mean
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import MISSING, Json, JsonObject, type_name
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.project.text import tidy
from pytest_isplay.world.base import kind_of

_SEPARATORS = ",;\t|"
_ABOVE_THE_HEADER = 20
_TOTAL = re.compile("Totals?:?|TOTAL|Subtotal|Grand [Tt]otal")
_USUAL_KINDS = ("type", "kind", "event", "event_type", "eventType", "detail-type", "topic", "action", "name")


def _is_table(path: Path) -> bool:
    return unzipped(path).suffix.lower() in (".csv", ".tsv")


def files_in(folder: Path, name: str) -> tuple[list[Path], list[Omitted]]:
    """List a folder's logs by name, with `9` before `10`, and what else it holds."""
    try:
        paths = sorted(
            folder.iterdir(), key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(40), path.name), path)
        )
    except OSError as error:
        raise InputError.of(f"can't be read: {error.strerror}", "Check its permissions.", Location(name)) from None
    files: list[Path] = []
    others: list[Omitted] = []
    # Beside JSON, a table is more likely a summary of the events than more of them.
    logs = {path for path in paths if is_timeline(unzipped(path).name) or unzipped(path).suffix.lower() == ".json"}
    logs = logs or set(filter(_is_table, paths))
    for path in paths:
        is_log = path in logs
        if is_log and path.is_file() and not path.name.startswith("."):
            files.append(path)
        else:
            others.append(Omitted("folder" if path.is_dir() else "hidden file" if is_log else "file that isn't JSON"))
    if not files:
        raise InputError.of(
            "holds no .json, .jsonl, .ndjson, .csv or .tsv file",
            "Name the folder that the events are in.",
            Location(name),
        )
    return files, others


@dataclass(frozen=True)
class Events:
    kind_field: str
    """Where the log has each event's kind."""
    project_kind_field: str
    split_by: str | None = None

    def records(self, path: Path, name: str, limits: Limits) -> Iterator[Record | Omitted]:
        if _is_table(path):
            return _rows(path, name, limits, self.kind_field)
        return read_records(path, name, limits, are_events=True)

    def runs(self, records: Iterator[Record | Omitted]) -> Iterator[LoggedRun | Omitted]:
        """Yield runs in the order of their first events. Until the log ends, they wait on disk."""
        tickets: defaultdict[str, list[int]] = defaultdict(list)
        first = None
        with closing(Spool[LoggedEvent]()) as spool:
            for record in records:
                if isinstance(record, Omitted):
                    yield record
                    continue
                value, where = record
                for event in value if isinstance(value, list) else [value]:
                    first, kind = first or Record(event, where), self._kind(event, where)
                    if (key := self._key(event, where)) is None:
                        yield Omitted(f"`{kind}` without `{self.split_by}`")
                    else:
                        tickets[key].append(spool.put(LoggedEvent(self._observation(event, kind), where)))
            if first and not tickets:
                remedy = (
                    did_you_mean(str(self.split_by), _paths(first.value))
                    or "Give --split-by a dotted path, such as `data.id`."
                )
                raise InputError.of(f"no event has `{self.split_by}`", remedy, first.where)
            for key, own in tickets.items():
                events = list(map(spool.get, own))
                yield LoggedRun(events, events[0].where, label=key)

    def _kind(self, event: Json, where: Location) -> str:
        if not isinstance(event, dict):
            raise InputError.of(f"an event must be an object, not {type_name(event)}", "Remove it.", where)
        if isinstance(kind := kind_of(event, self.kind_field), str):
            return kind
        usual = next((name for name in _USUAL_KINDS if isinstance(event.get(name), str)), None)
        remedy = (
            f"If its kind is in `{usual}`, pass `--kind-field {usual}`."
            if usual
            else "Name its kind's field with --kind-field."
        )
        if lists := [
            key for key, value in event.items() if isinstance(value, list) and value and isinstance(value[0], dict)
        ]:
            remedy += f" If the events are under `{lists[0]}`, take them out first, as `jq` can."
        cause = (
            f"this event has no `{self.kind_field}`"
            if kind is MISSING
            else f"this event's `{self.kind_field}` isn't text"
        )
        raise InputError.of(cause, remedy, where)

    def _key(self, event: JsonObject, where: Location) -> str | None:
        if self.split_by is None:
            return ""
        key = kind_of(event, self.split_by)
        if key is MISSING or key is None:
            return None
        if type(key) not in (str, int):
            cause = f"this event's `{self.split_by}` is {type_name(key)}, not text or a whole number"
            raise InputError.of(cause, "Give --split-by the path of an id.", where)
        return as_text(key)

    def _observation(self, event: JsonObject, kind: str) -> JsonObject:
        """Give an event as an observation: as it is, if the project finds its kind there."""
        if self.kind_field == self.project_kind_field:
            return event
        has_envelope = "payload" in event and self.project_kind_field not in event
        return {self.project_kind_field: kind} | (event if has_envelope else {"payload": event})


def _paths(event: Json) -> Iterator[str]:
    for key, value in event.items():
        yield from (f"{key}.{inner}" for inner in _paths(value)) if isinstance(value, dict) else [key]


def _rows(path: Path, name: str, limits: Limits, kind_field: str) -> Iterator[Record | Omitted]:
    """Yield the rows of a CSV file as objects. A cell is text, so that no id, date or number is ever guessed at."""
    csv.field_size_limit(max(csv.field_size_limit(), min(limits.line_bytes, 2**31 - 1)))
    with opened(path, name) as file:
        lines = (line.removeprefix("\ufeff").removesuffix("\x1a") for line in Lines(file, name, limits, True))
        opening = list(islice(lines, _ABOVE_THE_HEADER))
        tidy("".join(opening), name)  # Which refuses a pointer of Git LFS's.
        above, separator = _header_in(opening, name, kind_field)
        titles = (line for line in opening[:above] if line.strip(f"{_SEPARATORS} \n") and not line.startswith("sep="))
        yield from (Omitted("line above the header") for _ in titles)
        reader = csv.reader(chain(opening[above:], lines), delimiter=separator, skipinitialspace=True, strict=True)
        where = Location(name, above + 1)
        try:
            header = [cell.strip() for cell in next(reader)]
            keys = [key or f"column {place}" for place, key in enumerate(header, 1)]
            if kind_field not in keys:
                keys = [kind_field if key.casefold() == kind_field.casefold() else key for key in keys]
            if twice := [key for key, count in Counter(keys).items() if count > 1]:
                raise InputError.of(f"two columns are named `{twice[0]}`", "Rename one of them.", where)
            where = Location(name, above + reader.line_num + 1)
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells) and (any(cells[len(keys) :]) or any(header[len(cells) :])):
                    cause = f"this row has {counted(len(cells), 'cell')}, but the header has {len(keys)}"
                    remedy = f"Put a cell that holds {separator!r} in quotes, and remove any row that is no event."
                    raise InputError.of(cause, remedy, where)
                if any(cells) and cells != header:  # Files that were joined repeat it.
                    event = {key: _cell(cell) for key, cell in zip(keys, cells, strict=False) if cell}
                    is_total = _TOTAL.fullmatch(as_text(event.get(kind_field)) or cells[0])
                    yield Omitted("row of totals") if is_total else Record(event, where)
                where = Location(name, above + reader.line_num + 1)
        except csv.Error as error:
            remedy = "Close each quoted cell, and double any quote inside one."
            raise InputError.of(f"this row isn't valid CSV: {error}", remedy, where) from None


def _header_in(lines: list[str], name: str, kind_field: str) -> tuple[int, str]:
    """Find the line that has the kind's column, and the separator under which it has."""
    names: list[str] = []
    for place, line in enumerate(lines):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            cells = [cell.strip().strip('"') for cell in line.split(separator)]
            if any(cell.casefold() == kind_field.casefold() or cell == kind_field.partition(".")[0] for cell in cells):
                return place, separator
            names = max(names, cells, key=len)
    if not any(map(str.strip, lines)):
        raise InputError.of("the log is empty", "Export it again.", Location(name, 1))
    remedy = did_you_mean(kind_field, names) or "Name the column of each event's kind with --kind-field."
    raise InputError.of(f"no column is named `{kind_field}`", remedy, Location(name, 1))


def _cell(text: str) -> Json:
    """Parse a cell that is a JSON object or array, as a database exports one."""
    return decoded(text) if text.startswith(("{", "[")) else text
