"""`isplay replay`: a timeline step by step, or the replay of one of its branches."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from pytest_isplay.branches.record import Record
from pytest_isplay.cli import branch_output as output
from pytest_isplay.cli.branch_output import takes_replay_id
from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.live.resume import obstacle, resume_live
from pytest_isplay.model.diagnostics import IsplayError, counted
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.report.text import branches as text
from pytest_isplay.report.text.steps import step_lines
from pytest_isplay.runner.stepping import Stepper


@click.command()
@click.argument("timeline", type=EXISTING_FILE)
@json_option
@click.pass_obj
def steps(console: Console, timeline: Path) -> None:
    """Show what each observation of a timeline changes."""
    project = console.project(timeline)
    records: list[JsonObject] = []
    try:
        scenario = console.scenario(project, timeline)
        stepper = Stepper(scenario.timeline, project.kind_field, console.secrets.learn)
        records = stepper.records
        snapshot = scenario.replay([stepper])
    except IsplayError:
        if not console.as_json:  # What came before the error is how one finds its cause.
            console.result(records, _lines(console, records))
        raise
    surprises = [record for record in records if not record["as_declared"]]
    console.result({"ok": not surprises, "steps": records, "snapshot": snapshot}, _lines(console, records))
    sys.exit(1 if surprises else 0)


def _lines(console: Console, records: list[JsonObject]) -> Iterator[str]:
    for record in records:
        yield from step_lines(console.terminal.redactor.mask(record))


class _Replay(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = next((word for word in args if not word.startswith("-")), None)
        if first is None or first in self.commands:
            return super().parse_args(ctx, args)
        # A bare word that is no file is more likely a misspelt subcommand, which click then reports.
        implied = ["get"] if "::" in first else [] if first.isalpha() and not os.path.exists(first) else ["steps"]  # noqa: PTH110
        return super().parse_args(ctx, [*implied, *args])


@click.group(
    cls=_Replay, subcommand_metavar="TIMELINE | COMMAND ID", short_help="Step through a timeline, or replay a branch."
)
def replay() -> None:
    """Show a TIMELINE step by step, or replay one of its branches.

    An ID is TIMELINE::BRANCH, for a branch in the .branches.json beside the timeline. It covers all of
    the branch's trials and variants; add #2 or #VARIANT for one. From a pause to a report:

    \b
      isplay replay requirements ID                          see which call has no result
      isplay fixtures add ID --tool NAME --file output.json  give it one
      isplay replay resume ID                                go on, perhaps to the next pause
      isplay analyze ID                                      read what it supports

    Each exits with 1 while the branch is paused, has failed or misses its `expect`. With --json, the first
    replay is at the top level, and the rest are in `others`.
    """


replay.add_command(steps)
for name, part, render, help_text in (
    ("get", Record.summary, text.summary_lines, "Show a replay's status, interventions and metrics."),
    (
        "events",
        Record.events,
        text.event_lines,
        "List a replay's events, marking those from interventions and tool fixtures.",
    ),
    ("diff", Record.diffs, text.diff_lines, "Show how a replay (+) differs from its base (-), and why."),
    ("metrics", Record.metrics, text.metric_lines, "Show a replay's four metrics, and its comparability."),
):
    replay.add_command(output.showing(name, part, render, help_text, has_lists=name in ("events", "diff")))


@replay.command()
@takes_replay_id
def requirements(console: Console, replay_id: str) -> None:
    """Show the calls that need a tool fixture, and how to add one.

    In JSON, each has `toolName`, `replayId`, `branchId`, `args`, `argsHash`, `argsArtifactId` (the digest of the whole
    arguments), `reason`, `status` (open, or blocked by the policy) and `metadata.sideEffectClass`. `nearest` lists the
    closest recorded call and tool fixtures, and `sampleOutput` is an output of that tool, if one is known.
    """
    selection = output.selected(console, replay_id)
    found = output.records(console, selection, lambda record: {"requirements": record.summary()["requirements"]})
    lines = [f"{text.heading(record)}, {counted(len(record['requirements']), 'requirement')}" for record in found]
    needed = [requirement for record in found for requirement in record["requirements"]]
    output.finish(console, selection, {**found[0], "requirements": needed}, lines)


@replay.command()
@click.option(
    "--live", is_flag=True, help="Run harmless tools, and save their outputs. Needs the policy live-readonly."
)
@takes_replay_id
def resume(console: Console, replay_id: str, live: bool) -> None:
    """Replay a paused branch with the tool fixtures that there are now.

    With --live, a tool of class none, read or model is run through its `call` in the project file. A
    mutating or unclassified tool is never run, and nothing is run under pytest.
    """
    selection, saved, notes = output.selected(console, replay_id, live=live), list[str](), list[str]()
    if live:

        def announce(fixture: ToolFixtureFile) -> None:
            saved.append(fixture.file.name)
            console.note(f"ran {fixture.content.tool_name} and wrote {console.terminal.path(fixture.file.name)}")

        selection = resume_live(selection, output.current_user(), announce)
        waiting = (requirement for replay in selection.replays for requirement in replay.requirements)
        notes = list(dict.fromkeys(filter(None, (obstacle(selection.run.project, needed) for needed in waiting))))
    found = output.records(console, selection, lambda record: record.summary())
    lines = [*output.text_of(found, text.metric_lines), *(f"not run live: {note}" for note in notes)]
    if not selection.problems:
        lines += ["", *output.suggestion(console, selection, "To read what it supports:", "analyze")]
    output.finish(console, selection, {**output.with_others(found), "written": saved, "not_run": notes}, lines)
