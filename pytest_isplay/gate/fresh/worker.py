"""A fresh, perturbed process that replays what it is sent: one JSON line in, one JSON line out."""

import faulthandler
import json
import os
import signal
import sys
import threading
import time
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import NoReturn

import time_machine

from pytest_isplay.gate.fresh.answers import answer
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project

_exit = os._exit
_project = cache(lambda file: Project(Path(file)))


class _Watchdog:
    """Ends the process, with a traceback, when one observation takes too long. It needs no GIL to do so."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._due = seconds, 0.0

    def __call__(self, steps: int = 1) -> None:
        if (now := time.monotonic()) >= self._due or steps > 1:
            self._due = now + self._seconds / 10  # Setting it starts a thread: too dear for every step.
            faulthandler.dump_traceback_later(self._seconds * steps * 1.1, exit=True)


@cache
def _loaded(file: str, *rule_files: str) -> Project:
    project = _project(file).with_rules(map(Path, rule_files)) if rule_files else _project(file)
    project.load()
    return project


def _traced_exit(status: int) -> NoReturn:
    faulthandler.dump_traceback(all_threads=False)
    _exit(status)


def _answer(request: JsonObject, printed: Path) -> JsonObject:
    watchdog = _Watchdog(_project(request["project"][0]).limits.hang_seconds)
    try:
        watchdog()
        project = _loaded(*request["project"])
        sys.stdout.flush()
        start = printed.stat().st_size
        reply = answer(project, request, watchdog)
    except IsplayError as error:
        return {"problems": [asdict(replace(problem, raised=None)) for problem in error.diagnostics]}
    finally:
        faulthandler.cancel_dump_traceback_later()
    sys.stdout.flush()
    with printed.open("rb") as file:
        file.seek(start)
        return {**reply, "printed": "" if "branch" in request else file.read().decode(errors="replace")}


def _end_with_parent(parent: int) -> None:
    """A killed pytest can't end us, nor what users' code has started."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def main(clock_shift: float, printed: Path) -> NoReturn:
    # The pipes move out of the way, so that nothing which users' code reads or prints can disturb them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(printed, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
    faulthandler.enable()
    if hasattr(os, "killpg"):
        threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    os._exit = _traced_exit
    time_machine.travel(time.time() + clock_shift).start()
    for line in requests:
        replies.write(json.dumps(_answer(json.loads(line), printed)).encode() + b"\n")
        replies.flush()
    _exit(0)  # Without waiting for any thread that users' code left running.


if __name__ == "__main__":
    main(float(sys.argv[1]), Path(sys.argv[2]))
