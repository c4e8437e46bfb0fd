"""Which test items a file gives, and what each does. pytest only has to run them."""

from dataclasses import replace
from functools import partial

from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, Location
from pytest_isplay.project.fixtures import File
from pytest_isplay.project.project import Project
from pytest_isplay.project.query_sidecar import QueryCheck
from pytest_isplay.runner.unread import unread_notes
from pytest_isplay.trust.agent_cases import agent_cases
from pytest_isplay.trust.bless import bless
from pytest_isplay.trust.branch_cases import branch_cases
from pytest_isplay.trust.corpus_cases import corpus_cases
from pytest_isplay.trust.expectation import compare_with
from pytest_isplay.trust.gate import first_failure, output_checks
from pytest_isplay.trust.mode import Case, Mode
from pytest_isplay.trust.outcomes import Outcome, failed
from pytest_isplay.trust.query_checks import check_query, check_recorded, check_sidecar
from pytest_isplay.trust.rejections import check_declared
from pytest_isplay.trust.trial import Trial

GOLDEN = "golden"


def fixture_cases(trial: Trial, mode: Mode) -> list[Case]:
    """Only sidecars are read here. The timeline and the rules wait until an item runs."""
    cases = []
    if not trial.project.has_only_an_agent:
        cases.append(Case(GOLDEN, partial(_golden, trial)))
        if isinstance(trial.sidecar, InputError):
            cases.append(Case("queries", partial(check_sidecar, trial)))
        cases += (Case(f"query[{check.name}]", partial(_query, trial, check), GOLDEN) for check in trial.query_checks)
    cases += [*agent_cases(trial, mode), *branch_cases(trial, mode)]
    if mode.verify:
        trial.keeps_history = True
        checks = output_checks(trial.project, mode)
        names = ["redaction", *mode.added_checks] if trial.project.has_only_an_agent else checks
        cases += (Case(name, partial(checks[name], trial)) for name in names)
    return cases


def _golden(trial: Trial, mode: Mode) -> Outcome:
    outcome = (
        bless(trial, mode) if mode.bless else first_failure(trial, mode, [check_declared, check_recorded, _compare])
    )
    return replace(outcome, hints=_hints(trial)) if outcome.failed or mode.bless else outcome


def _compare(trial: Trial, _: Mode) -> Outcome:
    assert trial.fixture is not None
    return compare_with(trial, trial.fixture.expected(), trial.snapshot)


def _hints(trial: Trial) -> tuple[str, ...]:
    try:
        rulebook = trial.project.rulebook
        return (
            tuple(unread_notes(rulebook, trial.timeline, trial.snapshot if trial.has_replayed else None))
            if rulebook
            else ()
        )
    except IsplayError:
        return ()


def _query(trial: Trial, check: QueryCheck, mode: Mode) -> Outcome:
    return check_query(trial, check, filling=mode.bless)


def orphan_case(sidecar: File) -> Case:
    remedy = "Restore the timeline or, if it was renamed or removed, do the same with this file."
    problem = Diagnostic(
        "no timeline has this sidecar's name, so nothing checks it", Location(sidecar.name), remedy=remedy
    )
    return Case("orphan", lambda _: failed("orphan", problem))


def project_cases(project: Project, mode: Mode) -> list[Case]:
    if next(project.fixtures(), None) is None:
        return [Case("fixtures", lambda _: _no_fixtures(project))]
    return corpus_cases(project, mode)


def _no_fixtures(project: Project) -> Outcome:
    project.check_config()
    folders = " or ".join(f"{folder}/" for folder in project.config.fixtures) or "a folder listed under `fixtures`"
    remedy = f"Put a .jsonl timeline in {folders}."
    return failed(
        "no_fixtures",
        Diagnostic("this project has no fixtures, so it tests nothing", Location(project.file.name), remedy=remedy),
    )
