"""The fixture `isplay_recording`: a test is run once for each of the project's recordings."""

import os
from pathlib import Path

import pytest

from pytest_isplay.agents.parts import Parts
from pytest_isplay.calls.capture import is_action
from pytest_isplay.calls.events import recorded_trace
from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.calls.made import calls_in, usage_of
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.plugin.items import terminal_for
from pytest_isplay.project.branch_sidecar import AS_RECORDED
from pytest_isplay.project.fixtures import Fixture
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline

NAME = "isplay_recording"


class Recording:
    """What a run recorded, with what the model's traffic tells. It is a path too, so `isplay.replay` takes it."""

    def __init__(self, scenario: Scenario, path: Path) -> None:
        project = scenario.project
        timeline = Timeline.of(path.name, [line for _, line in scenario.conversation])
        base = recorded_trace(timeline.observations, Tools(project.config.tools), project.kind_field)
        parts = Parts(base, BranchScript(timeline, project.kind_field, AS_RECORDED))
        self.path, self.calls = path, calls_in(base)
        self.usage = usage_of(self.calls)
        self.inputs = [line.observation for line in parts.inputs()]
        self.outputs = [timeline.observations[head - 1] for head in parts.outputs]

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return f"<recording {self.path.name}>"


def parametrize(metafunc: pytest.Metafunc, project: Project) -> None:
    """Parametrize a test with the project's recordings.

    With no recording the test still runs, and fails: pytest would only skip it.
    """
    fixtures = [*(project.fixtures() if project.exists else ()), *map(project.fixture, project.recordings())]
    if found := [fixture for fixture in fixtures if _may_be_a_run(project, fixture)]:
        scenarios = [Scenario(project, fixture) for fixture in found]
        metafunc.parametrize(NAME, scenarios, ids=[fixture.name for fixture in found], indirect=True)


def _may_be_a_run(project: Project, fixture: Fixture) -> bool:
    try:
        return any(is_action(seen, project.kind_field) for seen in project.read_timeline(fixture.path).observations)
    except IsplayError:  # Its test says why.
        return True


def recording_for(request: pytest.FixtureRequest) -> Recording:
    scenario: Scenario | None = getattr(request, "param", None)
    if scenario is None or scenario.fixture is None:
        cause = "no marked test has a recording, and no timeline in the fixture folders holds a call or an output"
        pytest.fail(f"{NAME} has nothing to give: {cause}. Record one first.", pytrace=False)
    try:
        scenario.project.check_config()
        return Recording(scenario, scenario.fixture.path)
    except IsplayError as error:
        text = terminal_for(request.config, scenario.project, scenario.redactor).problems(error.diagnostics)
    finally:
        scenario.release()
    pytest.fail(text, pytrace=False)
