"""Which file is a marked test's recording, and which recordings no test has."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pytest

from pytest_isplay.gate.mode import Case
from pytest_isplay.gate.outcomes import failed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import hex_digest
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.plugin.collectors import OrphanFile
from pytest_isplay.project.discovery import RECORDINGS, module_of, split_argument
from pytest_isplay.project.layout import absolute
from pytest_isplay.redact.redactor import Redactor

REPLAYED = pytest.StashKey[Scenario]()
"""On a marked test: its recording, until the test has been reported."""
DIVERGED_AT = pytest.StashKey[int | None]()
"""On one that has failed: the line of its recording that is at fault, if any."""

_LONGEST = 100
_UNSAFE = re.compile(r"[^A-Za-z0-9_.,+=\[\]-]+")
_MADE_BY_US = re.compile(rb'"captured": \{[^{}]*"seed": ')


def is_marked(item: pytest.Item) -> bool:
    """The items of timelines have the mark too, so that `-m isplay` selects them."""
    return isinstance(item, pytest.Function) and item.get_closest_marker("isplay") is not None


def recording_of(item: pytest.Item) -> Path:
    """Give `recordings/MODULE/Class.test[id].jsonl`. A name that had to be changed ends in a digest of the whole."""
    name = ".".join(node.name for node in item.listchain() if isinstance(node, pytest.Class | pytest.Function))
    safe = _UNSAFE.sub("_", Redactor().mask_text(name) if "[" in name else name)[:_LONGEST]
    stem = name if safe == name else f"{safe}-{hex_digest(ascii(name))[:8]}"
    return item.path.parent / RECORDINGS / item.path.stem / f"{stem}.jsonl"


def is_ours(path: Path) -> bool:
    """Whether a live run made it. Another tool may keep its files in such a folder."""
    try:
        return _MADE_BY_US.search(path.read_bytes()) is not None
    except OSError:
        return False


def unclaimed(config: pytest.Config, items: list[pytest.Item]) -> Iterator[Path]:
    """Yield the recordings that no marked test has, of each module that was collected whole."""
    if config.getoption("lf", False):
        return
    arguments = map(split_argument, config.args)
    narrowed = {absolute(config.invocation_params.dir / path) for path, _, selection in arguments if selection}
    claimed = {recording_of(item) for item in items if is_marked(item)}
    for module in sorted({item.path for item in items if isinstance(item, pytest.Function)} - narrowed):
        files = sorted((module.parent / RECORDINGS / module.stem).glob("*.jsonl"))
        yield from (file for file in files if file not in claimed and module_of(file) and is_ours(file))


class OrphanRecording(OrphanFile):
    def cases(self) -> Iterable[Case]:
        cause = "no marked test has this recording's name, so nothing checks it"
        remedy = "Restore the test or, if it was renamed or removed, do the same with this file."
        problem = Diagnostic(cause, Location(self.project.name_of(self.path)), remedy=remedy)
        return [Case("orphan", lambda _: failed("orphan", problem))]
