"""Writing tool fixtures. What is written has passed every check that reading it will make."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from pytest_isplay.branches.lookup import Selection
from pytest_isplay.calls.events import HINTS
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.pool import has_mask
from pytest_isplay.calls.tool_fixtures import (
    best,
    check_citation,
    cited_trace,
    load_tool_fixtures,
    misses,
    recorded_results,
)
from pytest_isplay.calls.tools import Call
from pytest_isplay.model.canonical import hex_digest, show
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, UsageError, nearest
from pytest_isplay.model.jsontext import indented
from pytest_isplay.model.values import MISSING, JsonObject, same
from pytest_isplay.project.documents import Document
from pytest_isplay.project.fixtures import File
from pytest_isplay.project.project import Project
from pytest_isplay.project.tool_fixture_files import FOLDER, ToolFixtureFile, checked_tool_fixture
from pytest_isplay.project.writer import write_files


@dataclass(frozen=True)
class Target:
    """The call that a new tool fixture is to answer. Its `args` are MISSING if only their hash is known."""

    replay: ReplayId
    call: Call
    effect_class: str


@dataclass(frozen=True)
class BranchDraft:
    result: JsonObject
    """As in the payload of a `tool.result`."""
    scope: str = "replay"
    provenance: str = "analyst_fixture"
    author: str | None = None
    variant: str | None = None
    project_id: str | None = None
    metadata: JsonObject = field(default_factory=dict)


def find_target(selection: Selection, tool: str, args_hash: str | None) -> Target:
    """The open requirement for a tool or, for a further variant, the call that a tool fixture answers already."""
    replays = selection.replays
    if selection.run.script is None:
        raise InputError(*replays[0].errors)
    needed = [(replay.id, requirement.call) for replay in replays for requirement in replay.requirements]
    answered = [
        (selection.wanted, exchange.call)
        for replay in replays
        for exchange in replay.trace.exchanges
        if any(replay.trace.lines[head - 1].fixture for head in exchange.results)
    ]
    effect_class = replays[0].trace.tools.effect_class(tool)
    for known in (needed, answered):
        found = [(id_, call) for id_, call in known if call.tool == tool and args_hash in (None, call.args_hash)]
        if len(calls := {call.args_hash: call for _, call in found}) > 1:
            details = tuple(f"{call.args_hash}  {show(call.args)}" for call in calls.values())
            raise UsageError(Diagnostic(f"several calls of `{tool}` fit", details=details, remedy="Give --args-hash."))
        if found:  # What all of a trial's variants need is added once, for the replay that they split from.
            shared = sum(id_.trial == found[0][0].trial for id_, _ in found) > 1 and not selection.wanted.variants
            return Target(replace(found[0][0], variants=()) if shared else found[0][0], found[0][1], effect_class)
    if args_hash:
        return Target(selection.wanted, Call(tool, MISSING, args_hash), effect_class)
    remedy = nearest(tool, {call.tool for _, call in needed}) or "To add one ahead of need, give --args-hash."
    raise UsageError.of(f"`{selection.wanted}` has no open requirement for `{tool}`", remedy)


def copied(selection: Selection, target: Target, source: str) -> JsonObject:
    """The result that a timeline of the project recorded for the call."""
    project, call = selection.run.runner.project, target.call
    trace = cited_trace(project, source, selection.replays[0].trace.tools)
    if trace is None:
        remedy = "Copy it into the project, so that the tool fixture can always be checked against it."
        raise UsageError.of(f"`{source}` is outside the project", remedy)
    own = list(recorded_results(trace, call.tool))
    results = [result for other, result in own if other.key == call.key]
    if not results:
        details = tuple(dict.fromkeys(f"it has one for {show(other.args)}" for other, _ in own))[:5]
        wanted = call.args_hash if call.args is MISSING else show(call.args)
        cause = f"this timeline holds no result of `{call.tool}` for {wanted}"
        raise InputError(Diagnostic(cause, Location(source), "", details, "Name another, or give --file."))
    return next((result for result in results if result.get("status") != "unknown"), results[0])


def drafted(project: Project, target: Target, draft: BranchDraft) -> ToolFixtureFile:
    """Build and check a draft's tool fixture, without writing it."""
    content = _content(project, target, draft)
    identity = hex_digest(
        [draft.scope, draft.provenance, *(content[key] for key in ("projectId", "replayId", "toolName"))]
    )
    parts = [_slug(target.call.tool), target.call.args_hash[:8], identity[:6], *filter(None, [draft.variant])]
    name = f"{FOLDER}/{'-'.join(parts)}.json"
    return checked_tool_fixture(File(project.root / name, name), Document(name, indented(content) + "\n", content))


def add_tool_fixture(selection: Selection, target: Target, draft: BranchDraft) -> ToolFixtureFile:
    project, tools = selection.run.runner.project, selection.replays[0].trace.tools
    if draft.project_id not in (None, project.name):
        cause = f"this project is `{project.name}`, so a tool fixture for `{draft.project_id}` could never match"
        raise UsageError.of(cause, "Leave --project out, or set `name` in the project file first.")
    try:
        fixture = drafted(project, target, draft)
        if draft.provenance == "recorded":
            check_citation(fixture, cited_trace(project, fixture.content.source or "", tools))
    except InputError as error:  # Its place would be in a file that doesn't exist.
        raise UsageError(*(replace(problem, where=None, excerpt="") for problem in error.diagnostics)) from None
    if target.call.args is not MISSING:
        _refuse_useless(selection, target, fixture)
    write_files({fixture.file.path: fixture.document.text}, project.root, project.redactor(), overwrite=False)
    return fixture


def _content(project: Project, target: Target, draft: BranchDraft) -> JsonObject:
    replay, call, metadata = target.replay, target.call, {"scope": draft.scope, **draft.metadata}
    if draft.provenance == "live_explicit":
        metadata["approvedAt"] = datetime.now(UTC).isoformat(timespec="seconds")
    if call.args is not MISSING:
        metadata |= project.redactor().mask({"args": call.args})  # For reviewers. A secret's path may start at `args`.
    metadata |= {hint: draft.result[hint] for hint in HINTS if hint in draft.result}
    status = draft.result.get("status", "ok")
    ids = {"replay": str(replay), "branch": str(ReplayId(replay.timeline, replay.branch))}
    return {
        "projectId": draft.project_id or project.name,
        "replayId": ids.get(draft.scope),
        "branchId": None if draft.scope == "project" else replay.branch or None,
        "toolName": call.tool,
        "matcher": {"argsHash": call.args_hash},
        "output": draft.result.get("output"),
        **({} if status == "ok" else {"status": status}),
        **({"variant": draft.variant} if draft.variant else {}),
        "sideEffectClass": target.effect_class,
        "provenance": draft.provenance,
        "author": draft.author,
        "metadata": metadata,
    }


def _slug(tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", tool)[:60]


def _refuse_useless(selection: Selection, target: Target, new: ToolFixtureFile) -> None:
    """Refuse a tool fixture that could never match, or that would tie with one that is there."""
    project, tools, call = selection.run.runner.project, selection.replays[0].trace.tools, target.call

    def matches(fixture: ToolFixtureFile) -> bool:
        return not any(misses(fixture.content, call, tools, new.content.project_id, target.replay))

    if not matches(new) and has_mask(call.args):
        cause = "these arguments hold a mask, which stands for another value in each timeline"
        raise UsageError.of(cause, "Give the output with --file, for this replay or this branch.")
    for other in filter(matches, load_tool_fixtures(project)):
        ours, theirs = new.content, other.content
        apart = ours.variant and theirs.variant and ours.variant != theirs.variant
        if len(best([new, other])) > 1 and not apart:
            agree = same([ours.status, ours.output], [theirs.status, theirs.output])
            cause = f"this tool fixture answers that call already, with {'the same' if agree else 'another'} output"
            remedy = 'Edit or delete it. To try both outputs, give it a "variant", and the new one another --variant.'
            raise InputError.of(cause, remedy, Location(other.file.name))
