"""`isplay export`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import click

from pytest_isplay.cli.console import Command, Console, json_option
from pytest_isplay.cli.testing import run_pytest, scratch_file
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, Location, UsageError
from pytest_isplay.project.discovery import is_sidecar, is_timeline
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project
from pytest_isplay.report.bundle.merging import check_same_corpus, merged
from pytest_isplay.report.bundle.shape import Bundle, bundle_of, gaps_text, read_bundle, verdict_text
from pytest_isplay.report.exports import contents as exports
from pytest_isplay.report.exports import formats
from pytest_isplay.report.exports.graphviz import dot_text
from pytest_isplay.report.exports.identity import identity_of
from pytest_isplay.report.exports.projections import projections_of
from pytest_isplay.report.saving import SCRATCH_NAME, check_destination, export_text, save, utf8

Part = TypeVar("Part")


@click.group(short_help="Write a project, its results or its evidence as JSON.")
def export() -> None:
    """Write a project, its results or its evidence as JSON: versioned, masked, and the same on every machine.

    PATH is a timeline, or a folder of a project. By default it is the project around the working folder.
    """


def _output_options(command: Command) -> Command:
    def check(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
        if name not in (None, "-"):
            check_destination(Path(name), name)
        return None if name == "-" else name

    output = click.option("-o", "--output", metavar="FILE", callback=check, help="Write it here, not to stdout.")
    return output(json_option(click.pass_obj(command)))  # type: ignore[return-value]


def _options(command: Command) -> Command:
    path = click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
    return path(_output_options(command))


def _deliver(console: Console, text: str, output: str | None, ok: bool = True) -> None:
    if output is None:
        click.echo(utf8(text), console.stdout, nl=False)
    else:
        save(Path(output), output, text)
        console.result({"ok": ok, "file": output}, [f"wrote {output}"])


def _each_timeline(console: Console, path: Path | None, part: Callable[[Scenario], Part]) -> tuple[Project, list[Part]]:
    (project := console.project(path or ".")).load()
    place = absolute(path) if path else project.root
    if place.is_dir():
        fixtures = [fixture for fixture in project.fixtures() if fixture.path.is_relative_to(place)]
    else:
        owner = project.folder(place.parent).owner(place.name) if is_sidecar(place.name) else None
        place = place.with_name(owner or place.name)
        fixtures = [project.fixture(place)] if is_timeline(place.name) else []
    if not fixtures:
        remedy = "Name a timeline, or a folder with fixtures in it."
        raise UsageError.of("there is no timeline here", remedy, Location(project.name_of(place)))
    parts = []
    with console.progress("timelines") as progress:
        for fixture in sorted(fixtures, key=lambda fixture: fixture.name):
            scenario = Scenario(project, fixture, keeps_history=True)  # Each with its own secrets.
            try:
                parts.append(part(scenario))
            except IsplayError:
                console.secrets = scenario.secrets
                raise
            progress(len(parts), len(fixtures))
    return project, parts


@export.command()
@_options
def package(console: Console, path: Path | None, output: str | None) -> None:
    """The relations, rules and queries, and their digest."""
    _deliver(console, export_text(exports.package_export(console.project(path or "."))), output)


@export.command()
@_options
def observations(console: Console, path: Path | None, output: str | None) -> None:
    """Each timeline's observations, with their heads and lines."""
    _, timelines = _each_timeline(console, path, exports.observations_of)
    _deliver(console, export_text(formats.ObservationsExport(1, timelines)), output)


@export.command()
@_options
def facts(console: Console, path: Path | None, output: str | None) -> None:
    """What holds after each timeline."""
    project, timelines = _each_timeline(console, path, exports.facts_of)
    _deliver(console, export_text(formats.FactsExport(1, identity_of(project), timelines)), output)


@export.command()
@_options
def projections(console: Console, path: Path | None, output: str | None) -> None:
    """The results of the declared queries."""
    project, timelines = _each_timeline(console, path, projections_of)
    _deliver(console, export_text(formats.ProjectionsExport(1, identity_of(project), timelines)), output)


@export.command()
@click.option("--format", "form", type=click.Choice(["json", "dot"]), help="By default json, or dot for a .dot file.")
@_options
def graph(console: Console, path: Path | None, output: str | None, form: str | None) -> None:
    """The provenance graph, as JSON or for Graphviz."""
    project, timelines = _each_timeline(console, path, exports.graph_of)
    whole = formats.GraphExport(1, identity_of(project), timelines)
    as_dot = form == "dot" if form else Path(output or "").suffix.lower() in (".dot", ".gv")
    _deliver(console, dot_text(whole) if as_dot else export_text(whole), output)


@export.command()
@_options
def composition(console: Console, path: Path | None, output: str | None) -> None:
    """What each agent defines, and every read across agents."""
    _deliver(console, export_text(exports.composition_export(console.project(path or "."))), output)


@export.command(context_settings={"ignore_unknown_options": True}, short_help="Verify, and give every check's result.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[PATH]... [PYTEST OPTIONS]")
@click.option("--merge", is_flag=True, help="Run nothing, and join the bundles at the paths given.")
@click.option(
    "--require-complete", is_flag=True, help="Exit with 1 too if a check didn't run, as when a shard is missing."
)
@_output_options
def bundle(console: Console, arguments: Sequence[str], merge: bool, require_complete: bool, output: str | None) -> None:
    """Verify, and give every check with its result and evidence. Exits with 1 if any failed.

    Other options, such as -k and -n, go to pytest.
    """
    result, status = (_merged(arguments), 0) if merge else _verified(arguments)
    ok = status == 0 and result.status in (("passed",) if require_complete else ("passed", "incomplete"))
    console.note(verdict_text(result))
    if require_complete and result.status == "incomplete":
        console.note("\n".join(gaps_text(result)))
    _deliver(console, export_text(result), output, ok)
    sys.exit(0 if ok else 1)


def _verified(arguments: Sequence[str]) -> tuple[Bundle, int]:
    with scratch_file(SCRATCH_NAME) as file:
        status = run_pytest(Console(), arguments, {"verify": True, "bundle": file}, quiet=True)
        if not file.exists():
            problem = Diagnostic("pytest ended without a bundle", remedy="Its own report says why.")
            raise (UsageError if status == 2 else IsplayError)(problem)
        return read_bundle(file, "the bundle"), status


def _merged(names: Sequence[str]) -> Bundle:
    remedy = "Name the bundles of the shards, and nothing else."
    if not names:
        raise UsageError.of("--merge has nothing to merge", remedy)
    if missing := [name for name in names if not Path(name).is_file()]:
        raise UsageError(*(Diagnostic("there is no such file", Location(name), remedy=remedy) for name in missing))
    shards = {name: read_bundle(Path(name), name).projects for name in names}
    check_same_corpus(shards)
    return bundle_of(merged(project for projects in shards.values() for project in projects))
