"""The test items of a `.branches.json`."""

from pytest_isplay.trust.mode import Case, Mode
from pytest_isplay.trust.trial import Trial


def branch_cases(trial: Trial, mode: Mode) -> list[Case]:
    return []
