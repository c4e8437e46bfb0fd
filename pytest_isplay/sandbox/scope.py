"""Which replay or recording the running code belongs to.

Tasks inherit a scope, and `threads.py` hands it to threads. Code that has none belongs to the replay that is open,
since what ran by mistake can't be taken back.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.sandbox.guard import Guard
from pytest_isplay.sandbox.user_code import UserCodeError, user_failure

_REPLAYING = "ISPLAY_REPLAYING"
_DEBUGGER_QUITS = ("BdbQuit", "Exit")


class Scope(NamedTuple):
    guard: Guard | None = None
    session: Any = None
    """What answers its wrapped calls."""


own_scope: ContextVar[Scope | None] = ContextVar("isplay_scope", default=None)
open_replays: list[Scope] = []


class Within:
    """Makes a scope this context's. No generator, since `contextmanager` breaks a frozen exception passing by."""

    def __init__(self, scope: Scope | None) -> None:
        self._scope = scope

    def __enter__(self) -> None:
        self._previous = own_scope.get()
        own_scope.set(self._scope)

    def __exit__(self, *exception: object) -> None:
        own_scope.set(self._previous)  # Not `reset`: an async fixture may leave in another context than it entered.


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


@contextmanager
def users_code(culprit: str, kind: type[IsplayError] = UserCodeError) -> Iterator[None]:
    """Turn whatever the block raises into a diagnostic: an exit, a cancellation and `pytest.skip` too.

    What the guard has stopped comes first, and is raised here so that it is put down to the timeline's right line.
    """
    guard = current_guard()
    try:
        yield
    except (IsplayError, KeyboardInterrupt):
        raise
    except BaseException as error:
        if type(error).__name__ in _DEBUGGER_QUITS:
            raise
        if guard:
            guard.check()
        raise kind(user_failure(culprit, error)) from error
    if guard:
        guard.check()
