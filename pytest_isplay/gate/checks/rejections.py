"""Rejections must be exactly the declared ones."""

from collections import defaultdict
from collections.abc import Iterator

from pytest_isplay.gate.checks.conduct import advice, by_agent
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, verdict
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, nearest
from pytest_isplay.model.values import JsonObject, freeze
from pytest_isplay.project.directives import DIRECTIVES, directive

_MOST_EXPLAINED = 3


def check_declared(subject: Subject, _: Mode) -> Outcome:
    return verdict("rejection_mismatch", declaration_problems(subject), "\n".join(_unknown_directives(subject)))


def _unknown_directives(subject: Subject) -> Iterator[str]:
    """They stay comments, but may be slips of the pen."""
    for name, lines in subject.timeline.files.items():
        for number, line in enumerate(lines, 1):
            if not line.startswith("{") and (found := directive(line)) and found.word not in DIRECTIVES:
                yield f"{name}:{number} is only a comment. {nearest(found.word, DIRECTIVES)}"


def declaration_problems(subject: Subject) -> Iterator[Diagnostic]:
    timeline, explained = subject.timeline, 0
    happened: defaultdict[int, list[JsonObject]] = defaultdict(list)
    for violation in subject.snapshot["violations"]:
        happened[violation["head"]].append(violation)
    for head in sorted(happened.keys() | timeline.declared.keys()):
        declared, names = timeline.declared.get(head, frozenset()), {violation["name"] for violation in happened[head]}
        if misnamed := _misnamed(subject, head, declared):
            yield misnamed
        elif not names and declared:
            cause = f"this observation was accepted, but `rejected_by` declares {_listing(declared)}"
            explained += 1
            details = _why_accepted(subject, head, declared) if explained <= _MOST_EXPLAINED else []
            remedy = "Mend what should reject it or, if it is fine now, remove `rejected_by`."
            yield timeline.problem(head, cause, remedy, details)
        elif names != declared:
            explained += 1
            details = _reasons(subject, head, happened[head]) if explained <= _MOST_EXPLAINED else []
            cause = (
                f"this observation was rejected by {_listing(names)}, but `rejected_by` declares {_listing(declared)}"
            )
            yield timeline.problem(head, cause, _remedy(subject, names), details)


def _listing(names: set[str] | frozenset[str]) -> str:
    return " and ".join(f"`{name}`" for name in sorted(names)) or "nothing"


def _invariants(subject: Subject) -> set[str]:
    rulebook = subject.project.rulebook
    return {rule.name for rule in rulebook.package.of_kind("invariant")} if rulebook else set()


def _misnamed(subject: Subject, head: int, declared: frozenset[str]) -> Diagnostic | None:
    rulebook = subject.project.rulebook
    for name in sorted(declared) if rulebook else ():
        assert rulebook is not None
        if name in _invariants(subject):
            where = rulebook.package.constraints[name].span.where
            cause = f"`rejected_by` names the invariant `{name}`, which claims that no input can break it"
            return subject.timeline.problem(
                head, cause, f"If bad input is expected to trip it, make it a guard at {where}."
            )
        if name not in rulebook.violation_shapes:
            guards = rulebook.violation_shapes.keys() - _invariants(subject)
            return subject.timeline.problem(
                head, f"`rejected_by` names `{name}`, which isn't a guard", nearest(name, guards)
            )
    return None


def _remedy(subject: Subject, names: set[str]) -> str:
    if broken := names & _invariants(subject):
        remedy = (
            advice(subject) if by_agent(subject) else "Mend the rules or, if bad input may trip it, make it a guard."
        )
        return f"{_listing(broken)} is an invariant. {remedy}"
    declaration = show(min(names) if len(names) == 1 else sorted(names))
    otherwise = f"{advice(subject)} " if by_agent(subject) else ""
    return f'{otherwise}If that is intended, say so on this line: "rejected_by": {declaration}'


def _reasons(subject: Subject, head: int, violations: list[JsonObject]) -> list[str]:
    if subject.project.rulebook is None:
        return []
    if fault := subject.history.rejections[head].fault:
        return [line for problem in fault.diagnostics for line in (problem.cause, *problem.details)]
    from pytest_isplay.proofs.explain.explanations import short_violation

    first = violations[:_MOST_EXPLAINED]
    return [
        line for v in first for line in short_violation(subject.history, head, v["name"], freeze([*v["row"].values()]))
    ]


def _why_accepted(subject: Subject, head: int, declared: frozenset[str]) -> list[str]:
    from pytest_isplay.proofs.explain.explanations import short_non_violation

    guards = sorted(declared - {"malformed"}) if subject.project.rulebook else []
    return [line for name in guards for line in short_non_violation(subject.history, head, name)]
