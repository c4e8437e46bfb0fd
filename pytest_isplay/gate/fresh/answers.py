"""What a fresh process does with a request."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from pytest_isplay.branches.lookup import select
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import Json, JsonObject, same
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.asking import Question, replay_output


def answer(project: Project, request: JsonObject, allow: Callable[[int], None]) -> JsonObject:
    """`allow` is told how many steps' time may pass before it is next called. Raises an IsplayError."""
    timeline = project.parse_timeline(request["text"], request["name"])
    if "branch" in request:
        allow(len(timeline.observations) + 1)  # An agent takes no steps that could be watched.
        return {"output": _agents_deeds(project, timeline, request["branch"])}
    questions, pristine = [Question.of(*question) for question in request["questions"]], _pristine_state(project)
    output = replay_output(project, timeline, questions, [lambda *_: allow(1)])
    return {"output": output, "starts": [pristine, None if pristine is None else _state_at_start(project)]}


def _state_at_start(project: Project) -> Json:
    """None with rules, or if the evaluator can't give one before its first observation."""
    if project.config.evaluator:
        with suppress(IsplayError), project.python_world("evaluator") as world:
            return world.state()
    return None


@cache
def _pristine_state(project: Project) -> Json:
    """Before any replay in this process. None too if it varies by itself."""
    state = _state_at_start(project)
    return state if same(state, _state_at_start(project)) else None


def _agents_deeds(project: Project, timeline: Timeline, name: str) -> JsonObject:
    return select(project, project.fixture(project.root / timeline.name), ReplayId(timeline.name, name)).run.deeds()
