"""Diagnostics as a compiler prints them. Everything is masked first, then made printable, then abridged."""

import json
import os
import re
import shlex
import string
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_isplay.compare.values import Mismatch, aligned_mismatches
from pytest_isplay.model.diagnostics import Diagnostic, Location, and_more, counted
from pytest_isplay.model.texts import CHANGED_LINE, changed_lines, visible
from pytest_isplay.redact.redactor import Redactor

_WIDEST_LINE = 400
_LABEL = 24
"""The widest label that two compared lines start with."""
_WIDEST_EXCERPT = 200
_MOST_LINES = 120
_MOST_PROBLEMS = 20
# GitHub's runner obeys a line that starts with `::`, and `##[` anywhere.
_WORKFLOW_COMMAND = re.compile(r"^([ \t]*):(?=:)", re.MULTILINE)
_COMMAND = re.compile(r" {4,}(isplay|pytest) ")
_COMPARED = re.compile(r'(?P<margin> *)(?P<label>[^\s"{-][^"{]{0,40}:) +(?P<value>["{\[].*)')
_PLAIN = frozenset(string.ascii_letters + string.digits + " ./_-=@")


def printable(text: str) -> str:
    """Escape what can't be seen, and what would let a payload redraw the terminal or command a CI runner."""
    return _WORKFLOW_COMMAND.sub(r"\1\\u003a", visible(text)).replace("##[", "##\\u005b")


def on_one_line(name: str) -> str:
    return printable(name.replace("\n", "\\n"))


def shell_command(words: Iterable[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else " ".join(map(_shell_word, words))


def _shell_word(word: str) -> str:
    """Quote a word. What can't be printed is spelt as bytes in `$'...'`, which bash, zsh and ksh read."""
    if on_one_line(word) == word:
        return shlex.quote(word)
    spelt = (chr(byte) if chr(byte) in _PLAIN else f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"$'{''.join(spelt)}'"


@dataclass(frozen=True)
class Terminal:
    redactor: Redactor = field(default_factory=Redactor)
    root: Path | None = None
    """The folder that Locations start from. They are printed from `cwd`."""
    cwd: Path = field(default_factory=Path.cwd)
    spellings: Mapping[str, str] = field(default_factory=dict)
    """Words of a command that must be spelt otherwise here."""

    def path(self, file: str) -> str:
        if self.root is None or file.startswith("<"):
            return file
        try:
            return Path(os.path.relpath(self.root / file, self.cwd)).as_posix()
        except ValueError:  # On another drive.
            return (self.root / file).as_posix()

    def text(self, text: str) -> str:
        """Any text that may hold users' values."""
        lines, shown = ["", *printable(self.redactor.mask_text(text)).split("\n"), ""], list[str]()
        for before, line, after in zip(lines, lines[1:-1], lines[2:], strict=False):
            shown += [_clipped(line, before, after), *_clipped_changes(before, line)]
        return "\n".join(shown)

    def command(self, words: Iterable[str | Location]) -> str:
        spelt = (
            self._argument(word) if isinstance(word, Location) else self.spellings.get(word, word) for word in words
        )
        return on_one_line(self.redactor.mask_text(shell_command(map(self.redactor.mask_text, spelt))))

    def _argument(self, place: Location) -> str:
        path = self.path(place.file)
        return f"./{path}" if path.startswith(("-", "@")) else path

    def problems(self, problems: Iterable[Diagnostic]) -> str:
        listed = list(problems)
        blocks = [self.problem(problem) for problem in listed[:_MOST_PROBLEMS]]
        return "\n\n".join([*blocks, *and_more(len(listed) - _MOST_PROBLEMS, "problems")])

    def problem(self, problem: Diagnostic) -> str:
        where = problem.where and replace(problem.where, file=self.path(problem.where.file).replace("\n", "\\n"))
        lines = self.text("\n".join(problem.details)).split("\n") if problem.details else []
        if len(lines) > _MOST_LINES and not any(map(CHANGED_LINE.match, lines)):
            half = _MOST_LINES // 2
            lines[half:-half] = [f"... {counted(len(lines) - 2 * half, 'line')} left out ..."]
        body = [*self._excerpt(problem), *lines]
        body += [self.text(problem.remedy)] if problem.remedy else []
        body += [f"    {self.command(problem.command)}"] if problem.command else []
        heading = self.text(f"{where}: {problem.cause}" if where else problem.cause)
        return "\n".join([heading, *(f"  {line}".rstrip() for line in body)])

    def _excerpt(self, problem: Diagnostic) -> list[str]:
        if not problem.excerpt.strip():
            return []
        line = printable(self.redactor.mask_text(problem.excerpt)).replace("\t", " ")
        column = problem.where.column if problem.where else 0
        start = max(0, min(column, len(line)) - _WIDEST_EXCERPT // 2) if len(line) > _WIDEST_EXCERPT else 0
        before, after = "..." if start else "", "..." if len(line) > start + _WIDEST_EXCERPT else ""
        shown = before + line[start : start + _WIDEST_EXCERPT] + after
        caret = " " * (column - 1 - start + len(before)) + "^"
        in_place = column and len(line) == len(problem.excerpt)  # A mask or an escape moves what follows it.
        return [f"| {shown}", *([f"| {caret}"] if in_place else [])]


def _clipped_changes(old: str, new: str) -> list[str]:
    """List the changed lines of the texts in two compared values, if clipping would show only the first.

    It is done here since only here are the values masked, and half a secret would pass for none.
    """
    if max(len(old), len(new)) <= _WIDEST_LINE:
        return []
    left, right = _COMPARED.fullmatch(old), _COMPARED.fullmatch(new)
    if not (left and right) or left["label"] == right["label"]:
        return []
    try:
        found = aligned_mismatches(Mismatch((), json.loads(left["value"]), json.loads(right["value"])))
        lines = [line for mismatch in found for line in changed_lines(mismatch.left, mismatch.right)]
    except (ValueError, RecursionError):
        return []
    return [printable(f"{right['margin']}  {line}") for line in lines] if len(lines) > 2 else []


def _clipped(line: str, *neighbours: str) -> str:
    """Beside a line that starts alike, it keeps the place where the two part."""
    if len(line) <= _WIDEST_LINE or _COMMAND.match(line) or CHANGED_LINE.match(line):
        return line
    from rapidfuzz.distance import Prefix

    parts = _LABEL + max(Prefix.similarity(line[_LABEL:], other[_LABEL:]) for other in neighbours)
    if parts > _WIDEST_LINE - 160 and line[_LABEL:] not in (other[_LABEL:] for other in neighbours):
        start, rest = parts - 80, len(line) - parts - 160
        end = f" ... {counted(rest, 'character')} more" if rest > 0 else ""
        return f"{line[:80]} ... {counted(start - 80, 'character')} ... {line[start : parts + 160]}{end}"
    return f"{line[: _WIDEST_LINE - 100]} ... {counted(len(line) - _WIDEST_LINE + 40, 'character')} ... {line[-60:]}"
