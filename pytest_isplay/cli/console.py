"""What every command prints through, so that all of it is masked and `--json` means the same everywhere."""

import json
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import click

from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError, UsageError
from pytest_isplay.model.values import Json
from pytest_isplay.project.discovery import project_file_above
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project, find_project
from pytest_isplay.redact.printing import masked_stream
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.report.result import problem_json
from pytest_isplay.report.text.terminal import Terminal

Command = TypeVar("Command", bound=Callable[..., Any])
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class NeedsPytest(Exception):  # noqa: N818 - a request, not an error
    def __init__(self, project: Project, place: Path) -> None:
        self.project, self.place = project, place


class Console:
    """What a command uses to load its project and to print.

    A command gets this with `@click.pass_obj`. It reports a problem by raising an IsplayError.
    """

    def __init__(self) -> None:
        self.as_json, self.stdout = False, sys.stdout
        self.hosted: Project | None = None
        """The project as pytest has loaded it, once the command runs within pytest."""
        self.secrets, self._root = Secrets(Redactor()), Path.cwd()

    @property
    def terminal(self) -> Terminal:
        return Terminal(self.secrets.redactor, self._root)

    def project(self, path: Path | str = ".", *, replays: bool = True) -> Project:
        """The project of a path, or else of the working folder. From here on, its secrets are masked too.

        If the command `replays` users' code, it starts over within pytest.
        """
        try:
            project = find_project(path if project_file_above(absolute(path)) else ".")
        except LoadError as error:
            raise UsageError(*error.diagnostics) from None
        self.secrets, self._root = Secrets(project.redactor()), project.root
        project.check_config()
        if replays and (project.runs_python or project.config.agent) and self.hosted is None:
            raise NeedsPytest(project, absolute(path))
        # What users' code prints is no part of a result.
        context = click.get_current_context()
        context.with_resource(masked_stream(sys.stderr, lambda text: self.secrets.redactor.mask_text(text)))
        context.with_resource(redirect_stdout(sys.stderr))
        return self.hosted if self.hosted and self.hosted.file == project.file else project

    def surroundings(self, path: Path) -> Project:
        """Return a path's project, or else one with the defaults, for a command that also works outside a project."""
        if project_file_above(absolute(path)):
            return self.project(path, replays=False)
        self.secrets, self._root = Secrets(Redactor()), Path.cwd()
        return Project(self._root / "isplay.toml", exists=False)

    def scenario(self, project: "Project", path: Path) -> "Scenario":
        """A command's way to a timeline. The secrets in its files and its replays are masked, even if it fails."""
        return Scenario(project, project.fixture(absolute(path)), secrets=self.secrets)

    def result(self, data: Json, lines: Iterable[str]) -> None:
        """Print one of the two forms of a command's result."""
        terminal = self.terminal
        masked = terminal.redactor.mask(data)
        for text in [json.dumps(masked, indent=2)] if self.as_json else map(terminal.text, lines):
            click.echo(text, self.stdout)

    def note(self, text: str) -> None:
        click.echo(self.terminal.text(text), err=True)

    def problems(self, problems: Iterable[Diagnostic]) -> None:
        click.echo(self.terminal.problems(problems), err=True)

    def fail(self, error: IsplayError) -> int:
        if self.as_json:
            problems = [problem_json(problem, self.terminal.redactor) for problem in error.diagnostics]
            click.echo(json.dumps({"ok": False, "problems": problems}, indent=2), self.stdout)
        else:
            self.problems(error.diagnostics)
        return 2 if isinstance(error, UsageError) else 1

    @contextmanager
    def progress(self, label: str) -> Iterator[Callable[[int, int | None], None]]:
        """Gives `report(done, total)`. A terminal shows a bar, and a log gets a line every few seconds."""
        if not sys.stderr.isatty():
            yield _logged_progress(lambda text: self.note(f"{label}: {text}"))
            return
        import rich.console
        import rich.markup
        import rich.progress

        with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
            task = bar.add_task(rich.markup.escape(self.terminal.text(label)), total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)


def _logged_progress(note: Callable[[str], None]) -> Callable[[int, int | None], None]:
    due = time.monotonic() + 1

    def report(done: int, total: int | None) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + 3
            note(f"{done:,} of {total:,}" if total else f"{done:,}")

    return report


@contextmanager
def term_as_interrupt() -> Iterator[None]:
    """Take SIGTERM as Ctrl-C, so that a command tidies up and ends what it started."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def json_option(command: Command) -> Command:
    def choose(context: click.Context, _: click.Parameter, chosen: bool) -> None:
        context.obj.as_json = chosen

    return click.option("--json", is_flag=True, expose_value=False, callback=choose, help="Print the result as JSON.")(
        command
    )
