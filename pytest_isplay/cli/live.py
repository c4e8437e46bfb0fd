"""`isplay record` and `isplay whatif`, which run the agent with the model live."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import click

from pytest_isplay.calls.capture import is_action
from pytest_isplay.calls.events import recorded_trace
from pytest_isplay.calls.tools import Tools
from pytest_isplay.cli.branch_output import current_user
from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.live.attempts import Attempt, renew, try_out
from pytest_isplay.live.run import refuse_under_pytest
from pytest_isplay.live.whatif import UNSAVED, WhatIf
from pytest_isplay.model.diagnostics import IsplayError, LoadError, Location, UsageError, counted, nearest
from pytest_isplay.project.branch_sidecar import NAME_RULE, is_safe_name
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.project.documents import read_json
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project
from pytest_isplay.report.text.attempts import attempt_json, summary_lines

_paths = click.argument("paths", metavar="[PATH...]", nargs=-1, type=click.Path(exists=True, path_type=Path))


@click.command(short_help="Record timelines again, with the model live.")
@_paths
@json_option
@click.pass_obj
def record(console: Console, paths: tuple[Path, ...]) -> None:
    """Run the project's agent on each timeline's inputs, with the model live, and rewrite the timeline.

    A PATH is a timeline or a folder; by default it is every fixture. A tool is answered from the old
    recording, then from a tool fixture. Otherwise a harmless tool runs, and a mutating one gets its `stub`
    from the project file, or pauses the run. A run that pauses, fails, breaks a policy or holds a secret
    isn't written.
    """
    project, scenarios = _scenarios(console, paths)
    if project.has_evaluator:  # A timeline of inputs may be only the rules', so it must be named.
        named = set(map(absolute, paths))
        scenarios = [each for each in scenarios if (each.fixture and each.fixture.path in named) or _has_actions(each)]
    if not scenarios:
        raise UsageError.of("no timeline here is a run of the agent", "To start one, name a timeline of inputs.")
    tools = Tools(project.config.tools, [project.rulebook])
    _run_all(console, scenarios, lambda scenario: renew(scenario, tools), renews=True)


@click.command(short_help="Try one change to a tool's result on every recording.")
@_paths
@click.option("--tool", required=True, metavar="NAME", help="The tool whose results change.")
@click.option("--raise", "raises", metavar="TYPE", help="It raises this, as TimeoutError or httpx.ReadTimeout.")
@click.option("--append", metavar="TEXT", help="Added to the longest text in its result.")
@click.option("--output", type=EXISTING_FILE, help="A JSON file that holds what it returns.")
@click.option("--save", metavar="NAME", help="Keep each run as a branch of this name, with its tool fixtures.")
@json_option
@click.pass_obj
def whatif(
    console: Console,
    paths: tuple[Path, ...],
    tool: str,
    raises: str | None,
    append: str | None,
    output: Path | None,
    save: str | None,
) -> None:
    """Change a tool's results in every recording that calls it, and report which mutating calls change.

    From where a run leaves its recording, the model is live, and tools are answered as by `isplay record`.
    Without --save, nothing is written.
    """
    if sum(map(bool, (raises, append, output))) != 1:
        raise UsageError.of("give one of --raise, --append and --output", "Each is one way to change the result.")
    if raises and not all(map(str.isidentifier, raises.replace(":", ".", 1).split("."))):
        raise UsageError.of(f"`{raises}` isn't the name of an exception", "Write TimeoutError or httpx.ReadTimeout.")
    if save is not None and not is_safe_name(save):
        raise UsageError.of(f"`{save}` can't name a branch, since it becomes part of a file's name", NAME_RULE)
    project, scenarios = _scenarios(console, paths)
    given = read_json(output, project.name_of(absolute(output)), project.limits).value if output else None
    console.secrets.note([{"output": given}])
    change, tools = (
        WhatIf(tool, save or UNSAVED, raises, append, given),
        Tools(project.config.tools, [project.rulebook]),
    )
    calling = [scenario for scenario in scenarios if change.results(scenario.timeline, project.kind_field)]
    if not calling:
        traces = (recorded_trace(scenario.timeline.observations, tools, project.kind_field) for scenario in scenarios)
        known = {exchange.call.tool for trace in traces for exchange in trace.calls()}
        raise UsageError.of(f"no recording holds a result of `{tool}`", nearest(tool, known))
    author = current_user()
    _run_all(console, calling, lambda each: try_out(each, change, tools, save=bool(save), author=author), renews=False)


def _scenarios(console: Console, paths: tuple[Path, ...]) -> tuple[Project, list[Scenario]]:
    """Every timeline is read before anything is spent."""
    refuse_under_pytest()
    project = console.project(paths[0] if paths else ".", replays=False)
    if not project.config.agent:
        remedy = 'Set `agent = "module:function"` in it.'
        raise UsageError.of("the project names no agent to run", remedy, Location(project.file.name))
    project.load()
    fixtures = [fixture.path for fixture in project.fixtures()]
    chosen = [] if paths else fixtures
    for given, path in zip(paths, map(absolute, paths), strict=True):
        is_ours = path.is_file() and is_timeline(path.name) and path.is_relative_to(project.root)
        if not (found := [path] if is_ours else [each for each in fixtures if each.is_relative_to(path)]):
            remedy = "Name timelines of one project, or folders that hold its fixtures."
            raise UsageError.of(f"`{given}` is no timeline of the project `{project.name}`, and holds none", remedy)
        chosen += found
    scenarios = [console.scenario(project, path) for path in dict.fromkeys(chosen)]
    for scenario, path in zip(scenarios, dict.fromkeys(chosen), strict=True):
        scenario.originals.note([path])
    return project, [scenario for scenario in scenarios if scenario.timeline]


def _has_actions(scenario: Scenario) -> bool:
    return any(is_action(seen, scenario.project.kind_field) for seen in scenario.timeline.observations)


def _run_all(
    console: Console, scenarios: list[Scenario], run: Callable[[Scenario], Attempt], *, renews: bool
) -> NoReturn:
    console.note(f"{counted(len(scenarios), 'run')} to make, with the model live. No mutating tool will run.")
    attempts = []
    with console.progress("runs") as report:
        for done, scenario in enumerate(scenarios):
            report(done, len(scenarios))
            try:
                attempts.append(run(scenario))
            except LoadError:
                raise
            except IsplayError as error:
                attempts.append(Attempt(scenario.timeline.name, "failed", list(error.diagnostics)))
    terminal, problems = console.terminal, [problem for attempt in attempts for problem in attempt.problems]
    runs = [attempt_json(attempt, terminal.redactor) for attempt in attempts]
    if problems and not console.as_json:
        click.echo(terminal.problems(problems) + "\n", console.stdout)
    lines = [*summary_lines(runs, {each.timeline: terminal.path(each.timeline) for each in attempts}, renews=renews)]
    if not renews and (saved := sum(bool(attempt.written) for attempt in attempts)):
        lines.append(f"saved for {counted(saved, 'recording')}. To freeze those branches: pytest --bless")
        if not (project := scenarios[0].project).config.name:
            lines.append(f"note: they hold this folder's name. Set `name` in {project.file.name}, so that it can move")
    console.result({"ok": not problems, "runs": runs}, lines)
    sys.exit(1 if problems else 0)
