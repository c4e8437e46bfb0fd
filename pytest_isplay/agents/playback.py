"""Answering an agent's calls in a replay. Of wrapped functions, only those of class `none` run here."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Final, NoReturn

from pytest_isplay.agents.computing import Computing
from pytest_isplay.agents.inputs import Inputs
from pytest_isplay.agents.ordering import Action, Earlier
from pytest_isplay.agents.parts import Outputs, Parts, lasting
from pytest_isplay.calls.capture import Capture
from pytest_isplay.calls.decoding import decoded
from pytest_isplay.calls.encoding import unmarked
from pytest_isplay.calls.events import CALL, RESULT, Exchange, Line
from pytest_isplay.calls.exceptions import described, raise_recorded
from pytest_isplay.calls.made import MadeCall
from pytest_isplay.calls.pool import fits_masks, has_mask
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.resolver import Fork, Resolver, Unanswered, choose_variant
from pytest_isplay.calls.result import step_limit
from pytest_isplay.calls.run import CRASH, REPLY, Run
from pytest_isplay.calls.session import Paused
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.values import Json, JsonObject, thaw
from pytest_isplay.project.config import Config
from pytest_isplay.sandbox.scope import Scope, Within, current_guard, pausing
from pytest_isplay.sandbox.watchdog import current_task
from pytest_isplay.world.base import kind_of, payload_of

_POLL_SECONDS: Final = 0.002
_PATIENCE: Final = 100
"""Polls without progress, after which the call that is waited for is taken not to be coming."""


@dataclass
class Stop:
    """Why the agent wasn't let go on. With only a `problem`, it reached a call that stays open."""

    problem: Diagnostic
    requirement: Requirement | None = None
    errors: list[Diagnostic] = field(default_factory=list)
    fork: Fork | None = None
    out_of_steps: bool = False
    raised: Paused | None = None


class Playback(Run):
    replays: ClassVar[bool] = True
    is_live = False

    def __init__(self, parts: Parts, resolver: Resolver, config: Config, capture: Capture) -> None:
        super().__init__(config)
        self.captures = capture.names
        self.inputs = Inputs(parts.inputs(), self._take)
        self.inside = Computing(config, parts.base.tools, self._refuse)
        self.actions: list[Action] = []
        self._all, self._lanes = Earlier(), defaultdict[object, Earlier](Earlier)
        self.stop: Stop | None = None
        self.is_over = False
        self._parts, self._resolver, self._hang_seconds = parts, resolver, config.limits.hang_seconds
        self._unobserved, base = parts.inputs_by_kind(), parts.base
        self._unrepeated = Outputs((head, base.events[head - 1].name, base.payload(head)) for head in parts.outputs)
        self._delivered: set[Exchange] = set()
        self._steps_left = step_limit(parts.script.branch, parts.base) + parts.script.branch.checkpoint
        self._thread = threading.current_thread()
        self._first_action, self._last_input = min(parts.actions, default=0), 0
        # A live run has laid a chat out in turns, even if the agent read all of its inputs at once. So does a branch.
        only_patches = {applied.action for applied in parts.script.applied} == {"patch"}
        self._turns = deque(parts.later_turns() if only_patches and capture.seed is not None else ())

    def call(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        exchange, action = self._answer(invocation)
        if action.computes:
            with Within(Scope(current_guard(), self.inside)):
                try:
                    value = invocation.run()
                except Exception as error:
                    self._compare(exchange, action, {"status": "error", "output": described(error, self._encoder)})
                    raise
            self._compare(exchange, action, {"status": "ok"} | self._encoder.result(invocation.tool, value))
            return value
        for seconds in self._turn(exchange):
            time.sleep(seconds)
        return self._outcome(invocation, action)

    async def call_async(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        exchange, action = self._answer(invocation)
        if action.computes:
            with Within(Scope(current_guard(), self.inside)):
                try:
                    value = await invocation.run()
                except Exception as error:
                    self._compare(exchange, action, {"status": "error", "output": described(error, self._encoder)})
                    raise
            self._compare(exchange, action, {"status": "ok"} | self._encoder.result(invocation.tool, value))
            return value
        if current_task():
            import asyncio

            await asyncio.sleep(0)  # Calls that were started together are all made before one returns.
            for seconds in self._turn(exchange):
                await asyncio.sleep(seconds)
            if self._result(action).get("cancelled") is True:  # The agent's own timeout, or the like, ends this.
                await asyncio.sleep(self._hang_seconds)
        return self._outcome(invocation, action)

    def _answer(self, invocation: Invocation) -> tuple[Exchange | None, Action]:
        __tracebackhide__ = True
        tool, tools = invocation.tool, self._parts.base.tools
        args = self._encoder.arguments(invocation)
        with self._lock:
            call = self._resolver.call(tool.name, args)
            made = Line({self._kind_field: CALL, "payload": {"tool": call.tool, "args": call.args}})
            tools.declare(tool.name, tool.effect)
            with self._doing(f"{CALL}:{call.tool}", made, tools.effect_class(call.tool) == "model") as action:
                action.call = call
                self.calls.append(entry := MadeCall(call.tool, call.args))
                computes = tools.only_computes(invocation) and not has_mask(call.args)
                if exchange := self._resolver.pool.claim(call):
                    action.call = exchange.call
                    # The recorded lines stand for it, so that what they mask stays masked.
                    answers = (self._resolver.recorded(head, exchange, exchange.call) for head in exchange.results)
                    action.lines = self._recorded_call(exchange)
                    action.heads = [exchange.head] if exchange.made_by else []
                    for line in filter(None, answers):
                        action.lines.append(line)
                        action.heads.append(line.base_head or exchange.head)
                    if not action.lines:
                        action.lines = [made]
                    computes = computes and not self._resolver.is_edited(exchange)
                else:
                    try:
                        action.lines.append(self._resolver.stand_in(call))
                        computes = False
                    except Unanswered:
                        if not computes:
                            raise
                action.computes = entry if computes else None
                entry.settle(self._result(action))
        return exchange, action

    def _compare(self, exchange: Exchange | None, action: Action, result: JsonObject) -> None:
        """Put what a body gave in the place of its recorded result, unless the two agree."""
        assert action.call is not None
        assert action.computes is not None
        with self._lock:
            self._delivered.update(filter(None, [exchange]))
            action.computes.settle(result)
            if recorded := self._result(action):
                if fits_masks(_gist(recorded), _gist(result)):
                    return
                action.lines.pop()
            payload = {"tool": action.call.tool, "args": action.call.args, "call_id": action.call.call_id}
            action.lines.append(Line({self._kind_field: RESULT, "payload": payload | result}))

    def _refuse(self, problem: Diagnostic) -> NoReturn:
        raise self._paused(Stop(problem, errors=[problem]))

    def _take(self, head: int) -> None:
        """Note that an input happens now, so that the agent's actions stand on the right side of it."""
        if head < self._first_action:  # Inputs that stand at the top don't say when they came.
            return
        # Between tasks the order is partly chance, which mustn't fail a run that repeats its recording.
        is_branch, lane = bool(self._parts.script.applied), self._lane()
        with self._lock:
            if is_branch:
                self._all.come_before(head)
            elif lane in self._lanes:
                self._lanes[lane].come_before(head)
            if is_branch and self.actions:
                self._last_input = max(self._last_input, head)

    def _lane(self) -> object:
        return current_task() or (self._thread if threading.current_thread() is self._thread else None)

    def escapes(self, problem: Diagnostic) -> None:
        if self.captures:
            self._refuse(problem)

    def _recorded_call(self, exchange: Exchange) -> list[Line]:
        return [self._parts.base.lines[exchange.head - 1]] if exchange.made_by else []

    @contextmanager
    def _doing(self, name: str, line: Line, leads: bool) -> Iterator[Action]:
        __tracebackhide__ = True
        if self.is_over:
            raise self.pause(f"the replay that started this thread or task has ended, so its `{name}` has no answer")
        if self.stop:
            raise self._paused(self.stop)
        if self._steps_left <= 0:
            remedy = "If the agent isn't going round in circles, raise the branch's `max_steps`."
            raise self._paused(Stop(Diagnostic("`max_steps` ran out", remedy=remedy), out_of_steps=True))
        lane = self._lane()
        action = Action(name, [line], lane=lane, leads=leads or lane is self._thread, after=self._last_input)
        self.actions.append(action)
        self._all.add(action)
        if lane:
            self._lanes[lane].add(action)
        try:
            yield action
        except Unanswered as unanswered:
            # Among worker threads, the next replay may pause at another call first.
            needed = unanswered.requirement if action.lane else unanswered.requirement.with_args_hash()
            stop = Stop(needed.problem(), requirement=needed)
        except Fork as fork:
            stop = Stop(choose_variant(fork), fork=fork)
        except InputError as error:
            stop = Stop(error.diagnostics[0], errors=list(error.diagnostics))
        else:
            self._steps_left -= len(action.lines)
            return
        raise self._paused(stop) from None  # What led to it holds the arguments, unmasked.

    def _paused(self, stop: Stop) -> Paused:
        with self._lock:
            self.stop = self.stop or stop
            paused = self.pause(self._redactor.mask_text(self.stop.problem.cause))
            self.stop.raised = self.stop.raised or paused
        return pausing(paused)

    def _turn(self, exchange: Exchange | None) -> Iterator[float]:
        """Pauses that let parallel calls finish in the recorded order, on which the agent's next step may depend."""
        if exchange is None:
            return
        try:
            if earlier := self._parts.overtaken_by(exchange):
                idle = progress = 0
                while earlier not in self._delivered and idle < _PATIENCE and not self.stop:
                    yield _POLL_SECONDS
                    latest = len(self._delivered) + len(self.actions)
                    idle, progress = (idle + 1 if latest == progress else 0), latest
                yield _POLL_SECONDS
        finally:
            self._delivered.add(exchange)

    def _result(self, action: Action) -> JsonObject:
        last = action.lines[-1].observation
        payload = {} if kind_of(last, self._kind_field) == CALL else payload_of(last, self._kind_field)
        return payload if type(payload) is dict else {"output": payload}

    def _outcome(self, invocation: Invocation, action: Action) -> Any:
        __tracebackhide__ = True
        result, where = self._result(action), self._where(action.lines[-1])
        if not result or result.get("cancelled") is True:
            cause = f"this call of `{invocation.tool.name}` stays open: it has no result"
            remedy = "The recording was cut short or the call cancelled, or a branch drops the result."
            raise self._paused(Stop(Diagnostic(cause, where, remedy=remedy)))
        raise_recorded(invocation, result)
        try:
            return decoded(invocation.tool, result)
        except InputError as error:
            problem = error.at(where).diagnostics[0]
            raise self._paused(Stop(problem, errors=[problem])) from None

    def _where(self, line: Line) -> Location:
        if line.fixture:
            return line.fixture.document.locate('"output"')
        return self._parts.script.base.where(line.base_head or 0)

    def _observe(self, observation: JsonObject, given: Any) -> Json:
        __tracebackhide__ = True
        kind = kind_of(observation, self._kind_field)
        with self._lock:
            if self._unobserved[kind]:
                self._take(head := self._unobserved[kind].popleft())
                line = self._parts.script.line(head)
                return line and unmarked(thaw(payload_of(line.observation, self._kind_field)), given)
            with self._doing(kind, Line(observation), leads=True):
                self.inputs.append(thaw(observation))
        return unmarked(thaw(observation["payload"]), given)

    def _emit(self, observation: JsonObject) -> None:
        __tracebackhide__ = True
        with (
            self._lock,
            self._doing(kind_of(observation, self._kind_field), Line(thaw(observation)), leads=True) as action,
        ):
            if head := self._unrepeated.claim(action.name, observation["payload"]):
                action.lines, action.heads = [self._parts.base.lines[head - 1]], [head]
            if action.name == REPLY and self._turns:
                self._all.come_before(self._turns.popleft())

    def end(self, error: BaseException | None) -> bool:
        """Takes what the agent raised. Returns whether that is a failure, rather than how the recording ended too."""
        with self._lock:
            expected = error is None or self.stop is not None
            if error and not expected and self._unrepeated.peek(CRASH, (crash := self._crash(error))["payload"]):
                self._steps_left, expected = 1, True
                self._emit(crash)
            self.is_over = True
        return not expected


def _gist(result: JsonObject) -> Json:
    """Give what is compared of a computed result: its output, or the type and the message of its exception."""
    output = result.get("output")
    return [result.get("status", "ok"), lasting(output) if result.get("status") == "error" else output]
