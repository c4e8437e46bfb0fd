"""Which replay or recording the running code belongs to.

Tasks inherit a scope, and `threads.py` hands it to threads. Code that has none belongs to the replay that is open,
since what ran by mistake can't be taken back.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.sandbox.access import Access, Write
from pytest_isplay.sandbox.guard import Guard
from pytest_isplay.sandbox.user_code import UserCodeError, user_failure

Pause = TypeVar("Pause", bound=BaseException)
_REPLAYING = "ISPLAY_REPLAYING"
_DEBUGGER_QUITS = ("BdbQuit", "Exit")


class Scope(NamedTuple):
    guard: Guard | None = None
    session: Any = None
    """What answers its wrapped calls."""


own_scope: ContextVar[Scope | None] = ContextVar("isplay_scope", default=None)
open_replays: list[Scope] = []
listeners: list[Callable[[Access], None]] = []
"""They hear what code outside any replay is about to do, on its own thread, and may stop that by raising."""
witnesses: list[Callable[[Access], None]] = []
"""They hear of every attempt, within a replay or outside."""
_fixtures_being_set_up: list[set[Access]] = []


class Within:
    """Makes a scope this context's. No generator, since `contextmanager` breaks a frozen exception passing by."""

    def __init__(self, scope: Scope | None) -> None:
        self._scope = scope

    def __enter__(self) -> None:
        self._previous, self._depth = own_scope.get(), sys.get_coroutine_origin_tracking_depth()
        own_scope.set(self._scope)
        if self._scope and self._scope.guard:  # So that one that is never awaited can say where it was made.
            sys.set_coroutine_origin_tracking_depth(self._depth or 1)

    def __exit__(self, *exception: object) -> None:
        own_scope.set(self._previous)  # Not `reset`: an async fixture may leave in another context than it entered.
        if self._scope and self._scope.guard:
            sys.set_coroutine_origin_tracking_depth(self._depth)


class Replaying(Within):
    """Opens a replay's scope to the whole process. It may be left, and entered again."""

    _scope: Scope

    def __enter__(self) -> None:
        self._outer = os.environ.get(_REPLAYING)
        os.environ[_REPLAYING] = str(os.getpid())
        open_replays.append(self._scope)
        super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        open_replays.remove(self._scope)
        if self._outer and self._outer != str(os.getpid()):
            os.environ[_REPLAYING] = self._outer
        elif not open_replays:
            os.environ.pop(_REPLAYING, None)


@contextmanager
def in_child_process(guard: Guard | None) -> Iterator[None]:
    """Run a job under its submitter's guard, or under none, whatever this process was started under."""
    open_replays[:] = [Scope(guard)] if guard else []
    if guard:
        os.environ[_REPLAYING] = str(guard.policy.pid)
    else:
        os.environ.pop(_REPLAYING, None)
    with Within(Scope(guard)):
        yield


def is_started_by_a_replay() -> bool:
    return _REPLAYING in os.environ and os.environ[_REPLAYING] != str(os.getpid())


def current_guard() -> Guard | None:
    """Return this context's guard. A thread that has outlived its replay serves the one that is open now."""
    own = own_scope.get()
    if own and (own.guard is None or own.guard.is_open):
        return own.guard
    for scope in open_replays[-1:]:
        return scope.guard
    return own.guard if own else None


def is_watched() -> bool:
    return bool(open_replays or listeners or witnesses or _fixtures_being_set_up or own_scope.get())


def attempt(access: Access) -> None:
    """Tell the guard what is about to happen, or else the listeners. Either may raise."""
    __tracebackhide__ = True
    for witness in witnesses:
        witness(access)
    if guard := current_guard():
        guard(access)
        return
    for listener in listeners[:]:
        listener(access)
    if not isinstance(access, Write) or access.verb == "write to the database":
        for reached in _fixtures_being_set_up:
            reached.add(access)


@contextmanager
def setting_up_a_fixture(reached: set[Access]) -> Iterator[None]:
    """Note the connections that the block makes. A fixture isn't guarded, even if a replay asks for it late."""
    _fixtures_being_set_up.append(reached)
    try:
        with Within(Scope()) if current_guard() else nullcontext():
            yield
    finally:
        _fixtures_being_set_up.pop()


def fixture_is_being_set_up() -> bool:
    return bool(_fixtures_being_set_up)


def begin_line() -> None:
    if guard := current_guard():
        guard.background.resume()


def wait_for_background(seconds: float | None = None) -> None:
    """End a line: wait for the threads and jobs that it started."""
    if guard := current_guard():
        guard.background.wait(seconds)


def excuse_background() -> None:
    """The replay has failed, so what it leaves unfinished is no further fault."""
    if guard := current_guard():
        guard.background.excuse()


def pausing(pause: Pause) -> Pause:
    """Take a pause that is about to be raised, and see to it that the replay ends, whoever catches it."""
    if guard := current_guard():
        guard.background.excuse()
        guard.watchdog.paused(pause)
    return pause


@contextmanager
def users_code(culprit: str, kind: type[IsplayError] = UserCodeError) -> Iterator[None]:
    """Turn whatever the block raises into a diagnostic: an exit, a cancellation and `pytest.skip` too.

    What the guard has stopped comes first, and is raised here so that it is put down to the timeline's right line.
    """
    guard = current_guard()
    try:
        yield
    except (IsplayError, KeyboardInterrupt):
        excuse_background()
        raise
    except BaseException as error:
        if type(error).__name__ in _DEBUGGER_QUITS:
            raise
        if guard:
            guard.check()
            guard.background.excuse()
        raise kind(user_failure(culprit, error)) from error
    finally:
        if guard:
            guard.watchdog.stop_counting()
    if guard:
        guard.check()
        guard.background.check()
