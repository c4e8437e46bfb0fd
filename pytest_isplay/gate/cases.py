"""Which test items a file gives, and what each does. pytest only has to run them."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from pytest_isplay.gate.bless import UNGATED, bless, note_originals
from pytest_isplay.gate.checks.emptiness import unmatched_pointers
from pytest_isplay.gate.checks.expectation import compare_with
from pytest_isplay.gate.checks.queries import check_query, check_sidecar
from pytest_isplay.gate.mode import Case, Mode
from pytest_isplay.gate.outcomes import Outcome, failed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.table import GOLDEN, POLICY, QUERIES, first_failure, table
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, Location
from pytest_isplay.project.branch_sidecar import read_branch_sidecar
from pytest_isplay.project.discovery import SIDECAR_SUFFIXES, is_misnamed_timeline, is_sidecar
from pytest_isplay.project.fixtures import File
from pytest_isplay.project.query_sidecar import QueryCheck
from pytest_isplay.runner.asking import Question
from pytest_isplay.world.base import kind_of

_NO_ROWS = (
    "no row was seen to change. Rows are compared only in the SQLAlchemy database that `database` names, "
    "or in an SQLite file that a pytest fixture has opened."
)


def fixture_cases(scenario: Scenario, mode: Mode) -> list[Case]:
    """List the cases that a fixture is collected as.

    Only sidecars are read here. The timeline and the rules wait until an item runs.
    """
    if mode.bless:
        note_originals(scenario, mode)
    only_recordings = scenario.project.has_only_recordings
    cases = _unchecked_sidecars(scenario) if only_recordings else [_golden_case(scenario)]
    cases += _queries(scenario) if scenario.project.config.policies or not only_recordings else []
    if scenario.project.config.agent:
        from pytest_isplay.gate.checks.agent import check_agent

        cases.append(Case("agent", partial(check_agent, scenario), asks=list if only_recordings else None))
    if scenario.project.config.policies:
        from pytest_isplay.gate.checks.constants import policy_item

        cases.append(Case(POLICY, partial(policy_item, scenario)))
    cases += _branches(scenario)
    for entry in table(scenario.project, mode) if mode.verify else ():
        if entry.item not in (GOLDEN, QUERIES, POLICY) and (entry.of_agents or not only_recordings):
            cases.append(Case(entry.item, partial(entry.check, scenario), idle=entry.idle))
    return cases


def _golden_case(scenario: Scenario) -> Case:
    return Case(GOLDEN, partial(_golden, scenario), asks=lambda: scenario.recorded_questions)


def _queries(scenario: Scenario) -> list[Case]:
    cases = []
    if isinstance(scenario.sidecar, InputError):
        cases.append(Case(QUERIES, partial(check_sidecar, scenario)))
    for check in scenario.query_checks:
        asks = partial(_asked_by, scenario, check) if check.query else None
        cases.append(Case(f"query[{check.name}]", partial(_query, scenario, check), GOLDEN, asks))
    return cases


def _asked_by(scenario: Scenario, check: QueryCheck) -> list[Question]:
    return [scenario.question(check)]


def _golden(scenario: Scenario, mode: Mode) -> Outcome:
    own = (entry for entry in table(scenario.project, mode) if entry.item == GOLDEN)
    checks = [*(entry.check for entry in own if entry.plain or mode.verify), _compare]
    outcome = bless(scenario, mode) if mode.bless else first_failure(scenario, mode, checks)
    if scenario.project.config.volatile and not outcome.failed and scenario.has_replayed:
        outcome = replace(outcome, unmatched=tuple(unmatched_pointers(scenario)))
    has_hints = outcome.failed or (mode.bless and UNGATED not in outcome.note)
    return replace(outcome, hints=_hints(scenario)) if has_hints else outcome


def _compare(scenario: Scenario, _: Mode) -> Outcome:
    assert scenario.fixture is not None
    return compare_with(scenario, scenario.fixture.expected(), scenario.content)


def _hints(scenario: Scenario) -> tuple[str, ...]:
    with suppress(IsplayError):
        if rulebook := scenario.project.rulebook:
            from pytest_isplay.runner.unread import unread_notes

            return tuple(
                unread_notes(rulebook, scenario.timeline, scenario.snapshot if scenario.has_replayed else None)
            )
        if scenario.has_replayed and _may_lack_its_database(scenario):
            return (*scenario.hints, _NO_ROWS)
    return tuple(scenario.hints)


def _may_lack_its_database(scenario: Scenario) -> bool:
    config, snapshot = scenario.project.config, scenario.snapshot
    if config.app in (None, "django") or config.database or snapshot["state"] or snapshot.get("steps", [])[1:]:
        return False
    kinds = (kind_of(line, scenario.project.kind_field) for line in scenario.timeline.observations)
    return any(kind.startswith(("POST ", "PUT ", "PATCH ", "DELETE ")) for kind in kinds)


def _query(scenario: Scenario, check: QueryCheck, mode: Mode) -> Outcome:
    return check_query(scenario, check, filling=mode.bless)


def _branches(scenario: Scenario) -> list[Case]:
    fixture, cases = scenario.fixture, {}
    assert fixture is not None
    if fixture.branches:
        from pytest_isplay.gate.checks.branches import check_branch

        try:
            sidecar = read_branch_sidecar(fixture.branches, scenario.project.limits)
        except InputError as error:
            outcome = failed("branch_incomplete", *error.diagnostics)
            return [Case("branches", lambda mode: replace(outcome, refused=mode.bless))]
        cases = {
            b.name: Case(f"branch[{b.name}]", partial(check_branch, scenario, sidecar, b)) for b in sidecar.branches
        }
    for name in sorted(set(fixture.folder.branch_files.get(fixture.stem, ())) - cases.keys()):
        cause = f"no branch is named `{name}`, so nothing checks this expected file"
        remedy = "Restore the branch or, if it was renamed or removed, do the same with this file."
        cases[name] = _orphans(f"branch[{name}]", [fixture.expected(name)], cause, remedy)
    return list(cases.values())


def _orphans(name: str, files: list[File], cause: str, remedy: str) -> Case:
    return Case(name, lambda _: failed("orphan", *(Diagnostic(cause, Location(f.name), remedy=remedy) for f in files)))


def _unchecked_sidecars(scenario: Scenario) -> list[Case]:
    """Return a failing case for the sidecars that nothing checks, if there are any.

    With only an agent, nothing would look at them: the rules may have been lost.
    """
    assert scenario.fixture is not None
    queries = None if scenario.project.config.policies else scenario.fixture.queries
    files = [file for file in (scenario.fixture.expected(), queries) if file and file.path.exists()]
    cause, remedy = "the project has no rules or evaluator, so nothing checks this file", "Restore them, or delete it."
    return [_orphans(GOLDEN, files, cause, remedy)] if files else []


def orphan_case(sidecar: File) -> Case:
    cause = "no timeline has this sidecar's name, so nothing checks it"
    remedy = "Restore the timeline or, if it was renamed or removed, do the same with this file."
    if is_misnamed_timeline(sidecar.path.name):
        cause = "this is named almost like a timeline, so it never runs"
        remedy = "End its name in .jsonl or .ndjson or, if it is no test, move it out of the fixture folders."
    elif not is_sidecar(sidecar.path.name):
        cause = "this is named almost like a sidecar, so nothing checks it"
        remedy = f"Rename it. Sidecars are JSON, and end in {', '.join(SIDECAR_SUFFIXES)}."
    return _orphans("orphan", [sidecar], cause, remedy)
