"""`isplay init`: a small project that works."""

from importlib import resources
from pathlib import Path

import click

from pytest_isplay.cli.console import Console, json_option
from pytest_isplay.model.diagnostics import Diagnostic, UsageError
from pytest_isplay.project.discovery import project_file_in
from pytest_isplay.project.writer import WriteError, write_files


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--python", is_flag=True, help="Start from your own Python evaluator, in place of rules.")
@json_option
@click.pass_obj
def init(console: Console, folder: Path, python: bool) -> None:
    """Write a small working project. No existing file is touched."""
    if existing := project_file_in(folder):
        raise UsageError(
            Diagnostic(f"{existing} makes this a project already", remedy="Run it:", command=("isplay", "test"))
        )
    with resources.as_file(resources.files(__package__) / "starters") as starters:
        starter = starters / ("python" if python else "rules")
        # The suffix keeps pytest, and us, from taking these for a project where they are installed.
        files = {
            folder / path.relative_to(starter).with_suffix(""): path.read_text(encoding="utf-8")
            for path in sorted(starter.rglob("*.in"))
        }
    try:
        write_files(files, folder, console.terminal.redactor, overwrite=False)
    except WriteError as error:
        raise UsageError(*error.diagnostics) from None
    names = [path.as_posix() for path in files]
    command = console.terminal.command(["pytest", *([] if folder == Path() else [str(folder)])])
    console.result({"ok": True, "files": names}, [*(f"wrote {name}" for name in names), f"Now run: {command}"])
