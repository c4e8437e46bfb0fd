"""A user's evaluator must reject before it changes anything."""

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, verdict
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.globs import PathGlobs
from pytest_isplay.model.values import Json
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.python_world import PythonWorld

_REMEDY = "Raise Rejected before changing anything. If a rejection may change that, list it under `rollback_ignores`."


def check_rollback(subject: Subject, _: Mode) -> Outcome:
    heads = {violation["head"] for violation in subject.snapshot["violations"]}
    ignored = PathGlobs.pointers(subject.project.config.rollback_ignores)
    before, after, problems = dict[int, Json](), dict[int, Json](), []

    def keep_state(world: World, _: Step | None) -> None:
        assert isinstance(world, PythonWorld)
        if world.head in heads:
            after[world.head] = world.state()
        if world.head + 1 in heads:
            before[world.head + 1] = world.state_before(subject.timeline.observations[world.head])

    if heads:
        subject.replay([keep_state])
    for head in sorted(heads):
        old, new = (ignored.remove({"state": side[head]}) for side in (before, after))
        if found := subject.contrast(old, new, ("before:", "after: ")):
            cause = f"this observation was rejected, but it changed {found[0].pointer}"
            problems.append(subject.timeline.problem(head, cause, _REMEDY, found[1]))
    return verdict("check_failed", problems, evidence={"rejections": len(heads)})
