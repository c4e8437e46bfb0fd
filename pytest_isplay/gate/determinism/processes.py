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
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from pytest_isplay.gate.determinism.protocol import FORGETFUL, Perturbation, Reply, Request
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import JsonObject, same
from pytest_isplay.sandbox.user_code import is_plumbing

_FRAME = re.compile(r'^  File "(.*)", line .*\n(    .*\n)*', re.MULTILINE)
_SECONDS_TO_TIDY_UP = 60


class Launcher:
    """A launcher of plain Python processes, which serve where none of users' code runs.

    The plugin has one for pytest.
    """

    module = f"{__package__}.worker"

    def __init__(self) -> None:
        self.folder, self.environment = Path.cwd(), dict(os.environ)
        self.shell: Collection[str] = ()
        """The names of the variables that the run was started with. Plugins and conftest files set the others."""

    def settings(self, number: int) -> JsonObject:
        """Return the settings for the process with that number."""
        return {}

    def host(self) -> JsonObject:
        """Return what the request that is being made says about its test."""
        return {}

    def ended(self, number: int) -> None:
        pass


class _Process:
    def __init__(self, varied: Perturbation, launcher: Launcher, number: int, usual: list[str]) -> None:
        self._launcher, self._number = launcher, number
        self._home = tempfile.TemporaryDirectory(prefix="isplay-", ignore_cleanup_errors=True)
        self._log, self._log_start = tempfile.TemporaryFile("ab+"), 0  # noqa: SIM115 - closed with the process
        paths = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
        settings = {"home": self._home.name, "varied": asdict(varied), "usual": usual, **launcher.settings(number)}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", launcher.module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=launcher.folder,
            env=varied.environment(launcher.environment) | {"PYTHONPATH": paths, "PYTHONIOENCODING": "utf-8:replace"},
            start_new_session=True,
        )
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()
        self._write(json.dumps(settings, default=str).encode() + b"\n")
        self._started = self.busy = False

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as pipe:
            for line in pipe:
                self._lines.put(line)

    def _write(self, line: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # `receive` says how it died.
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def send(self, request: Request) -> None:
        self.busy = True
        self._write(request.line())

    def receive(self, likely: JsonObject | None = None) -> Reply:
        # The pipe needn't close when the process dies: a child of it may hold it open.
        while self._process.poll() is None or not self._lines.empty():
            with suppress(queue.Empty):
                if (line := self._lines.get(timeout=0.05)).strip().isdigit():  # It has taken the request up.
                    self._started, self._log_start = True, int(line)
                elif line.endswith(b"\n"):
                    self.busy = False
                    return Reply.of(line, likely)
        return Reply(ending=self._ending(), began=self._started)

    def _ending(self) -> Diagnostic:
        self._log.seek(self._log_start)
        log = self._log.read().decode(errors="replace")
        theirs = _FRAME.sub(lambda frame: "" if is_plumbing(frame[1]) else frame[0], log).splitlines()
        details = tuple(line for line in theirs if line.strip() and not line.startswith(("Extension mod", "Thread 0x")))
        if not self._started:
            remedy = "It has this run's options and conftest files, and an id as under xdist. Mend what it says."
            return Diagnostic("a fresh process didn't start", None, "", details, remedy)
        if any(line.startswith("Timeout (") for line in details):
            cause = "the replay hung: it made no progress within the limit `hang_seconds`"
            remedy = "Mend the hang or, if one observation may take that long, raise `hang_seconds` under [limits]."
            return Diagnostic(cause, None, "", details, remedy)
        cause = f"the replay made its process exit, with status {self._process.returncode}"
        return Diagnostic(cause, None, "", details, "Raise an exception instead, and don't exit the process.")

    def dismiss(self) -> None:
        """Close its input, so that it tears its fixtures down and exits."""
        with suppress(OSError):
            assert self._process.stdin is not None
            self._process.stdin.close()

    def close(self) -> None:
        self.dismiss()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0 if self.busy else _SECONDS_TO_TIDY_UP)
        finally:
            with suppress(OSError):
                if hasattr(os, "killpg"):  # With whatever it started.
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.wait()
            self._home.cleanup()
            self._log.close()
            self._launcher.ended(self._number)


Key = tuple[Perturbation, bool]
"""And whether the process runs users' code."""


def _seat(key: Key) -> object:
    """Return the seat that a process takes.

    Those that stand for other machines take turns, so that they need only one more test database.
    """
    return "elsewhere" if key[0].elsewhere else key


class FreshProcesses:
    def __init__(self, for_users_code: Launcher | None = None) -> None:
        plain = Launcher()
        self._launchers = {False: plain, True: for_users_code or plain}
        self._running: dict[Key, _Process] = {}
        self._numbers: dict[object, int] = {}
        self._scenario: object = None
        self._asked: list[tuple[Key, Request]] = []
        self._replies: dict[Perturbation, Reply] | None = {}
        self._ahead: tuple[tuple[object, Perturbation, Request], Reply] | None = None
        self._sent_ahead: dict[Key, Request] = {}
        """What processes are working on, although nobody waits for them yet."""
        self._usual: list[str] = []
        """What imports and fixtures have reached on the unchanged machine."""
        self._instead: dict[Perturbation, tuple[Perturbation, list[str]]] = {}
        """For a process that can't start under its changes: the one that serves instead, and what that leaves out."""
        self.since = time.time()
        """When the run began."""
        self.primed: set[Path] = set()
        """The folders whose timelines one process has replayed ahead of their turn."""
        self.needed: set[str] = set()
        """The aspects of the machine without which replays fail."""
        self.culprit: list[str] = []
        """Those on which some output was last found to depend."""

    @property
    def shell(self) -> dict[str, str]:
        launcher = self._launchers[True]
        return {name: value for name, value in launcher.environment.items() if name in launcher.shell}

    def launch(self, variations: Sequence[Perturbation], *, users_code: bool) -> None:
        """Start them side by side, since that is most of their work. One on a changed machine waits for its turn."""
        for varied in variations:
            if not varied.changes_the_machine and varied not in self._instead:
                self._process((varied, users_code))

    def _process(self, key: Key) -> _Process:
        if not self._running:
            atexit.register(self.close)
        if key not in self._running:
            number = self._numbers.setdefault(_seat(key), len(self._numbers))
            for other in [other for other in self._running if _seat(other) == _seat(key)]:
                self._end(other)
            self._running[key] = _Process(key[0], self._launchers[key[1]], number, self._usual)
        return self._running[key]

    def _end(self, key: Key) -> None:
        process = self._running.pop(key)
        if self._sent_ahead.pop(key, None):
            process.busy = False  # It isn't known to hang, so it may finish and drop its database.
        process.close()

    def _key(self, varied: Perturbation) -> Key:
        """Return the key of the process that replays users' code under a perturbation."""
        return self._instead.get(varied, (varied,))[0], True

    def start(
        self, scenario: object, requests: Callable[[], Mapping[Perturbation, Request]], *, users_code: bool
    ) -> None:
        """Have each work on its request, unless they are at this scenario, or at these requests, already.

        Users' code runs in one at a time, since it may use one database for all of its replays, unless the first
        reply shows that it doesn't.
        """
        if scenario is self._scenario:
            return
        each, host = requests(), self._launchers[users_code].host()
        asked = [((varied, users_code), replace(request, host=host)) for varied, request in each.items()]
        if not users_code and self._replies is None and asked == self._asked:  # They were sent ahead.
            self._scenario = scenario
            return
        self.replies()
        self.launch(list(each), users_code=users_code)
        self._scenario, self._asked, self._replies = scenario, asked, None
        for key, request in () if users_code else asked:
            self._running[key].send(request)

    def ask(self, varied: Perturbation, request: Request, *, anew: bool = False) -> Reply:
        """One more replay of users' code, outside the round. `anew` has it be the first in its process."""
        self.replies()
        if anew and (key := self._key(varied)) in self._running:
            self._end(key)
        return self._answer(varied, replace(request, host=self._launchers[True].host()))

    def ask_once(self, scenario: object, varied: Perturbation, request: Request) -> Reply:
        """Ask ahead of the round, which then uses this reply."""
        asked = scenario, varied, replace(request, host=self._launchers[True].host())
        if not self._ahead or self._ahead[0][0] is not scenario or self._ahead[0][1:] != asked[1:]:
            self._ahead = asked, self.ask(varied, request)
        return self._ahead[1]

    def send_ahead(self, requests: Mapping[Perturbation, Request]) -> None:
        """Have those that are running, and apart, begin on users' code. Asking them for the same then only waits."""
        host = self._launchers[True].host()
        for varied, request in requests.items():
            if (key := self._key(varied)) in self._running:
                self._send(key, replace(request, host=host))

    def _send(self, key: Key, request: Request) -> None:
        """Send a request for users' code, unless that process is at it already."""
        if (pending := self._sent_ahead.get(key)) == request:
            return
        if pending:
            self._reply(key, None)
        self._process(key).send(replace(request, usual=self._usual) if key[0].changes_the_machine else request)
        self._sent_ahead[key] = request

    def _reply(self, key: Key, likely: JsonObject | None) -> Reply:
        del self._sent_ahead[key]
        try:
            return self._running[key].receive(likely)
        finally:
            if self._running[key].busy:
                self._end(key)

    def _answer(self, varied: Perturbation, request: Request, likely: JsonObject | None = None) -> Reply:
        """Have users' code replayed. A change of the gate's that keeps it from finishing is undone."""
        eased, unchecked = self._instead.get(varied, (varied, []))
        first = reply = self._exchange(eased, request, likely)
        while undone := eased.undoing(reply):
            previous, eased, unchecked = eased, undone[0], [*unchecked, undone[1]]
            if reply.stopped in ("import", "setup") or not reply.began:  # It would be so for every timeline.
                self._instead[varied] = eased, unchecked
                if (previous, True) in self._running:
                    self._end((previous, True))
            reply = self._exchange(eased, request, likely)
        return replace(reply, unchecked=unchecked) if reply.output is not None or first.stopped == "import" else first

    def _exchange(self, varied: Perturbation, request: Request, likely: JsonObject | None) -> Reply:
        self._send((varied, True), request)
        reply = self._reply((varied, True), likely)
        if not varied.changes_the_machine:
            self._usual = sorted({*self._usual, *reply.reached})
        return reply

    def replies(self, likely: JsonObject | None = None) -> dict[Perturbation, Reply]:
        """Wait for the processes. One that died is started afresh for the next request. See `Reply.of`."""
        if self._replies is None:
            try:
                of_users_code = any(users_code for (_, users_code), _ in self._asked)
                self._replies = dict((self._of_users_code if of_users_code else self._of_rules)(likely))
            finally:
                for key in [key for key, process in self._running.items() if process.busy]:
                    if key not in self._sent_ahead:
                        self._end(key)
                if self._replies is None:  # Interrupted, perhaps by a test's timeout.
                    self._scenario, self._replies = None, {}
        return self._replies

    def _of_rules(self, likely: JsonObject | None) -> Iterator[tuple[Perturbation, Reply]]:
        for key, _ in self._asked:
            yield key[0], (reply := self._running[key].receive(likely))
            if reply.ending:
                return

    def _of_users_code(self, likely: JsonObject | None) -> Iterator[tuple[Perturbation, Reply]]:
        """Stop at a failure, since the others would only hang or fail as well."""
        (varied, request), *others = ((key[0], request) for key, request in self._asked)
        ahead = self._ahead
        is_known = ahead and ahead[0][0] is self._scenario and ahead[0][1:] == (varied, request)
        yield varied, (first := ahead[1] if ahead and is_known else self._answer(varied, request, likely))
        if first.output is None:
            return
        for varied, _ in others:  # Those on a changed machine now know what is usual.
            self._process(self._key(varied))
        if first.is_apart:
            for varied, request in others:
                self._send(self._key(varied), request)
        for varied, request in others:
            reply = self._answer(varied, request, likely)
            if varied.elsewhere and not same(reply.output, first.output):  # Was it the machine, or the rest?
                reply = self._answer(varied := replace(varied, elsewhere=()), request, likely)
            yield varied, reply
            if reply.ending or (reply.output is None and varied != FORGETFUL):
                return

    def close(self) -> None:
        atexit.unregister(self.close)
        self._scenario, self._replies = None, {}
        for process in self._running.values():
            process.dismiss()
        while self._running:
            self._end(next(reversed(self._running)))
