"""The fixtures that pass, and whether they notice an edit."""

from dataclasses import dataclass
from functools import partial

from pytest_isplay.gate.cases import fixture_cases
from pytest_isplay.gate.determinism.processes import FreshProcesses
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, attempt
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.harness.loop import replay
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import JsonObject, same
from pytest_isplay.project.fixtures import Fixture
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline


@dataclass(frozen=True, eq=False)
class _Passing:
    fixture: Fixture
    timeline: Timeline
    snapshot: JsonObject


class Corpus:
    def __init__(self, project: Project, secrets: Secrets) -> None:
        self._plain, self._passing = Mode(FreshProcesses()), list[_Passing]()
        self.failing: dict[str, Outcome] = {}
        """By item. Its fixture would fail with any edit, so it takes no part."""
        for fixture in project.fixtures():
            scenario = Scenario(project, fixture, secrets=secrets)
            if failure := self._first_failure(scenario):
                self.failing[failure[0]] = failure[1]
            else:
                self._passing.append(_Passing(fixture, scenario.timeline, scenario.snapshot))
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
            if failure := self._first_failure(Scenario(edited, passing.fixture, passing.timeline)):
                return failure[0]
        return None

    def _first_failure(self, scenario: Scenario) -> tuple[str, Outcome] | None:
        assert scenario.fixture is not None
        for case in fixture_cases(scenario, self._plain):
            if (outcome := attempt(partial(case.run, self._plain))).failed:
                return f"{scenario.fixture.name}::{case.name}", outcome
        return None


def _replays_alike(edited: Project, passing: _Passing) -> bool:
    try:
        return same(replay(open_world(edited, passing.timeline), passing.timeline), passing.snapshot)
    except IsplayError:
        return False
