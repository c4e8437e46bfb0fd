"""`isplay test` and `isplay verify`: pytest, started as a process, on the fixtures alone."""

import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from pytest_isplay.cli.console import Command, Console, json_option, term_as_interrupt
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, UsageError
from pytest_isplay.project.discovery import misnamed_projects, project_file_above, project_files_below, split_argument

_PASS_THROUGH = {"ignore_unknown_options": True}
_MISUSED = 4


def _shared_options(command: Command) -> Command:
    options: list[Callable[[Command], Command]] = [
        click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[PATH]... [PYTEST OPTIONS]"),
        click.option("--bundle", metavar="FILE", help="Write the verification bundle, as JSON."),
        click.option("--report", metavar="FILE", help="Write the report, as one HTML page."),
        click.option("--cov", is_flag=True, help="List the rules, guards and queries that no fixture exercises."),
        click.option("--cov-fail-under", type=float, metavar="PERCENT", help="Fail below this rule coverage."),
        json_option,
        click.pass_obj,  # type: ignore[list-item]
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command(context_settings=_PASS_THROUGH, short_help="Compare each timeline with its expected file, or bless it.")
@click.option("--bless", is_flag=True, help="Write missing expected files, and those of the timelines named.")
@click.option("--all", is_flag=True, help="With --bless, allow rewriting everything selected.")
@click.option("--refresh-recorded-digests", is_flag=True, help="With --bless, renew recorded query results' digests.")
@_shared_options
def test(console: Console, /, arguments: Sequence[str], **options: Any) -> None:
    """Replay the fixtures, and compare them with their expected files.

    Other options, such as -k, -x and -n, go to pytest.
    """
    sys.exit(run_pytest(console, arguments, options))


@click.command(context_settings=_PASS_THROUGH, short_help="Test, and also run every check that bless runs, as in CI.")
@click.option("--cross-engines", is_flag=True, help="Run the shadow at every head, however long the timeline.")
@_shared_options
def verify(console: Console, /, arguments: Sequence[str], **options: Any) -> None:
    """Test, and also check determinism, the shadow, proofs, secrets and generated scenarios.

    Other options, such as -k, -x and -n, go to pytest.
    """
    sys.exit(run_pytest(console, arguments, {"verify": True, **options}))


@contextmanager
def scratch_file(name: str) -> Iterator[Path]:
    """Give a temporary path for pytest to write as it ends.

    Until then there is nothing that a kill could leave behind.
    """
    path = Path(tempfile.gettempdir(), f"isplay-{uuid.uuid4().hex}{name}")
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def run_pytest(console: Console, arguments: Sequence[str], options: dict[str, Any], *, quiet: bool = False) -> int:
    """Our exit status. With `quiet` or `--json`, pytest's own report goes to stderr."""
    places = [Path(split_argument(argument)[0]).absolute() for argument in arguments if not argument.startswith("-")]
    here = project_file_above(Path.cwd())
    if not any(project_file_above(place) or project_files_below(place) for place in (*places, Path.cwd())):
        details = tuple(f"{file.name}: {fault}" for file, fault in misnamed_projects(Path.cwd()))
        cause = "no project is here, above or below"
        raise UsageError(Diagnostic(cause, details=details, remedy="Start one:", command=("isplay", "init")))
    flags = [
        f"--isplay-{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]
    with scratch_file("results.json") as results, term_as_interrupt():
        private = [f"--isplay-results={results}", f"--isplay-fixtures-only={here.parent if here else Path.cwd()}"]
        command = [sys.executable, "-m", "pytest", "-p", "pytest_isplay.plugin.ensure", *private, *flags, *arguments]
        status = subprocess.run(command, stdout=sys.stderr if quiet or console.as_json else None).returncode
        if status == 0 and not results.exists():
            cause = "pytest ended before it had finished: something made its process exit"
            raise IsplayError(Diagnostic(cause, remedy="To find out what:", command=("isplay", "verify")))
        if console.as_json:
            click.echo(results.read_text(encoding="utf-8") if results.exists() else '{"ok": false, "results": []}')
    return {0: 0, _MISUSED: 2}.get(status, 1)
