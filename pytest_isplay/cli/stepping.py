"""`isplay replay X.jsonl`: the world, step by step."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import JsonObject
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
        subject = console.subject(project, timeline)
        stepper = Stepper(subject.timeline, project.kind_field, console.secrets.learn)
        records = stepper.records
        snapshot = subject.replay([stepper])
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
