"""Finds which format a log is in, and reads its runs."""

import functools
import importlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Final

import pluggy

from pytest_isplay.calls.messages.bodies import entries_of
from pytest_isplay.calls.messages.entries import Omitted
from pytest_isplay.importers import hook
from pytest_isplay.importers.conversation import DIALECTS
from pytest_isplay.importers.events import Events, files_in
from pytest_isplay.importers.formats.message_lists import MESSAGES, under_key
from pytest_isplay.importers.hook import Format, LoggedRun
from pytest_isplay.importers.logfile import Record, read_records
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError, LoadError, Location
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json
from pytest_isplay.sandbox.scope import users_code

_OURS: Final = (
    "message_lists",
    "langfuse",
    "langsmith",
    "openai_agents",
    "claude_code",
    "codex",
    "vcr",
    "har",
    "inspect_ai",
    "any_agent",
    "jaeger",
    "otlp",
)
"""pluggy asks the last first, so the loosest is at the front."""
_LOOKAHEAD: Final = 1000


@functools.cache
def installed_formats() -> list[Format]:
    """Give the formats in the order in which they are asked. A package's own come before ours."""
    manager = pluggy.PluginManager(hook.PROJECT)
    manager.add_hookspecs(hook)
    for name in _OURS:
        manager.register(importlib.import_module(f"{__package__}.formats.{name}"))
    with users_code(f"a package with an entry point in the group `{hook.PROJECT}`", LoadError):
        manager.load_setuptools_entrypoints(hook.PROJECT)
        manager.check_pending()
        given = manager.hook.isplay_log_format()
    return [each if isinstance(each, Format) else _from_a_package(each) for each in given]


def names_of(formats: list[Format]) -> list[str]:
    return [*DIALECTS, *sorted(each.name for each in formats if each.name != MESSAGES)]


def detect(records: Iterator[Record], formats: list[Format]) -> tuple[Format, Iterator[Record]]:
    """Find the format of the first record that has one, or else take the last. A mixed log's records raise."""
    opening: list[Record] = []
    for record in islice(records, _LOOKAHEAD):
        opening.append(record)
        if found := _format_of(record, formats):
            return found, _unmixed(chain(opening, records), found, record.where, formats)
    return formats[-1], chain(opening, records)


def _format_of(record: Record, formats: list[Format]) -> Format | None:
    return next((each for each in formats if each.recognises(record.value)), None)


def _unmixed(records: Iterator[Record], own: Format, first: Location, formats: list[Format]) -> Iterator[Record]:
    for record in records:
        if not own.recognises(record.value) and ((other := _format_of(record, formats)) or not own.takes_strays):
            seen = other.name if other else "in no known format"
            cause = f"the log is mixed: this record is {seen}, but that on line {first.line} is {own.name}"
            raise InputError.of(cause, "Remove it, or give each format a file of its own.", record.where)
        yield record


def _from_a_package(given: object) -> Format:
    """Adapt a package's format, whose runs are lists of messages. Its mistakes are reported as its own."""
    if not (
        isinstance(given, tuple) and len(given) == 3 and isinstance(given[0], str) and all(map(callable, given[1:]))
    ):
        raise LoadError.of(f"`isplay_log_format` returned {given!r}", "Return `(name, recognises, runs)`.")
    name, its_recognises, its_runs = given
    culprit = f"the format `{name}`"

    def recognises(value: Json) -> object:
        with users_code(culprit, InputError):
            return its_recognises(value)

    def runs(records: Iterator[Record]) -> Iterator[LoggedRun]:
        where = Location("")

        def watched() -> Iterator[Record]:
            nonlocal where
            for record in records:
                where = record.where
                yield record

        try:
            with users_code(culprit, InputError):
                for messages in its_runs(rest := watched()):
                    if not isinstance(messages, list):
                        raise InputError.of(f"{culprit} yielded no list", "Yield a list of messages for each run.")
                    yield LoggedRun(list(entries_of(to_json(messages, "a run"))), where)
            if next(rest, None):
                raise InputError.of(f"{culprit} stopped before this record", "Have its `runs` read every record.")
        except InputError as error:
            raise error.at(where) from None

    return Format(name, recognises, runs)


@dataclass(frozen=True)
class Reader:
    formats: list[Format]
    name_of: Callable[[Path], str]
    limits: Limits
    messages_key: str | None = None
    events: Events | None = None

    def read(self, path: Path) -> tuple[Iterable[LoggedRun | Omitted], str]:
        """Give the runs, which are read as they are asked for, and the name of their format."""
        if self.events:
            files, others = files_in(path, self.name_of(path)) if path.is_dir() else ([path], [])
            records = chain.from_iterable(self.events.records(file, self.name_of(file), self.limits) for file in files)
            return chain(others, self.events.runs(records)), "events"
        formats = self.formats
        if self.messages_key is not None:  # It is for lists of messages, but traces may be named beside those.
            formats = [*(each for each in formats if each.name in ("otlp", "inspect")), under_key(self.messages_key)]
        found, own = detect(read_records(path, self.name_of(path), self.limits), formats)
        return found.runs(own), found.name
