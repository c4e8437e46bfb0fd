"""`isplay replay resume --live`: running the harmless tools that a paused branch waits for."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import NoReturn

from pytest_isplay.branches.authoring import BranchDraft, Target, add_tool_fixture
from pytest_isplay.branches.lookup import Selection
from pytest_isplay.branches.runs import BranchRun
from pytest_isplay.calls.encoding import Encoder
from pytest_isplay.calls.http.masking import masked_line
from pytest_isplay.calls.pool import has_mask
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.session import Paused, unguarded
from pytest_isplay.calls.tools import Call
from pytest_isplay.calls.wrapped import Tool
from pytest_isplay.harness import door
from pytest_isplay.harness.conditions import conditions_for
from pytest_isplay.live.harmless import HarmlessOnly
from pytest_isplay.live.run import refuse_under_pytest
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, LoadError, Location, UsageError
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.model.values import JsonObject, thaw
from pytest_isplay.project.project import Project
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.sandbox.guard import StoppedError
from pytest_isplay.sandbox.user_code import USER_FAILURES, UserCodeError, user_failure
from pytest_isplay.world.awaiting import Awaiter


def resume_live(selection: Selection, author: str | None, saved: Callable[[ToolFixtureFile], None]) -> Selection:
    """Run and save each call that may run, until the branch ends or needs one that may not."""
    branch, runner = selection.run.branch, selection.run.runner
    refuse_under_pytest()
    if not branch.name:
        remedy = "To run the agent on it again, with the model and harmless tools live:"
        command = ("isplay", "record", Location(runner.timeline.name))
        raise UsageError(Diagnostic("--live is for a branch, and this is a timeline", remedy=remedy, command=command))
    if branch.policy != "live-readonly":
        cause = f"--live needs the policy `live-readonly`, and `{branch.name}` has `{branch.policy}`"
        raise UsageError.of(cause, 'Set "policy": "live-readonly".', selection.run.where)
    project, tried = runner.project, set()
    while runnable := _first_runnable(selection):
        place, requirement = runnable
        if place in tried:
            cause = f"`{requirement.call.tool}` gets other arguments in each replay, so no saved output can match"
            raise UsageError.of(cause, "List what varies in its `ignore_args`.", selection.run.where)
        tried.add(place)
        reference = project.config.tools[requirement.call.tool].call or ""
        taken = "\n".join(
            [runner.timeline.whole_text, *(f.document.text for r in selection.replays for f in r.fixtures)]
        )
        line = {"payload": _run(selection.run, reference, requirement.call)}
        masker = NumberedMasker(project.redactor(), taken)
        result = masked_line(line, masker, of_model=requirement.effect_class == "model")["payload"]
        scope = "branch" if branch.trials > 1 or requirement.replay.variants else "replay"
        draft = BranchDraft(
            result, scope=scope, provenance="live_readonly", author=author, metadata={"source": reference}
        )
        saved(
            add_tool_fixture(selection, Target(requirement.replay, requirement.call, requirement.effect_class), draft)
        )
        selection = selection.again()
    return selection


def _first_runnable(selection: Selection) -> tuple[object, Requirement] | None:
    """Find the first requirement that may run live, with its place.

    A replay that makes progress never comes to the same place twice.
    """
    for replay in selection.replays:
        for requirement in replay.requirements if replay.status == "paused" else ():
            if not obstacle(selection.run.runner.project, requirement):
                return (replay.id, len(replay.trace.events), len(replay.requirements)), requirement
    return None


def obstacle(project: Project, requirement: Requirement) -> str:
    """Why this call may not run live, if anything speaks against it."""
    tool, settings = requirement.call.tool, project.config.tools.get(requirement.call.tool)
    if requirement.effect_class == "unknown":
        return f"`{tool}` has no class, so it counts as mutating. If it only reads, set `effect` under [tools.{tool}]."
    if requirement.effect_class not in HARMLESS_CLASSES:
        return f"`{tool}` is of class `{requirement.effect_class}`, and a mutating tool is never run."
    if not (settings and settings.call):
        return f'`{tool}` has no `call = "module:function"` under [tools.{tool}].'
    if has_mask(requirement.call.args):
        return f"the arguments of `{tool}` hold a mask in place of the real value."
    return ""


def _run(run: BranchRun, reference: str, call: Call) -> JsonObject:
    """Call the function, and give the fields that a recording would have for what it returns."""
    project, refused, complaints = run.runner.project, list[str](), list[Diagnostic]()

    def refuse(tool: str) -> NoReturn:
        refused.append(tool)
        raise Paused(f"this leads to {tool}")

    session, args = HarmlessOnly(project.config, run.replays[0].trace.tools, refuse), thaw(call.args)
    conditions = conditions_for(project, session)
    try:
        function = door.imported(project, conditions, reference, "tools", call.tool, "call")
        session.vouched_for = getattr(function, "__wrapped__", None)
        with door.open(project, "block", conditions), unguarded(session), closing(Awaiter()) as awaiter:
            returned = awaiter.result(function(**args) if type(args) is dict else function(args))
            tool = session.its_tool or Tool(function, call.tool, "unknown", None, None, None)
            result = Encoder(project.limits, complaints.append).result(tool, returned)
    except (LoadError, StoppedError):
        raise
    except (*USER_FAILURES, Paused, BaseExceptionGroup) as error:
        remedy = (
            f"It was called with {show(call.args)}, as keywords. Mend that or, to keep the error as the result, "
            "add a tool fixture with `--status error`."
        )
        raise UserCodeError(replace(user_failure(f"`{reference}`", error), remedy=remedy)) from error
    finally:
        if refused:
            remedy = "If it only reads, say so in its `effect`. Otherwise add a tool fixture."
            raise UserCodeError.of(f"`{reference}` leads to {refused[-1]}", remedy) from None
    if "output" not in result:
        raise UserCodeError(complaints[-1])
    return result
