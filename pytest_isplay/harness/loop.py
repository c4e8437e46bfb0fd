"""The one loop that replays a timeline, with watchers that look at the world along the way."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TypeAlias

from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.diagnostics import IsplayError, Location
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import Step, World

Watcher: TypeAlias = Callable[[World, Step | None], bool | None]
"""Called at head 0, with no step, and after each observation. It stops the replay by returning True."""


def play(
    world: World,
    timeline: Timeline,
    watchers: Sequence[Watcher] = (),
    pass_over: Callable[[IsplayError], None] | None = None,
) -> None:
    """Feed a clean world. A line's error is raised, or given to `pass_over`."""
    world._expect(timeline.rejections)
    world._follow(timeline.precedent, len(timeline.observations))
    world._foresee(timeline.observations)
    if _stops(watchers, world, None):
        return
    for number, observation in enumerate(timeline.observations, 1):
        try:
            step = world._advance(observation)
        except IsplayError as error:
            placed = error.at(timeline.where(number), timeline.text_at(number))
            if pass_over is None:
                raise placed from error.__cause__
            pass_over(placed)
            continue
        if watchers and _stops(watchers, world, step):
            break


def _stops(watchers: Sequence[Watcher], world: World, step: Step | None) -> bool:
    return True in [watch(world, step) for watch in watchers]


def until(head: int | None) -> Watcher:
    return lambda world, _: world.head == head


def replay(world: World, timeline: Timeline, watchers: Sequence[Watcher] = ()) -> JsonObject:
    """Play the timeline, take the snapshot, and close the world."""
    try:
        with world:
            play(world, timeline, watchers)
            return world.snapshot()
    except IsplayError as error:
        raise error.at(Location(timeline.name)) from error.__cause__


def replay_anew(project: Project, timeline: Timeline, watchers: Sequence[Watcher] = ()) -> JsonObject:
    """Replay a timeline in a new world. A world of rules makes nothing for the cycle collector to find."""
    with collector_paused() if project.rulebook else nullcontext():
        return replay(open_world(project, timeline), timeline, watchers)
