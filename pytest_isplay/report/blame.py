"""Which line of its timeline a failure points at."""

import re
from collections.abc import Sequence

from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.project.timeline import Timeline


def blamed_line(problems: Sequence[Diagnostic], timeline: Timeline) -> int | None:
    """A problem's own line, or else the first head at which a row differs, or else the first line that is cited."""
    for problem in problems:
        if problem.where and problem.where.file == timeline.name and problem.where.line:
            return problem.where.line
    text = "\n".join(line for problem in problems for line in (problem.cause, *problem.details))
    heads = map(int, re.findall(r'^\s*(?:missing|unexpected|changed) +\{"head": (\d{1,9}),', text, re.MULTILINE))
    lines = [timeline.where(head).line for head in heads if 1 <= head <= len(timeline.observations)]
    cited = map(int, re.findall(rf"{re.escape(timeline.name)}:(\d{{1,9}})", text))
    return min(lines, default=None) or next((line for line in cited if line in timeline.line_numbers), None)
