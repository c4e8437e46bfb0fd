"""What the commands that take a replay id have in common."""

import getpass
import os
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

import click

from pytest_isplay.branches.lookup import Selection, find_fixture, select
from pytest_isplay.branches.record import Record
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.cli.console import Command, Console, json_option
from pytest_isplay.gate.secrets import in_branch
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.report.result import problem_json
from pytest_isplay.report.text.branches import heading

Part = Callable[["Record"], JsonObject]
Renderer = Callable[[JsonObject], Iterable[str]]

_MOST_SHOWN = 200
full_option = click.option("--full", is_flag=True, help=f"Leave nothing out. By default a list stops at {_MOST_SHOWN}.")


def takes_replay_id(command: Command) -> Command:
    """The command gets the console and `replay_id`."""
    return click.argument("replay_id", metavar="ID")(json_option(click.pass_obj(command)))  # type: ignore[return-value]


def selected(console: Console, replay_id: str, for_a_test: bool = False, *, live: bool = False) -> "Selection":
    """Replay the branch that an id names, with the secrets of all of its files learnt first."""
    wanted = ReplayId.parse(replay_id)
    place = wanted.timeline if os.path.isfile(wanted.timeline) else "."  # noqa: PTH113 - it never raises
    project = console.project(place, replays=not live)  # Nothing runs live under pytest.
    fixture = find_fixture(project, wanted, for_a_test)
    console.scenario(project, fixture.path)
    return select(project, fixture, wanted, for_a_test)


def records(console: Console, selection: "Selection", part: Part, full: bool = False) -> list[JsonObject]:
    console.secrets.note(value for replay in selection.replays for value in in_branch(replay))
    redactor, limit = console.terminal.redactor, None if full else _MOST_SHOWN
    made = [Record(selection.run, replay, redactor, limit) for replay in selection.replays]
    found = [record.identity() | part(record) for record in made]
    return list(redactor.mask(found))


def text_of(found: list[JsonObject], render: Renderer) -> list[str]:
    notes = [f"note: {name} is for this branch, but answered no call" for name in found[0]["unused_tool_fixtures"]]
    if notes:
        notes.append("  Either no call matches, or one with a narrower scope or a stronger provenance wins.")
    return [line for record in found for line in ("", heading(record), *render(record))][1:] + notes


def finish(console: Console, selection: "Selection", data: JsonObject, lines: Iterable[str]) -> NoReturn:
    """Print a result and why the branch is incomplete, if it is. That is a finding."""
    problems, redactor = selection.problems, console.terminal.redactor
    console.result({"ok": not problems, **data, "problems": [problem_json(p, redactor) for p in problems]}, lines)
    if problems and not console.as_json:
        click.echo("\n" + console.terminal.problems(problems), console.stdout)
    sys.exit(1 if problems else 0)


def with_others(found: list[JsonObject]) -> JsonObject:
    """The first replay's record, with those of the later trials and variants in `others`."""
    return {**found[0], "others": found[1:]}


def showing(name: str, part: Part, render: Renderer, help_text: str, *, has_lists: bool = False) -> click.Command:
    """A command that shows one part of a replay's record."""

    @takes_replay_id
    def show(console: Console, replay_id: str, full: bool = False) -> None:
        found = records(console, selection := selected(console, replay_id), part, full)
        finish(console, selection, with_others(found), text_of(found, render))

    return click.command(name, help=help_text)(full_option(show) if has_lists else show)


def suggestion(console: Console, selection: "Selection", purpose: str, *words: str) -> list[str]:
    return [purpose, f"    {console.terminal.command(['isplay', *words, Location(str(selection.wanted))])}"]


def current_user() -> str | None:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):
        return None
