"""A user's evaluator must reject before it changes anything."""

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, verdict
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.values import Json
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.python_world import PythonWorld


def check_rollback(subject: Subject, _: Mode) -> Outcome:
    heads = [violation["head"] for violation in subject.snapshot["violations"]]
    wanted, states, problems = {*heads, *(head - 1 for head in heads)}, dict[int, Json](), []

    def keep_state(world: World, _: Step | None) -> None:
        if world.head in wanted and isinstance(world, PythonWorld):
            states[world.head] = world.state()

    if heads:
        subject.replay([keep_state])
    for head in heads:
        if found := subject.contrast(states[head - 1], states[head], ("before:", "after: ")):
            cause = f"this observation was rejected, but it changed /state{found[0].pointer}"
            problems.append(subject.timeline.problem(head, cause, "Raise Rejected before changing anything.", found[1]))
    return verdict("check_failed", problems, evidence={"rejections": len(heads)})
