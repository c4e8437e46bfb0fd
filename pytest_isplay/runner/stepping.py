"""What each step of a replay changed, as plain JSON."""

from collections.abc import Callable, Container
from dataclasses import asdict

from pytest_isplay.compare.values import Mismatch, aligned_mismatches
from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import Step, World, kind_of, payload_of
from pytest_isplay.world.python_world import PythonWorld
from pytest_isplay.world.rules_world import RulesWorld


class Stepper:
    """A watcher that keeps an unmasked record of each step, or of those in `heads`.

    A changed value is given without its key, so `saw` is shown each whole state.
    """

    def __init__(
        self, timeline: Timeline, kind_field: str, saw: Callable[[Json], None], heads: Container[int] | None = None
    ) -> None:
        self._timeline, self._kind_field, self._saw, self._heads = timeline, kind_field, saw, heads
        self._state: Json = None
        self.records: list[JsonObject] = []

    def __call__(self, world: World, step: Step | None) -> None:
        before = self._state
        if isinstance(world, PythonWorld):
            self._state = world.state()
            self._saw(self._state)
        if step is None or not (self._heads is None or step.head in self._heads):
            return
        timeline, observation = self._timeline, self._timeline.observations[step.head - 1]
        record = {
            "head": step.head,
            "line": timeline.line_numbers[step.head - 1],
            "kind": kind_of(observation, self._kind_field),
            "payload": payload_of(observation, self._kind_field),
            "violations": list(map(asdict, step.violations)),
            "as_declared": {violation.name for violation in step.violations} == timeline.declared.get(step.head, set()),
        }
        if step.head in timeline.included:
            record["included"] = str(timeline.where(step.head))
        if isinstance(world, RulesWorld):
            record |= _row_changes(world)
            record["effects"] = [{"id": effect.id, "tool": effect.tool, "args": effect.args} for effect in step.effects]
        else:
            assert isinstance(world, PythonWorld)
            record |= {"output": world.last_output, "changes": _state_changes(before, self._state)}
        self.records.append(record)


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
    """List the places where the state changed, each with `before`, `after`, or both."""
    return [
        {"path": f"/state{change.pointer}"}
        | {side: value for side, value in (("before", change.left), ("after", change.right)) if value is not MISSING}
        for change in aligned_mismatches(Mismatch((), before, after))
    ]
