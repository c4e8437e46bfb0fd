"""A fresh process's own side: it takes requests until its input ends. Run as a module, it serves rules alone."""

import faulthandler
import gc
import json
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from pytest_isplay.gate.determinism.answers import answer
from pytest_isplay.gate.determinism.leftovers import Leftovers
from pytest_isplay.gate.determinism.protocol import Perturbation, Reply, Request
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.sandbox.clock import shifted
from pytest_isplay.sandbox.machine import VariedMachine

if TYPE_CHECKING:
    from pytest_isplay.gate.determinism.precautions import Precautions

_exit = os._exit
_STEPS_FOR_FIXTURES = 20


class Watchdog:
    """Ends the process, with a traceback, when one observation takes too long. It needs no GIL to do so."""

    def __init__(self, log: int) -> None:
        self._log, self._now = log, time.monotonic  # A fixture may freeze the module's.
        self.seconds, self._due = 0.0, 0.0

    def allow(self, steps: int) -> None:
        if self._now() >= self._due or steps > 1:
            self._due = (
                0 if steps > 1 else self._now() + self.seconds / 10
            )  # Setting it starts a thread: too dear for every step.
            faulthandler.dump_traceback_later(self.seconds * steps * 1.1, exit=True, file=self._log)


class Worker:
    def __init__(self) -> None:
        # The pipes move out of the way, so that nothing which users' code reads or prints can disturb them.
        self._requests, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._log, self._parent = os.dup(2), os.getppid()
        self.settings: JsonObject = json.loads(self._requests.readline())
        self.home = Path(self.settings["home"])
        self.varied = Perturbation(**self.settings["varied"])
        self.watchdog, self._steps = Watchdog(self._log), 1
        (self.home / "work").mkdir()
        self._machine, self._leftovers = VariedMachine(self.varied.elsewhere, self.home / "work"), Leftovers()
        self._machine.patches.__enter__()  # For the life of the process.
        faulthandler.enable(self._log)
        os._exit = self._traced_exit
        if hasattr(os, "killpg"):
            threading.Thread(target=self._end_with_parent, daemon=True).start()

    def serve(
        self,
        project_at: Callable[[Path], Project],
        handle: Callable[[Request, Callable[[Request], Reply]], Reply],
        precautions: "Precautions",
    ) -> None:
        """Answer requests to replay users' code. `handle` gets each request, with the function that answers it."""
        for request in self._taken_up():
            project = project_at(Path(request.project))
            self.watchdog.seconds = project.limits.hang_seconds
            # An agent takes no steps that could be watched, so it gets the time of all of them at once.
            self._steps = 1 if request.branch is None else request.text.count("\n") + 2
            self.watchdog.allow(_STEPS_FOR_FIXTURES)
            precautions.expect(request.usual)
            reply = handle(request, partial(answer, project, watchdog=lambda *_: self.watchdog.allow(1)))
            reply = precautions.judged(reply)
            faulthandler.cancel_dump_traceback_later()
            self._send(replace(reply, touched=self._machine.touched, leftovers=sorted(self._leftovers.names)).line())

    def serve_rules(self) -> None:
        """Answer requests to replay rules alone.

        Nothing can hang, and garbage is collected between requests, while nobody waits.
        """
        project_at = cache(Project)
        gc.disable()
        with self.clock():
            for request in self._taken_up():
                self._send(answer(project_at(Path(request.project)), request, lambda *_: None).line())
                gc.collect()
                gc.freeze()  # What is left stays, and needn't be searched again.

    def _taken_up(self) -> Iterator[Request]:
        for request in map(Request.of, self._requests):
            self._send(b"%d\n" % os.fstat(self._log).st_size)
            yield request

    def _send(self, line: bytes) -> None:
        try:
            self._replies.write(line)
            self._replies.flush()
        except BrokenPipeError:
            self.leave()

    def clock(self) -> AbstractContextManager[object]:
        """Return a context that shifts the clock.

        Enter it only around users' code, or TLS and containers would break.
        """
        return shifted(self.varied.days_ahead) if self.varied.days_ahead else nullcontext()

    @contextmanager
    def around_replay(self) -> Iterator[None]:
        self.watchdog.allow(self._steps)
        try:
            with self._leftovers.undone() if self.varied.forgets else nullcontext():
                yield
        finally:
            self.watchdog.allow(_STEPS_FOR_FIXTURES)

    def _traced_exit(self, status: int) -> NoReturn:
        faulthandler.dump_traceback(self._log, all_threads=False)
        _exit(status)

    def _end_with_parent(self, sleep: Callable[[float], None] = time.sleep) -> None:
        """Wait for the parent to die, and then leave.

        A killed pytest can't end us, nor what users' code has started.
        """
        while os.getppid() == self._parent:
            sleep(0.5)
        self.leave()

    def leave(self) -> NoReturn:
        """Exit without waiting for any thread that users' code left running."""
        shutil.rmtree(self.home, ignore_errors=True)  # A killed pytest can't, and may not be seen to be gone yet.
        if os.getppid() != self._parent:
            os.killpg(0, signal.SIGKILL)
        _exit(0)


if __name__ == "__main__":
    worker = Worker()
    worker.serve_rules()
    worker.leave()
