"""Answering the wrapped calls of an evaluator or a mapper. Only a tool of class `none` runs."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Final, NoReturn

from pytest_isplay.calls.decoding import decoded
from pytest_isplay.calls.events import recorded_trace
from pytest_isplay.calls.exceptions import raise_recorded
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.interventions import Script
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.resolver import Fork, Resolver, Unanswered, choose_variant
from pytest_isplay.calls.run import Run
from pytest_isplay.calls.session import Paused
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.calls.tools import Call, Tools
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.canonical import show
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import MISSING, JsonObject
from pytest_isplay.project.branch_sidecar import AS_RECORDED
from pytest_isplay.project.config import Config
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.sandbox.scope import current_guard
from pytest_isplay.sandbox.user_code import users_line

STUB: Final = "stub"
"""The mark of a result that no tool gave."""


class UnansweredError(IsplayError):
    """A call has no answer, so the replay is paused."""


def stub_of(config: Config, tool: str) -> JsonObject | None:
    """Give the result that the project file has for every call of a tool."""
    if (settings := config.tools.get(tool)) is None or settings.stub is None:
        return None
    return {"status": "ok", "output": to_json(settings.stub, "`stub`"), STUB: True}


def table_of(tool: str) -> str:
    """Spell the header of a tool's table in the project file."""
    return f"[tools.{tool if tool.isascii() and tool.isidentifier() else one_line(tool)}]"


class StandIns(Run):
    """A call gets the timeline's own result for it, or else a tool fixture, or else its stub."""

    replays: ClassVar[bool] = True
    is_live = False

    def __init__(self, project: Project, timeline: Timeline | None) -> None:
        super().__init__(project.config)
        self._project, self._timeline = project, timeline or Timeline.of("", [])

    @cached_property
    def _tools(self) -> Tools:
        return Tools(self._project.config.tools)

    @cached_property
    def _resolver(self) -> Resolver:
        project, timeline = self._project, self._timeline
        base = recorded_trace(timeline.observations, self._tools, project.kind_field)
        script = Script(timeline, project.kind_field, AS_RECORDED, None)
        return Resolver(base, script, load_tool_fixtures(project), project.name, ReplayId(timeline.name))

    def call(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        return invocation.run() if self._runs(invocation) else self._answer(invocation)

    async def call_async(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        return await invocation.run() if self._runs(invocation) else self._answer(invocation)

    def _runs(self, invocation: Invocation) -> bool:
        self._tools.declare(invocation.tool.name, invocation.tool.effect)
        return (
            invocation.tool.effect in ("none", "unknown") and self._tools.effect_class(invocation.tool.name) == "none"
        )

    def _answer(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        call = self._tools.call(invocation.tool.name, self._encoder.arguments(invocation))
        try:
            with self._lock:
                result = self._result(call)
            raise_recorded(invocation, result)
            return decoded(invocation.tool, result)
        except Unanswered as unanswered:
            self._pause(UnansweredError(self._needs(unanswered.requirement)))
        except Fork as fork:
            self._pause(InputError(choose_variant(fork)))
        except InputError as error:
            self._pause(error)

    def _result(self, call: Call) -> JsonObject:
        resolver = self._resolver
        if (exchange := resolver.pool.claim(call)) and "output" in (result := resolver.result_of(exchange)):
            return result
        try:
            return dict(resolver.stand_in(call).observation["payload"])
        except Unanswered:
            if stub := stub_of(self._project.config, call.tool):
                return stub
            raise

    def _needs(self, requirement: Requirement) -> Diagnostic:
        tool, line = requirement.call.tool, users_line(self._project.root)
        problem = requirement.with_args_hash().problem()
        cause = f"the replay is paused: `{tool}` isn't run, and nothing answers this call"
        sample = "..." if requirement.sample is MISSING else show(requirement.sample)
        remedy = f"Give it an answer in the project file:\n    {table_of(tool)}\n    stub = {sample}\n"
        if requirement.effect_class == "unknown":
            remedy += 'If it only computes, give it `effect = "none"`, and it runs. '
        details = (*filter(None, [line]), *problem.details)
        if not (self._project.root / self._timeline.name).is_file():
            return Diagnostic(cause, details=details, remedy=remedy.strip())
        remedy += "To answer only this call, save its output as output.json, and add a tool fixture:"
        return replace(problem, cause=cause, details=details, remedy=remedy)

    def _pause(self, error: IsplayError) -> NoReturn:
        __tracebackhide__ = True
        if guard := current_guard():  # So that it counts even if users' code catches everything.
            guard.fail(error)
        raise Paused(self._redactor.mask_text(error.diagnostics[0].cause))
