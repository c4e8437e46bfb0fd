"""`isplay review` in a terminal: a change, a key, and what came of it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import fill
from typing import Protocol

import click
import rich.console
from rich.text import Text

from pytest_isplay.compare.groups import Change, Group
from pytest_isplay.corpus.review.ledger import Review
from pytest_isplay.corpus.review.sheets import ReviewResult, Sheet
from pytest_isplay.model.diagnostics import and_more, counted
from pytest_isplay.report.text.review import closing_lines, done_lines
from pytest_isplay.report.text.terminal import Terminal

_MOST_VALUES = 6
_MOST_NEW_LINES = 40
_DIFFS_AT_ONCE = 5
_ACCEPTING = {"renamed": "accept, and move", "orphaned": "accept, and DELETE it"}
_STYLES = {"-": "red", "+": "green", ".": "dim"}


class Runs(Protocol):
    def __call__(self, accepted: Sequence[Sheet], /) -> ReviewResult: ...
    def stop_if_interrupted(self) -> None: ...


class Dialogue:
    def __init__(self, terminal: Terminal, runs: Runs) -> None:
        self._terminal, self._runs = terminal, runs
        self._screen = rich.console.Console(highlight=False, soft_wrap=True)
        self._review = Review(self._run, terminal.path, terminal.problems)

    def _run(self, accepted: Sequence[Sheet]) -> ReviewResult:
        with self._screen.status(
            f"Passing {counted(len(accepted), 'file')} through the gate" if accepted else "Replaying"
        ):
            return self._runs(accepted)

    def go(self) -> Review:
        review = self._review
        self._runs.stop_if_interrupted()
        with suppress(KeyboardInterrupt, EOFError):
            self._ask_each(lambda group: group.verb == "renamed")
            if review.done.moved:
                review.look()
            self._ask_each(lambda group: group.verb != "renamed")
        self._say("")
        self._say("\n".join(closing_lines(review)))
        return review

    def _ask_each(self, is_due: Callable[[Group], bool]) -> None:
        groups = list(filter(is_due, self._review.groups()))
        for number, group in enumerate(groups, 1):
            self._runs.stop_if_interrupted()
            self._say("")
            self._screen.print(
                Text.assemble(self._text(f"[{number}/{len(groups)}] ", "cyan"), self._text(group.title, "bold"))
            )
            self._show(group)
            self._decide(group)

    def _show(self, group: Group) -> None:
        if group.verb == "renamed":
            self._lines(f"{source} -> {target}" for source, target in self._review.moves_of(group).items())
            return
        change, sheet, example = self._review.example(group)
        if group.verb == "created":
            self._diff([*sheet.diff[:_MOST_NEW_LINES], *and_more(len(sheet.diff) - _MOST_NEW_LINES, "lines")])
        if not group.pointer:
            return
        self._lines([change.file], "dim")
        self._values(change)
        if example and example.line:
            place = self._terminal.path(str(Path(sheet.root, example.file)))
            self._lines([f"{place}:{example.line}"], "dim")
            self._wrapped([f"| {example.text}"])
        self._wrapped(example.reason if example else (), "yellow")
        if len(group.variants) > 1:
            self._variants(group, _MOST_VALUES)

    def _values(self, change: Change) -> None:
        if change.lines:
            self._diff([f"{change.pointer}:", *change.lines])
            return
        sides = {"-": change.before, "+": change.after}
        self._diff(f"{sign} {change.pointer}: {value}" for sign, value in sides.items() if value is not None)

    def _variants(self, group: Group, most: int) -> None:
        self._lines(["its values, the rarest first:"], "dim")
        for change, count in group.variants[:most]:
            where = change.file if count == 1 else counted(count, "file")
            self._lines(
                [f"  in {where}:", *(f"    {line}" for line in change.lines)]
                if change.lines
                else [f"  {change.values}, in {where}"]
            )
        self._lines(f"  {line}" for line in and_more(len(group.variants) - most))

    def _decide(self, group: Group) -> None:
        shown = 0
        while (key := self._key(group)) == "d":
            self._details(group, shown)
            shown = shown + _DIFFS_AT_ONCE if shown + _DIFFS_AT_ONCE < len(group.files) else 0
        if key == "q":
            raise EOFError
        if key == "r":
            self._review.reject(group)
        if key != "a":
            self._lines(["rejected" if key == "r" else "skipped"], "red" if key == "r" else "dim")
            return
        done = self._review.accept([group])
        lines = list(done_lines(done)) or ["accepted. A file is written once all of its changes are"]
        self._lines(lines, "red" if done.refused and not done.written else "" if done.refused else "green")

    def _key(self, group: Group) -> str:
        keys = {
            "a": _ACCEPTING.get(group.verb, "accept"),
            "r": "reject",
            "s": "skip",
            "d": "files and diff",
            "q": "quit",
        }
        self._screen.print(Text("  ").join(Text.assemble((key, "bold cyan"), f" {what}") for key, what in keys.items()))
        while (key := click.getchar().lower()) not in keys:
            if not key:
                raise EOFError
        return key

    def _details(self, group: Group, start: int) -> None:
        if start == 0:
            self._lines(self._review.files_of(group))
            if len(group.variants) > 1:
                self._variants(group, len(group.variants))
        for file in group.files[start : start + _DIFFS_AT_ONCE]:
            if (sheet := self._review.sheets.get(file)) and sheet.diff:
                self._lines([f"--- {file}"], "bold")
                self._diff(sheet.diff)
        if (more := len(group.files) - start - _DIFFS_AT_ONCE) > 0:
            self._lines([f"... and {counted(more, 'more file')}: press d again"], "dim")

    def _diff(self, lines: Iterable[str]) -> None:
        for line in self._terminal.text("\n".join(lines)).split("\n"):
            self._screen.print(Text(f"  {line}", _STYLES.get(line[:1], "")))

    def _lines(self, lines: Iterable[str], style: str = "") -> None:
        for line in lines:
            self._say(f"  {line}", style)

    def _wrapped(self, lines: Iterable[str], style: str = "") -> None:
        """What runs over stays under its own line, or a reason's tree couldn't be read."""
        for line in (self._terminal.text(f"  {line}") for line in lines):
            margin = " " * (len(line) - len(line.lstrip()) + 4)
            width = max(self._screen.width, len(margin) + 20)
            self._screen.print(Text(fill(line, width, subsequent_indent=margin, break_on_hyphens=False), style))

    def _say(self, text: str, style: str = "") -> None:
        self._screen.print(self._text(text, style))

    def _text(self, text: str, style: str) -> Text:
        return Text(self._terminal.text(text), style)
