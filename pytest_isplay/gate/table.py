"""The one table of checks. Verify makes items of it, and bless runs all of it: the gate has no override."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pytest_isplay.gate.checks.emptiness import check_not_empty
from pytest_isplay.gate.checks.invariants import check_invariants, check_policies
from pytest_isplay.gate.checks.parameters import check_parameters
from pytest_isplay.gate.checks.precedent import renew_precedent
from pytest_isplay.gate.checks.provenance import NO_PROOFS, check_provenance
from pytest_isplay.gate.checks.queries import check_recorded, check_sidecar
from pytest_isplay.gate.checks.redaction import check_secrets, check_written_secrets
from pytest_isplay.gate.checks.rejections import check_declared
from pytest_isplay.gate.checks.rollback import check_rollback
from pytest_isplay.gate.checks.shadow import NO_SHADOW, check_shadow
from pytest_isplay.gate.checks.unique_keys import check_unique_keys
from pytest_isplay.gate.determinism.check import check_determinism, check_repeats
from pytest_isplay.gate.determinism.fresh_replays import check_scout_survives, check_survives
from pytest_isplay.gate.mode import Check, Mode
from pytest_isplay.gate.outcomes import Outcome, as_refusal, attempt, joined, passed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.project.project import Project

GOLDEN = "golden"
QUERIES = "queries"
POLICY = "policy"


class Entry(NamedTuple):
    item: str
    """The item that runs it, outside bless. `queries` stands for an item for each check in the sidecar."""
    check: Check
    plain: bool = False
    """Whether it runs without verify too."""
    of_branches: bool = True
    """False if it is about a fixture's own files, or if a branch runs it even outside the gate."""
    of_agents: bool = False
    """Whether it is an item in a project that has only an agent."""
    cheap: bool = False
    """Whether it needs no more than the two replays in pytest's own process."""
    idle: str = ""
    """Why it can never apply to this project, if so."""


def table(project: Project, mode: Mode) -> list[Entry]:
    """List the project's checks, in the gate's order."""
    config = project.config
    unshadowed = config.evaluator and not (config.shadow or mode.cross_engines)
    entries = [
        Entry(GOLDEN, check_unique_keys, of_branches=False, cheap=True),
        Entry(GOLDEN, check_survives),
        Entry(GOLDEN, renew_precedent, plain=True, of_branches=False, cheap=True),
        Entry(GOLDEN, check_declared, plain=True, of_branches=False, cheap=True),
        # A flaky evaluator would disagree with any shadow, so flakiness is ruled out first.
        Entry("determinism", check_determinism),
        Entry("shadow", check_shadow, idle=NO_SHADOW if unshadowed else ""),
        Entry("rollback", check_rollback) if config.evaluator else None,
        Entry(GOLDEN, check_invariants, plain=True, of_branches=False, cheap=True),
        Entry(POLICY, check_policies, plain=True, of_branches=False, cheap=True) if config.policies else None,
        Entry(GOLDEN, check_not_empty, of_branches=False, cheap=True),
        Entry(GOLDEN, check_parameters, plain=True, of_branches=False),
        Entry("redaction", check_secrets, of_agents=True, cheap=True),
        Entry(GOLDEN, check_recorded, plain=True, of_branches=False, cheap=True),
        Entry(QUERIES, check_sidecar, plain=True, of_branches=False, cheap=True),
        Entry("provenance", check_provenance, idle=NO_PROOFS if config.evaluator else ""),
        *(Entry(name, check, of_agents=True) for name, check in mode.added_checks.items()),
    ]
    return [entry for entry in entries if entry]


def first_failure(scenario: Scenario, mode: Mode, checks: Iterable[Check]) -> Outcome:
    """Run checks until one fails. A pass says which of them were skipped, or covered only a part."""
    notes = []
    for check in checks:
        if (outcome := attempt(partial(check, scenario, mode))).failed:
            return outcome
        notes += [f"skipped: {outcome.note}" if outcome.status == "skipped" else outcome.note]
    return passed(joined(notes))


def examine(scenario: Scenario, mode: Mode) -> Outcome:
    """Run the whole gate. With users' code, whose fresh processes are dear, the cheap checks come first."""
    entries = [entry for entry in table(scenario.project, mode) if not entry.idle]
    if not scenario.project.runs_python:
        return as_refusal(first_failure(scenario, mode, (entry.check for entry in entries)))
    if (cheap := _cheap_checks(scenario, mode, entries)).failed:
        return as_refusal(cheap)
    rest = first_failure(scenario, mode, (entry.check for entry in entries if not entry.cheap))
    return as_refusal(rest) if rest.failed else passed(joined([rest.note, cheap.note]))


def _cheap_checks(scenario: Scenario, mode: Mode, entries: list[Entry]) -> Outcome:
    """Run all of them, so that one refusal gives every cause."""
    unreplayed = [attempt(partial(check, scenario, mode)) for check in (check_unique_keys, check_written_secrets)]
    if any(outcome.failed for outcome in unreplayed):
        mode = replace(mode, is_doomed=True)
    elif (scouted := attempt(partial(check_scout_survives, scenario, mode))).failed:
        return scouted
    outcomes = []
    for entry in entries:
        if entry.cheap or entry.check is check_determinism:
            outcomes.append(first_failure(scenario, mode, [entry.check if entry.cheap else check_repeats]))
            if outcomes[-1].code in ("load_failed", "replay_failed") and not scenario.has_replayed:
                break
    if not (failures := [outcome for outcome in (*outcomes, *unreplayed) if outcome.failed]):
        return passed(joined(outcome.note for outcome in outcomes))
    problems = dict.fromkeys(problem for failure in failures for problem in failure.problems)
    return replace(failures[0], problems=tuple(problems))


def examine_branch(scenario: Scenario, mode: Mode) -> Outcome:
    return first_failure(
        scenario, mode, (entry.check for entry in table(scenario.project, mode) if entry.of_branches and not entry.idle)
    )
