"""`isplay.record`. Once the block is entered, nothing that goes wrong here reaches the agent."""

import itertools
import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Self, cast

from pytest_isplay.agents.context import Opened, Within, current
from pytest_isplay.agents.encoding import message_of, unmarked
from pytest_isplay.agents.exceptions import described
from pytest_isplay.agents.run import Run, project_for
from pytest_isplay.agents.tape import Tape
from pytest_isplay.agents.tools import Invocation, Tool
from pytest_isplay.calls.events import CALL, RESULT
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError, Location
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.config import Config
from pytest_isplay.project.project import absolute


def record(path: str | os.PathLike[str], *, overwrite: bool = False) -> AbstractContextManager[Run]:
    """Write the block's wrapped calls, inputs and outputs to a new timeline as they happen, with secrets masked."""
    __tracebackhide__ = True
    if (session := current()) and session.replays:  # The code under replay records itself in production.
        return nullcontext(cast(Run, session))
    return Recording(path, overwrite)


class Recording(Run):
    replays: ClassVar[bool] = False

    def __init__(self, path: str | os.PathLike[str], overwrite: bool) -> None:
        self._where, self._numbers = Location(os.fspath(path)), itertools.count(1)
        self._tape: Tape | None = None
        self._block, self._closed = Opened(self), False
        super().__init__(Config())
        try:
            super().__init__(config := project_for(absolute(path)).config)
            self._tape = Tape(absolute(path), self._redactor, config.limits, overwrite)
        except (OSError, LoadError) as error:  # Without the project file, there is no telling what must be masked.
            self._give_up("nothing is recorded", error)

    def __enter__(self) -> Self:
        self._block.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._block.__exit__()
        if isinstance(error, Exception):
            self._emit(self._crash(error))
        with self._lock:
            self._closed = True
            try:
                if self._tape:
                    self._tape.finish()
            except Exception as failure:
                self._give_up("early lines may still hold a secret that later ones mask", failure)

    def call(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        # A replay won't run this body, so the wrapped calls inside it are no part of the timeline.
        with Within(None):
            call = self._called(invocation)
            try:
                value = invocation.run()
            except BaseException as error:
                self._raised(call, error)
                raise
            return self._returned(call, invocation.tool, value)

    async def call_async(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        with Within(None):
            call = self._called(invocation)
            try:
                value = await invocation.run()
            except BaseException as error:
                self._raised(call, error)
                raise
            return self._returned(call, invocation.tool, value)

    def _called(self, invocation: Invocation) -> JsonObject | None:
        if self._closed or self._tape is None:
            return None
        call = {"tool": invocation.tool.name, "args": self._encoder.arguments(invocation)}
        with self._lock:
            call["call_id"] = f"call-{next(self._numbers)}"
            self._write(CALL, call)
        return call

    def _returned(self, call: JsonObject | None, tool: Tool, value: Any) -> Any:
        if call:
            self._write(RESULT, call | {"status": "ok"} | self._encoder.result(tool, value))
        return value

    def _raised(self, call: JsonObject | None, error: BaseException) -> None:
        if call and isinstance(error, Exception):
            self._write(RESULT, call | {"status": "error", "output": described(error, self._encoder)})
        elif call and type(error).__name__ == "CancelledError":
            self._write(RESULT, call | {"status": "unknown", "cancelled": True})

    def _observe(self, observation: JsonObject, given: Any) -> Json:
        self._emit(observation)
        self.inputs.append(observation | {"payload": (payload := unmarked(observation["payload"], given))})
        return payload

    def _write(self, kind: str, payload: JsonObject) -> None:
        self._emit({self._kind_field: kind, "payload": payload})

    def _emit(self, observation: JsonObject) -> None:
        with self._lock:
            try:
                if self._tape:
                    self._tape.append(observation)
            except Exception as error:  # A timeline that ends early is still true, and one with a gap isn't.
                self._give_up("the recording ends early", error)

    def _give_up(self, consequence: str, error: Exception) -> None:
        self._tape = None
        if isinstance(error, IsplayError):
            self._complain(Diagnostic(consequence, self._where, details=(str(error),)))
        else:
            reason = getattr(error, "strerror", None) or message_of(error)
            remedy = "Check the folder's permissions and the free space."
            self._complain(Diagnostic(f"{consequence}: {reason}", self._where, remedy=remedy))
