"""`isplay query`: ask a declared query of a replayed timeline."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from pytest_isplay.cli.console import EXISTING_FILE, Command, Console, json_option
from pytest_isplay.harness.loop import until
from pytest_isplay.model.canonical import digest
from pytest_isplay.model.diagnostics import InputError, UsageError, counted
from pytest_isplay.model.jsontext import JsonSyntaxError, one_line, parse
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.runner.asking import Asker, Question


def query_options(command: Command) -> Command:
    text = "A parameter. The value is JSON if it parses as JSON and the parameter isn't declared as text."
    command = click.option("--caller", metavar="ROLE", help="Who is asking.")(command)
    return click.option("--param", "params", metavar="NAME=VALUE", multiple=True, help=text)(command)


def parse_params(project: Project, query_name: str, pairs: Sequence[str]) -> JsonObject:
    declared = project.rulebook and project.rulebook.package.queries.get(query_name)
    texts = {param.name for param in declared.params if param.type == "text"} if declared else set()
    params: JsonObject = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not equals or name in params:
            cause = f"--param `{name}` {'is given twice' if equals else 'has no value'}"
            raise UsageError.of(cause, "Write --param NAME=VALUE, once for each parameter.")
        params[name] = value
        if name not in texts or value.startswith('"'):
            with suppress(JsonSyntaxError, InputError):
                params[name] = parse(value, project.limits)
    return params


@click.command()
@click.argument("timeline", type=EXISTING_FILE)
@click.argument("name")
@query_options
@click.option("--head", type=int, help="Ask after this many observations. By default, after all of them.")
@json_option
@click.pass_obj
def query(
    console: Console, timeline: Path, name: str, params: Sequence[str], caller: str | None, head: int | None
) -> None:
    """Ask a declared query of a timeline. A denial exits with 1."""
    project = console.project(timeline)
    project.load()
    last = len((scenario := console.scenario(project, timeline)).timeline.observations)
    question = Question.of(name, parse_params(project, name, params), caller, last if head is None else head)
    asker = Asker([question], project.rulebook, last)
    if asker.due:
        scenario.replay([asker, until(question.head)])
    answer = asker.answers[question]
    if answer.error or answer.unasked:
        raise answer.error or UsageError.of(answer.unasked, "Add `query(name, params, caller)` to it.")
    if answer.denial:
        console.result(
            {"ok": False, "denied": answer.denial.reason, "message": str(answer.denial)}, [str(answer.denial)]
        )
        sys.exit(1)
    rows = answer.rows if isinstance(answer.rows, list) else [answer.rows]
    lines = [*map(one_line, rows), f"{counted(len(rows), 'row')} at head {question.head}, {digest(answer.rows)}"]
    console.result({"ok": True, "head": question.head, "rows": answer.rows, "digest": digest(answer.rows)}, lines)
