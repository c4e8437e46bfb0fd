"""The items of a project as a whole."""

from pytest_isplay.gate.mode import Case, Mode
from pytest_isplay.gate.outcomes import Outcome, failed
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.project.project import Project

FIXTURES = "fixtures"


def project_cases(project: Project, mode: Mode) -> list[Case]:
    if project.has_only_marked_tests:
        return []
    if next(project.fixtures(), None) is None or not all(folder.is_dir() for folder in project.fixture_roots):
        return [Case(FIXTURES, lambda _: _no_fixtures(project))]
    if not mode.verify:
        return []
    from pytest_isplay.corpus.compose.check import check_composition
    from pytest_isplay.corpus.generate.check import check_generated, why_no_scenarios

    cases = [Case("generated", lambda _: check_generated(project), idle=why_no_scenarios(project) or "")]
    if project.config.agents or project.config.composition.commute:
        cases.append(Case("composition", lambda _: check_composition(project)))
    return cases


def _no_fixtures(project: Project) -> Outcome:
    project.check_config()
    folders = [project.name_of(folder) + "/" for folder in project.fixture_roots]
    cause = "this project has no fixtures, so it tests nothing"
    remedy = f"Put a .jsonl timeline in {' or '.join(folders) or 'a folder listed under `fixtures`'}."
    if next(project.fixtures(), None):
        absent = next(folder for folder in folders if not (project.root / folder).is_dir())
        cause, remedy = f"the fixture folder {absent} doesn't exist", "Correct its name, or take it off the list."
    return failed("no_fixtures", Diagnostic(cause, project.setting("fixtures"), remedy=remedy))
