"""`isplay init`: a small project that works."""

from importlib import resources
from pathlib import Path

import click

from pytest_isplay.cli.console import Console, json_option
from pytest_isplay.cli.web_starter import web_starter
from pytest_isplay.model.diagnostics import Diagnostic, UsageError
from pytest_isplay.project.discovery import project_file_in
from pytest_isplay.project.writer import WriteError, write_files

_NO_APPLICATION = (
    "No web application was found, so this is a sample of rules. "
    'If you have one, delete the sample, and write `app = "module:name"` in isplay.toml.'
)


@click.command(short_help="Start a project, for your web application or from a sample.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--python", "starter", flag_value="python", help="Start from your own Python evaluator.")
@click.option("--rules", "starter", flag_value="rules", help="Start from rules, even beside a web application.")
@json_option
@click.pass_obj
def init(console: Console, folder: Path, starter: str | None) -> None:
    """Write a small working project, for the folder's web application if it has one. No existing file is touched."""
    if existing := project_file_in(folder):
        raise UsageError(
            Diagnostic(f"{existing} makes this a project already", remedy="Run it:", command=("isplay", "test"))
        )
    web = None if starter else web_starter(folder)
    files = {folder / name: text for name, text in (web.files if web else _sample(starter or "rules")).items()}
    try:
        write_files(files, folder, console.terminal.redactor, overwrite=False)
    except WriteError as error:
        raise UsageError(*error.diagnostics) from None
    names = [path.as_posix() for path in files]
    # A web application's first timeline has no expected file yet.
    words = ["--bless", str(folder / web.timelines)] if web else [] if folder == Path() else [str(folder)]
    lines = [*(f"wrote {name}" for name in names), *(web.to_do if web else () if starter else [_NO_APPLICATION])]
    console.result({"ok": True, "files": names}, [*lines, f"Now run: {console.terminal.command(['pytest', *words])}"])


def _sample(name: str) -> dict[str, str]:
    with resources.as_file(resources.files(__package__) / "starters") as starters:
        # The suffix keeps pytest, and us, from taking these for a project where they are installed.
        paths = sorted((starters / name).rglob("*.in"))
        return {str(path.relative_to(starters / name).with_suffix("")): path.read_text("utf-8") for path in paths}
