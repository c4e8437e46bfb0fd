"""The conftest files and marks of a timeline, which also apply to whatever is made from it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pytest_isplay.harness.conditions import Result, running
from pytest_isplay.project.directives import marks_in
from pytest_isplay.project.project import Project

_VERDICTS = ("xfail", "skip")


@dataclass(frozen=True)
class Surroundings:
    """A timeline's conftest files and marks, which are equal for timelines that get the same pytest fixtures."""

    conftest: Path | None = None
    """The nearest folder that has one."""
    marks: tuple[str, ...] = ()

    @classmethod
    def of(cls, project: Project, timeline: Path, folder: Path | None = None) -> Self:
        """Give those of a timeline where it is, or as it would be in `folder`."""
        if not project.runs_python:
            return cls()
        folder = folder or timeline.parent
        conftest = next((each for each in (folder, *folder.parents) if (each / "conftest.py").exists()), None)
        marks = (f"{word} {rest}".strip() for word, rest, _ in marks_in(timeline) if _name(word) not in _VERDICTS)
        return cls(conftest, tuple(marks))

    @property
    def header(self) -> str:
        """The lines that give a new timeline these marks."""
        return "".join(f"#@mark {mark}\n" for mark in self.marks)

    def fixture_with_them(self, project: Project) -> Path | None:
        """Find a fixture that has them, or failing that, the same conftest files."""
        theirs = {fixture.path: self.of(project, fixture.path) for fixture in project.fixtures()}
        near = [path for path, other in theirs.items() if other.conftest == self.conftest]
        return min(near, key=lambda path: theirs[path] != self, default=None)


def _name(word: str) -> str:
    return word.partition("(")[0]


def is_xfail(timeline: Path) -> bool:
    return any(_name(word) == "xfail" for word, _, _ in marks_in(timeline))


def as_for(fixture: Path | None, work: Callable[[], Result]) -> Result:
    """Run work whose replays get that fixture's conftest files and marks."""
    return running().fixtures.anew(work, fixture)
