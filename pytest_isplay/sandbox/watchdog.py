"""Ending users' code that goes on waiting after a pause.

A pause isn't an `Exception`. If it ends a task or a thread that hands on only those, its consumer would wait for ever.
"""

import _thread
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

_GRACE_SECONDS = 2.0
_SIGNAL = getattr(signal, "SIGURG", None)
"""One that comes too late is ignored. Windows has none that ends a wait."""
_watching: list["Watchdog"] = []
_usual_handler: list[Any] = []


class Watchdog:
    """Raises a replay's pause again in the main thread, if the replay doesn't end by itself soon."""

    def __init__(self) -> None:
        self._pause: BaseException | None = None
        self._stopped: threading.Event | None = None
        """There while it counts."""
        self._task: Any = None
        self._is_due = self._has_cancelled = False

    def __enter__(self) -> None:
        self._held = ExitStack()
        if _SIGNAL and threading.current_thread() is threading.main_thread():
            self._held.enter_context(self._handled(_SIGNAL))
            self._held.enter_context(self.in_this_task())

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @contextmanager
    def _handled(self, number: int) -> Iterator[None]:
        if not _watching:
            _usual_handler[:] = [signal.signal(number, _interrupt) or signal.SIG_DFL]
        _watching.append(self)
        try:
            yield
        finally:
            _watching.remove(self)
            self.stop_counting()
            if not _watching and threading.current_thread() is threading.main_thread():
                signal.signal(number, *_usual_handler)

    @contextmanager
    def in_this_task(self) -> Iterator[None]:
        """Have the running task cancelled instead, if there is one, since other tests may need its event loop."""
        outer, self._task = self._task, current_task()
        try:
            yield
        finally:
            task, self._task = self._task, outer
            if self._has_cancelled and self._pause:
                self._has_cancelled = False
                task.uncancel()
                if isinstance(sys.exception(), sys.modules["asyncio"].CancelledError):
                    raise self._pause from None

    def paused(self, pause: BaseException) -> None:
        """Start counting, at the first pause."""
        if self in _watching and self._stopped is None:
            self._pause, self._stopped = pause, threading.Event()
            _thread.start_new_thread(self._count, (self._stopped,))  # The replay would take a `Thread` for its own.

    def stop_counting(self) -> None:
        """Hear that users' code has returned."""
        if stopped := self._stopped:
            self._stopped = None
            stopped.set()

    def _count(self, stopped: threading.Event) -> None:
        while _SIGNAL and not stopped.wait(_GRACE_SECONDS):
            self._is_due = True
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)

    def interrupt(self) -> None:
        if not (self._is_due and self._stopped and self._pause):
            return
        self._is_due = False
        if self._task is None or self._task is current_task():  # Then it is blocking its loop.
            raise self._pause
        if not self._has_cancelled:
            self._has_cancelled = self._task.cancel()
            self._task.get_loop().call_soon_threadsafe(lambda: None)


def _interrupt(_: int, frame: FrameType | None) -> None:
    if not any(each.f_globals.get("__name__") == "bdb" for each, _ in traceback.walk_stack(frame)):  # A debugger.
        for watchdog in _watching[:]:
            watchdog.interrupt()


def current_task() -> Any:
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, AttributeError, RuntimeError):
        return None
