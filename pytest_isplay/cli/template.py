"""`isplay fixture template query-relay`: a timeline with a whole recorded query result."""

from collections.abc import Sequence
from pathlib import Path

import click

from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.cli.query import parse_params, query_options
from pytest_isplay.model.diagnostics import Diagnostic, Location, UsageError
from pytest_isplay.model.values import Json
from pytest_isplay.project.timeline import timeline_text
from pytest_isplay.project.writer import write_files
from pytest_isplay.runner.replay import play
from pytest_isplay.world.base import QueryDenied

_PLACEHOLDERS: dict[str, Json] = {"text": "example", "int": 0, "float": 0, "bool": False, "json": {}}


@click.command()
@click.argument("kind", type=click.Choice(["query-relay"]))
@click.argument("name", metavar="QUERY")
@click.option("--from", "source", type=EXISTING_FILE, help="Start with this timeline's observations.")
@query_options
@json_option
@click.pass_obj
def template(
    console: Console, kind: str, name: str, source: Path | None, params: Sequence[str], caller: str | None
) -> None:
    """Write a fixture in which an agent reads the world through a query.

    A parameter that isn't given gets a placeholder, and the caller is by default the first one allowed.
    """
    project = console.project(source or ".")
    project.load()
    base = console.subject(project, source).timeline if source else project.parse_timeline("", "")
    values = parse_params(project, name, params)
    if declared := project.rulebook and project.rulebook.package.queries.get(name):
        values = {param.name: _PLACEHOLDERS[param.type] for param in declared.params} | values
        caller = caller or (declared.allow[0] if declared.allow else None)
    with project.world() as world:
        play(world, base)
        try:
            world.query(name, values, caller=caller)
        except QueryDenied as denial:
            raise UsageError(Diagnostic(f"the query would be {denial}")) from None
        pair = world.query_observations(name, values, caller=caller)
    path = (project.fixture_roots or [project.root / "fixtures"])[0] / f"{kind}.jsonl"
    text = ("\n".join(base.lines).strip("\n") + "\n").lstrip("\n") + timeline_text(pair)
    write_files({path: text}, project.root, project.redactor(), overwrite=False)
    where, terminal = Location(project.name_of(path)), console.terminal
    lines = [
        f"wrote {terminal.path(where.file)}",
        "Freeze its result:",
        f"    {terminal.command(['isplay', 'test', '--bless', where])}",
    ]
    console.result({"ok": True, "file": terminal.path(where.file)}, lines)
