"""Every row must have a proof that the independent checker confirms."""

from pytest_isplay.gate.checks.fresh_replays import PROVING, audit_by
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, skipped, verdict
from pytest_isplay.gate.subject import Subject

NO_PROOFS = "proofs need rules, and this project has its own evaluator"


def check_provenance(subject: Subject, mode: Mode) -> Outcome:
    if subject.project.rulebook is None:
        return skipped(NO_PROOFS)
    if not subject.project.runs_python:
        audited = audit_by(PROVING, subject, mode)
        return verdict("check_failed", audited.faults, evidence={"proofs": audited.proofs})
    from pytest_isplay.proofs.audit import provenance_problems

    _ = subject.run
    count, problems = provenance_problems(subject.history)
    return verdict("check_failed", problems, evidence={"proofs": count})
