"""The checks that stand between a replay and its expected file. The gate has no override."""

from collections.abc import Iterable, Mapping
from functools import partial

from pytest_isplay.gate.checks.determinism import check_determinism, check_survives
from pytest_isplay.gate.checks.queries import check_recorded, check_sidecar
from pytest_isplay.gate.checks.redaction import check_secrets
from pytest_isplay.gate.checks.rejections import check_declared, check_rollback
from pytest_isplay.gate.checks.shadow import check_shadow
from pytest_isplay.gate.mode import Check, Mode
from pytest_isplay.gate.outcomes import Outcome, as_refusal, attempt, passed, skipped, verdict
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.jsontext import duplicate_key
from pytest_isplay.project.project import Project


def check_provenance(subject: Subject, mode: Mode) -> Outcome:
    if subject.project.rulebook is None:
        return skipped("proofs need rules, and this project has its own evaluator")
    from pytest_isplay.proofs.audit import provenance_problems

    _ = subject.run
    count, problems = provenance_problems(subject.history)
    return verdict("check_failed", problems, evidence={"proofs": count})


def check_unique_keys(subject: Subject, _: Mode) -> Outcome:
    timeline, problems = subject.timeline, []
    for head in range(1, len(timeline.observations) + 1):
        if (key := duplicate_key(timeline.text_at(head).lstrip("\ufeff"))) is not None:
            cause = f"the key `{key}` appears twice in one object"
            problems.append(timeline.problem(head, cause, "Keep one. Only the last would be read."))
    return verdict("replay_failed", problems)


def output_checks(project: Project, mode: Mode) -> Mapping[str, Check]:
    """What verify adds, by item name, in the gate's order."""
    if project.config.evaluator:
        # A flaky evaluator would disagree with any shadow, so flakiness is ruled out first.
        checks: dict[str, Check] = {
            "determinism": check_determinism,
            "shadow": check_shadow,
            "rollback": check_rollback,
        }
    else:
        checks = {"shadow": check_shadow, "determinism": check_determinism}
    return {**checks, "redaction": check_secrets, "provenance": check_provenance, **mode.added_checks}


def first_failure(subject: Subject, mode: Mode, checks: Iterable[Check]) -> Outcome:
    """Run checks until one fails. A pass says which of them were skipped, or covered only a part."""
    notes = []
    for check in checks:
        if (outcome := attempt(partial(check, subject, mode))).failed:
            return outcome
        notes += [f"skipped: {outcome.note}" if outcome.status == "skipped" else outcome.note]
    return passed("\n".join(filter(None, notes)))


def examine_output(subject: Subject, mode: Mode) -> Outcome:
    """The part of the gate that any timeline can pass, a branch's too."""
    subject.keeps_history = True
    return first_failure(subject, mode, [check_survives, *output_checks(subject.project, mode).values()])


def examine(subject: Subject, mode: Mode) -> Outcome:
    """The whole gate."""
    subject.keeps_history = True
    before: list[Check] = [check_unique_keys, check_survives, check_declared]
    after: list[Check] = [check_recorded, check_sidecar]
    checks = dict(output_checks(subject.project, mode))
    last = [checks.pop(name) for name in ("provenance", *mode.added_checks)]
    return as_refusal(first_failure(subject, mode, [*before, *checks.values(), *after, *last]))
