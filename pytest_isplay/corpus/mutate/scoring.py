"""Trying every edit against the corpus."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from pytest_isplay.corpus.mutate.corpus import Corpus
from pytest_isplay.corpus.mutate.edits import Edit, edits_of
from pytest_isplay.corpus.mutate.excuses import read_excuses
from pytest_isplay.corpus.mutate.versions import Versions
from pytest_isplay.corpus.promote.narrowing import Progress
from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.project.project import Project


@dataclass
class Score:
    killed: dict[Edit, str] = field(default_factory=dict)
    """With the item that noticed."""
    survivors: dict[Edit, Project] = field(default_factory=dict)
    excused: dict[Edit, str] = field(default_factory=dict)
    """With the reason."""
    unloadable: int = 0

    @property
    def counted(self) -> int:
        return len(self.killed) + len(self.survivors)

    @property
    def percent(self) -> float:
        """Rounded down, so that 100 means every one. Of no edits it is 0."""
        return 1000 * len(self.killed) // max(self.counted, 1) / 10


def score(versions: Versions, files: Collection[Path], corpus: Corpus, progress: Progress) -> Score:
    edits, excuses, result = list[Edit](), dict[Edit, str](), Score()
    for path in files:
        own = [edit for declaration in versions.declarations[path] for edit in edits_of(declaration)]
        excuses |= read_excuses(versions.sources[path], own)
        edits += own
    for done, edit in enumerate(edits):
        progress(done, len(edits))
        try:
            with collector_paused():
                edited = versions.rewriting(edit.declaration, edit.text)
        except LoadError:
            result.unloadable += 1
            continue
        if item := corpus.noticing(edited):
            result.killed[edit] = item
        elif edit in excuses:
            result.excused[edit] = excuses[edit]
        else:
            result.survivors[edit] = edited
    return result
