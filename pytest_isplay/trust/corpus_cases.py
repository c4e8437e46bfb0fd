"""The items that verify adds for a project as a whole."""

from pytest_isplay.project.project import Project
from pytest_isplay.trust.mode import Case, Mode


def corpus_cases(project: Project, mode: Mode) -> list[Case]:
    return []
