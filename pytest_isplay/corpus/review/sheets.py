"""What a review knows of one file. A pytest run makes it, and all but its paths is masked."""

import msgspec

from pytest_isplay.compare.groups import Change


class Example(msgspec.Struct, frozen=True):
    """Where a change comes from. `file` starts at the project's folder, and `line` is 0 if none is to blame."""

    file: str
    line: int
    text: str
    reason: list[str]


class Sheet(msgspec.Struct, frozen=True, kw_only=True):
    """An expected file that differs or is missing, or an orphan."""

    root: str
    path: str
    timeline: str = ""
    check: str = ""
    """The item of the timeline that writes it."""
    sighting: str
    changes: list[Change]
    diff: list[str]
    examples: dict[str, Example] = {}
    """By digest, for the changes that this file was among the first to have."""
    former: dict[str, list[str]] = {}
    """If it is missing: orphans that it may have been, each with the digests of the changes since."""


class Failure(msgspec.Struct, frozen=True):
    """The failure of an item that has no sheet."""

    item: str
    path: str
    """The expected file that it was to write, if any."""
    text: str


class ReviewResult(msgspec.Struct):
    sheets: list[Sheet] = []
    failures: list[Failure] = []
    settled: list[str] = []
    """The accepted files that now hold the output."""
    cut_short: bool = False


class ReviewFile(msgspec.Struct):
    """The file between the command and its pytest. With nothing accepted, the run only looks."""

    accepted: list[Sheet] = []
    findings: ReviewResult | None = None
    lifeline: str = ""
    """The file that the command holds for as long as it lives."""
