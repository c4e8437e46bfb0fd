"""The checks of a `.queries.json`, and what bless fills in for them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import UNSET, structs

from pytest_isplay.compare.snapshots import Difference, ValueDifference, row_differences, tolerated
from pytest_isplay.gate.checks.expectation import bless_command, describe
from pytest_isplay.gate.checks.invariants import advice, by_agent
from pytest_isplay.gate.checks.support import Fault, support_faults, supports_of
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed, verdict
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import digest, fact_id
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, nearest
from pytest_isplay.model.values import Json, JsonObject, same, thaw
from pytest_isplay.project.query_sidecar import QueryCheck, QuerySidecar, sidecar_text
from pytest_isplay.rules.fact_pattern import parse_fact_pattern, relation_of
from pytest_isplay.runner.asking import Answer
from pytest_isplay.runner.recorded import recorded_problems

if TYPE_CHECKING:
    from pytest_isplay.world.rulebook import Rulebook

_CORRECT = "Mend the behaviour or, if it changed on purpose, edit the check. Bless never changes a stated expectation."


def check_recorded(scenario: Scenario, _: Mode) -> Outcome:
    timeline, tolerance = scenario.timeline, scenario.project.config.tolerance
    return verdict(
        "stale_query_result", recorded_problems(timeline, scenario.recorded, scenario.run.answers, tolerance)
    )


def check_sidecar(scenario: Scenario, mode: Mode) -> Outcome:
    """Run every check of the query sidecar at once, for the gate."""
    if isinstance(scenario.sidecar, InputError):
        return failed("query_check_failed", *scenario.sidecar.diagnostics)
    outcomes = [check_query(scenario, check, filling=mode.bless) for check in scenario.query_checks]
    return verdict("query_check_failed", (problem for outcome in outcomes for problem in outcome.problems))


def check_query(scenario: Scenario, check: QueryCheck, *, filling: bool) -> Outcome:
    """Run one check of the query sidecar.

    `filling` says that bless is about to state whatever the check leaves open.
    """
    sidecar, rulebook, answers = scenario.sidecar, scenario.project.rulebook, scenario.run.answers
    assert isinstance(sidecar, QuerySidecar)
    try:
        if check.never:
            return _never(scenario, sidecar, check)
        if check.support and rulebook is None:
            cause = "`support` needs rules, and this project has an evaluator of its own"
            raise InputError.of(cause, "Remove it from this check, and state the `rows`.")
        answer = answers[question := scenario.question(check)]
        if answer.error:
            raise answer.error.at(sidecar.where(check))
        if answer.unasked:
            raise InputError.of(answer.unasked, "Add `query(name, params, caller)` to it.")
        problems = [
            sidecar.problem(check, cause, _CORRECT, details) for cause, details in _faults(scenario, check, answer)
        ]
    except IsplayError as error:
        return failed("query_check_failed", *error.at(sidecar.where(check)).diagnostics)
    if not problems and not filling and (check.lacks_rows or check.support is True):
        cause, remedy = f"`{check.name}` doesn't state what it expects yet", "Let bless fill that in:"
        problems.append(Diagnostic(cause, sidecar.where(check), remedy=remedy, command=bless_command(scenario)))
    result = {"denied": answer.denial.reason} if answer.denial else {"digest": digest(answer.rows)}
    evidence = {"query": check.query, "params": check.params, "caller": check.caller, "head": question.head, **result}
    unproven = "what your evaluator read before denying can't be seen" if check.denied and rulebook is None else ""
    return verdict("query_check_failed", problems, unproven, evidence)


def _never(scenario: Scenario, sidecar: QuerySidecar, check: QueryCheck) -> Outcome:
    project, relation = scenario.project, relation_of(check.never or "")
    rulebooks = list(filter(None, [project.rulebook, project.policy]))
    if not rulebooks:
        cause = f"`never` needs rules or a policy, and this project has neither, so `{relation}` is no relation"
        raise InputError.of(cause, "Derive it in a file under `policies`, or check the state with `invariants`.")
    rulebook = next((each for each in rulebooks if relation in each.package.relations), rulebooks[-1])
    pattern, of_policy = parse_fact_pattern(check.never or "", rulebook.package), rulebook is project.policy
    if (sighting := (scenario.judged if of_policy else scenario.run).watch.sightings.get(pattern)) is None:
        return passed(evidence={"never": str(pattern)})
    from pytest_isplay.proofs.explain.explanations import short_explanation

    (head, row), history = sighting, scenario.policy_history if of_policy else scenario.history
    where = history.timeline.where(head)
    cause = f"{fact_id(pattern.relation, row)} must never hold, but does at head {head} ({where})"
    details = tuple(short_explanation(history, pattern.relation, row, head))
    remedy = "Mend what leads to it: the rules, or whatever produced this timeline."
    problem = sidecar.problem(check, cause, advice(scenario) if of_policy or by_agent(scenario) else remedy, details)
    problem = replace(problem, blames=where)
    return failed("query_check_failed", problem, evidence={"never": str(pattern), "head": head})


def _faults(scenario: Scenario, check: QueryCheck, answer: Answer) -> Iterator[Fault]:
    if answer.denial or check.denied:
        if not answer.denial:
            yield f"`{check.query}` was answered, but should be denied as `{check.denied}`", ()
        elif answer.denial.reason != check.denied:
            wanted = f"be denied as `{check.denied}`" if check.denied else "be answered"
            yield f"`{check.query}` should {wanted}, but was {answer.denial}", ()
        return
    if check.rows is not UNSET and answer.placeholders:
        check = structs.replace(check, rows=answer.placeholders.unfaked(answer.placeholders.filled(check.rows)))
    if check.rows is not UNSET and (found := _row_differences(scenario, check, answer.rows)):
        yield (
            f"the rows of `{check.query}` differ at head {scenario.question(check).head}",
            tuple(describe(scenario, found)),
        )
    if check.digest and check.digest != digest(answer.rows):
        yield f"the digest of `{check.query}` differs", (f"expected {check.digest}", f"got      {digest(answer.rows)}")
    if isinstance(check.support, list) and (rulebook := scenario.project.rulebook):
        for support in check.support:
            _check_columns(rulebook, check, support.row)
            yield from support_faults(scenario, rulebook, check, support, answer.rows)


def _row_differences(scenario: Scenario, check: QueryCheck, rows: Json) -> list[Difference]:
    rulebook = scenario.project.rulebook
    if rulebook is None or not isinstance(check.rows, list) or not all(isinstance(row, dict) for row in check.rows):
        rows = tolerated(check.rows, rows, scenario.project.config.tolerance)
        return [] if same(check.rows, rows) else [ValueDifference("rows", check.rows, rows)]
    for row in check.rows:
        _check_columns(rulebook, check, row)
    return list(row_differences("rows", "", check.rows, rows))


def _check_columns(rulebook: Rulebook, check: QueryCheck, row: JsonObject) -> None:
    columns = [column.name for column in rulebook.package.queries[check.query or ""].columns]
    for name in row:
        if name not in columns:
            raise InputError.of(f"`{check.query}` has no column `{name}`", nearest(name, columns))


def filled_sidecar(scenario: Scenario) -> str | None:
    """The sidecar's new text, if any check leaves something for bless to state."""
    sidecar, rulebook = scenario.sidecar, scenario.project.rulebook
    if not isinstance(sidecar, QuerySidecar):
        return None
    content = thaw(sidecar.document.value)
    for check, stated in zip(sidecar.checks, content["checks"], strict=True):
        if check.query and not check.denied:
            answer = scenario.run.answers[scenario.question(check)]
            if check.lacks_rows:
                stated["rows"] = answer.rows
            if check.support is True and rulebook:
                stated["support"] = [
                    {"row": row, **supports_of(scenario, rulebook, check, row)[0]} for row in answer.rows
                ]
    return None if same(content, sidecar.document.value) else sidecar_text(content)
