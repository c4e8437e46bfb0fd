"""The fresh processes of the determinism check: started once for a run, on first need, and always ended."""

import atexit
import json
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.world.user_code import is_plumbing

_DAY = 24 * 60 * 60
_FRAME = re.compile(r'^  File "(.*)", line .*\n(    .*\n)*', re.MULTILINE)


@dataclass(frozen=True)
class Perturbation:
    hash_seed: int
    utc_offset: str
    days_ahead: float

    def __str__(self) -> str:
        return (
            f"a fresh process with hash seed {self.hash_seed}, time zone UTC{self.utc_offset}, the clock"
            f" {self.days_ahead:.0f} days ahead, and another working folder, process id and random state"
        )


# The shifts fall on different months, weekdays and hours.
PERTURBATIONS = (
    Perturbation(101, "+14", 400.3),
    Perturbation(2002, "-11", 866.55),
    Perturbation(30003, "+5:45", 1308.8),
    Perturbation(400004, "-3:30", 1711.1),
    Perturbation(5000005, "+9", 2127.42),
)


@dataclass(frozen=True)
class Reply:
    """What became of one replay: its output, the problems that stopped it, or how it ended the process."""

    varied: Perturbation
    output: JsonObject | None = None
    printed: str = ""
    problems: tuple[Diagnostic, ...] = ()
    ending: Diagnostic | None = None
    starts: Sequence[Json] = (None, None)
    """A new evaluator's state before any replay in that process, and after this one."""

    @classmethod
    def of(cls, varied: Perturbation, line: bytes) -> "Reply":
        fields = json.loads(line)
        return cls(varied, **fields | {"problems": tuple(map(_diagnostic, fields.get("problems", ())))})


class _Helper:
    def __init__(self, varied: Perturbation) -> None:
        self._varied = varied
        self._folder = tempfile.TemporaryDirectory(prefix="isplay-", ignore_cleanup_errors=True)
        home = Path(self._folder.name)
        (home / "work").mkdir()
        self._log = home / "stderr"
        environment = os.environ | {
            "PYTHONHASHSEED": str(varied.hash_seed),
            "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),  # noqa: PTH100
            "PYTHONIOENCODING": "utf-8:backslashreplace",
            "PWD": str(home / "work"),
            "TZ": "ISP" + varied.utc_offset.translate(str.maketrans("+-", "-+")),  # POSIX counts westwards.
        }
        command = [sys.executable, "-m", f"{__package__}.worker", str(varied.days_ahead * _DAY), str(home / "stdout")]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=home / "work",
                env=environment,
                start_new_session=True,
            )
        self._log_start = 0
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()
        self.busy = False

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as pipe:
            for line in pipe:
                self._lines.put(line)

    def send(self, request: bytes) -> None:
        assert self._process.stdin is not None
        self.busy, self._log_start = True, self._log.stat().st_size
        with suppress(OSError):  # `receive` says how it died.
            self._process.stdin.write(request)
            self._process.stdin.flush()

    def receive(self) -> Reply:
        # The pipe needn't close when the helper dies: a child of it may hold it open.
        while self._process.poll() is None or not self._lines.empty():
            with suppress(queue.Empty):
                if (line := self._lines.get(timeout=0.05)).endswith(b"\n"):
                    self.busy = False
                    return Reply.of(self._varied, line)
        return Reply(self._varied, ending=self._ending())

    def _ending(self) -> Diagnostic:
        log = self._log.read_bytes()[self._log_start :].decode(errors="replace")
        theirs = _FRAME.sub(lambda frame: "" if is_plumbing(frame[1]) else frame[0], log).splitlines()
        details = tuple(
            line for line in theirs if line.strip() and not line.startswith(("Extension modules", "Thread 0x"))
        )
        if any(line.startswith("Timeout (") for line in details):
            cause = "the replay hung: it made no progress within the limit `hang_seconds`"
            remedy = "Mend the hang or, if one observation may take that long, raise `hang_seconds` under [limits]."
            return Diagnostic(cause, None, "", details, remedy)
        cause = f"the replay made its process exit, with status {self._process.returncode}"
        return Diagnostic(cause, None, "", details, "Raise an exception instead, and don't exit the process.")

    def close(self) -> None:
        with suppress(OSError):
            if hasattr(os, "killpg"):  # With whatever it started.
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            assert self._process.stdin is not None
            self._process.stdin.close()
        self._folder.cleanup()


def _diagnostic(fields: JsonObject) -> Diagnostic:
    where = fields["where"] and Location(**fields["where"])
    return Diagnostic(fields["cause"], where, fields["excerpt"], tuple(fields["details"]), fields["remedy"])


class Helpers:
    def __init__(self) -> None:
        self._running: dict[Perturbation, _Helper] = {}
        self._subject: object = None
        self._replies: list[Reply] | None = None
        self._asked: list[Perturbation] = []
        self._request = b""

    def start(self, subject: object, request: Callable[[], JsonObject], count: int, *, in_turn: bool) -> None:
        """Have `count` helpers work on a request, unless they are at this subject already.

        `in_turn` is for code that may use one database for all of its replays.
        """
        if subject is self._subject:
            return
        self.replies()
        self._request = json.dumps(request()).encode() + b"\n"
        self._subject, self._replies, self._asked = subject, None, list(PERTURBATIONS[:count])
        if not self._running:
            atexit.register(self.close)
        for varied in self._asked:
            if varied not in self._running:
                self._running[varied] = _Helper(varied)
        for varied in [] if in_turn else self._asked:
            self._running[varied].send(self._request)

    def replies(self) -> list[Reply]:
        """Wait for the helpers. One that died is started afresh for the next request."""
        if self._replies is None:
            try:
                self._replies = list(self._receive())
            finally:
                for varied in [varied for varied, helper in self._running.items() if helper.busy]:
                    self._running.pop(varied).close()
                self._asked = []
                if self._replies is None:  # Interrupted, perhaps by a test's timeout.
                    self._subject = None
        return self._replies

    def _receive(self) -> Iterator[Reply]:
        for helper in map(self._running.__getitem__, self._asked):
            if not helper.busy:
                helper.send(self._request)
            yield (reply := helper.receive())
            if reply.ending:  # That settles it, and the others would only hang as well.
                return

    def close(self) -> None:
        atexit.unregister(self.close)
        self._subject, self._replies, self._asked = None, None, []
        while self._running:
            self._running.popitem()[1].close()
