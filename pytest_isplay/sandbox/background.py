"""What a replay has set going: it is waited for at the end of each line, and its crashes fail the replay."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import Any

from pytest_isplay.model.diagnostics import Diagnostic, IsplayError
from pytest_isplay.sandbox.user_code import user_failure

_PATIENCE_SECONDS = 1.0
RETRIEVED = "_isplay_retrieved"
"""The mark of a pool's future whose outcome someone has asked for."""


class BackgroundError(IsplayError):
    """Work that a replay started has crashed, or never ran."""


class Background:
    def __init__(self) -> None:
        self._waits: deque[tuple[object, Callable[[float], object]]] = deque()
        self._servers: set[object] = set()
        self._futures: list[Any] = []
        self._problems: list[Diagnostic] = []
        self._is_excused = False

    def started(self, worker: object, join: Callable[[float], object]) -> None:
        """Note a thread, a process or a pool's job. What a server starts isn't the line's work either."""
        if threading.current_thread() in self._servers:
            self._servers.add(worker)
        else:
            self._waits.append((worker, join))

    def wait(self, seconds: float | None = None, now: Callable[[], float] = monotonic) -> None:
        """Wait, once, for what has been started. Whatever is alive after that counts as a server."""
        if not self._waits:
            return
        # The clock is bound early, since freezegun would stop it.
        deadline = now() + (_PATIENCE_SECONDS if seconds is None else seconds)
        while self._waits:
            worker, join = self._waits.popleft()
            join(max(deadline - now(), 0))
            self._servers.add(worker)

    def watch(self, future: Any) -> None:
        """Note a task or a pool's future. A later line may yet ask for its exception, so it is judged last."""
        self._futures.append(future)

    def crashed(self, culprit: str, error: BaseException) -> None:
        remedy = "Mend that, or catch it where it is raised."
        self.complain(replace(user_failure(culprit, error), remedy=remedy))

    def complain(self, problem: Diagnostic) -> None:
        self._problems.append(problem)

    def excuse(self) -> None:
        """Report nothing more. The replay has failed, and what it left unfinished follows from that."""
        self._is_excused = True

    def resume(self) -> None:
        """Report again, since the replay goes on after a failure."""
        if self._is_excused:
            self._is_excused, self._problems, self._futures = False, [], []

    def look_at_outcomes(self) -> None:
        """Note the exceptions that nobody has asked for. asyncio then doesn't print them, unmasked, at the exit."""
        for future in self._futures:
            if isinstance(error := _unretrieved(future), Exception):
                self.crashed("work in the background", error)

    def check(self) -> None:
        """Raise for the first thing that went wrong."""
        if self._problems and not self._is_excused:
            self.excuse()
            raise BackgroundError(self._problems[0])


def _unretrieved(future: Any) -> BaseException | None:
    # asyncio keeps such a mark itself, for its "never retrieved" message.
    is_unseen = getattr(future, "_log_traceback", not hasattr(future, RETRIEVED))
    return future.exception() if is_unseen and future.done() and not future.cancelled() else None
