"""What must never happen in any timeline: invariants over the state, and policies over the run."""

from collections.abc import Iterator

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, verdict
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import freeze

_MOST_EXPLAINED = 3


def check_invariants(scenario: Scenario, _: Mode) -> Outcome:
    return verdict("check_failed", broken_invariants(scenario))


def check_policies(scenario: Scenario, _: Mode) -> Outcome:
    return verdict("check_failed", broken_policies(scenario))


def broken_invariants(scenario: Scenario) -> list[Diagnostic]:
    breach = scenario.project.invariants and scenario.run.breach
    return [breach.in_timeline(scenario.timeline)] if breach else []


def broken_policies(scenario: Scenario) -> Iterator[Diagnostic]:
    if not scenario.project.policy:
        return
    for number, violation in enumerate(scenario.judged.snapshot["violations"]):
        from pytest_isplay.proofs.explain.explanations import short_violation

        head, name, row = violation["head"], violation["name"], freeze([*violation["row"].values()])
        proof = short_violation(scenario.policy_history, head, name, row) if number < _MOST_EXPLAINED else []
        if name == "malformed":
            cause, remedy = "the policy can't read this line", "Correct the line, or the policy's types."
        else:
            cause, remedy = f"this line breaks the policy `{name}`", advice(scenario)
        yield scenario.judged.timeline.problem(head, cause, remedy, proof)


def by_agent(scenario: Scenario) -> bool:
    if not scenario.project.config.agent:
        return False
    from pytest_isplay.agents.rerun import is_agents

    return is_agents(scenario.project, scenario.timeline)


def advice(scenario: Scenario) -> str:
    if not by_agent(scenario):
        culprit = "the evaluator" if scenario.project.has_evaluator else "the agent or the service that made this run"
        return f"Mend {culprit}. If this run is fine, the policy is too strict."
    return "Mend the agent (its prompt, its tools or its code), and record this run again with `isplay record`."
