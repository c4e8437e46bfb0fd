"""The items that verify adds for a project as a whole."""

from pytest_isplay.project.project import Project
from pytest_isplay.trust.mode import Case, Mode


def corpus_cases(project: Project, mode: Mode) -> list[Case]:
    if not mode.verify:
        return []
    from pytest_isplay.trust.composing import check_composition
    from pytest_isplay.trust.generating import check_generated

    cases = [Case("generated", lambda _: check_generated(project))]
    if project.config.agents or project.config.composition.commute:
        cases.append(Case("composition", lambda _: check_composition(project)))
    return cases
