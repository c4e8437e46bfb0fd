"""`isplay.record`. Once the block is entered, nothing that goes wrong here reaches the agent."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import Any, ClassVar, Self, cast

from pytest_isplay.calls.capture import CAPTURABLE, CAPTURING, Capture
from pytest_isplay.calls.encoding import message_of
from pytest_isplay.calls.recorder import Begun, Recorder
from pytest_isplay.calls.run import Run, project_for
from pytest_isplay.calls.session import bystanders, current, inherited, unguarded
from pytest_isplay.calls.tape import Tape
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError, Location, UsageError, nearest
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.config import Config
from pytest_isplay.project.layout import absolute
from pytest_isplay.sandbox.access import Access, Connect
from pytest_isplay.sandbox.addresses import Address, allows
from pytest_isplay.sandbox.audit import install
from pytest_isplay.sandbox.clock import now
from pytest_isplay.sandbox.scope import listeners
from pytest_isplay.sandbox.threads import THREADS
from pytest_isplay.sandbox.user_code import users_line

_warned_of: set[str] = set()
"""A server makes such calls all day, for the requests that it doesn't record, so each tool is named once."""


def record(
    path: str | os.PathLike[str], *, overwrite: bool = False, capture: Iterable[str] | None = None
) -> AbstractContextManager[Run]:
    """Write the block's wrapped calls, inputs and outputs to a new timeline as they happen, with secrets masked.

    `capture` may hold "http" and "mcp", whose requests then count as calls. By default it is the project's, or both.
    """
    __tracebackhide__ = True
    what = None if capture is None else frozenset([capture] if isinstance(capture, str) else capture)
    for name in sorted((what or set()) - set(CAPTURABLE)):
        raise UsageError.of(f"`{name}` can't be captured", nearest(str(name), CAPTURABLE))
    if (session := current()) and session.replays:  # The code under replay records itself in production.
        return nullcontext(cast(Run, session))
    return Recording(path, overwrite, what)


class _Bystander(Run):
    """Lets a call through that a recording can't claim: it may as well be another request's."""

    replays: ClassVar[bool] = False

    def __init__(self, captures: frozenset[str]) -> None:
        super().__init__(Config())
        self.captures = captures
        self.missed: set[str] = set()

    def takes(self, request: Any) -> bool:
        if not (request.is_telemetry or request.carries_mcp):
            self.missed.add(request.tool)
        return False

    def call(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        self.missed.add(invocation.tool.name)
        with unguarded(None):
            return invocation.run()

    async def call_async(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        self.missed.add(invocation.tool.name)
        with unguarded(None):
            return await invocation.run()


class Recording(Recorder):
    replays: ClassVar[bool] = False

    def __init__(self, path: str | os.PathLike[str], overwrite: bool, what: frozenset[str] | None = None) -> None:
        self._where = Location(os.fspath(path))
        self._tape: Tape | None = None
        self._block = ExitStack()
        self._uncaptured: dict[Address, str] = {}
        super().__init__(Config(), Capture())
        try:
            self._project = project = project_for(absolute(path))
            super().__init__(
                project.config, Capture(frozenset(project.config.capture) if what is None else what, now())
            )
            self._tape = Tape(absolute(path), self._redactor, project.limits, overwrite)
        except (OSError, ImportError, LoadError) as error:  # Without the project file, what to mask isn't known.
            self.captures = frozenset()
            self._give_up("nothing is recorded", error)

    def __enter__(self) -> Self:
        self._block.enter_context(THREADS)
        if self.captures:
            self._block.enter_context(CAPTURING)
            install()
            listeners.append(self._hear)
            self._block.callback(listeners.remove, self._hear)
        self._bystander = _Bystander(self.captures)
        bystanders.append(self._bystander)
        self._block.callback(bystanders.remove, self._bystander)
        self._block.enter_context(unguarded(self))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._block.close()
        self.end()
        if isinstance(error, Exception):
            self._emit(self._crash(error))
        with self._lock:
            try:
                if self._tape:
                    self._tape.finish()
            except Exception as failure:
                self._give_up("early lines may still hold a secret that later ones mask", failure)
        self._warn_of_connections()
        self._warn_of_missed_calls()

    def call(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        return self._run(invocation, self._called(invocation))

    async def call_async(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        return await self._run_async(invocation, self._called(invocation))

    def _called(self, invocation: Invocation) -> Begun | None:
        if self._is_over or self._tape is None:
            return None
        with unguarded(None):
            return self._begin(invocation, self._encoder.arguments(invocation))

    def _observe(self, observation: JsonObject, given: Any) -> Json:
        self._emit(observation)
        return super()._observe(observation, given)

    def _write(self, observation: JsonObject, *, of_model: bool = False) -> None:
        try:
            if self._tape:
                self._tape.append(observation, of_model=of_model, shorten=of_model and bool(self.captures))
        except Exception as error:  # A timeline that ends early is still true, and one with a gap isn't.
            self._give_up("the recording ends early", error)

    def escapes(self, problem: Diagnostic) -> None:
        if self.captures:
            self._complain(problem)

    def _hear(self, access: Access) -> None:
        """Note a connection that is made outside any call. It is reported later, since logging may be what connects."""
        if isinstance(access, Connect) and inherited() is self and access.address not in self._uncaptured:
            with suppress(Exception):
                self._uncaptured[access.address] = users_line(self._project.root)

    def _warn_of_connections(self) -> None:
        remedy = "Wrap the function that makes it in `@isplay.tool` or, if tests may reach it, list it under `network`."
        first = {line: address for address, line in reversed(self._uncaptured.copy().items())}  # A name, then its IP.
        for line, address in reversed(first.items()):
            if not allows(self._project.allow.network, address):
                cause = f"a connection to {address} wasn't captured, so a replay will fail there"
                self._complain(Diagnostic(cause, self._where, details=(line,) if line else (), remedy=remedy))

    def _warn_of_missed_calls(self) -> None:
        remedy = "If it is part of this run, give that work the block's context: `contextvars.copy_context().run`."
        for tool in sorted(self._bystander.missed - _warned_of):
            _warned_of.add(tool)
            cause = f"a call of `{tool}` isn't recorded: it came from a thread or a task that the block didn't start"
            self._complain(Diagnostic(cause, self._where, remedy=remedy))

    def _give_up(self, consequence: str, error: Exception) -> None:
        self._tape = None
        if isinstance(error, IsplayError):
            self._complain(Diagnostic(consequence, self._where, details=(str(error),)))
        else:
            reason = getattr(error, "strerror", None) or message_of(error)
            remedy = "Check the folder's permissions and the free space."
            self._complain(Diagnostic(f"{consequence}: {reason}", self._where, remedy=remedy))
