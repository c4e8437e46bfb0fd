"""`isplay fixtures`: tool fixtures for paused branches, and timelines from templates."""

from collections.abc import Sequence
from pathlib import Path

import click

from pytest_isplay.branches.authoring import BranchDraft, add_tool_fixture, copied, find_target
from pytest_isplay.cli import branch_output as output
from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.cli.query import parse_params, query_options
from pytest_isplay.cli.replay import requirements
from pytest_isplay.harness.loop import play
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.diagnostics import Diagnostic, Location, UsageError
from pytest_isplay.model.evaluator import RESULT_STATUSES
from pytest_isplay.model.values import MISSING, Json
from pytest_isplay.project.documents import read_json
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.timeline import timeline_text
from pytest_isplay.project.tool_fixture_files import PROVENANCES, SCOPES, is_args_hash
from pytest_isplay.project.writer import write_files
from pytest_isplay.world.base import QueryDenied

_PLACEHOLDERS: dict[str, Json] = {"text": "example", "int": 0, "float": 0, "bool": False, "json": {}}


@click.command()
@click.argument("kind", type=click.Choice(["query-relay"]))
@click.argument("name", metavar="QUERY")
@click.option("--from", "source", type=EXISTING_FILE, help="Start with this timeline's observations.")
@query_options
@json_option
@click.pass_obj
def template(
    console: Console, kind: str, name: str, source: Path | None, params: Sequence[str], caller: str | None
) -> None:
    """Write a fixture in which an agent reads the world through a query.

    A parameter that isn't given gets a placeholder, and the caller is by default the first one allowed.
    """
    project = console.project(source or ".")
    project.load()
    base = console.scenario(project, source).timeline if source else project.parse_timeline("", "")
    values = parse_params(project, name, params)
    if declared := project.rulebook and project.rulebook.package.queries.get(name):
        values = {param.name: _PLACEHOLDERS[param.type] for param in declared.params} | values
        caller = caller or (declared.allow[0] if declared.allow else None)
    with open_world(project, base) as world:
        play(world, base)
        try:
            world.query(name, values, caller=caller)
        except QueryDenied as denial:
            raise UsageError(Diagnostic(f"the query would be {denial}")) from None
        pair = world.query_observations(name, values, caller=caller)
    path = (project.fixture_roots or [project.root / "fixtures"])[0] / f"{kind}.jsonl"
    text = ("\n".join(base.lines).strip("\n") + "\n").lstrip("\n") + timeline_text(pair)
    write_files({path: text}, project.root, project.redactor(), overwrite=False)
    where, terminal = Location(project.name_of(path)), console.terminal
    lines = [
        f"wrote {terminal.path(where.file)}",
        "Freeze its result:",
        f"    {terminal.command(['isplay', 'test', '--bless', where])}",
    ]
    console.result({"ok": True, "file": terminal.path(where.file)}, lines)


@click.group(short_help="Add tool fixtures, or start a timeline from a template.")
def fixtures() -> None:
    """Give a paused branch the tool results that it needs, or start a timeline from a template.

    An ID is TIMELINE::BRANCH. `required ID` shows what a branch waits for, `add ID` saves a result in
    tool-fixtures/, and `isplay replay resume ID` goes on.
    """


fixtures.add_command(requirements, "required")
fixtures.add_command(template)


@fixtures.command()
@click.option("--tool", required=True, metavar="NAME", help="The tool whose result this is.")
@click.option("--file", type=EXISTING_FILE, help="A JSON file that holds the tool's output, and nothing else.")
@click.option("--from", "timeline", type=EXISTING_FILE, help="Copy the result from a timeline, as `recorded`.")
@click.option("--args-hash", metavar="HASH", help="Which call it answers. Default: the open requirement's.")
@click.option("--status", type=click.Choice(list(RESULT_STATUSES)), help="The result's status. Default: ok.")
@click.option("--project", metavar="NAME", help="Its projectId. Default: this project's name.")
@click.option("--scope", type=click.Choice(SCOPES), default="replay", help="Where it applies. Default: this replay.")
@click.option("--provenance", type=click.Choice(PROVENANCES), help="How it was made. Default: analyst_fixture.")
@click.option("--author", metavar="WHO", help="Who made it. Default: your user name.")
@click.option("--source", metavar="TEXT", help="Where the output came from. Reports quote it.")
@click.option("--approved-by", metavar="WHO", help="Who approved the real call. live_explicit needs it, and --source.")
@click.option("--variant", metavar="NAME", help="Name one of several outputs. The branch then runs once for each.")
@output.takes_replay_id
def add(
    console: Console,
    replay_id: str,
    tool: str,
    file: Path | None,
    timeline: Path | None,
    args_hash: str | None,
    status: str | None,
    project: str | None,
    scope: str,
    provenance: str | None,
    author: str | None,
    source: str | None,
    approved_by: str | None,
    variant: str | None,
) -> None:
    """Save a result for a call that the base timeline can't answer.

    Give the output with --file, or copy a recorded one with --from. No tool is run. Then go on with
    `isplay replay resume ID`.
    """
    if (file is None) == (timeline is None):
        raise UsageError.of("give either --file or --from", "--file takes the output as JSON, and --from a timeline.")
    if timeline and (status or source or provenance not in (None, "recorded")):
        raise UsageError.of("--from sets the status, the source and the provenance", "Leave those options out.")
    if provenance == "live_explicit" and not (approved_by and source):
        raise UsageError.of("`live_explicit` needs --approved-by and --source", "They are its audit trail.")
    if args_hash is not None and not is_args_hash(args_hash):
        raise UsageError.of("--args-hash takes 64 hex digits, with no prefix", "Copy it from the requirement.")
    selection = output.selected(console, replay_id, for_a_test=args_hash is not None)
    if not selection.wanted.branch and (variant or scope == "branch"):
        raise UsageError.of("--variant and --scope branch need a branch", "Give an id of the form TIMELINE::BRANCH.")
    home, target = selection.run.project, find_target(selection, tool, args_hash)
    if timeline:
        _ = console.scenario(home, timeline).timeline
        provenance, source = "recorded", home.name_of(absolute(timeline))
        result = copied(selection, target, source)
    elif file:
        result = {"status": status or "ok", "output": read_json(file, home.name_of(absolute(file)), home.limits).value}
    console.secrets.note([result])
    metadata = {key: text for key, text in (("source", source), ("approvedBy", approved_by)) if text}
    author = author or output.current_user()
    draft = BranchDraft(result, scope, provenance or "analyst_fixture", author, variant, project, metadata)
    written = add_tool_fixture(selection, target, draft)
    lines = [f"wrote {console.terminal.path(written.file.name)}"]
    if not (project or home.config.name):
        lines.append(f"note: its projectId is this folder's name. Set `name` in {home.file.name}, so that it can move")
    if target.call.args is MISSING:
        lines.append("note: no call of this branch waits for those arguments yet. If a test does, run that again")
    else:
        lines += output.suggestion(console, selection, "To go on:", "replay", "resume")
    console.result({"ok": True, "file": written.file.name, "tool_fixture": written.document.value}, lines)
