"""A run of the agent in which the model and harmless tools are real. Nothing that mutates runs, unless it is named."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn

from pytest_isplay.agents.inputs import Inputs
from pytest_isplay.agents.parts import Parts
from pytest_isplay.agents.rerun import call_agent
from pytest_isplay.calls.capture import Capture
from pytest_isplay.calls.decoding import decoded
from pytest_isplay.calls.encoding import unmarked
from pytest_isplay.calls.events import CALL, HINTS, RESULT
from pytest_isplay.calls.exceptions import raise_recorded
from pytest_isplay.calls.pool import has_mask, masked_like
from pytest_isplay.calls.recorder import Begun, Recorder
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.calls.resolver import Unanswered
from pytest_isplay.calls.result import step_limit
from pytest_isplay.calls.session import Paused
from pytest_isplay.calls.stand_ins import STUB
from pytest_isplay.calls.tools import Call, Tools
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.harness import door
from pytest_isplay.harness.conditions import conditions_for
from pytest_isplay.live.harmless import HarmlessOnly
from pytest_isplay.live.sources import Answer, LivePlan, Sources
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, InputError, LoadError, Location, UsageError
from pytest_isplay.model.values import Json, JsonObject, thaw
from pytest_isplay.project.project import Project, Role
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.sandbox.background import BackgroundError
from pytest_isplay.sandbox.guard import StoppedError
from pytest_isplay.sandbox.scope import pausing, wait_for_background
from pytest_isplay.sandbox.user_code import user_failure
from pytest_isplay.world.base import kind_of, payload_of


def refuse_under_pytest() -> None:
    if "PYTEST_CURRENT_TEST" in os.environ or "PYTEST_VERSION" in os.environ:  # Child processes inherit these.
        raise UsageError.of("nothing runs live under pytest", "Run this command from a shell.")


@dataclass
class Noted:
    """A line of the new run."""

    observation: JsonObject
    old_head: int | None = None
    of_model: bool = False


class LiveRun(Recorder):
    replays: ClassVar[bool] = True  # So that no thread escapes it, and no `record` block replaces it.

    def __init__(
        self, project: Project, parts: Parts, fixtures: Sequence[ToolFixtureFile], capture: Capture, plan: LivePlan
    ) -> None:
        super().__init__(project.config, capture)
        self.read_at: dict[int, int] = {}
        """For the head of each input that was read from `inputs`, how many lines the run had by then."""
        self.inputs = Inputs(parts.inputs(), lambda head: self.read_at.update({head: len(self.lines)}))
        self.tools: Tools = parts.base.tools
        self.inside = HarmlessOnly(project.config, self.tools, self._refuse_inside, plan.named)
        self.lines: list[Noted] = []
        self.answers: dict[str, Answer] = {}
        """By call id."""
        self.problems: list[Diagnostic] = []
        self.needed: Call | None = None
        """The call at which it paused."""
        self.project, self.parts, self.capture, self._plan = project, parts, capture, plan
        self._where, self._sources = Location(parts.script.base.name), Sources(project, parts, fixtures, plan)
        self._unobserved = [head for head in range(1, len(parts.base.lines) + 1) if parts.is_input(head)]
        self._steps = step_limit(parts.script.branch, parts.base)

    def drive(self) -> None:
        """Run the agent. It raises only a LoadError, and all else is among the `problems`."""
        refuse_under_pytest()
        project, raised = self.project, None
        conditions = conditions_for(project, self, self.capture.clock)
        try:
            handle = door.imported(project, conditions, project.config.agent or "", "agent")
            self._refuse_fixtures()
            with door.open(project, "agent", conditions) as opened:
                try:
                    raised = call_agent(handle, self, opened.fixtures)
                    wait_for_background()
                finally:
                    self.end()
        except Paused as paused:
            raised = paused
        except (StoppedError, BackgroundError) as error:
            self.problems[:0] = error.at(self._where).diagnostics
        if raised and not self.problems:
            failure = user_failure(f"`{self.project.config.agent}`", raised)
            self.problems.append(replace(failure, where=self._where))
        self.check_results()

    def check_results(self) -> None:
        """Note what makes the run unfit to keep, though the agent went on: it may make light of a wrong key."""
        for result, answer in self.results():
            if self.problems:
                return
            is_models = self.tools.effect_class(result["tool"]) == "model"
            if is_models and answer.source == "live" and result["status"] == "error":
                cause, details = "the model answered with an error", (show(result["output"]),)
                self.problems.append(Diagnostic(cause, self._where, details=details, remedy="Try again."))
            elif "unrecorded" in result:
                self.problems += InputError(*self.complaints).at(self._where).diagnostics

    def _refuse_fixtures(self) -> None:
        project = self.project
        roles: tuple[Role, ...] = ("agent", "evaluator") if project.config.evaluator else ("agent",)
        for role in roles:
            if names := project.fixture_names(role):
                cause = f"the {role} takes the pytest fixture `{names[0]}`, and nothing runs live under pytest"
                raise LoadError.of(cause, "Give that parameter a default.", project.setting(role))

    def _refuse_inside(self, tool: str) -> NoReturn:
        self.stop(Diagnostic(f"a harmless tool calls {tool}", remedy="Correct the `effect` of one of the two."))

    def call(self, invocation: Invocation) -> Any:
        begun, answer = self._answer(invocation)
        return self._run(invocation, begun) if answer.source == "live" else self._given(begun, answer)

    async def call_async(self, invocation: Invocation) -> Any:
        begun, answer = self._answer(invocation)
        return await self._run_async(invocation, begun) if answer.source == "live" else self._given(begun, answer)

    def _answer(self, invocation: Invocation) -> tuple[Begun, Answer]:
        tool = invocation.tool
        if tool.name == MODEL and (edit := self._plan.edit_request):
            invocation.edit_json(lambda body: edit(body, self.calls))
        args = self._encoder.arguments(invocation)
        with self._lock:
            call = self._sources.resolver.call(tool.name, args)
            if self.problems or self._is_over:
                raise self.pause("this run has ended")
            if len(self.lines) > self._steps:
                remedy = "The agent may be going round in circles. If not, record this run with `isplay.record`."
                self.stop(Diagnostic(f"the run was stopped after {self._steps:,} lines", remedy=remedy))
            self.tools.declare(tool.name, tool.effect)
            answer = self._source(invocation, call)
            old = answer.exchange.call if answer.exchange else self._counterpart(call)
            # What the old recording masks stays masked, and its call ids stay, for the branches that pin them.
            args = masked_like(old.args, call.args) if old and has_mask(old.args) else call.args
            kept_id = old.call_id if old and answer.exchange and type(old.call_id) is str else None
            begun = self._begin(invocation, args, None if kept_id in self.answers else kept_id)
            self.answers[begun.payload["call_id"]] = answer
            return begun, answer

    def _counterpart(self, call: Call) -> Call | None:
        old = (exchange.call for exchange in self.parts.base.calls() if exchange.call.tool == call.tool)
        return next(itertools.islice(old, sum(made.tool == call.tool for made in self.calls), None), None)

    def _source(self, invocation: Invocation, call: Call) -> Answer:
        try:
            return self._sources.answer(invocation, call)
        except InputError as error:
            self.stop(*error.diagnostics)
        except Unanswered as unanswered:
            self.needed = call
            self.stop(self._sources.needs(unanswered.requirement))

    def _given(self, begun: Begun, answer: Answer) -> Any:
        result = {key: answer.result[key] for key in ("status", "output", *HINTS, STUB) if key in answer.result}
        with self._lock:
            self._note(RESULT, begun, {"status": "ok"} | result)
        raise_recorded(begun.invocation, result)
        try:
            return decoded(begun.invocation.tool, result)
        except InputError as error:
            self.stop(*error.diagnostics)

    def escapes(self, problem: Diagnostic) -> None:
        self.stop(problem)

    def stop(self, *problems: Diagnostic) -> NoReturn:
        self.problems = self.problems or [*InputError(*problems).at(self._where).diagnostics]
        raise pausing(self.pause(self._redactor.mask_text(problems[0].cause))) from None

    def _new_id(self) -> str:
        old = (exchange.call for exchange in self.parts.base.calls())
        asks_anew = "model" in self._plan.anew
        kept = [call.call_id for call in old if not (asks_anew and self.tools.effect_class(call.tool) == "model")]
        while (call_id := super()._new_id()) in kept or call_id in self.answers:
            pass
        return call_id

    def _observe(self, observation: JsonObject, given: Any) -> Json:
        base, kind = self.parts.base, kind_of(observation, self._kind_field)
        with self._lock:
            head = next((head for head in self._unobserved if base.events[head - 1].name == kind), None)
            if head and (line := self.parts.script.line(head)):
                self._unobserved.remove(head)
                self.lines.append(Noted(observation := line.observation, head))
            else:
                self._emit(observation)
                self.inputs.append(thaw(observation))
        return unmarked(thaw(payload_of(observation, self._kind_field)), given)

    def _write(self, observation: JsonObject, *, of_model: bool = False) -> None:
        self.lines.append(Noted(observation, of_model=of_model))

    def results(self) -> Iterator[tuple[JsonObject, Answer]]:
        """Yield the payload of each new result, with its answer."""
        for line in self.lines:
            if not line.old_head and kind_of(line.observation, self._kind_field) == RESULT:
                payload = line.observation["payload"]
                if answer := self.answers.get(payload.get("call_id")):
                    yield payload, answer

    def old_head_of(self, line: Noted) -> int | None:
        """Return a line's head in the old recording, also for a call or a result that the old recording has too."""
        kind = kind_of(line.observation, self._kind_field)
        if line.old_head or kind not in (CALL, RESULT):
            return line.old_head
        answer = self.answers.get(line.observation["payload"].get("call_id"))
        if answer is None or answer.exchange is None:
            return None
        return answer.exchange.head if kind == CALL else next(reversed(answer.exchange.results), None)
