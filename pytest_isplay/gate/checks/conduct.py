"""What must never happen in any timeline: invariants over the state, and policies over the run."""

from collections.abc import Iterator

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, verdict
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import freeze

_MOST_EXPLAINED = 3


def check_invariants(subject: Subject, _: Mode) -> Outcome:
    return verdict("check_failed", broken_invariants(subject))


def check_policies(subject: Subject, _: Mode) -> Outcome:
    return verdict("check_failed", broken_policies(subject))


def broken_invariants(subject: Subject) -> list[Diagnostic]:
    breach = subject.project.invariants and subject.run.breach
    return [breach.in_timeline(subject.timeline)] if breach else []


def broken_policies(subject: Subject) -> Iterator[Diagnostic]:
    if not subject.project.policy:
        return
    for number, violation in enumerate(subject.judged.snapshot["violations"]):
        from pytest_isplay.proofs.explain.explanations import short_violation

        head, name, row = violation["head"], violation["name"], freeze([*violation["row"].values()])
        proof = short_violation(subject.policy_history, head, name, row) if number < _MOST_EXPLAINED else []
        if name == "malformed":
            cause, remedy = "the policy can't read this line", "Correct the line, or the policy's types."
        else:
            cause, remedy = f"this line breaks the policy `{name}`", advice(subject)
        yield subject.judged.timeline.problem(head, cause, remedy, proof)


def by_agent(subject: Subject) -> bool:
    if not subject.project.config.agent:
        return False
    from pytest_isplay.agents.rerun import is_agents

    return is_agents(subject.project, subject.timeline)


def advice(subject: Subject) -> str:
    if not by_agent(subject):
        culprit = "the evaluator" if subject.project.has_evaluator else "the agent or the service that made this run"
        return f"Mend {culprit}. If this run is fine, the policy is too strict."
    return "Mend the agent (its prompt, its tools or its code), and record this run again with `isplay record`."
