"""What a fresh process does with a request."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import convert

from pytest_isplay.gate.determinism.protocol import Reply, Request
from pytest_isplay.harness.loop import Watcher
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import Json, JsonObject, same
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.asking import Question, ids_seen, replay_output
from pytest_isplay.world.precedent import Precedent
from pytest_isplay.world.python_world import PythonWorld


def answer(project: Project, request: Request, watchdog: Watcher) -> Reply:
    try:
        project = _with_rules(project, *request.rules)
        timeline = project.parse_timeline(request.text, request.name)
        timeline.precedent = convert(request.precedent, Precedent)
        if request.branch is not None:
            return Reply(_agents_actions(project, timeline, request.branch))
        questions = [Question.of(*each) for each in request.questions]
        if request.ids:
            return Reply(ids_seen(project, timeline, questions, [watchdog]))
        if request.shadowed or request.proved:
            from pytest_isplay.gate.determinism.audits import proved, shadowed

            heads = set(request.shadowed)
            return shadowed(project, timeline, questions, heads) if heads else proved(project, timeline, questions)
        pristine = _pristine_state(project) if request.starts else None
        output = replay_output(project, timeline, questions, [watchdog])
        return Reply(output, (pristine, None if pristine is None else _state_at_start(project)))
    except IsplayError as error:
        return Reply.failure(error)


@cache
def _with_rules(project: Project, *files: str) -> Project:
    project.load()
    paths = list(map(Path, files))
    return project.with_rules(paths) if paths and paths != project.own_rule_files else project


def _state_at_start(project: Project) -> Json:
    """Return the evaluator's state before its first observation. None with rules, or if it can't give one."""
    if project.config.evaluator:
        with suppress(IsplayError), open_world(project) as world:
            assert isinstance(world, PythonWorld)
            return world.state()
    return None


@cache
def _pristine_state(project: Project) -> Json:
    """Return the starting state as it was before any replay in this process. None too if it varies by itself."""
    state = _state_at_start(project)
    return state if same(state, _state_at_start(project)) else None


def _agents_actions(project: Project, timeline: Timeline, name: str) -> JsonObject:
    from pytest_isplay.branches.lookup import select
    from pytest_isplay.calls.ids import ReplayId

    return select(project, project.fixture(project.root / timeline.name), ReplayId(timeline.name, name)).run.actions()
