"""The one record of a check's result. It is masked, and every report is made from it."""

from typing import Any, Literal

import msgspec

from pytest_isplay.compare.groups import Change
from pytest_isplay.gate.outcomes import Status, Written
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.branch_sidecar import Ordinal
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.report.exports.formats import Shape
from pytest_isplay.report.text.terminal import shell_command

Reason = Literal[
    "not_applicable", "expected_failure", "marked", "load_failed", "not_reached", "not_selected", "verify_only"
]
"""Why a check is skipped, from the most that can be known about it to the least."""


class Problem(Shape, frozen=True):
    """A diagnostic as it is stored. `file` starts at the project's folder."""

    file: str | None
    line: Ordinal | None
    cause: str
    details: list[str]
    remedy: str
    command: list[str]

    def lines(self) -> list[str]:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        rest = [*self.details, self.remedy, shell_command(self.command)]
        return [f"{place}: {self.cause}" if place else self.cause, *(f"  {line}" for line in rest if line)]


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
    written: list[Written]
    evidence: Any
    changes: list[Change] = []
