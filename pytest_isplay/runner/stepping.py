"""What each step of a replay changed, as plain JSON."""

from collections.abc import Iterator
from dataclasses import asdict

from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.runner.nested import explained_mismatches
from pytest_isplay.runner.replay import steps
from pytest_isplay.world.base import World, payload_of
from pytest_isplay.world.python_world import PythonWorld
from pytest_isplay.world.rules_world import RulesWorld


def step_records(world: World, timeline: Timeline, kind_field: str, redactor: Redactor) -> Iterator[JsonObject]:
    """Unmasked. A changed value is given without its key, so the redactor is taught each state."""
    state = world.state() if isinstance(world, PythonWorld) else None
    redactor.learn(state)
    for step in steps(world, timeline):
        observation = timeline.observations[step.head - 1]
        record = {
            "head": step.head,
            "line": timeline.where(step.head).line,
            "kind": observation[kind_field],
            "payload": payload_of(observation, kind_field),
            "violations": list(map(asdict, step.violations)),
            "as_declared": {violation.name for violation in step.violations} == timeline.declared.get(step.head, set()),
        }
        if isinstance(world, RulesWorld):
            record |= _row_changes(world)
            record["effects"] = [{"id": effect.id, "tool": effect.tool, "args": effect.args} for effect in step.effects]
        elif isinstance(world, PythonWorld):
            before, state = state, world.state()
            redactor.learn(state)
            record |= {"output": step.output, "changes": _state_changes(before, state)}
        yield record


def _row_changes(world: RulesWorld) -> JsonObject:
    transition = world.last_transition
    changes = {
        "added": sorted(fact_id(*fact) for fact, came in transition.changes.items() if came),
        "removed": sorted(fact_id(*fact) for fact, came in transition.changes.items() if not came),
        "contradictions": sorted(fact_id(*fact) for fact in transition.contradictions),
    }
    malformed = ("malformed", ()) in transition.violations
    return {**changes, "fault": world.last_fault.diagnostics[0].cause} if world.last_fault and malformed else changes


def _state_changes(before: Json, after: Json) -> list[JsonObject]:
    """Each with `before`, `after`, or both."""
    return [
        {"path": f"/state{change.pointer}"}
        | {side: value for side, value in (("before", change.left), ("after", change.right)) if value is not MISSING}
        for change in explained_mismatches(before, after)
    ]
