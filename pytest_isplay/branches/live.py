"""Resuming live: the only place that ever runs a tool, and only a harmless one."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar

from pytest_isplay.agents.context import Opened, Paused
from pytest_isplay.agents.live import refuse_under_pytest
from pytest_isplay.agents.run import Run
from pytest_isplay.agents.tools import Invocation, Tool
from pytest_isplay.branches.authoring import Draft, Target, add_tool_fixture
from pytest_isplay.branches.bench import BranchRun
from pytest_isplay.branches.lookup import Selection
from pytest_isplay.calls.pool import has_mask
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.tools import Call, Tools
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, LoadError, Location, UsageError
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.model.values import Json, JsonObject, thaw
from pytest_isplay.project.config import Config
from pytest_isplay.project.project import Project
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.world.awaiting import Awaiter
from pytest_isplay.world.user_code import USER_FAILURES, UserCodeError, user_failure


def resume_live(selection: Selection, author: str | None, saved: Callable[[ToolFixtureFile], None]) -> Selection:
    """Run and save each call that may run, until the branch ends or needs one that may not."""
    branch, bench = selection.run.branch, selection.run.bench
    refuse_under_pytest()
    if not branch.name:
        remedy = "To run the agent on it again, with the model and harmless tools live:"
        command = ("isplay", "record", Location(bench.timeline.name))
        raise UsageError(Diagnostic("--live is for a branch, and this is a timeline", remedy=remedy, command=command))
    if branch.policy != "live-readonly":
        cause = f"--live needs the policy `live-readonly`, and `{branch.name}` has `{branch.policy}`"
        raise UsageError.of(cause, 'Set "policy": "live-readonly".', selection.run.where)
    project, tried = bench.project, set()
    while runnable := _first_runnable(selection):
        place, requirement = runnable
        if place in tried:
            cause = f"`{requirement.call.tool}` gets other arguments in each replay, so no saved output can match"
            raise UsageError.of(cause, "List what varies in its `ignore_args`.", selection.run.where)
        tried.add(place)
        reference = project.config.tools[requirement.call.tool].call or ""
        taken = "\n".join(
            [bench.timeline.whole_text, *(f.document.text for r in selection.replays for f in r.fixtures)]
        )
        result = NumberedMasker(project.redactor(), taken).mask(_run(selection.run, reference, requirement.call))
        scope = "branch" if branch.trials > 1 or requirement.replay.variants else "replay"
        draft = Draft(result, scope=scope, provenance="live_readonly", author=author, metadata={"source": reference})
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


class _OnlyHarmless(Run):
    """Stops a wrapped function that isn't known to be harmless, whatever the project file says of its caller."""

    replays: ClassVar[bool] = True  # So that no thread escapes it, and no `record` block replaces it.

    def __init__(self, config: Config, tools: Tools) -> None:
        super().__init__(config)
        self._tools, self._refused = tools, ""
        self._own: Any = None
        self._tool: Tool | None = None

    def result(self, name: str, function: Callable[..., Any], args: Json) -> JsonObject:
        """Call the function, and give the fields that a recording would have for what it returns."""
        self._own = getattr(function, "__wrapped__", None)
        with closing(Awaiter()) as awaiter:
            returned = awaiter.result(function(**args) if type(args) is dict else function(args))
        return self._encoder.result(self._tool or Tool(function, name, "unknown", None, None, None), returned)

    def call(self, invocation: Invocation) -> Any:
        tool = invocation.tool
        self._tools.declare(tool.name, tool.effect)
        effect_class, is_own = self._tools.effect_class(tool.name), tool.function is self._own
        if effect_class not in HARMLESS_CLASSES and not (is_own and effect_class == "unknown"):
            self._refused = f"`{tool.name}`, of class `{effect_class}`"
            raise Paused(f"`{tool.name}` may mutate")
        self._tool = tool if is_own else self._tool
        return invocation.run()

    async def call_async(self, invocation: Invocation) -> Any:
        return await self.call(invocation)

    def escapes(self, problem: Diagnostic) -> None:
        pass

    def check(self, reference: str) -> None:
        if self._refused:
            cause = f"`{reference}` leads to {self._refused}, and a mutating tool is never run"
            remedy = "If it only reads, say so in its `effect`. Otherwise add a tool fixture."
            raise UserCodeError.of(cause, remedy) from None

    def _observe(self, observation: JsonObject, given: Any) -> Json:
        self.inputs.append(observation)
        return observation["payload"]

    def _emit(self, observation: JsonObject) -> None:
        pass

    def _complain(self, problem: Diagnostic) -> None:
        self.complaints.append(problem)


def _run(run: BranchRun, reference: str, call: Call) -> JsonObject:
    project = run.bench.project
    guard = _OnlyHarmless(project.config, run.replays[0].trace.tools)
    try:
        with Opened(guard):  # Also around the import, which may call tools too.
            function = project.callable_at(reference, "tools", call.tool, "call")
            result = guard.result(call.tool, function, thaw(call.args))
    except LoadError:
        raise
    except (*USER_FAILURES, Paused, BaseExceptionGroup) as error:
        remedy = (
            f"It was called with {show(call.args)}, as keywords. Mend that or, to keep the error as the result, "
            "add a tool fixture with `--status error`."
        )
        raise UserCodeError(replace(user_failure(f"`{reference}`", error), remedy=remedy)) from error
    finally:
        guard.check(reference)
    if "output" not in result:
        raise UserCodeError(guard.complaints[-1])
    return result
