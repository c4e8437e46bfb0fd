"""The items that verify adds for a project as a whole."""

from pytest_isplay.project.project import Project
from pytest_isplay.trust.mode import Case, Mode


def corpus_cases(project: Project, mode: Mode) -> list[Case]:
    if not mode.verify:
        return []
    from pytest_isplay.trust.composing import check_composition

    cases = []
    if project.config.agents or project.config.composition.commute:
        cases.append(Case("composition", lambda _: check_composition(project)))
    return cases
