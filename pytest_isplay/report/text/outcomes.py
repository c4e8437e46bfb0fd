"""An outcome as a failure report."""

from collections.abc import Callable

from pytest_isplay.compare.groups import grouped
from pytest_isplay.gate.outcomes import Outcome
from pytest_isplay.model.diagnostics import Location, and_more, counted
from pytest_isplay.project.expected import expected_text
from pytest_isplay.report.text.terminal import Terminal, on_one_line

_LONGEST_INLINE = 80
_MOST_HINTS = 10


def failure_text(outcome: Outcome, terminal: Terminal, save: Callable[[str], str]) -> str:
    """Give the report of a failed check. `save` puts long output in a file, and says where."""
    blocks = [terminal.problems(outcome.problems)]
    if outcome.refused:
        blocks[0] = f"refused: {outcome.code}\n{blocks[0]}"
    if outcome.hints:
        hints = [*outcome.hints[:_MOST_HINTS], *and_more(len(outcome.hints) - _MOST_HINTS)]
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


def failure_line(outcome: Outcome, file: str, terminal: Terminal) -> tuple[str, int, str]:
    """A path, a line in it, and the gist. `file` is the item's own."""
    first, line = outcome.problems[0], outcome.line_in(file)
    where = first.where if first.where and first.where.line and not line else Location(file, line or 1)
    gist = first.cause
    if groups := grouped(outcome.changes):
        gist = " ".join([groups[0].said, *and_more(len(groups) - 1)])
    elif first.where and first.where.file != where.file:
        gist = f"{terminal.path(first.where.file)}: {gist}"
    refusal = f"refused: {outcome.code}: " * outcome.refused
    return (
        terminal.text(on_one_line(terminal.path(where.file))),
        where.line,
        terminal.text(refusal + gist).replace("\n", " "),
    )
