"""`isplay import`."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import click

from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.importers.logs import FORMATS, ImportedLog, Importer
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, UsageError, counted
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project, absolute
from pytest_isplay.project.text import read_text
from pytest_isplay.project.writer import WriteError, write_files


@click.command("import", short_help="Turn logs of agent runs into timelines.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=EXISTING_FILE)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write the timelines in.",
)
@click.option("--messages", metavar="KEY", help="Where a run keeps its messages, such as `traj` or `body.messages`.")
@click.option("--format", "format_name", type=click.Choice(FORMATS), help="Refuse a log in any other format.")
@click.option("--force", is_flag=True, help="Replace timelines that exist already.")
@json_option
@click.pass_obj
def import_logs(
    console: Console, files: tuple[Path, ...], output: Path, messages: str | None, format_name: str | None, force: bool
) -> None:
    """Turn logs of agent runs into timelines, one for each run, with their secrets masked.

    Reads OpenAI chat and Responses, Anthropic Messages, LangChain messages and OpenTelemetry traces, as JSON or
    JSON Lines. If any log can't be read, nothing is written.
    """
    place = console.surroundings(output)
    importer = Importer(place.kind_field, place.limits, place.redactor(), messages, format_name)
    logs: dict[Path, ImportedLog] = {}
    problems: list[Diagnostic] = []
    for path in {absolute(path): path for path in files}.values():
        name = place.name_of(path)
        try:
            with console.progress(f"Importing {path.name}") as report:
                logs[path] = importer.convert(read_text(path, name), name, report)
        except InputError as error:
            problems += error.diagnostics
    if problems:
        raise InputError(*problems)
    timelines = _destinations(logs, output, place)
    _check_existing(list(timelines), files, place, force)
    with console.progress(f"Writing {counted(len(timelines), 'timeline')}"):
        write_files(timelines, output, place.redactor(), overwrite=force, name_of=place.name_of)
    summaries = [_summary(path, log, output) for path, log in logs.items()]
    console.result({"ok": True, "logs": summaries}, (line for summary in summaries for line in _lines(summary)))


def _destinations(logs: dict[Path, ImportedLog], output: Path, place: Project) -> dict[Path, str]:
    timelines: dict[Path, str] = {}
    sources: dict[str, Path] = {}
    for path, log in logs.items():
        for name, text in log.named(path.stem).items():
            # Names that differ only in case or in how an accent is spelt are one file on macOS.
            first = sources.setdefault(unicodedata.normalize("NFC", name).casefold(), path)
            if first != path:
                cause = f"this log and `{first.as_posix()}` would both be written to `{name}`"
                remedy = "Rename one of them, or import them into different folders."
                raise UsageError.of(cause, remedy, Location(place.name_of(path)))
            timelines[output / name] = text
    return timelines


def _check_existing(targets: list[Path], logs: tuple[Path, ...], place: Project, force: bool) -> None:
    existing = list(filter(os.path.lexists, targets))
    for target in existing:
        where = Location(place.name_of(target))
        if target.is_dir():
            raise WriteError.of("is a folder", "Move it away, or rename the log.", where)
        if target.exists() and any(map(target.samefile, logs)):
            raise UsageError.of("the log would be replaced by a timeline", "Give -o another folder.", where)
    if existing and not force:
        others = f", as with {counted(len(existing) - 1, 'other timeline')}" if existing[1:] else ""
        remedy = "Nothing was written. Pass --force to replace what is there, or give -o another folder."
        raise WriteError.of(f"exists already{others}", remedy, Location(place.name_of(existing[0])))


def _summary(path: Path, log: ImportedLog, output: Path) -> JsonObject:
    return {
        "file": path.as_posix(),
        "formats": sorted(log.formats),
        "timelines": [(output / name).as_posix() for name in log.named(path.stem)],
        "observations": log.observations,
        "masked": log.masked,
        "left_out": [{"what": what, "count": count} for what, count in sorted(log.left_out.items())],
    }


def _lines(summary: JsonObject) -> Iterator[str]:
    written = summary["timelines"]
    size = f"{counted(len(written), 'timeline')}, {counted(summary['observations'], 'observation')}"
    yield f"{summary['file']} ({', '.join(summary['formats'])}): {size}"
    yield f"  wrote {written[0]}" + (f" to {written[-1]}" if written[1:] else "")
    if summary["masked"]:
        yield f"  masked {counted(summary['masked'], 'secret')}"
    yield from (f"  left out: {omitted['what']} ({omitted['count']:,})" for omitted in summary["left_out"])
