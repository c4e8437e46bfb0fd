"""A project's clean worlds: behind the door for a replay, and unguarded for production."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from pytest_isplay.harness.conditions import Fixtures, FixtureValues, conditions_for
from pytest_isplay.model.diagnostics import InputError, LoadError
from pytest_isplay.model.globs import PathGlobs
from pytest_isplay.project.project import Project, Role
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import World
from pytest_isplay.world.python_world import PythonWorld
from pytest_isplay.world.script import Calls
from pytest_isplay.world.state_settings import START, StateSettings, time_of

if TYPE_CHECKING:
    from pytest_isplay.world.rulebook import Rulebook
    from pytest_isplay.world.rules_world import RulesWorld


def open_world(project: Project, timeline: Timeline | None = None, role: Role = "evaluator") -> World:
    """Make a world for a replay. Closing it closes the door. `timeline` may hold the results of its wrapped calls."""
    if project.rulebook:
        return open_rules(project, timeline=timeline)
    config, settings = project.config, _state_settings(project)
    settings = replace(settings, clock=config.clock, generated_ids=config.generated_ids, redact=config.redact)
    settings = replace(settings, steps=config.steps is not False, has_invariants=bool(config.invariants))
    tick = _tick(project)
    start = _start_of(timeline, config.clock, tick) if config.clock else None
    settings = replace(settings, tick=tick, start=start if start and config.app else START)
    return _python_world(project, role, settings, *_open(project, role, timeline, start))


def _tick(project: Project) -> timedelta:
    return timedelta(seconds=1 if project.config.app else 0)


def times_of_lines(project: Project, timeline: Timeline) -> Iterator[datetime]:
    """Yield what the clock says as a replay begins and during each line, if the timeline sets it."""
    if field := project.config.clock:
        yield (now := _start_of(timeline, field, _tick(project)))
        for observation in timeline.observations:
            with suppress(InputError):  # It is a placeholder.
                yield (now := time_of(observation, field) or now + _tick(project))


def _start_of(timeline: Timeline | None, field: str, tick: timedelta) -> datetime:
    with suppress(InputError, OverflowError):  # The line itself reports that.
        if timeline and timeline.observations and (first := time_of(timeline.observations[0], field)):
            return first - tick
    return START


def open_rules(project: Project, rulebook: Rulebook | None = None, timeline: Timeline | None = None) -> RulesWorld:
    """Make a world of the project's rules, or of its policies. Only mappers need the door."""
    from pytest_isplay.world.rules_world import RulesWorld

    rulebook = rulebook or project.rulebook
    assert rulebook is not None
    return RulesWorld(rulebook, cleanup=_open(project, "mappers", timeline)[0] if rulebook.mappers else None)


def production_world(project: Project) -> World:
    """Make a world that keeps its clock and its ids, and doesn't pay for a snapshot at each step."""
    if project.runs_python or project.config.agent:
        project.modules.activate()
    if project.rulebook:
        from pytest_isplay.world.rules_world import RulesWorld

        return RulesWorld(project.rulebook)
    with Fixtures().set_up(project, "evaluator") as fixtures:
        return _python_world(project, "evaluator", _state_settings(project), ExitStack(), fixtures)


def _open(
    project: Project, role: Role, timeline: Timeline | None, start: datetime | None = None
) -> tuple[ExitStack, FixtureValues, Calls]:
    # A project with no Python of its own never pays for these.
    from pytest_isplay.calls.stand_ins import StandIns
    from pytest_isplay.harness import door

    project.load()
    project.modules.activate()
    calls = StandIns(project, timeline, takes_every_request=bool(project.config.app))
    opened = door.open(project, role, replace(conditions_for(project, calls), start=start))
    return opened, opened.fixtures, calls


def _python_world(
    project: Project,
    role: Role,
    settings: StateSettings,
    cleanup: ExitStack,
    fixtures: FixtureValues,
    calls: Calls | None = None,
) -> PythonWorld:
    name = getattr(project.config, role)
    try:
        if role == "evaluator" and project.config.app:
            factory, settings = _built_in(project, fixtures, cleanup), replace(settings, culprit="the application")
        else:
            factory = partial(project.factories[role], **fixtures.arguments)
        return PythonWorld(name, factory, cleanup, fixtures.loop, settings, project.kind_field, project.limits, calls)
    except LoadError as error:
        raise error.at(project.setting(role)) from error.__cause__


def check_web_extra() -> None:
    for library in ("httpx", "selectolax"):
        if importlib.util.find_spec(library) is None:
            remedy = "Install pytest-isplay with the extra [web], or run: pip install httpx selectolax"
            raise LoadError.of(f"`app` needs {library}, which isn't installed", remedy)


def _built_in(project: Project, fixtures: FixtureValues, cleanup: ExitStack) -> Callable[..., Any]:
    try:
        check_web_extra()
    except LoadError:
        cleanup.close()
        raise
    _import_httpx()
    from pytest_isplay.web.evaluator import serving

    return partial(serving, project, fixtures.arguments, fixtures.loop, fixtures.granted)


def _import_httpx() -> None:
    """Leave out its command line, which it would load only because click and rich are installed, and is slow to."""
    if "httpx" not in sys.modules:
        sys.modules["httpx._main"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("httpx")
        finally:
            del sys.modules["httpx._main"]


def _state_settings(project: Project) -> StateSettings:
    config = project.config
    return StateSettings(PathGlobs.pointers(config.volatile), PathGlobs.pointers(config.unordered), project.rejections)
