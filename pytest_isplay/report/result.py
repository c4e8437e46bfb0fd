"""The one record of a check's result. It is masked, and every report is made from it."""

from typing import Any, Literal, Self

import msgspec

from pytest_isplay.gate.outcomes import Outcome, Status
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.branch_sidecar import Ordinal
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.report.exports.formats import Shape

Reason = Literal[
    "not_applicable", "expected_failure", "marked", "load_failed", "not_reached", "not_selected", "verify_only"
]
"""Why a check is skipped, from the most that can be known about it to the least."""


class Problem(Shape, frozen=True):
    """`file` starts at the project's folder."""

    file: str | None
    line: Ordinal | None
    cause: str
    details: list[str]
    remedy: str
    command: list[str]


def problem_json(problem: Diagnostic, redactor: Redactor) -> JsonObject:
    where, mask = problem.where, redactor.mask_text
    return {
        "file": mask(where.file) if where else None,
        "line": (where.line or None) if where else None,
        "cause": mask(problem.cause),
        "details": mask("\n".join(problem.details)).split("\n") if problem.details else [],
        "remedy": mask(problem.remedy),
        "command": [mask(word.file if isinstance(word, Location) else word) for word in problem.command],
    }


class WrittenFile(msgspec.Struct, frozen=True):
    file: str
    created: bool
    changes: list[str]


class CheckResult(msgspec.Struct, frozen=True):
    project: str
    """Its folder, from pytest's root."""
    file: str
    check: str
    reason: Reason | None
    line: int | None
    status: Status
    code: str | None
    refused: bool
    note: str
    problems: list[Problem]
    hints: list[str]
    written: list[WrittenFile]
    evidence: Any

    @classmethod
    def of(
        cls, outcome: Outcome, redactor: Redactor, project: str, file: str, check: str, reason: Reason | None
    ) -> Self:
        mask = redactor.mask_text
        return cls(
            project,
            file,
            mask(check),
            reason,
            outcome.line_in(file),
            outcome.status,
            outcome.code,
            outcome.refused,
            mask(outcome.note),
            [Problem(**problem_json(problem, redactor)) for problem in outcome.problems],
            list(map(mask, outcome.hints)),
            [WrittenFile(each.name, each.created, list(map(mask, each.changes))) for each in outcome.written],
            redactor.mask(outcome.evidence),
        )
