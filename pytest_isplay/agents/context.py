"""Which run a wrapped call belongs to.

A recording takes only the calls that descend from its block, so that two requests of a server don't mix. A replay
takes every call in the process, since a body that ran by mistake can't be taken back.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

if TYPE_CHECKING:
    from pytest_isplay.agents.tools import Invocation
    from pytest_isplay.model.diagnostics import Diagnostic


class Paused(BaseException):
    """A replay can't go on past a call. It isn't an `Exception`, or frameworks would take it for the tool's error."""

    __module__ = "pytest_isplay"


class Session(Protocol):
    replays: ClassVar[bool]
    captures: frozenset[str]
    inside: "Session | None"
    """The session of a body that this one runs."""

    @property
    def is_live(self) -> bool:
        """Whether anything that it does may reach the world."""

    def escapes(self, problem: "Diagnostic") -> None:
        """Told of a request that is about to go out uncaptured, past the network guard. It may raise Paused."""

    def call(self, invocation: "Invocation") -> Any: ...

    async def call_async(self, invocation: "Invocation") -> Any: ...


_inherited: ContextVar[Session | None] = ContextVar("isplay_session", default=None)
_open_replays: list[Session] = []
_patching = threading.Lock()
_REPLAYING = "ISPLAY_REPLAYING"
_started_by_a_replay = _REPLAYING in os.environ


def inherited() -> Session | None:
    """This context's own. It never raises."""
    return _inherited.get()


def current() -> Session | None:
    own, replays = _inherited.get(), _open_replays[:]
    if _started_by_a_replay and not replays:
        # No `Paused`: a worker of a multiprocessing.Pool would die of it, and the pool would wait for ever.
        raise RuntimeError("a replay started this process, and can't answer its wrapped calls. Make them on a thread.")
    if not replays or own in replays or (own and any(own is replay.inside for replay in replays)):
        return own
    if len(replays) > 1:
        raise Paused(
            "several replays are open, and this call comes from a thread that none of them started. "
            "Run it with `contextvars.copy_context().run`, or open one replay at a time."
        )
    return replays[0]


class Within:
    """Makes a session this context's. No generator, since `contextmanager` breaks a frozen exception passing by."""

    def __init__(self, session: Session | None) -> None:
        self._session = session

    def __enter__(self) -> None:
        self._previous = _inherited.get()
        _inherited.set(self._session)

    def __exit__(self, *exception: object) -> None:
        _inherited.set(self._previous)  # Not `reset`: an async fixture may leave in another context than it entered.


class Opened(Within):
    """The block of a recording or a replay."""

    def __enter__(self) -> None:
        with _patching:
            _follow_threads()
        if self._session and self._session.replays:
            _open_replays.append(self._session)
            os.environ[_REPLAYING] = "1"
        super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        if self._session and self._session.replays:
            _open_replays.remove(self._session)
            if not (_open_replays or _started_by_a_replay):
                os.environ.pop(_REPLAYING, None)


def current_task() -> object | None:
    try:
        return sys.modules["asyncio"].current_task()  # type: ignore[no-any-return]
    except (KeyError, AttributeError, RuntimeError):
        return None


def _carrying(function: Callable[..., Any]) -> Callable[..., Any]:
    session = _inherited.get()
    if session is None:
        return function

    def carried(*args: Any, **kwargs: Any) -> Any:
        with Within(session):
            return function(*args, **kwargs)

    return carried


@functools.cache
def _follow_threads() -> None:
    """Tasks inherit context variables and threads don't, so ours is handed on. Outside a run this changes nothing."""
    from concurrent.futures import ThreadPoolExecutor

    plain_start = threading.Thread.start
    plain_submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(plain_start)
    def start(self: threading.Thread) -> None:
        if _inherited.get() is not None:
            self.run = _carrying(self.run)  # type: ignore[method-assign]
        plain_start(self)

    @functools.wraps(plain_submit)
    def submit(self: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        carried = _carrying(function)
        with Within(None):  # A worker that starts now will serve other runs too.
            return plain_submit(self, carried, *args, **kwargs)

    threading.Thread.start = start  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign, assignment]
