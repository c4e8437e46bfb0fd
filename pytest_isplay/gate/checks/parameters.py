"""A pytest fixture with parameters gives several replays, and they have one expected file."""

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.harness.conditions import running


def check_parameters(scenario: Scenario, _: Mode) -> Outcome:
    first = scenario.snapshot
    for name in running().fixtures.other_parameters(scenario.project):
        if found := scenario.contrast(first, scenario.replay(), ("the first:", f"[{name}]:")):
            cause = f"with the fixtures' parameters [{name}], the replay differs at {found[0].pointer}"
            remedy = "One expected file serves for all of them. Make them agree, or list that place under `volatile`."
            return failed("check_failed", scenario.timeline.problem(0, cause, remedy, found[1]))
    return passed()
