"""From a path and the command's options to the runs that it holds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from pytest_isplay.importers.entries import Omitted
from pytest_isplay.importers.events import Events, files_in
from pytest_isplay.importers.formats.message_lists import under_key
from pytest_isplay.importers.hook import Format, Run
from pytest_isplay.importers.logfile import read_records
from pytest_isplay.importers.registry import detect


@dataclass(frozen=True)
class Reader:
    formats: list[Format]
    name_of: Callable[[Path], str]
    messages_key: str | None = None
    events: Events | None = None

    def read(self, path: Path) -> tuple[Iterable[Run | Omitted], str]:
        """The runs, which are read as they are asked for, and the name of their format."""
        if self.events:
            files, others = files_in(path, self.name_of(path)) if path.is_dir() else ([path], [])
            records = chain.from_iterable(read_records(file, self.name_of(file)) for file in files)
            return chain(others, self.events.runs(records)), "events"
        formats = self.formats
        if self.messages_key is not None:  # It is for lists of messages, but traces may be named beside those.
            formats = [*(each for each in formats if each.name == "otlp"), under_key(self.messages_key)]
        found, own = detect(read_records(path, self.name_of(path)), formats)
        return found.runs(own), found.name
