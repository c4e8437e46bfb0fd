"""Answering the wrapped calls and the requests of an evaluator or a mapper. Only a tool of class `none` runs."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Final, NoReturn

from pytest_isplay.calls.answers import TIMEOUT, Answers, check_response
from pytest_isplay.calls.decoding import decoded
from pytest_isplay.calls.events import recorded_trace
from pytest_isplay.calls.exceptions import raise_recorded
from pytest_isplay.calls.http.call import CLIENTS, TIMED_OUT, HttpCall
from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.calls.http.responses import is_response
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.resolver import Fork, Resolver, Unanswered, choose_variant
from pytest_isplay.calls.run import Run
from pytest_isplay.calls.session import Paused
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.calls.tools import Call, Tools
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.project.branch_sidecar import AS_RECORDED
from pytest_isplay.project.config import Config
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.sandbox.access import Connect
from pytest_isplay.sandbox.scope import current_guard, pausing
from pytest_isplay.sandbox.user_code import users_line

STUB: Final = "stub"
"""The mark of a result that no tool gave."""
_NO_ANSWERS: Final = Answers({})


class UnansweredError(IsplayError):
    """A call has no answer, so the replay is paused."""


def stub_of(config: Config, tool: str) -> JsonObject | None:
    """Give the result that the project file has for every call of a tool."""
    if (settings := config.tools.get(tool)) is None or settings.stub is None:
        return None
    return {"status": "ok", "output": to_json(settings.stub, "`stub`"), STUB: True}


def table_of(project: Project, tool: str) -> str:
    """Spell the header of a tool's table in the project file."""
    prefix = "tool.isplay." if project.file.name == "pyproject.toml" else ""
    return f"[{prefix}tools.{_toml_key(tool)}]"


def _toml_key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else _toml(key)


def _toml(value: Json) -> str:
    """Spell a value on one line. TOML has no null, so an object leaves it out, and elsewhere it becomes `{}`."""
    if isinstance(value, dict):
        members = (f"{_toml_key(key)} = {_toml(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return "{}" if value is None or value is MISSING else one_line(value).replace("\x7f", "\\u007f")


class StandIns(Run):
    """A call gets its line's answer, or else the timeline's own result for it, a tool fixture, or its stub.

    A request is a call if its tool has an answer or a stub. With `takes_every_request`, as under the built-in
    evaluator, so is any other that the guard would stop. A world calls `begin_line` and `end_line` around each line.
    """

    replays: ClassVar[bool] = True
    is_live = False
    captures = CLIENTS | {"http"}

    def __init__(self, project: Project, timeline: Timeline | None, *, takes_every_request: bool = False) -> None:
        super().__init__(project.config)
        self._project, self._timeline = project, timeline or Timeline.of("", [])
        self.takes_every_request = takes_every_request
        self.on_unanswered: Callable[[str, Json, Diagnostic], None] | None = None
        """If it is set, a call with no answer fails and doesn't pause. It hears of the tool, that answer, and why."""
        self._answers = _NO_ANSWERS
        self._made: list[JsonObject] = []

    def begin_line(self, answers: JsonObject) -> None:
        """Take the `$answers` of the line that is about to run. Raises an InputError without a place."""
        with self._lock:
            self._answers, self._made = Answers(answers) if answers else _NO_ANSWERS, []

    def end_line(self, *, may_leave_answers: bool = False) -> list[JsonObject]:
        """Give the line's calls in order. Raises an InputError without a place if an answer is left over.

        Each has `tool`, `args` and `status`: a response's status code, "timeout", or else "ok" or "error". Call it
        once the line's threads have ended and the guard is checked, since a pause leaves answers over too.
        """
        with self._lock:
            answers, made, self._answers, self._made = self._answers, self._made, _NO_ANSWERS, []
        if not may_leave_answers:
            answers.check_used({call["tool"] for call in made})
        return made

    def takes(self, request: HttpRequest) -> bool:
        tool = request.tool
        if tool in self._answers or stub_of(self._project.config, tool):
            return True
        if not (self.takes_every_request or self._answers.misspelling_of(tool)):
            return False
        guard = current_guard()
        return guard is not None and not guard.policy.permits(Connect(request.address))

    @cached_property
    def _tools(self) -> Tools:
        return Tools(self._project.config.tools)

    @cached_property
    def _resolver(self) -> Resolver:
        project, timeline = self._project, self._timeline
        base = recorded_trace(timeline.observations, self._tools, project.kind_field)
        script = BranchScript(timeline, project.kind_field, AS_RECORDED, None)
        return Resolver(base, script, load_tool_fixtures(project), project.name, ReplayId(timeline.name))

    def call(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        return invocation.run() if self._tools.only_computes(invocation) else self._answer(invocation)

    async def call_async(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        return await invocation.run() if self._tools.only_computes(invocation) else self._answer(invocation)

    def _answer(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        call = self._resolver.call(invocation.tool.name, self._encoder.arguments(invocation))
        try:
            with self._lock:
                result = self._result(invocation, call)
                self._made.append({"tool": call.tool, "args": call.args, "status": _status(invocation, result)})
            if result.get("status") == TIMEOUT:
                raise invocation.timeout() if isinstance(invocation, HttpCall) else TimeoutError(TIMED_OUT)
            raise_recorded(invocation, result)
            return decoded(invocation.tool, result)
        except Unanswered as unanswered:
            self._pause(UnansweredError(self._needs(invocation, unanswered.requirement)))
        except Fork as fork:
            self._pause(InputError(choose_variant(fork)))
        except InputError as error:
            self._pause(error)

    def _result(self, invocation: Invocation, call: Call) -> JsonObject:
        if call.tool in self._answers:
            return _given(self._answers.take(call.tool))
        resolver = self._resolver
        if (exchange := resolver.pool.claim(call)) and "output" in (result := resolver.result_of(exchange)):
            return result
        try:
            return dict(resolver.stand_in(call).observation["payload"])
        except Unanswered as unanswered:
            if stub := stub_of(self._project.config, call.tool):
                if isinstance(invocation, HttpCall) and is_response(stub["output"]):
                    check_response(stub["output"], f"the stub of `{call.tool}`")
                return stub
            if self.on_unanswered is None:
                raise
            answer = {"status_code": 502} if isinstance(invocation, HttpCall) else TIMEOUT
            problem = self._needs(invocation, unanswered.requirement)
            self.on_unanswered(call.tool, answer, replace(problem, cause=f"`{call.tool}` has no stub, so it failed"))
            return _given(answer)

    def _needs(self, invocation: Invocation, requirement: Requirement) -> Diagnostic:
        tool, line = requirement.call.tool, users_line(self._project.root)
        problem = requirement.with_args_hash().problem()
        is_request, sample = isinstance(invocation, HttpCall), requirement.sample
        cause = f"the replay is paused: `{tool}` isn't {'sent' if is_request else 'run'}, and nothing answers this call"
        details = (*filter(None, [line]), *problem.details)
        if is_request and sample is MISSING:
            sample = {"status_code": 200, "json": {}}
        table = table_of(self._project, tool)
        remedy = f"Give it an answer in the project file:\n    {table}\n    stub = {_toml(sample)}\n"
        if misspelt := self._answers.misspelling_of(tool):
            remedy = f"This line's `$answers` has `{misspelt}`. Did you mean `{tool}`?\n{remedy}"
        if isinstance(invocation, HttpCall):
            address = one_line(str(invocation.request.address))
            remedy += f"Or answer it in this line's `$answers`. If tests may reach it, add {address} to `network`."
            return Diagnostic(cause, details=details, remedy=remedy)
        if requirement.effect_class == "unknown":
            remedy += 'If it only computes, give it `effect = "none"`, and it runs. '
        if not (self._project.root / self._timeline.name).is_file():
            return Diagnostic(cause, details=details, remedy=remedy.strip())
        remedy += "To answer only this call, save its output as output.json, and add a tool fixture:"
        return replace(problem, cause=cause, details=details, remedy=remedy)

    def _pause(self, error: IsplayError) -> NoReturn:
        __tracebackhide__ = True
        if guard := current_guard():  # So that it counts even if users' code catches everything.
            guard.fail(error)
        raise pausing(Paused(self._redactor.mask_text(error.diagnostics[0].cause))) from None


def _given(answer: Json) -> JsonObject:
    return {"status": TIMEOUT} if answer == TIMEOUT else {"status": "ok", "output": answer}


def _status(invocation: Invocation, result: JsonObject) -> Json:
    status = result.get("status", "ok")
    if not isinstance(invocation, HttpCall):
        return status
    response = invocation.response_in(result.get("output"))
    return response["status_code"] if is_response(response) else 200 if status == "ok" else status
