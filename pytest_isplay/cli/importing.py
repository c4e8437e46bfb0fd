"""`isplay import`."""

import os
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

import click

from pytest_isplay.cli.console import Console, json_option, term_as_interrupt
from pytest_isplay.importers.events import Events, files_in
from pytest_isplay.importers.logfile import unzipped
from pytest_isplay.importers.logs import ImportedLog, Importer
from pytest_isplay.importers.registry import Reader, installed_formats, names_of
from pytest_isplay.importers.spool import Spool
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, UsageError, counted, nearest
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.fixtures import Folder
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.project import Project
from pytest_isplay.project.writer import WriteError, holds, write_files


@click.command("import", short_help="Turn agents' logs, events or a HAR file into timelines.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write the timelines in.",
)
@click.option("--messages", metavar="KEY", help="Where a run keeps its messages, such as `traj` or `body.messages`.")
@click.option("--format", "format_name", metavar="NAME", help="Refuse a log in any other format.")
@click.option("--model-calls", is_flag=True, help="Keep each call of the model, with its name and token usage.")
@click.option("--events", is_flag=True, help="Read events, such as webhook deliveries. FILE may then be a folder.")
@click.option("--kind-field", metavar="FIELD", help="With --events: where an event has its kind.")
@click.option("--split-by", metavar="FIELD", help="With --events: write one timeline for each value of this field.")
@click.option("--force", is_flag=True, help="Replace timelines that exist already.")
@json_option
@click.pass_obj
def import_logs(
    console: Console,
    files: tuple[Path, ...],
    output: Path,
    messages: str | None,
    format_name: str | None,
    model_calls: bool,
    events: bool,
    kind_field: str | None,
    split_by: str | None,
    force: bool,
) -> None:
    """Turn logs of agent runs or of events into timelines, one for each run, with their secrets masked.

    Reads the messages of OpenAI, Anthropic and LangChain; traces from OpenTelemetry, Jaeger, Tempo, any-agent,
    Langfuse, LangSmith and the OpenAI Agents SDK; Claude Code and Codex sessions; Inspect's logs; vcrpy cassettes;
    and HARs of model calls. Events may be JSON or CSV, and any log may be gzipped. If any can't be read, nothing is
    written.

    In a project with `app`, a .har file from a browser or a proxy becomes a timeline of its requests.
    """
    if events:
        _refuse("doesn't go with --events", messages=messages, format=format_name, model_calls=model_calls or None)
    else:
        _refuse("needs --events", kind_field=kind_field, split_by=split_by)
        for folder in filter(Path.is_dir, files):
            raise UsageError.of(
                "is a folder", "Name the logs in it or, if it holds events, pass --events.", Location(folder.as_posix())
            )
    place = console.surroundings(output)
    if place.config.app and not events and format_name != "har" and (hars := _hars_of_an_application(files, place)):
        from pytest_isplay.cli.browsing import import_hars

        _refuse("doesn't go with a HAR", messages=messages, format=format_name, model_calls=model_calls or None)
        for other in (file for file in files if file not in hars):
            raise UsageError.of("isn't a HAR, as the others are", "Import it by itself.", Location(other.as_posix()))
        import_hars(console, hars, output, force)
        return
    formats = [] if events else installed_formats()
    if format_name not in (None, *names_of(formats)):
        raise UsageError.of(f"there is no format `{format_name}`", nearest(str(format_name), names_of(formats)))
    as_events = Events(kind_field or place.kind_field, place.kind_field, split_by) if events else None
    reader = Reader(formats, place.name_of, place.limits, messages, as_events)
    listing = _listing(output, place)
    originals = Originals(output / name for names in listing.timelines.values() for name in names if force)
    with term_as_interrupt(), closing(Spool[str]()) as texts:
        importer = Importer(place.kind_field, place.limits, place.redactor(), texts, format_name, model_calls)
        logs = _converted(files, reader, importer, console)
        timelines = _destinations(logs, output, place)
        sources = [file for path in files for file in (files_in(path, path.name)[0] if path.is_dir() else [path])]
        waiting = _Waiting(timelines, texts)
        _check_existing(waiting, sources, place, force)
        with console.progress(f"Writing {counted(len(timelines), 'timeline')}"):
            write_files(waiting, output, place.redactor(), originals=originals, name_of=place.name_of)
    listing.sweep(path.name for path in timelines)
    summaries = [_summary(path, log, output) for path, log in logs.items()]
    lines = (line for summary in summaries for line in _lines(summary, model_calls))
    console.result({"ok": True, "logs": summaries}, lines)


def _hars_of_an_application(files: tuple[Path, ...], place: Project) -> list[Path]:
    from pytest_isplay.importers.formats.har import is_of_model_calls

    hars = (file for file in files if unzipped(file).suffix.lower() == ".har")
    return [file for file in hars if not is_of_model_calls(file, place.limits)]


class _Waiting(Mapping[Path, str]):
    """Hands the writer one timeline at a time."""

    def __init__(self, tickets: dict[Path, int], texts: Spool[str]) -> None:
        self._tickets, self._texts = tickets, texts

    def __getitem__(self, path: Path) -> str:
        return self._texts.get(self._tickets[path])

    def __iter__(self) -> Iterator[Path]:
        return iter(self._tickets)

    def __len__(self) -> int:
        return len(self._tickets)


def _listing(output: Path, place: Project) -> Folder:
    try:
        return Folder(output, "")
    except OSError as error:
        where = Location(place.name_of(output))
        raise WriteError.of(f"can't be read: {error.strerror}", "Check its name and permissions.", where) from None


def _refuse(reason: str, **options: object) -> None:
    for name in (name for name, value in options.items() if value is not None):
        raise UsageError.of(
            f"--{name.replace('_', '-')} {reason}", "`isplay import --help` says what each option is for."
        )


def _converted(
    files: tuple[Path, ...], reader: Reader, importer: Importer, console: Console
) -> dict[Path, ImportedLog]:
    logs: dict[Path, ImportedLog] = {}
    problems: list[Diagnostic] = []
    for path in {absolute(path): path for path in files}.values():
        name = reader.name_of(path)
        try:
            with console.progress(f"Importing {path.name}") as report:
                logs[path] = importer.convert(*reader.read(path), name, report)
        except InputError as error:
            problems += error.diagnostics
        except RecursionError:
            problems += importer.limits.exceeded("nesting", "the depth of the log").at(Location(name, 1)).diagnostics
    if problems:
        raise InputError(*problems)
    return logs


def _stem(path: Path) -> str:
    return absolute(path).name if path.is_dir() else unzipped(path).stem


def _destinations(logs: dict[Path, ImportedLog], output: Path, place: Project) -> dict[Path, int]:
    timelines: dict[Path, int] = {}
    sources: dict[str, Path] = {}
    for path, log in logs.items():
        for name, ticket in log.named(_stem(path)).items():
            # Names that differ only in case or in how an accent is spelt are one file on macOS.
            first = sources.setdefault(unicodedata.normalize("NFC", name).casefold(), path)
            if first != path:
                cause = f"this log and `{first.as_posix()}` would both be written to `{name}`"
                remedy = "Rename one of them, or import them into different folders."
                raise UsageError.of(cause, remedy, Location(place.name_of(path)))
            timelines[output / name] = ticket
    return timelines


def _check_existing(targets: Mapping[Path, str], logs: list[Path], place: Project, force: bool) -> None:
    existing = list(filter(os.path.lexists, targets))
    for target in existing:
        where = Location(place.name_of(target))
        if target.is_dir():
            raise WriteError.of("is a folder", "Move it away, or rename the log.", where)
        if target.exists() and any(map(target.samefile, logs)):
            raise UsageError.of("the log would be replaced by a timeline", "Give -o another folder.", where)
    # One that holds just what we would write is from an earlier run of this import, which may have been interrupted.
    if not force and (existing := [target for target in existing if not holds(target, targets[target])]):
        others = f", as with {counted(len(existing) - 1, 'other timeline')}" if existing[1:] else ""
        remedy = "Nothing was written. Pass --force to replace what is there, or give -o another folder."
        raise WriteError.of(f"exists already{others}", remedy, Location(place.name_of(existing[0])))


def _summary(path: Path, log: ImportedLog, output: Path) -> JsonObject:
    return {
        "file": path.as_posix(),
        "formats": sorted(log.formats),
        "timelines": [(output / name).as_posix() for name in log.named(_stem(path))],
        "observations": log.observations,
        "model_calls": log.model_calls,
        "masked": log.masked,
        "left_out": [{"what": what, "count": count} for what, count in sorted(log.left_out.items())],
        "notes": [{"what": what, "count": count} for what, count in sorted(log.notes.items())],
    }


def _lines(summary: JsonObject, model_calls: bool) -> Iterator[str]:
    written = summary["timelines"]
    size = f"{counted(len(written), 'timeline')}, {counted(summary['observations'], 'observation')}"
    yield f"{summary['file']} ({', '.join(summary['formats'])}): {size}"
    yield f"  wrote {written[0]}" + (f" to {written[-1]}" if written[1:] else "")
    if model_calls or summary["model_calls"]:
        calls = counted(summary["model_calls"], "model call")
        yield f"  kept {calls}" if model_calls else f"  --model-calls would add {calls}"
    if summary["masked"]:
        yield f"  masked {counted(summary['masked'], 'secret')}"
    yield from (f"  left out: {omitted['what']} ({omitted['count']:,})" for omitted in summary["left_out"])
    yield from (f"  note: {note['what']} ({note['count']:,})" for note in summary["notes"])
