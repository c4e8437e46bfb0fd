"""The `::agent` item: today's code must still make the recorded calls."""

from pytest_isplay.trust.mode import Case, Mode
from pytest_isplay.trust.trial import Trial


def agent_cases(trial: Trial, mode: Mode) -> list[Case]:
    return []
