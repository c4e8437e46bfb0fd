"""The one loop that replays a timeline, with watchers that look at the world along the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from pytest_isplay.model.diagnostics import IsplayError, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.rules_world import RulesWorld

Watcher: TypeAlias = Callable[[World, Step | None], bool | None]
"""Called at head 0, with no step, and after each observation. It stops the replay by returning True."""


@dataclass(frozen=True)
class Replayed:
    snapshot: JsonObject
    faults: dict[int, IsplayError]
    """For each head rejected as `malformed`, the evaluation error behind that."""


def play(
    world: World,
    timeline: Timeline,
    watchers: Sequence[Watcher] = (),
    pass_over: Callable[[IsplayError], None] | None = None,
) -> dict[int, IsplayError]:
    """Feed a clean world, and return its `faults`. A line's error is raised, or given to `pass_over`."""
    faults: dict[int, IsplayError] = {}
    if _stops(watchers, world, None):
        return faults
    for number, observation in enumerate(timeline.observations, 1):
        try:
            step = world._advance(observation)
        except IsplayError as error:
            placed = error.at(timeline.where(number), timeline.text_at(number))
            if pass_over is None:
                raise placed from error.__cause__
            pass_over(placed)
            continue
        if step.violations and isinstance(world, RulesWorld) and step.violations[0].name == "malformed":
            faults[step.head] = world.last_fault or IsplayError()
        if watchers and _stops(watchers, world, step):
            break
    return faults


def _stops(watchers: Sequence[Watcher], world: World, step: Step | None) -> bool:
    return True in [watch(world, step) for watch in watchers]


def until(head: int | None) -> Watcher:
    return lambda world, _: world.head == head


def replay(world: World, timeline: Timeline, watchers: Sequence[Watcher] = ()) -> Replayed:
    """Play the timeline, take the snapshot, and close the world."""
    try:
        with world:
            faults = play(world, timeline, watchers)
            return Replayed(world.snapshot(), faults)
    except IsplayError as error:
        raise error.at(Location(timeline.name)) from error.__cause__
