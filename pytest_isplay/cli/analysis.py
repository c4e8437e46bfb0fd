"""`isplay effects` and `isplay analyze`: what the replay of a branch supports."""

from pathlib import PurePosixPath

import click

from pytest_isplay.branches.record import Record
from pytest_isplay.cli import branch_output as output
from pytest_isplay.cli.branch_output import full_option, takes_replay_id
from pytest_isplay.cli.console import Console
from pytest_isplay.model.jsontext import indented
from pytest_isplay.project.writer import SCRATCH, save_scratch
from pytest_isplay.report.text import branches as text
from pytest_isplay.report.text.terminal import printable

_RANKS = "Rank the candidate effects of a replay, each with its status. An ID is TIMELINE::BRANCH."
effects = click.Group("effects", help="Rank what an intervention may have caused.")
effects.add_command(output.showing("replay", Record.analysis, text.effect_lines, _RANKS))


@click.command(short_help="Report what a branch supports, and save the report.")
@full_option
@takes_replay_id
def analyze(console: Console, replay_id: str, full: bool) -> None:
    """Report what a branch supports, and save that in .isplay/reports/ as text and as JSON.

    An ID is TIMELINE::BRANCH. A paused branch has no conclusion yet: see `isplay replay --help`.
    """
    selection = output.selected(console, replay_id)
    found = output.records(console, selection, lambda record: record.whole(), full)
    data, lines = output.with_others(found), output.text_of(found, text.report_lines)
    project, redactor = selection.run.project, console.terminal.redactor
    named = selection.wanted if selection.run.script else selection.replays[0].id  # Only names that were checked.
    stem = f"{SCRATCH}/reports/{PurePosixPath(named.timeline).with_suffix('')}@{named.suffix.removeprefix('::')}"
    files = {f"{stem}.txt": printable(redactor.mask_text("\n".join(lines))), f"{stem}.json": indented(data)}
    save_scratch(project, {name: content + "\n" for name, content in files.items()}, redactor)
    saved = f"saved {' and '.join(map(console.terminal.path, files))}"
    output.finish(console, selection, {**data, "saved": list(files)}, [*lines, "", saved])
