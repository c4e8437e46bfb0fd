"""Results as JSON: masked, and with no path outside the project."""

from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.redact.redactor import Redactor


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
