"""An outcome as a failure report and as JSON."""

from collections.abc import Callable

from pytest_isplay.gate.outcomes import Outcome
from pytest_isplay.model.diagnostics import counted
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.expected import expected_text
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.report.data import problem_json
from pytest_isplay.report.text.terminal import Terminal

_LONGEST_INLINE = 80
_MOST_HINTS = 10


def failure_text(outcome: Outcome, terminal: Terminal, save: Callable[[str], str]) -> str:
    """`save` puts long output in a file, and says where."""
    blocks = [terminal.problems(outcome.problems)]
    if outcome.refused:
        blocks[0] = f"refused: {outcome.code}\n{blocks[0]}"
    if outcome.hints:
        hints = [*outcome.hints[:_MOST_HINTS], *(["..."] if len(outcome.hints) > _MOST_HINTS else [])]
        blocks.append(terminal.text("\n".join(f"note: {hint}" for hint in hints)))
    if outcome.actual is not None:
        actual = expected_text(terminal.redactor.mask(outcome.actual))
        lines, shown = actual.count("\n"), terminal.text(actual)
        inline = lines <= _LONGEST_INLINE and len(shown) >= len(actual)
        blocks.append(
            f"actual output:\n{shown.rstrip()}"
            if inline
            else f"actual output ({counted(lines, 'line')}): {save(actual)}"
        )
    return "\n\n".join(blocks)


def outcome_json(outcome: Outcome, redactor: Redactor) -> JsonObject:
    mask = redactor.mask_text
    return {
        "status": outcome.status,
        "code": outcome.code,
        "refused": outcome.refused,
        "note": mask(outcome.note),
        "problems": [problem_json(problem, redactor) for problem in outcome.problems],
        "hints": list(map(mask, outcome.hints)),
        "written": [
            {"file": w.name, "created": w.created, "changes": list(map(mask, w.changes))} for w in outcome.written
        ],
        "evidence": redactor.mask(outcome.evidence),
    }
