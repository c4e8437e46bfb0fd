"""The state of a review: what there is to decide, what was accepted, and what that has come to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec.structs import replace

from pytest_isplay.compare.groups import Change, Group, grouped
from pytest_isplay.corpus.review.moves import Rename, delete, renames
from pytest_isplay.corpus.review.sheets import Example, Failure, ReviewResult, Sheet
from pytest_isplay.model.canonical import hex_digest
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError
from pytest_isplay.project.originals import version_of

Run: TypeAlias = Callable[[Sequence[Sheet]], ReviewResult]
"""A test run that blesses those sheets' files or, given none, only looks."""
_CUT_SHORT = Failure("pytest", "", "the run ended before every fixture had its turn")


@dataclass
class Done:
    """What came of accepting. Files are named as they are shown."""

    written: list[str] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """With the report."""


class Review:
    def __init__(self, run: Run, name_of: Callable[[str], str], tell: Callable[[Sequence[Diagnostic]], str]) -> None:
        """Take a first look at what there is to review. `name_of` gives an absolute path as it is shown."""
        self._run, self._name_of, self._tell = run, name_of, tell
        self._accepted: set[tuple[str, str]] = set()
        self._not_renamed: set[str] = set()
        self.done = Done()
        self.look()

    def look(self) -> None:
        findings = self._run(())
        self.failures = [*findings.failures, _CUT_SHORT] if findings.cut_short else list(findings.failures)
        self.sheets: dict[str, Sheet] = {}
        """Of the files that are still to be settled."""
        for sheet in findings.sheets:
            changes = [change.within(self._name_of(sheet.root)) for change in sheet.changes]
            self.sheets[changes[0].file] = replace(sheet, changes=changes)
        self._renames = {self._offer(rename): rename for rename in renames(list(self.sheets.values()))}

    def _offer(self, rename: Rename) -> Change:
        name, what = self._name_of(str(rename.orphan)), f"belongs to {self._name_of(rename.sheet.timeline)}, renamed"
        digest = hex_digest([rename.sheet.changes[0].digest, rename.orphan.name, version_of(rename.orphan)])
        return Change(name, "renamed", "", "", what, digest[:16])

    def groups(self) -> list[Group]:
        """List the groups to review. Renames come first, since they decide what else there is."""
        offered = {change: each for change, each in self._renames.items() if change.digest not in self._not_renamed}
        moving = {str(path) for rename in offered.values() for move in rename.moves.items() for path in move}
        others = [change for sheet in self.sheets.values() if sheet.path not in moving for change in sheet.changes]
        return [*grouped(offered), *grouped(others)]

    def moves_of(self, group: Group) -> dict[str, str]:
        moves = (
            move for change in group.changes if change in self._renames for move in self._renames[change].moves.items()
        )
        return {self._name_of(str(source)): self._name_of(str(target)) for source, target in moves}

    def files_of(self, group: Group) -> list[str]:
        return list(self.moves_of(group)) or group.files

    def example(self, group: Group) -> tuple[Change, Sheet, Example | None]:
        changes = ((change, self.sheets[change.file]) for change in group.changes)
        found = [(change, sheet, sheet.examples.get(change.digest)) for change, sheet in changes]
        return next((each for each in found if each[2]), found[0])

    def reject(self, group: Group) -> None:
        """Turn a group down. A rename's files are then offered for what they are: an orphan, and a new file."""
        self._not_renamed.update(change.digest for change in group.changes if change.verb == "renamed")

    def waiting(self) -> list[str]:
        """The files that have an accepted change, and one that isn't."""
        begun = {file for file, _ in self._accepted}
        return [file for file, sheet in self.sheets.items() if file in begun and not self._is_accepted(sheet)]

    def accept(self, groups: Sequence[Group]) -> Done:
        """Does all that can now be done."""
        done, changes = Done(), [change for group in groups for change in group.changes]
        self._accepted.update((change.file, change.digest) for change in changes)
        for change in changes:
            try:
                self._move_or_delete(change, done)
            except IsplayError as error:
                done.refused[change.file] = self._tell(error.diagnostics)
        touched = dict.fromkeys(change.file for change in changes if change.verb not in ("renamed", "orphaned"))
        if ready := [file for file in touched if self._is_accepted(self.sheets[file])]:
            self._write(ready, done)
        self.done.written += done.written
        self.done.moved |= done.moved
        self.done.deleted += done.deleted
        self.done.refused |= done.refused
        return done

    def _is_accepted(self, sheet: Sheet) -> bool:
        return all((change.file, change.digest) in self._accepted for change in sheet.changes)

    def _move_or_delete(self, change: Change, done: Done) -> None:
        if change.verb == "renamed":
            self._renames[change].perform()
            done.moved |= (moves := self.moves_of(Group((change,))))
            del self._renames[change]
            for file in (*moves, *moves.values()):
                self.sheets.pop(file, None)
        elif change.verb == "orphaned":
            delete(self.sheets[change.file])
            done.deleted.append(change.file)
            del self.sheets[change.file]

    def _write(self, files: list[str], done: Done) -> None:
        findings = self._run([self.sheets[file] for file in files])
        settled, reports = set(findings.settled), {failure.path: failure.text for failure in findings.failures}
        for file in files:
            if (path := self.sheets[file].path) in settled:
                done.written.append(file)
                del self.sheets[file]
            elif path in reports or "" in reports or not findings.cut_short:
                done.refused[file] = reports.get(path) or reports.get("") or "its check is gone, or is now skipped"
        if findings.cut_short and _CUT_SHORT not in self.failures:
            self.failures.append(_CUT_SHORT)
