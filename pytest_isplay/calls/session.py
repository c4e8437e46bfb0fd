"""Which session a wrapped call belongs to.

A recording takes only the calls that descend from its block, so that two requests of a server don't mix. A replay
takes every call in the process, since a body that ran by mistake can't be taken back.
"""

from typing import Any, ClassVar, Final, Protocol

from pytest_isplay.model.diagnostics import Diagnostic, UsageError
from pytest_isplay.sandbox.scope import Scope, Within, current_guard, is_started_by_a_replay, open_replays, own_scope

FIRST_FORMAT: Final = "first format"
"""Among a session's `captures` if its recording names no clients. Requests are then named as such a one stores them."""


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

    def escapes(self, problem: Diagnostic) -> None:
        """Hear of a request that is about to go out uncaptured, past the guard. It may raise Paused."""

    def takes(self, request: Any) -> bool:
        """Whether a request of a client that it captures is a call. Any other goes on, and meets the guard."""

    def call(self, invocation: Any) -> Any: ...

    async def call_async(self, invocation: Any) -> Any: ...


bystanders: list[Session] = []
"""One for each open recording. The last hears of the calls that descend from none of them."""


def inherited() -> Session | None:
    """Return this context's own session. It never raises."""
    scope = own_scope.get()
    return scope.session if scope else None


def current(*, may_run: bool = False) -> Session | None:
    """Return the session that takes a call made here. `may_run` is for a call that needs none in another process."""
    own = inherited()
    replays: list[Session] = [scope.session for scope in open_replays if scope.session]
    if not replays and not may_run and is_started_by_a_replay():
        cause = "a replay started this process, and can't answer its wrapped calls"
        if guard := current_guard():
            guard.fail(UsageError.of(cause, "Make them on a thread."))
        # No `Paused`: a worker of a multiprocessing.Pool would die of it, and the pool would wait for ever.
        raise RuntimeError(f"{cause}. Make them on a thread.")
    if not replays and own_scope.get() is None:
        return next(iter(bystanders[-1:]), None)
    if not replays or own in replays or (own and any(own is replay.inside for replay in replays)):
        return own
    if len(replays) > 1:
        raise Paused(
            "several replays are open, and this call comes from a thread that none of them started. "
            "Run it with `contextvars.copy_context().run`, or open one replay at a time."
        )
    return replays[0]


def unguarded(session: Session | None) -> Within:
    """Lift the guard around code that really runs: a recording's block, or the body of a call that may run live."""
    return Within(Scope(None, session))
