"""A run as a policy sees it: each line, and then what the evaluator made of it. An ordinary rules world judges that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec

from pytest_isplay.harness.loop import replay
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.rules.fact_pattern import FactPattern
from pytest_isplay.runner.asking import FactWatch
from pytest_isplay.world.base import kind_of, payload_of

if TYPE_CHECKING:
    from pytest_isplay.world.rules_world import RulesWorld

OUTPUT, REJECTION = "evaluator.output", "evaluator.rejection"


class Judged(msgspec.Struct, frozen=True):
    timeline: Timeline
    """The derived one. Each of its observations points at the line that it came from."""
    snapshot: JsonObject
    watch: FactWatch


def judge(
    policy: RulesWorld,
    timeline: Timeline,
    lines: Iterable[tuple[int, JsonObject]],
    outcome: JsonObject,
    nevers: Iterable[FactPattern],
) -> Judged:
    """Judge the timeline's `lines`, with their heads, among which may be some that were read from others.

    `outcome` is the evaluator's snapshot, and empty for an agent's recording alone.
    """
    derived, watch = _derived(timeline, lines, outcome, policy.rulebook.kind_field), FactWatch(nevers)
    return Judged(derived, replay(policy, derived, [watch]), watch)


def _derived(
    timeline: Timeline, lines: Iterable[tuple[int, JsonObject]], outcome: JsonObject, kind_field: str
) -> Timeline:
    after: defaultdict[int, list[tuple[str, JsonObject]]] = defaultdict(list)
    for head, kind, fields in _consequences(outcome):
        after[head].append((kind, fields))
    derived = timeline.emptied()
    for head, observation in lines:
        derived.take(timeline, head)
        if observation is not derived.observations[-1]:
            derived.observations[-1] = observation
            continue
        for kind, fields in after.get(head, ()):
            line = {"kind": kind_of(observation, kind_field), "input": payload_of(observation, kind_field)}
            derived.take(timeline, head)
            derived.observations[-1] = {kind_field: kind, "payload": line | fields}
    return derived


def _consequences(outcome: JsonObject) -> Iterator[tuple[int, str, JsonObject]]:
    for output in outcome.get("outputs", ()):
        if type(output) is dict:  # One that is volatile as a whole has no head.
            yield output["head"], OUTPUT, {"value": output["value"]}
    for effect in outcome.get("effects", ()):
        yield effect["head"], OUTPUT, {"value": {"tool": effect["tool"], "args": effect["args"]}}
    for violation in outcome.get("violations", ()):
        yield violation["head"], REJECTION, {"name": violation["name"]}
