"""`isplay record` and `isplay whatif`, which run the agent with the model live."""

import sys
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import NoReturn

import click

from pytest_isplay.calls.capture import is_action
from pytest_isplay.calls.events import recorded_trace
from pytest_isplay.calls.tools import Tools
from pytest_isplay.cli.branch_output import current_user
from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.cli.marked import recordings_at, try_out_tests
from pytest_isplay.gate.checks.agent import check_agent
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.live.attempts import Attempt, renew, try_out
from pytest_isplay.live.run import refuse_under_pytest
from pytest_isplay.live.whatif import UNSAVED, WhatIf
from pytest_isplay.model.diagnostics import (
    Diagnostic,
    IsplayError,
    LoadError,
    Location,
    UsageError,
    counted,
    nearest,
)
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.branch_sidecar import NAME_RULE, is_safe_name
from pytest_isplay.project.discovery import is_timeline, project_file_above
from pytest_isplay.project.documents import read_json
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project
from pytest_isplay.report.text.attempts import attempt_json, summary_lines

_paths = click.argument("paths", metavar="[PATH...]", nargs=-1, type=click.Path(exists=True, path_type=Path))


@click.command(short_help="Record timelines again, with the model live.")
@_paths
@click.option("--all", "every", is_flag=True, help="Ask the model again from the start, also for timelines that pass.")
@json_option
@click.pass_obj
def record(console: Console, paths: tuple[Path, ...], every: bool) -> None:
    """Run the project's agent on each timeline's inputs, with the model live, and rewrite the timeline.

    A PATH is a timeline or a folder; by default it is every fixture. A timeline that passes is left alone,
    unless it is named. A call is answered from the old recording, then from a tool fixture. Otherwise the
    model or a harmless tool runs, and a mutating one gets its `stub` from the project file, or pauses the
    run. A run that pauses, fails, breaks a policy, holds a secret or doesn't replay isn't written.

    A timeline that holds only inputs starts a new test. In a project with rules or an evaluator, name it,
    since it might be theirs alone. Comments, includes and a repeated call's `rejected_by` are kept. An input
    stands where the agent first reads it, but users' and assistants' messages take turns if they pair up.
    """
    refuse_under_pytest()
    project, named = console.project(paths[0] if paths else ".", replays=False), set(map(absolute, paths))
    scenarios = _scenarios(console, project, paths)
    if project.has_evaluator:  # A timeline of inputs may be only the rules', so it must be named.
        scenarios = [each for each in scenarios if (each.fixture and each.fixture.path in named) or _has_actions(each)]
    if not scenarios:
        raise UsageError.of("no timeline here is a run of the agent", "To start one, name a timeline of inputs.")
    tools = Tools(project.config.tools, [project.rulebook])
    anew = [each for each in scenarios if every or (each.fixture and each.fixture.path in named)]
    due = [each for each in scenarios if each in anew or not _passes(each)]
    notes = []
    if alone := len(scenarios) - len(due):
        notes.append(f"{alone:,} left as recorded. To ask the model again, name them or add --all.")
    _announce(console, len(due))
    attempts = _attempts(console, due, lambda each: renew(each, tools, from_the_start=each in anew))
    _finish(console, attempts, notes, renews=True)


def _passes(scenario: Scenario) -> bool:
    try:
        return _has_actions(scenario) and not check_agent(scenario).failed
    except IsplayError:  # Its run says why.
        return False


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
    A PATH may also be a module of marked tests, or one of its recordings. Without --save, nothing is
    written. It exits with 1 if a mutating call is new or changed, or a run pauses, fails or breaks a policy.
    A recording that no longer replays is refused.

    A tool that is known only from the model's traffic runs as it is, and its result is changed in the
    model's requests, where --raise makes it `Error: TYPE`.

    --save is for the wrapped or captured tools of the project's `agent`. Saving again replaces the branches,
    as you must after an edit to the prompt, and `pytest --bless` freezes them.
    """
    if sum(map(bool, (raises, append, output))) != 1:
        raise UsageError.of("give one of --raise, --append and --output", "Each is one way to change the result.")
    if raises and not all(map(str.isidentifier, raises.replace(":", ".", 1).split("."))):
        raise UsageError.of(f"`{raises}` isn't the name of an exception", "Write TimeoutError or httpx.ReadTimeout.")
    if save is not None and not is_safe_name(save):
        raise UsageError.of(f"`{save}` can't name a branch, since it becomes part of a file's name", NAME_RULE)
    refuse_under_pytest()
    project = _project_or_default(console, paths[0] if paths else Path())
    given = read_json(output, project.name_of(absolute(output)), project.limits).value if output else None
    console.secrets.note([{"output": given}])
    change = WhatIf(tool, save or UNSAVED, raises, append, given)
    marked = {path: recordings_at(project, absolute(path)) for path in paths or [project.root]}
    tests = [console.scenario(project, path) for path in dict.fromkeys(chain(*marked.values()))]
    others = tuple(path for path in paths if not marked[path] or _holds_fixtures(project, absolute(path)))
    has_agent_runs = not tests or (project.config.agent and (others or not paths))
    scenarios = _scenarios(console, project, others) if has_agent_runs else []
    tools = Tools(project.config.tools, [project.rulebook])
    traces = {
        each: recorded_trace((line for _, line in each.conversation), tools, project.kind_field)
        for each in (*scenarios, *tests)
    }
    calling = [each for each, trace in traces.items() if change.results(trace.observations, project.kind_field)]
    if not calling:
        known = {exchange.call.tool for trace in traces.values() for exchange in trace.calls()}
        raise UsageError.of(f"no recording holds a result of `{tool}`", nearest(tool, known))
    scenarios, tests = ([each for each in group if each in calling] for group in (scenarios, tests))
    if save and tests:
        raise UsageError.of("a marked test has no branches to save", "Leave out --save, or name only timelines.")
    _announce(console, len(calling))
    author = current_user()
    attempts = _attempts(console, scenarios, lambda each: try_out(each, change, tools, save=bool(save), author=author))
    notes = []
    if saved := sum(bool(attempt.written) for attempt in attempts):
        notes.append(f"saved for {counted(saved, 'recording')}. To freeze those branches: pytest --bless")
        if not project.config.name:
            notes.append(f"note: they hold this folder's name. Set `name` in {project.file.name}, so that it can move")
    _finish(console, attempts, notes, renews=False, of_tests=try_out_tests(tests, change) if tests else ())


def _project_or_default(console: Console, path: Path) -> Project:
    """Marked tests need no project file."""
    if project_file_above(absolute(path)) or not recordings_at(project := console.surroundings(path), absolute(path)):
        return console.project(path, replays=False)
    return project


def _holds_fixtures(project: Project, path: Path) -> bool:
    return any(fixture.path.is_relative_to(path) for fixture in project.fixtures())


def _scenarios(console: Console, project: Project, paths: tuple[Path, ...]) -> list[Scenario]:
    """Every timeline is read before anything is spent."""
    if not project.config.agent:
        remedy = 'Set `agent = "module:function"` in it. Marked tests are recorded by `pytest --isplay-record`.'
        raise UsageError.of("the project names no agent to run", remedy, Location(project.file.name))
    project.load()
    fixtures = [fixture.path for fixture in project.fixtures()]
    chosen = [] if paths else fixtures
    for given, path in zip(paths, map(absolute, paths), strict=True):
        is_ours = path.is_file() and is_timeline(path.name) and path.is_relative_to(project.root)
        if is_ours and recordings_at(project, path):
            raise UsageError.of(f"`{given}` is the recording of a marked test", "Use `pytest --isplay-record`.")
        if not (found := [path] if is_ours else [each for each in fixtures if each.is_relative_to(path)]):
            remedy = "Name timelines of one project, or folders that hold its fixtures."
            raise UsageError.of(f"`{given}` is no timeline of the project `{project.name}`, and holds none", remedy)
        chosen += found
    scenarios = [console.scenario(project, path) for path in dict.fromkeys(chosen)]
    for scenario, path in zip(scenarios, dict.fromkeys(chosen), strict=True):
        scenario.originals.note([path])
    return [scenario for scenario in scenarios if scenario.timeline]


def _has_actions(scenario: Scenario) -> bool:
    return any(is_action(seen, scenario.project.kind_field) for seen in scenario.timeline.observations)


def _announce(console: Console, count: int) -> None:
    console.note(f"{counted(count, 'run')} to make, with the model live. No mutating tool will run.")


def _attempts(console: Console, scenarios: list[Scenario], run: Callable[[Scenario], Attempt]) -> list[Attempt]:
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
    return attempts


def _finish(
    console: Console, attempts: list[Attempt], notes: list[str], *, renews: bool, of_tests: Iterable[JsonObject] = ()
) -> NoReturn:
    terminal, problems = console.terminal, [problem for attempt in attempts for problem in attempt.problems]
    runs = [attempt_json(attempt, terminal.redactor) for attempt in attempts]
    for run in of_tests:
        runs.append(run)
        where = Location(run["timeline"])
        problems += (Diagnostic(each["cause"], where, details=tuple(each["details"])) for each in run["problems"])
    if problems and not console.as_json:
        click.echo(terminal.problems(problems) + "\n", console.stdout)
    paths = {run["timeline"]: terminal.path(run["timeline"]) for run in runs}
    lines = [*(summary_lines(runs, paths, renews=renews) if runs else ()), *notes]
    is_ok = not problems and (renews or not any(run["changed_mutating_calls"]["added"] for run in runs))
    console.result({"ok": is_ok, "runs": runs}, lines)
    sys.exit(0 if is_ok else 1)
