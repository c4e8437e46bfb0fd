"""A project's part of the bundle before anything has run: its digests, and every check as skipped."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from pytest_isplay.corpus.cases import project_cases
from pytest_isplay.gate.cases import fixture_cases
from pytest_isplay.gate.mode import Case, Mode
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import InputError, LoadError
from pytest_isplay.project.fixtures import Fixture
from pytest_isplay.project.project import Project
from pytest_isplay.project.tool_fixture_files import tool_fixture_files
from pytest_isplay.report.bundle.portable import portable
from pytest_isplay.report.bundle.shape import Check, FixtureResult, ProjectResult
from pytest_isplay.report.exports.identity import files_digest, identity_of, timeline_digest
from pytest_isplay.report.result import Problem, Reason, problem_json

MARKED_TEST = "agent"
NOTES: dict[Reason, str] = {
    "verify_only": "runs only under verify",
    "not_selected": "wasn't selected for this run",
    "not_reached": "was selected, but the run ended first",
    "load_failed": "the project doesn't load",
}


def unrun(name: str, reason: Reason) -> Check:
    return Check(name, "skipped", reason, note=NOTES[reason])


def orphan_name(file: str) -> str:
    """A sidecar with no timeline is no fixture, so its check is the project's."""
    return f"orphan[{file}]"


def survey(project: Project, path: str, fixtures: Iterable[Fixture], mode_in: Callable[[Path], Mode]) -> ProjectResult:
    """List every check that a project has, as yet unrun.

    `mode_in` gives this run's mode in a folder, with the checks that are added there.
    """
    mask, listed = project.redactor().mask_text, {fixture.name: fixture for fixture in fixtures}
    checks = _unrun(lambda mode: project_cases(project, mode), mode_in(project.root), mask)
    checks += [unrun(mask(orphan_name(file)), "not_selected") for file in sorted(map(project.name_of, project.orphans))]
    return ProjectResult(
        path=path,
        name=project.config.name and mask(project.config.name),
        package=identity_of(project),
        tool_fixtures_digest=files_digest(project, tool_fixture_files(project.root)),
        checks=[*checks, *_load_failure(project)],
        fixtures=[
            *(_fixture(project, fixture, mode_in(fixture.folder.path), mask) for fixture in listed.values()),
            *(_recording(project, project.fixture(path), mask) for path in project.recordings()),
        ],
        coverage=[],
    )


def _fixture(project: Project, fixture: Fixture, mode: Mode, mask: Callable[[str], str]) -> FixtureResult:
    scenario = Scenario(project, fixture)
    expected = map(fixture.expected, ["", *fixture.folder.branch_files.get(fixture.stem, ())])
    sidecars = files_digest(project, [*filter(None, (fixture.queries, fixture.branches)), *expected])
    checks = _unrun(lambda mode: fixture_cases(scenario, mode), mode, mask)
    return FixtureResult(mask(fixture.name), _digest(project, fixture), sidecars, None, checks)


def _recording(project: Project, fixture: Fixture, mask: Callable[[str], str]) -> FixtureResult:
    """A marked test's recording has one check, which is that test."""
    checks = [unrun(MARKED_TEST, "not_selected")]
    return FixtureResult(mask(fixture.name), _digest(project, fixture), files_digest(project, []), None, checks)


def _digest(project: Project, fixture: Fixture) -> str | None:
    try:
        return timeline_digest(project.read_timeline(fixture.path, fixture.name))
    except InputError:
        return None


def _unrun(cases: Callable[[Mode], list[Case]], mode: Mode, mask: Callable[[str], str]) -> list[Check]:
    everything = cases(replace(mode, verify=True))
    offered = {case.name for case in (everything if mode.verify else cases(mode))}
    return [
        Check(case.name, "skipped", "not_applicable", note=case.idle)
        if case.idle and case.name in offered
        else unrun(mask(case.name), "not_selected" if case.name in offered else "verify_only")
        for case in everything
    ]


def _load_failure(project: Project) -> list[Check]:
    """Give the check that says why a project doesn't load.

    pytest reports it on the first item, which differs from shard to shard. Here it is the project's.
    """
    try:
        project.load()
    except LoadError as error:
        problems = portable([problem_json(problem, project.redactor()) for problem in error.diagnostics], project.root)
        return [Check("load", "failed", code="load_failed", problems=msgspec.convert(problems, tuple[Problem, ...]))]
    return []
