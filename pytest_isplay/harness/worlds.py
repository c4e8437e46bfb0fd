"""A project's clean worlds: behind the door for a replay, and unguarded for production."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from pytest_isplay.harness.conditions import Fixtures, FixtureValues, conditions_for
from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.model.globs import PathGlobs
from pytest_isplay.project.project import Project, Role
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import World
from pytest_isplay.world.python_world import PythonWorld
from pytest_isplay.world.rulebook import Rulebook
from pytest_isplay.world.rules_world import RulesWorld
from pytest_isplay.world.state_settings import StateSettings


def open_world(project: Project, timeline: Timeline | None = None, role: Role = "evaluator") -> World:
    """Make a world for a replay. Closing it closes the door. `timeline` may hold the results of its wrapped calls."""
    if project.rulebook:
        return open_rules(project, timeline=timeline)
    config, settings = project.config, _state_settings(project)
    settings = replace(settings, clock=config.clock, generated_ids=config.generated_ids)
    settings = replace(settings, steps=config.steps is not False, has_invariants=bool(config.invariants))
    return _python_world(project, role, settings, *_open(project, role, timeline))


def open_rules(project: Project, rulebook: Rulebook | None = None, timeline: Timeline | None = None) -> RulesWorld:
    """Make a world of the project's rules, or of its policies. Only mappers need the door."""
    rulebook = rulebook or project.rulebook
    assert rulebook is not None
    return RulesWorld(rulebook, cleanup=_open(project, "mappers", timeline)[0] if rulebook.mappers else None)


def production_world(project: Project) -> World:
    """Make a world that keeps its clock and its ids, and doesn't pay for a snapshot at each step."""
    if project.runs_python or project.config.agent:
        project.modules.activate()
    if project.rulebook:
        return RulesWorld(project.rulebook)
    with Fixtures().set_up(project, "evaluator") as fixtures:
        return _python_world(project, "evaluator", _state_settings(project), ExitStack(), fixtures)


def _open(project: Project, role: Role, timeline: Timeline | None) -> tuple[ExitStack, FixtureValues]:
    # A project with no Python of its own never pays for these.
    from pytest_isplay.calls.stand_ins import StandIns
    from pytest_isplay.harness import door

    project.load()
    project.modules.activate()
    opened = door.open(project, role, conditions_for(project, StandIns(project, timeline)))
    return opened, opened.fixtures


def _python_world(
    project: Project, role: Role, settings: StateSettings, cleanup: ExitStack, fixtures: FixtureValues
) -> PythonWorld:
    name, factory = getattr(project.config, role), partial(project.factories[role], **fixtures.arguments)
    try:
        return PythonWorld(name, factory, cleanup, fixtures.loop, settings, project.kind_field, project.limits)
    except LoadError as error:
        raise error.at(project.setting(role)) from error.__cause__


def _state_settings(project: Project) -> StateSettings:
    config = project.config
    return StateSettings(PathGlobs.pointers(config.volatile), PathGlobs.pointers(config.unordered), project.rejections)
