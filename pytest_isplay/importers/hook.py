"""Declares the hook through which every format joins in, ours and an installed package's alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final, NamedTuple

import pluggy

from pytest_isplay.calls.messages.entries import Entry, Omitted
from pytest_isplay.importers.logfile import Record
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json

PROJECT: Final = "isplay"
"""To pluggy, and as the group of entry points."""
hookimpl = pluggy.HookimplMarker(PROJECT)


class LoggedRun(NamedTuple):
    entries: Iterable[Entry]
    where: Location
    dialects: Sequence[str] | None = None
    """Only for a list of messages: those whose marks it bears."""
    if_empty: str = ""
    """What it is counted as if it holds nothing. It then takes no number."""
    label: str = ""
    """For its file's name, in place of its number."""


class Format(NamedTuple):
    name: str
    recognises: Callable[[Json], object]
    runs: Callable[[Iterator[Record]], Iterable[LoggedRun | Omitted]]
    takes_strays: bool = False
    """Whether `runs` also gets the records that no format recognises, to count or refuse them itself."""


@pluggy.HookspecMarker(PROJECT)
def isplay_log_format() -> Format | None:
    """Add a format of log to `isplay import`, as `(name, recognises, runs)`.

    `recognises(value)` says whether a JSON value is one of its records. `runs(records)` gets those of one log, each
    with its `value`, and yields a list of messages for each run.
    """
