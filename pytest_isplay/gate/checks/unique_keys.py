"""Of a key that a line holds twice, only the last value is read, and no check would see the first."""

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, verdict
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.jsontext import duplicate_key


def check_unique_keys(scenario: Scenario, _: Mode) -> Outcome:
    timeline, problems = scenario.timeline, []
    for head in range(1, len(timeline.observations) + 1):
        if (key := duplicate_key(timeline.text_at(head))) is not None:
            cause = f"the key `{key}` appears twice in one object"
            problems.append(timeline.problem(head, cause, "Keep one. Only the last would be read."))
    return verdict("replay_failed", problems)
