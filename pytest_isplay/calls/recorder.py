"""Running wrapped calls and noting them down. Nothing that goes wrong here reaches the agent."""

import itertools
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from pytest_isplay.calls.capture import CAPTURED, Capture, is_action
from pytest_isplay.calls.decoding import obstacle_to_replay
from pytest_isplay.calls.events import CALL, RESULT
from pytest_isplay.calls.exceptions import described
from pytest_isplay.calls.made import MadeCall
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.calls.run import Run
from pytest_isplay.calls.session import unguarded
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.values import Json, JsonObject, same
from pytest_isplay.project.config import Config
from pytest_isplay.sandbox.watchdog import current_task


@dataclass(eq=False)
class Begun:
    """A call whose result isn't written yet."""

    invocation: Invocation
    payload: JsonObject
    made: MadeCall
    lane: object
    failures: int = 0
    """How many attempts in a row have failed in a way that its client may retry."""
    last_failure: JsonObject = field(default_factory=dict)


class Recorder(Run, ABC):
    def __init__(self, config: Config, capture: Capture) -> None:
        super().__init__(config)
        self.captures, self._unmarked = capture.names, capture or None
        self._numbers = itertools.count(1)
        self._unread: dict[Begun, Any] = {}
        self._may_retry: dict[object, Begun] = {}
        self._checked: set[str] = set()
        self._is_over = False

    @abstractmethod
    def _write(self, observation: JsonObject, *, of_model: bool = False) -> None:
        """Write one observation. The caller holds the lock."""

    def _run(self, invocation: Invocation, call: Begun | None) -> Any:
        __tracebackhide__ = True
        # A replay won't run this body, so the wrapped calls inside it are no part of the timeline.
        with unguarded(self.inside):
            try:
                value = invocation.run()
            except BaseException as error:
                self._raised(call, error)
                raise
            return self._returned(call, value)

    async def _run_async(self, invocation: Invocation, call: Begun | None) -> Any:
        __tracebackhide__ = True
        with unguarded(self.inside):
            try:
                value = await invocation.run()
            except BaseException as error:
                self._raised(call, error)
                raise
            return self._returned(call, value)

    def _begin(self, invocation: Invocation, args: Json, call_id: Json = None) -> Begun:
        name, lane = invocation.tool.name, _lane()
        with self._lock:
            failed = self._may_retry.get(lane)
            is_retry = failed and invocation.attempt in ("again", "untold")
            if failed and is_retry and same([failed.made.tool, failed.made.args], [name, args]):
                failed.invocation = invocation
                return self._may_retry.pop(lane)
            self._accept_failure(lane)
            payload = {"tool": name, "args": args, "call_id": call_id or self._new_id()}
            self.calls.append(made := MadeCall(name, args))
            self._note(CALL, call := Begun(invocation, payload, made, lane), {})
            return call

    def _new_id(self) -> str:
        return f"call-{next(self._numbers)}"

    def _returned(self, call: Begun | None, value: Any) -> Any:
        if call:
            self._unread[call] = value
            call.invocation.follow(value, lambda: self._read(call))
        return value

    def _read(self, call: Begun) -> None:
        try:
            value = self._unread.pop(call)
        except KeyError:  # It was closed twice, or after the run.
            return
        invocation, tool = call.invocation, call.invocation.tool
        with unguarded(self.inside):
            result = self._encoder.result(tool, value)
            if tool.name not in self._checked:
                self._checked.add(tool.name)
                if problem := obstacle_to_replay(tool, value, result):
                    self._complain(problem)
        self._settle(call, {"status": "error" if invocation.is_failure(result.get("output")) else "ok"} | result)

    def _raised(self, call: Begun | None, error: BaseException) -> None:
        if call and isinstance(error, Exception):
            output = call.invocation.without_credentials(described(error, self._encoder))
            self._settle(call, {"status": "error", "output": output})
        elif call and type(error).__name__ == "CancelledError":
            self._settle(call, {"status": "unknown", "cancelled": True})

    def _settle(self, call: Begun, result: JsonObject) -> None:
        invocation = call.invocation
        is_transient = result["status"] == "error" and invocation.is_transient(result["output"])
        with self._lock:
            if is_transient and invocation.attempt != "only" and not self._is_over:
                self._accept_failure(call.lane)
                call.failures, call.last_failure, self._may_retry[call.lane] = call.failures + 1, result, call
            else:
                self._note(RESULT, call, result)

    def _accept_failure(self, lane: object) -> None:
        """Record a lane's last failure as its call's result, since no retry is coming.

        A client that a replay can't tell so makes each attempt again, and needs an answer.
        """
        if (call := self._may_retry.pop(lane, None)) is None:
            return
        invocation, result = call.invocation, call.last_failure
        self._note(RESULT, call, result)
        can_be_told = invocation.attempt != "untold" and invocation.is_failure(result["output"])
        for _ in range(0 if can_be_told else call.failures - 1):
            self._note(RESULT, self._begin(invocation, call.made.args), result)

    def _note(self, kind: str, call: Begun, fields: JsonObject) -> None:
        call.made.settle(fields)
        of_model = call.invocation.tool.effect == "model" or call.made.tool == MODEL
        self._write(self._marked({self._kind_field: kind, "payload": call.payload | fields}), of_model=of_model)

    def _marked(self, observation: JsonObject) -> JsonObject:
        if self._unmarked and is_action(observation, self._kind_field):
            observation, self._unmarked = observation | {CAPTURED: self._unmarked.as_json()}, None
        return observation

    def _emit(self, observation: JsonObject) -> None:
        with self._lock:
            self._accept_failure(_lane())
            self._write(self._marked(observation))

    def end(self) -> None:
        """Take no more calls. A stream that is still open is recorded as far as it was read."""
        self._is_over = True
        for call in list(self._unread):
            self._read(call)
        with self._lock:
            for lane in list(self._may_retry):
                self._accept_failure(lane)


def _lane() -> object:
    return current_task() or threading.current_thread()
