"""A log of events, such as webhook deliveries, whose records are observations as they stand."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pytest_isplay.calls.messages.entries import LoggedEvent, Omitted, as_text
from pytest_isplay.importers.hook import Run
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.spool import Spool
from pytest_isplay.model.diagnostics import InputError, Location, did_you_mean
from pytest_isplay.model.values import MISSING, Json, JsonObject, type_name
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.world.base import kind_of

_USUAL_KINDS = ("type", "kind", "event", "event_type", "eventType", "detail-type", "topic", "action", "name")


def files_in(folder: Path, name: str) -> tuple[list[Path], list[Omitted]]:
    """Its JSON files by name, with `9` before `10`, and what else it holds."""
    try:
        paths = sorted(
            folder.iterdir(), key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(40), path.name), path)
        )
    except OSError as error:
        raise InputError.of(f"can't be read: {error.strerror}", "Check its permissions.", Location(name)) from None
    files: list[Path] = []
    others: list[Omitted] = []
    for path in paths:
        is_json = is_timeline(path.name) or path.suffix.lower() == ".json"
        if is_json and path.is_file() and not path.name.startswith("."):
            files.append(path)
        else:
            others.append(Omitted("folder" if path.is_dir() else "hidden file" if is_json else "file that isn't JSON"))
    if not files:
        raise InputError.of(
            "holds no .json, .jsonl or .ndjson file", "Name the folder that the events are in.", Location(name)
        )
    return files, others


@dataclass(frozen=True)
class Events:
    kind_field: str
    """Where the log has each event's kind."""
    project_kind_field: str
    split_by: str | None = None

    def runs(self, records: Iterator[Record]) -> Iterator[Run | Omitted]:
        """In the order of their first events. Until the log ends, they wait on disk."""
        tickets: defaultdict[str, list[int]] = defaultdict(list)
        first = None
        with closing(Spool[LoggedEvent]()) as spool:
            for value, where in records:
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
                yield Run(events, events[0].where, label=key)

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
        """As it is, if the project finds its kind there."""
        if self.kind_field == self.project_kind_field:
            return event
        has_envelope = "payload" in event and self.project_kind_field not in event
        return {self.project_kind_field: kind} | (event if has_envelope else {"payload": event})


def _paths(event: Json) -> Iterator[str]:
    for key, value in event.items():
        yield from (f"{key}.{inner}" for inner in _paths(value)) if isinstance(value, dict) else [key]
