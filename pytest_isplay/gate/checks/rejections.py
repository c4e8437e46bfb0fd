"""Rejections must be exactly the declared ones."""

from collections import defaultdict
from collections.abc import Iterator

from pytest_isplay.gate.checks.invariants import advice, by_agent
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, verdict
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, nearest
from pytest_isplay.model.values import JsonObject, freeze

_MOST_EXPLAINED = 3


def check_declared(scenario: Scenario, _: Mode) -> Outcome:
    return verdict("rejection_mismatch", declaration_problems(scenario))


def declaration_problems(scenario: Scenario) -> Iterator[Diagnostic]:
    timeline, explained = scenario.timeline, 0
    happened: defaultdict[int, list[JsonObject]] = defaultdict(list)
    for violation in scenario.snapshot["violations"]:
        happened[violation["head"]].append(violation)
    for head in sorted(happened.keys() | timeline.declared.keys()):
        declared, names = timeline.declared.get(head, frozenset()), {violation["name"] for violation in happened[head]}
        if misnamed := _misnamed(scenario, head, declared):
            yield misnamed
        elif not names and declared:
            cause = f"this observation was accepted, but `rejected_by` declares {_listing(declared)}"
            explained += 1
            details = _why_accepted(scenario, head, declared) if explained <= _MOST_EXPLAINED else []
            remedy = "Mend what should reject it or, if it is fine now, remove `rejected_by`."
            yield timeline.problem(head, cause, remedy, details)
        elif names != declared:
            explained += 1
            details = _reasons(scenario, head, happened[head]) if explained <= _MOST_EXPLAINED else []
            cause = (
                f"this observation was rejected by {_listing(names)}, but `rejected_by` declares {_listing(declared)}"
            )
            yield timeline.problem(head, cause, _remedy(scenario, names), details)


def _listing(names: set[str] | frozenset[str]) -> str:
    return " and ".join(f"`{name}`" for name in sorted(names)) or "nothing"


def _invariants(scenario: Scenario) -> set[str]:
    rulebook = scenario.project.rulebook
    return {rule.name for rule in rulebook.package.of_kind("invariant")} if rulebook else set()


def _misnamed(scenario: Scenario, head: int, declared: frozenset[str]) -> Diagnostic | None:
    rulebook = scenario.project.rulebook
    for name in sorted(declared) if rulebook else ():
        assert rulebook is not None
        if name in _invariants(scenario):
            where = rulebook.package.constraints[name].span.where
            cause = f"`rejected_by` names the invariant `{name}`, which claims that no input can break it"
            return scenario.timeline.problem(
                head, cause, f"If bad input is expected to trip it, make it a guard at {where}."
            )
        if name not in rulebook.violation_shapes:
            guards = rulebook.violation_shapes.keys() - _invariants(scenario)
            return scenario.timeline.problem(
                head, f"`rejected_by` names `{name}`, which isn't a guard", nearest(name, guards)
            )
    return None


def _remedy(scenario: Scenario, names: set[str]) -> str:
    if broken := names & _invariants(scenario):
        remedy = (
            advice(scenario) if by_agent(scenario) else "Mend the rules or, if bad input may trip it, make it a guard."
        )
        return f"{_listing(broken)} is an invariant. {remedy}"
    declaration = show(min(names) if len(names) == 1 else sorted(names))
    otherwise = f"{advice(scenario)} " if by_agent(scenario) else ""
    return f'{otherwise}If that is intended, say so on this line: "rejected_by": {declaration}'


def _reasons(scenario: Scenario, head: int, violations: list[JsonObject]) -> list[str]:
    if scenario.project.rulebook is None:
        return []
    if fault := scenario.history.rejections[head].fault:
        return [line for problem in fault.diagnostics for line in (problem.cause, *problem.details)]
    from pytest_isplay.proofs.explain.explanations import short_violation

    first = violations[:_MOST_EXPLAINED]
    return [
        line for v in first for line in short_violation(scenario.history, head, v["name"], freeze([*v["row"].values()]))
    ]


def _why_accepted(scenario: Scenario, head: int, declared: frozenset[str]) -> list[str]:
    from pytest_isplay.proofs.explain.explanations import short_non_violation

    guards = sorted(declared - {"malformed"}) if scenario.project.rulebook else []
    return [line for name in guards for line in short_non_violation(scenario.history, head, name)]
