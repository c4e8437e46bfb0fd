"""The fixtures that pass, and whether they notice an edit."""

from dataclasses import dataclass
from functools import partial

from pytest_isplay.gate.cases import fixture_cases
from pytest_isplay.gate.fresh.processes import Helpers
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, attempt
from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import JsonObject, same
from pytest_isplay.project.fixtures import Fixture
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.replay import replay


@dataclass(frozen=True, eq=False)
class _Passing:
    fixture: Fixture
    timeline: Timeline
    snapshot: JsonObject


class Corpus:
    def __init__(self, project: Project, secrets: Secrets) -> None:
        self._plain, self._passing = Mode(Helpers()), list[_Passing]()
        self.failing: dict[str, Outcome] = {}
        """By item. Its fixture would fail with any edit, so it takes no part."""
        for fixture in project.fixtures():
            subject = Subject(project, fixture, secrets=secrets)
            if failure := self._first_failure(subject):
                self.failing[failure[0]] = failure[1]
            else:
                self._passing.append(_Passing(fixture, subject.timeline, subject.snapshot))
        self.timelines = [passing.timeline for passing in self._passing]

    def noticing(self, edited: Project) -> str | None:
        """An item of plain pytest that fails with the edit, if there is one."""
        # Most edits change a snapshot, and seeing that is far cheaper than the item's explanation of it.
        for passing in self._passing:
            if not _replays_alike(edited, passing):
                self._passing.remove(passing)
                self._passing.insert(0, passing)  # The next edit is likely to be of the same rule.
                return f"{passing.fixture.name}::golden"
        for passing in self._passing:
            if failure := self._first_failure(Subject(edited, passing.fixture, passing.timeline)):
                return failure[0]
        return None

    def _first_failure(self, subject: Subject) -> tuple[str, Outcome] | None:
        assert subject.fixture is not None
        for case in fixture_cases(subject, self._plain):
            if (outcome := attempt(partial(case.run, self._plain))).failed:
                return f"{subject.fixture.name}::{case.name}", outcome
        return None


def _replays_alike(edited: Project, passing: _Passing) -> bool:
    try:
        return same(replay(edited.world(), passing.timeline), passing.snapshot)
    except IsplayError:
        return False
