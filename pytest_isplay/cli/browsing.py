"""`isplay serve`, and `isplay import` of a HAR: timelines from the use of a web application."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option, term_as_interrupt
from pytest_isplay.harness.conditions import running
from pytest_isplay.harness.worlds import check_web_extra
from pytest_isplay.importers.logfile import unzipped
from pytest_isplay.model.diagnostics import Diagnostic, Location, UsageError, counted
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.project import Project
from pytest_isplay.report.result import problem_json
from pytest_isplay.report.text.terminal import printable

if TYPE_CHECKING:
    from pytest_isplay.live.browsing.draft import TimelineDraft


class _Screen:
    def __init__(self, console: Console) -> None:
        self._console = console

    def problems(self, problems: Iterable[Diagnostic]) -> None:
        self._console.problems(problems)

    def say(self, text: str) -> None:
        """Show it unmasked, since the user must follow a mailed link. Only the test database honours that."""
        click.echo(printable(text), sys.stderr if self._console.as_json else self._console.stdout)


@click.command(short_help="Use your web application, and keep that as a timeline.")
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The new timeline."
)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="With 0, any free one.")
@click.option(
    "--from", "source", type=EXISTING_FILE, help="Replay and include this timeline first, and print its fake passwords."
)
@json_option
@click.pass_obj
def serve(console: Console, output: Path, port: int, source: Path | None) -> None:
    """Serve the application on loopback, under the fixtures, the test database and the guard of a replay.

    Click around, or point a client at it. Each request is added to the timeline before it is answered, and is shown
    with any mail, unmasked. A call with no stub fails with a 502, which its line keeps as `$answers`. Ctrl-C ends the
    session and replays it once. If a status then differs, the file is kept and the command exits with 1.

    \b
    What was seen                                  is written as
      a value that a later request used              $save and {{name}}
      a password, or a credential of unknown origin  {{fake.name}}
      a cookie jar or a token                        as, named after whoever logged in
      the first request, or one after a minute       at
      a status from 400 to 499                       $expect
      an upload that isn't text                      a file beside the timeline

    Static files, preflights, Django's CSRF tokens and a browser's own headers are left out, and any other body that
    isn't text is left empty. Requests are served one at a time, and a foreign Host is refused. WebSockets and chunked
    uploads aren't supported.
    """
    project, path = console.project(output), absolute(output)
    _check_target(project, path, force=False)
    from pytest_isplay.live.browsing import serve as serving

    included = console.scenario(project, source).timeline if source else None
    with term_as_interrupt():
        draft = running().fixtures.anew(lambda: serving.serve(project, path, port, included, _Screen(console)), path)
    if not draft.transcript.exchanges:
        console.result({"ok": True, "timelines": []}, ["No request came, so nothing was written."])
    else:
        _report(console, [(draft, {})])


def import_hars(console: Console, files: Sequence[Path], output: Path, force: bool) -> None:
    project = console.project(output)
    paths = [absolute(output / f"{unzipped(file).stem}.jsonl") for file in files]
    for file, path in zip(files, paths, strict=True):
        _check_target(project, path, force=force)
        if paths.count(path) > 1:
            raise UsageError.of("another HAR has the same name", "Rename one of them.", Location(file.as_posix()))
    from pytest_isplay.live.browsing.har import import_har

    originals = Originals(paths)
    imported = [import_har(project, absolute(file), path) for file, path in zip(files, paths, strict=True)]
    for draft, _ in imported:
        draft.originals = originals
        draft.write()
    _report(console, imported)


def _check_target(project: Project, path: Path, *, force: bool) -> None:
    where = Location(project.name_of(path))
    if not project.config.app:
        remedy = "Set `app` in the project file. `isplay init` finds it for you."
        raise UsageError.of("this project names no web application", remedy, Location(project.file.name))
    check_web_extra()
    if not (is_timeline(path.name) and project.holds_fixtures(path.parent)):
        example = project.name_of(project.fixture_roots[0] / f"{path.stem}.jsonl") if project.fixture_roots else ""
        raise UsageError.of("no run would collect this file", f"Write to a fixture folder, as in {example}.", where)
    if os.path.lexists(path) and not force:
        raise UsageError.of("exists already", "Move it away, or choose another name.", where)


def _report(console: Console, drafts: Sequence[tuple["TimelineDraft", dict[str, int]]]) -> None:
    lines, summaries, problems = [], [], list[Diagnostic]()
    for draft, left_out in drafts:
        name, size = draft.project.name_of(draft.path), len(draft.transcript.exchanges)
        problems += (found := draft.problems())
        lines += [f"wrote {console.terminal.path(name)}: {counted(size, 'request')}"]
        lines += (f"  left out: {what} ({number:,})" for what, number in sorted(left_out.items()))
        if not found:
            lines += [
                "To freeze its results:",
                f"    {console.terminal.command(['pytest', '--bless', Location(name)])}",
            ]
        omitted = [{"what": what, "count": number} for what, number in sorted(left_out.items())]
        summaries.append({"file": name, "observations": size, "left_out": omitted})
    failures = [problem_json(problem, console.terminal.redactor) for problem in problems]
    console.result({"ok": not problems, "timelines": summaries, "problems": failures}, lines)
    if problems and not console.as_json:
        console.problems(problems)
    if problems:
        click.get_current_context().exit(1)
