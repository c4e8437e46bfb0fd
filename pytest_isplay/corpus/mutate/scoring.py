"""Trying every edit against the corpus."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_isplay.corpus.mutate.corpus import Corpus
from pytest_isplay.corpus.mutate.edits import RuleEdit, edits_of
from pytest_isplay.corpus.mutate.versions import Versions
from pytest_isplay.corpus.promote.narrowing import Progress
from pytest_isplay.model.diagnostics import Diagnostic, LoadError, Location, UsageError
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.project.project import Project
from pytest_isplay.rules.parser import STRING, SourceFile


@dataclass
class Score:
    killed: dict[RuleEdit, str] = field(default_factory=dict)
    """With the item that noticed."""
    survivors: dict[RuleEdit, Project] = field(default_factory=dict)
    excused: dict[RuleEdit, str] = field(default_factory=dict)
    """With the reason."""
    unloadable: int = 0

    @property
    def counted(self) -> int:
        return len(self.killed) + len(self.survivors)

    @property
    def percent(self) -> float:
        """The percentage of edits that were killed, rounded down so that 100 means every one. Of no edits it is 0."""
        return 1000 * len(self.killed) // max(self.counted, 1) / 10


def score(versions: Versions, files: Collection[Path], corpus: Corpus, progress: Progress) -> Score:
    edits, excuses, result = list[RuleEdit](), dict[RuleEdit, str](), Score()
    for path in files:
        own = [edit for declaration in versions.declarations[path] for edit in edits_of(declaration)]
        excuses |= read_excuses(versions.sources[path], own)
        edits += own
    for done, edit in enumerate(edits):
        progress(done, len(edits))
        try:
            with collector_paused():
                edited = versions.rewriting(edit.declaration, edit.text)
        except LoadError:
            result.unloadable += 1
            continue
        if item := corpus.noticing(edited):
            result.killed[edit] = item
        elif edit in excuses:
            result.excused[edit] = excuses[edit]
        else:
            result.survivors[edit] = edited
    return result


_EXCUSE = re.compile(r"#\s*excuse\s+(?=`)(.*)", re.IGNORECASE)


def excuse_for(edit: RuleEdit) -> str:
    return f"# excuse {edit}: REASON"


def read_excuses(source: SourceFile, edits: Sequence[RuleEdit]) -> dict[RuleEdit, str]:
    """Read the reason for each edit that a comment excuses.

    A comment is about the declaration on its line, or else the next one.
    """
    reasons: dict[RuleEdit, str] = {}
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


def _pattern(edit: RuleEdit) -> str:
    return r"\s*".join(map(re.escape, re.findall(rf"{STRING}|\S", str(edit)))) + r"\s*:?\s*(.*)"


def _comments(source: SourceFile) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.lines, 1):
        for token in re.findall(rf"{STRING}|#.*", line):
            if match := _EXCUSE.match(token):
                yield number, match[1].strip()
