"""A project's tool fixtures: which of them answer a call, and why the others don't."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import PureWindowsPath
from typing import Final

import msgspec

from pytest_isplay.calls.events import Trace, recorded_trace
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.pool import has_mask
from pytest_isplay.calls.tools import Call, Tools
from pytest_isplay.compare.arguments import difference_in_words
from pytest_isplay.model.diagnostics import Diagnostic, InputError
from pytest_isplay.model.values import Json, JsonObject, same
from pytest_isplay.project.project import Project
from pytest_isplay.project.tool_fixture_files import (
    SCOPES,
    ToolFixture,
    ToolFixtureFile,
    read_tool_fixture,
    tool_fixture_files,
)

STRENGTHS: Final = {
    "recorded": "strongest",
    "live_readonly": "conditional",
    "analyst_fixture": "conditional",
    "simulator": "conditional",
    "ai_fixture": "weak",
    "live_explicit": "high risk",
}
_STRONGEST_FIRST: Final = list(dict.fromkeys(STRENGTHS.values()))


class Miss(msgspec.Struct, frozen=True):
    on: str
    """name, arguments, project, replay, branch, variant, provenance or used up."""
    detail: str


def load_tool_fixtures(project: Project) -> list[ToolFixtureFile]:
    """Load all of a project's tool fixtures, or raise an InputError that names each faulty one."""
    tools, fixtures = Tools(project.config.tools), []
    problems: list[Diagnostic] = []
    cited = cache(lambda source: cited_trace(project, source, tools))
    for file in tool_fixture_files(project.root):
        try:
            fixtures.append(fixture := read_tool_fixture(file, project.limits))
            if fixture.content.provenance == "recorded":
                check_citation(fixture, cited(fixture.content.source))
        except InputError as error:
            problems += error.diagnostics
    if problems:
        raise InputError(*problems)
    return fixtures


def cited_trace(project: Project, source: str, tools: Tools) -> Trace | None:
    """Read the trace that a source cites, or return None unless the source is a file in the project."""
    written = PureWindowsPath(source)
    path = project.root / written.as_posix()
    if written.anchor or ".." in written.parts or not os.path.isfile(path):  # noqa: PTH113 - it never raises
        return None
    timeline = project.read_timeline(path)
    return recorded_trace(timeline.observations, tools, project.kind_field)


def check_citation(fixture: ToolFixtureFile, cited: Trace | None) -> None:
    content = fixture.content
    if cited is None:
        cause = f"this `recorded` tool fixture cites `{content.source}`, which isn't a timeline in the project"
        raise InputError(fixture.document.problem(cause, "Give its path from the project's folder.", '"source"'))
    if not any(
        same([result.get("status", "ok"), result.get("output")], [content.status, content.output])
        for call, result in recorded_results(cited, content.tool_name)
        if not _argument_miss(content, call, cited.tools)
    ):
        cause = f"`{content.source}` holds no result of `{content.tool_name}` with these arguments and this output"
        remedy = "Copy it again with `isplay fixtures add --from`, or give it another provenance than `recorded`."
        raise InputError(fixture.document.problem(cause, remedy, '"source"'))


def recorded_results(trace: Trace, tool: str) -> Iterator[tuple[Call, JsonObject]]:
    for exchange in trace.exchanges:
        if exchange.call.tool == tool:
            yield from ((exchange.call, trace.payload(head)) for head in exchange.results)


def misses(fixture: ToolFixture, call: Call, tools: Tools, project: str, replay: ReplayId) -> Iterator[Miss]:
    if fixture.tool_name != call.tool:
        yield Miss("name", f"it is for `{fixture.tool_name}`, not `{call.tool}`")
    if detail := _argument_miss(fixture, call, tools) or _mask_miss(fixture, call, tools, replay):
        yield Miss("arguments", detail)
    if fixture.project_id != project:
        yield Miss(
            "project",
            f"it is for `{fixture.project_id}`, not `{project}`. If the folder was renamed, set the project's `name`",
        )
    own = ReplayId.parse(fixture.replay_id) if fixture.replay_id else None
    if own and fixture.scope == "replay" and not replay.descends_from(own):
        yield Miss("replay", f"it is for `{own}`, not `{replay}`")
    if fixture.branch_id not in (None, replay.branch, f"{replay.timeline}::{replay.branch}"):
        yield Miss("branch", f"it is for `{fixture.branch_id}`, not `{replay.branch}`")
    elif own and fixture.scope == "branch" and own.branch != replay.branch and fixture.branch_id is None:
        yield Miss("branch", f"it is for `{own.branch}`, not `{replay.branch}`")
    elif own and fixture.scope == "branch" and own.timeline != replay.timeline:
        yield Miss("branch", f"it is for a branch of `{own.timeline}`, not of `{replay.timeline}`")


def _argument_miss(fixture: ToolFixture, call: Call, tools: Tools) -> str:
    if not fixture.wanted_hash:
        return argument_difference(fixture.wanted_args, call, tools)
    if fixture.wanted_hash == call.args_hash:
        return ""
    noted = fixture.metadata.get("args")  # Only a note, so it explains the miss only if it has that hash.
    if tools.call(call.tool, noted).args_hash == fixture.wanted_hash:
        return argument_difference(noted, call, tools)
    return f"its argsHash is {fixture.wanted_hash}, not {call.args_hash}"


def _mask_miss(fixture: ToolFixture, call: Call, tools: Tools, replay: ReplayId) -> str:
    home = fixture.source if fixture.provenance == "recorded" else ReplayId.parse(fixture.replay_id or "").timeline
    if home == replay.timeline or not has_mask(tools.identifying(call.tool, call.args)):
        return ""
    return "they hold a mask, which stands for another value in each timeline"


def argument_difference(theirs: Json, call: Call, tools: Tools) -> str:
    return difference_in_words(*(tools.identifying(call.tool, args) for args in (theirs, call.args)))


def best(matching: Iterable[ToolFixtureFile]) -> list[ToolFixtureFile]:
    """Return the tool fixtures of the narrowest scope, and among them of the strongest provenance."""
    ranks = {fixture: _rank(fixture.content) for fixture in matching}
    top = min(ranks.values(), default=None)
    return [fixture for fixture, rank in ranks.items() if rank == top]


def _rank(fixture: ToolFixture) -> tuple[int, int, int]:
    depth = len(ReplayId.parse(fixture.replay_id or "").variants) if fixture.scope == "replay" else 0
    return SCOPES.index(fixture.scope), -depth, _STRONGEST_FIRST.index(STRENGTHS[fixture.provenance])
