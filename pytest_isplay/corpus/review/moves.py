"""Renamed timelines, whose sidecars can follow them, and orphans, which can be deleted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rapidfuzz.fuzz import ratio

from pytest_isplay.corpus.review.sheets import Sheet
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.project.fixtures import Folder
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.writer import WriteError, remove_file

_EXPECTED = ".expected.json"


@dataclass(frozen=True)
class Rename:
    sheet: Sheet
    """Of the expected file that the timeline now lacks."""
    orphan: Path
    moves: dict[Path, Path]

    def perform(self) -> None:
        for source, target in self.moves.items():
            if os.path.lexists(target) or not source.exists() or _is_owned(source):
                cause = f"wasn't moved, since {target.name} exists or its timeline is back"
                raise WriteError.of(cause, "Move what you want to keep by hand.", Location(str(source)))
        for source, target in reversed(self.moves.items()):  # The expected file last: the rest is found by it.
            try:
                source.rename(target)
            except OSError as error:
                cause = f"can't be moved: {error.strerror or error}"
                raise WriteError.of(cause, "Check the folder's permissions.", Location(str(source))) from None


def renames(sheets: Sequence[Sheet]) -> list[Rename]:
    """An orphan must hold the timeline's output, but for changes that other files have too. Like names pair first."""
    elsewhere = {change.digest for sheet in sheets for change in sheet.changes}
    pairs = [
        (len(since), -ratio(orphan, sheet.path), orphan, sheet)
        for sheet in sheets
        for orphan, since in sheet.former.items()
        if elsewhere.issuperset(since)
    ]
    found, taken = [], set[str]()
    for *_, orphan, sheet in sorted(pairs, key=lambda pair: pair[:3]):
        if taken.isdisjoint((orphan, sheet.path)):
            taken.update((orphan, sheet.path))
            found.append(Rename(sheet, Path(orphan), _moves(Path(orphan), Path(sheet.path))))
    return found


def _moves(orphan: Path, expected: Path) -> dict[Path, Path]:
    old, new = (path.name[: -len(_EXPECTED)] for path in (orphan, expected))
    rests = (name.removeprefix(old) for name in Folder(orphan.parent, "").orphans if name.startswith(old))
    own = [rest for rest in rests if rest.lower() in (".queries.json", ".branches.json") or _is_of_a_branch(rest)]
    return {orphan: expected} | {orphan.with_name(old + rest): expected.with_name(new + rest) for rest in own}


def _is_of_a_branch(rest: str) -> bool:
    return rest.startswith("@") and rest.lower().endswith(_EXPECTED)


def delete(orphan: Sheet) -> None:
    path = Path(orphan.path)
    if not orphan.timeline and _is_owned(path):
        raise WriteError.of("wasn't deleted, since its timeline is back", "Review it again.", Location(orphan.path))
    shown = Originals()
    shown.expect(path, orphan.sighting)
    remove_file(path, orphan.path, shown)


def _is_owned(sidecar: Path) -> bool:
    return Folder(sidecar.parent, "").owner(sidecar.name) is not None
