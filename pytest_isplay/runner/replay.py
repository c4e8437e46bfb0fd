"""Replaying a timeline through a clean world, with watchers that look at it along the way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from pytest_isplay.model.diagnostics import IsplayError, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.rules_world import RulesWorld

Watcher: TypeAlias = Callable[[World], None]
"""Called at head 0 and after each observation."""


@dataclass(frozen=True)
class Replayed:
    snapshot: JsonObject
    faults: dict[int, IsplayError]
    """For each head rejected as `malformed`, the evaluation error behind that."""


def steps(world: World, timeline: Timeline) -> Iterator[Step]:
    """Apply the observations after the world's head, one by one. An error is given its line."""
    for observation in timeline.observations[world.head :]:
        try:
            step = world._advance(observation)
        except IsplayError as error:
            raise error.at(timeline.where(world.head + 1), timeline.text_at(world.head + 1)) from error.__cause__
        yield step


def replay(world: World, timeline: Timeline, watchers: Sequence[Watcher] = ()) -> Replayed:
    """Replay the whole timeline, and close the world."""
    faults: dict[int, IsplayError] = {}
    try:
        with world:
            for watch in watchers:
                watch(world)
            for step in steps(world, timeline):
                if step.violations and isinstance(world, RulesWorld) and step.violations[0].name == "malformed":
                    faults[step.head] = world.last_fault or IsplayError()
                for watch in watchers:
                    watch(world)
            return Replayed(world.snapshot(), faults)
    except IsplayError as error:
        raise error.at(Location(timeline.name)) from error.__cause__
