"""Comments that take an edit out of the score: ``# excuse `n > 0` -> nothing: the mapper gives no other``."""

import re
from collections.abc import Iterator, Sequence

from pytest_isplay.corpus.mutate.edits import Edit
from pytest_isplay.model.diagnostics import Diagnostic, Location, UsageError
from pytest_isplay.rules.parser import STRING, SourceFile

_EXCUSE = re.compile(r"#\s*excuse\s+(?=`)(.*)", re.IGNORECASE)


def excuse_for(edit: Edit) -> str:
    return f"# excuse {edit}: REASON"


def read_excuses(source: SourceFile, edits: Sequence[Edit]) -> dict[Edit, str]:
    """Each one's reason. A comment is about the declaration on its line, or else the next one."""
    reasons: dict[Edit, str] = {}
    problems = []
    for line, text in _comments(source):
        node = next((node for node in source.declarations if node.meta.end_line >= line), None)
        own = [edit for edit in edits if edit.declaration.node is node]
        named = {edit: match[1] for edit in own if (match := re.match(_pattern(edit), text))}
        reasons |= named
        if not named or not all(named.values()):
            cause = "this excuse gives no reason" if named else "this excuse names no edit of the rule at or below it"
            remedy = "Write the edit as `isplay mutate` prints it, then a colon and the reason. Or remove the comment."
            problems.append(Diagnostic(cause, Location(source.name, line), source.lines[line - 1], remedy=remedy))
    if problems:
        raise UsageError(*problems)
    return reasons


def _pattern(edit: Edit) -> str:
    return r"\s*".join(map(re.escape, re.findall(rf"{STRING}|\S", str(edit)))) + r"\s*:?\s*(.*)"


def _comments(source: SourceFile) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.lines, 1):
        for token in re.findall(rf"{STRING}|#.*", line):
            if match := _EXCUSE.match(token):
                yield number, match[1].strip()
