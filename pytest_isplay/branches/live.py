"""Resuming live: the only place that ever runs a tool, and only a harmless one."""

import os
from collections.abc import Callable
from typing import Any, ClassVar

from pytest_isplay.agents.context import Opened, Paused
from pytest_isplay.agents.tools import Invocation, Tool
from pytest_isplay.branches.authoring import Draft, Target, add_tool_fixture
from pytest_isplay.branches.lookup import Selection
from pytest_isplay.calls.pool import has_mask
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import Diagnostic, UsageError
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.model.values import Json, thaw
from pytest_isplay.project.project import Project
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.world.awaiting import Awaiter
from pytest_isplay.world.user_code import USER_FAILURES, UserCodeError, user_failure


def resume_live(selection: Selection, author: str | None, saved: Callable[[ToolFixtureFile], None]) -> Selection:
    """Run and save each call that may run, until the branch ends or needs one that may not."""
    branch, bench = selection.run.branch, selection.run.bench
    if "PYTEST_CURRENT_TEST" in os.environ or "PYTEST_VERSION" in os.environ:  # Child processes inherit these.
        raise UsageError(Diagnostic("nothing runs live under pytest", remedy="Run this command from a shell."))
    if branch.policy != "live-readonly":
        cause = f"--live needs the policy `live-readonly`, and `{branch.name}` has `{branch.policy}`"
        raise UsageError(Diagnostic(cause, selection.run.where, remedy='Set "policy": "live-readonly".'))
    project, tried = bench.project, set()
    while runnable := _first_runnable(selection):
        place, requirement = runnable
        if place in tried:
            cause = f"`{requirement.call.tool}` gets other arguments in each replay, so no saved output can match"
            raise UsageError(Diagnostic(cause, selection.run.where, remedy="List what varies in its `ignore_args`."))
        tried.add(place)
        reference = project.config.tools[requirement.call.tool].call or ""
        taken = "\n".join([*bench.timeline.lines, *(f.document.text for r in selection.replays for f in r.fixtures)])
        output = NumberedMasker(project.redactor(), taken).mask(_run(project, reference, requirement))
        scope = "branch" if branch.trials > 1 or requirement.replay.variants else "replay"
        draft = Draft(output, scope=scope, provenance="live_readonly", author=author, metadata={"source": reference})
        saved(
            add_tool_fixture(selection, Target(requirement.replay, requirement.call, requirement.effect_class), draft)
        )
        selection = selection.again()
    return selection


def _first_runnable(selection: Selection) -> tuple[object, Requirement] | None:
    """With its place, which a replay that makes progress never comes to twice."""
    for replay in selection.replays:
        for requirement in replay.requirements if replay.status == "paused" else ():
            if not obstacle(selection.run.bench.project, requirement):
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


class _OnlyHarmless:
    """Stops a wrapped function that says it mutates, whatever the project file says of it or of its caller."""

    replays: ClassVar[bool] = False

    def __init__(self) -> None:
        self._refused: Tool | None = None

    def call(self, invocation: Invocation) -> Any:
        if invocation.tool.effect not in (*HARMLESS_CLASSES, "unknown"):
            self._refused = invocation.tool
            raise Paused(f"`{invocation.tool.name}` mutates")
        return invocation.run()

    async def call_async(self, invocation: Invocation) -> Any:
        return await self.call(invocation)

    def check(self, reference: str) -> None:
        if tool := self._refused:
            cause = f"`{reference}` leads to `{tool.name}`, of class `{tool.effect}`, and a mutating tool is never run"
            raise UserCodeError(Diagnostic(cause, remedy="Correct its `effect`, or add a tool fixture.")) from None


def _run(project: Project, reference: str, requirement: Requirement) -> Json:
    call, awaiter, guard = requirement.call, Awaiter(), _OnlyHarmless()
    function, args = project.callable_at(reference, "tools", call.tool, "call"), thaw(call.args)
    try:
        with Opened(guard):
            returned = awaiter.result(function(**args) if type(args) is dict else function(args))
    except (*USER_FAILURES, Paused, BaseExceptionGroup) as error:
        guard.check(reference)
        raise UserCodeError(user_failure(f"`{reference}`", error)) from error
    finally:
        awaiter.close()
    guard.check(reference)
    return to_json(returned, f"what `{reference}` returned", project.limits)
