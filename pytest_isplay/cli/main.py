"""The `isplay` command. Each subcommand lives in a module of its own, imported when it is used."""

import importlib
import io
import sys
from functools import partial

import click

from pytest_isplay.cli.console import Console, NeedsPytest
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.project.project import Project

_JOBS = {
    "Every day": {
        "init": "init:init",
        "test": "testing:test",
        "review": "review:review",
        "verify": "testing:verify",
        "replay": "replay:replay",
    },
    "Making timelines": {
        "serve": "browsing:serve",
        "import": "importing:import_logs",
        "promote": "promote:promote",
        "redact": "redact:redact",
    },
    "Agents": {
        "record": "live:record",
        "whatif": "live:whatif",
    },
    "Rules": {
        "explain": "explain:explain",
        "query": "query:query",
        "mutate": "mutate:mutate",
    },
    "Branches": {
        "fixtures": "fixtures:fixtures",
        "analyze": "analysis:analyze",
        "effects": "analysis:effects",
    },
    "Evidence": {
        "export": "export:export",
    },
}
"""The commands as `--help` groups them, each with its module and function."""
_COMMANDS = {name: place for commands in _JOBS.values() for name, place in commands.items()}
_RESOLVED = "isplay.resolved"
_ALIASES = {"fixture": "fixtures"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module, _, name = _COMMANDS.get(_ALIASES.get(cmd_name, cmd_name), "").partition(":")
        command: click.Command | None = (
            getattr(importlib.import_module(f"{__package__}.{module}"), name) if name else None
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for job, names in _JOBS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), each.get_short_help_str(80)) for name, each in commands.items()]
                )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        ctx.meta[_RESOLVED] = name, command, rest = super().resolve_command(ctx, args)
        return name, command, rest[:]

    def invoke(self, ctx: click.Context) -> object:
        console = ctx.obj = Console()
        try:
            try:
                return super().invoke(ctx)
            except NeedsPytest as needs:
                project, place = needs.project, needs.place
            from pytest_isplay.plugin.host.command import within_pytest

            within_pytest(project, place, partial(_again, ctx))
            return None
        except IsplayError as error:
            ctx.exit(console.fail(error))
        finally:
            sys.stderr.flush()  # What users' code printed has gone there.


def _again(ctx: click.Context, hosted: Project) -> None:
    name, command, arguments = ctx.meta[_RESOLVED]
    ctx.obj.hosted = hosted
    with command.make_context(name, arguments, parent=ctx) as own:
        command.invoke(own)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="pytest-isplay")
def main() -> None:
    """Test a web service, an agent or an event-driven core by replaying timelines through it.

    Start with `isplay init`. After that, `pytest` runs the timelines and `pytest --bless` freezes their results.

    Exits with 0 when all is well, 1 on a finding, and 2 on misuse.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
