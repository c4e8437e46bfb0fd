"""`isplay review`."""

import json
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path

import click
import msgspec

from pytest_isplay.cli.console import Console, json_option
from pytest_isplay.cli.testing import run_pytest
from pytest_isplay.compare.groups import Group
from pytest_isplay.corpus.review.ledger import Review
from pytest_isplay.corpus.review.lifeline import held_in
from pytest_isplay.corpus.review.sheets import ReviewFile, ReviewResult, Sheet
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, UsageError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.report.text.changes import overview
from pytest_isplay.report.text.review import closing_lines, done_lines

_WHATEVER_ADDOPTS_SAYS = ("--maxfail=0", "--tb=short", "--color=no")


@click.command(short_help="Accept or reject each change, once for all files that have it.")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path))
@click.option("--accept", "ids", multiple=True, metavar="ID", help="Accept this change without asking. Repeatable.")
@json_option
@click.pass_obj
def review(console: Console, paths: Sequence[Path], ids: Sequence[str]) -> None:
    """Replay the fixtures, and go through what changed, the rarest change first.

    A file is written once all of its changes are accepted, if it passes the gate. With no terminal, the changes are
    only listed. Exits with 1 while any is left.

    Nothing is remembered between runs, so give all of a file's ids at once. An id stands for a place and its values
    in the files selected, so it changes when they do. A file that has changed since it was shown isn't written.

    A timeline counts as renamed if it has no expected file and an orphaned one holds its output. Accepting that moves
    its sidecars. Accepting any other orphan deletes it.

    --json never asks. It gives `ok`, the `changes` left, each with its `id`, `kind`, `title`, `pointer`, `values` and
    `files`, what was `written`, `moved` and `deleted`, and the `refused` and `other_failures`, each with its `report`.
    """
    terminal, runs = console.terminal, _Runs(paths)
    if sys.stdin.isatty() and sys.stdout.isatty() and not (ids or console.as_json):
        from pytest_isplay.cli.review_dialogue import Dialogue

        state = Dialogue(terminal, runs).go()
    else:
        state = Review(runs, terminal.path, terminal.problems)
        runs.stop_if_interrupted()
        if ids:
            state.accept(_named(state.groups(), ids))
            runs.stop_if_interrupted()
        if state.done.moved:
            state.look()
        console.result(_data(state), _lines(state))
    sys.exit(int(bool(state.sheets or state.failures)))


class _Runs:
    """The runs of pytest that a review makes.

    Each is a new pytest, so it has the project's fixtures, marks and hooks, and the code as it now is.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths, self._interrupted = [str(path.absolute()) for path in paths], False

    def __call__(self, accepted: Sequence[Sheet]) -> ReviewResult:
        with tempfile.TemporaryDirectory(prefix="isplay-") as scratch, held_in(Path(scratch)) as lifeline:
            file, log = Path(scratch, "review.json"), Path(scratch, "log")
            bare = [msgspec.structs.replace(sheet, changes=[], diff=[], examples={}) for sheet in accepted]
            file.write_text(json.dumps(msgspec.to_builtins(ReviewFile(bare, lifeline=lifeline))), encoding="utf-8")
            # A path may name an orphan that has been moved or deleted since.
            paths = [path if Path(path).exists() else str(Path(path).parent) for path in self._paths]
            options = {"review": file, "bless": bool(accepted), "all": bool(accepted)}
            # Ctrl-C reaches pytest too, which must be left to tidy up and to say what it wrote.
            previous = signal.signal(signal.SIGINT, lambda *_: setattr(self, "_interrupted", True))
            try:
                with log.open("w") as stream, redirect_stderr(stream):
                    run_pytest(Console(), [*_WHATEVER_ADDOPTS_SAYS, *paths], options, quiet=True)
            finally:
                signal.signal(signal.SIGINT, previous)
            if findings := msgspec.convert(json.loads(file.read_bytes()), ReviewFile).findings:
                return findings
            self.stop_if_interrupted()
            report = log.read_text(encoding="utf-8", errors="replace").strip()
        problem = Diagnostic("pytest didn't finish", details=(report,) if report else (), remedy="Mend what it says.")
        raise IsplayError(problem if report else replace(problem, remedy="To see why:", command=("isplay", "test")))

    def stop_if_interrupted(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt


def _named(groups: list[Group], ids: Sequence[str]) -> list[Group]:
    if unknown := sorted(set(ids) - {group.id for group in groups}):
        cause = f"no change has the id `{unknown[0]}`, so nothing was written"
        remedy = "An id holds only while the output stays the same. List them again:"
        raise UsageError(Diagnostic(cause, remedy=remedy, command=("isplay", "review", "--json")))
    return [group for group in groups if group.id in ids]


def _data(state: Review) -> JsonObject:
    done = state.done
    return {
        "ok": not (state.sheets or state.failures),
        "changes": [_group_data(state, group) for group in state.groups()],
        "written": done.written,
        "moved": [{"from": source, "to": target} for source, target in done.moved.items()],
        "deleted": done.deleted,
        "refused": [{"file": file, "report": report} for file, report in done.refused.items()],
        "other_failures": [{"id": failure.item, "report": failure.text} for failure in state.failures],
    }


def _group_data(state: Review, group: Group) -> JsonObject:
    return {
        "id": group.id,
        "kind": group.verb,
        "title": group.title,
        "pointer": group.pointer or None,
        "values": [
            {"before": each.before, "after": each.after, "files": count}
            | ({"lines": list(each.lines)} if each.lines else {})
            for each, count in group.variants
        ]
        if group.pointer
        else [],
        "files": state.files_of(group),
    }


def _lines(state: Review) -> Iterator[str]:
    yield from done_lines(state.done)
    if groups := state.groups():
        yield from overview(groups, "to review", whole=True)
        yield "Go through them in a terminal, or give `--accept ID` for every change of a file."
    yield from closing_lines(state)
