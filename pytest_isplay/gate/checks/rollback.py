"""A user's evaluator must reject before it changes anything."""

from collections.abc import Mapping

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, OwnWords, verdict
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.globs import PathGlobs
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import Json
from pytest_isplay.world.base import Step, World, kind_of
from pytest_isplay.world.python_world import PythonWorld

_REMEDY = "Raise Rejected before changing anything. If a rejection may change that, list it under `rollback_ignores`."
_BYTES_OF_STATE = 5_000_000
_FEWEST_SPREAD = 20


def check_rollback(scenario: Scenario, mode: Mode) -> Outcome:
    rejections = {violation["head"]: violation["name"] for violation in scenario.snapshot["violations"]}
    heads = set(rejections) if mode.verify or not rejections else _affordable(scenario, rejections)
    ignored = PathGlobs.pointers(scenario.project.config.rollback_ignores)
    before, problems = dict[int, Json](), []

    def compare_states(world: World, _: Step | None) -> None:
        assert isinstance(world, PythonWorld)
        if world.head in heads:
            old, new = {"state": before.pop(world.head)}, {"state": world.state()}
            if ignored:
                old, new = ignored.remove(old), ignored.remove(new)
            if found := scenario.contrast(old, new, ("before:", "after: ")):
                cause = f"this observation was rejected, but it changed {found[0].pointer}"
                problems.append(scenario.timeline.problem(world.head, cause, _REMEDY, found[1]))
        if world.head + 1 in heads:
            before[world.head + 1] = world.state_before(scenario.timeline.observations[world.head])

    if heads:
        scenario.replay([compare_states])
    sampled = len(heads) < len(rejections)
    note = f"checked the rollback of {len(heads):,} of {len(rejections):,} rejections; --isplay-verify checks them all"
    return verdict("check_failed", problems, OwnWords(note if sampled else ""), {"rejections": len(heads)})


def _affordable(scenario: Scenario, rejections: Mapping[int, str]) -> set[int]:
    """Choose the heads of the rejections to check.

    Each costs two readings of the state, which for a large one would be quadratic. Every sort is still tried.
    """
    heads, observations = list(rejections), scenario.timeline.observations
    count = min(len(heads), max(_FEWEST_SPREAD, _BYTES_OF_STATE // len(one_line(scenario.snapshot["state"]))))
    sorts = {(rejections[head], kind_of(observations[head - 1], scenario.project.kind_field)): head for head in heads}
    return {*sorts.values(), *(heads[len(heads) * part // count] for part in range(count))}
