"""Every row must have a proof that the independent checker confirms."""

from pytest_isplay.gate.determinism.fresh_replays import PROVING, audit_by
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, skipped, verdict
from pytest_isplay.gate.scenario import Scenario

NO_PROOFS = "proofs need rules, and this project has its own evaluator"


def check_provenance(scenario: Scenario, mode: Mode) -> Outcome:
    if scenario.project.rulebook is None:
        return skipped(NO_PROOFS)
    if not scenario.project.runs_python:
        audited = audit_by(PROVING, scenario, mode)
        return verdict("check_failed", audited.faults, evidence={"proofs": audited.proofs})
    from pytest_isplay.proofs.audit import provenance_problems

    _ = scenario.run
    count, problems = provenance_problems(scenario.history)
    return verdict("check_failed", problems, evidence={"proofs": count})
