"""A pytest fixture with parameters gives several replays, and they have one expected file."""

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed
from pytest_isplay.gate.subject import Subject


def check_parameters(subject: Subject, _: Mode) -> Outcome:
    stage, first = subject.project.stage, subject.snapshot
    for name in stage.other_parameters(subject.project) if stage else ():
        if found := subject.contrast(first, subject.replay(), ("the first:", f"[{name}]:")):
            cause = f"with the fixtures' parameters [{name}], the replay differs at {found[0].pointer}"
            remedy = "One expected file serves for all of them. Make them agree, or list that place under `volatile`."
            return failed("check_failed", subject.timeline.problem(0, cause, remedy, found[1]))
    return passed()
