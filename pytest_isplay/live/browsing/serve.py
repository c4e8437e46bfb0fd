"""Serving the application on loopback, with each request as a line of one replay."""

import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Final, Protocol

import httpx

from pytest_isplay.calls.stand_ins import StandIns
from pytest_isplay.harness.loop import play
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.live.browsing.draft import TimelineDraft
from pytest_isplay.live.browsing.exchanges import WebExchange, why_dropped
from pytest_isplay.live.browsing.transcript import SessionTranscript
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, UsageError
from pytest_isplay.model.values import JsonObject, thaw
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.sandbox.scope import Scope, Within
from pytest_isplay.web.evaluator import WebEvaluator
from pytest_isplay.web.requests import ORIGIN
from pytest_isplay.world.python_world import PythonWorld

_HOSTS: Final = ("127.0.0.1", "localhost")
_HOP_BY_HOP: Final = (
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "connection",
    "strict-transport-security",
)
_NOT_HERE: Final = ("secure", "domain", "samesite=none")


class Screen(Protocol):
    def say(self, text: str) -> None: ...

    def problems(self, problems: Iterable[Diagnostic]) -> None: ...


def serve(project: Project, path: Path, port: int, included: Timeline | None, screen: Screen) -> TimelineDraft:
    """Serve until Ctrl-C. Each request is in the file before it is answered."""
    began, clock = datetime.now(UTC).replace(microsecond=0), project.config.clock or "at"
    with _listening(port, project.limits.line_bytes) as server:
        world = open_world(project, included or Timeline.of("", [{clock: began.isoformat()}]))
        assert isinstance(world, PythonWorld)
        with world:
            if included:
                play(world, included)
            transcript = SessionTranscript(project, path, world.script.placeholders, world.now if included else None)
            session = _Session(world, TimelineDraft(project, path, transcript, included), server.origin, screen)
            with suppress(KeyboardInterrupt):
                for value, placeholder in world.script.placeholders.fakes.items():
                    screen.say(f"{placeholder} is {value}")
                screen.say(f"serving on {server.origin}/ until Ctrl-C")
                while True:
                    with suppress(queue.Empty):  # On Windows, Ctrl-C ends no endless wait.
                        request, reply = server.requests.get(timeout=0.2)
                        reply.set_result(session.answer(request))
    return session.draft


class _Session:
    def __init__(self, world: PythonWorld, draft: TimelineDraft, origin: str, screen: Screen) -> None:
        assert isinstance(world.evaluator, WebEvaluator)
        assert isinstance(world.script.calls, StandIns)
        self._world, self._evaluator, self.draft = world, world.evaluator, draft
        self._origin, self._screen = origin, screen
        self._start, self._started = world.now + timedelta(seconds=1), time.monotonic()
        self._answers: JsonObject = {}
        self._problems: list[Diagnostic] = []
        world.script.calls.on_unanswered = self._unanswered

    def _unanswered(self, tool: str, answer: Any, problem: Diagnostic) -> None:
        self._answers[tool] = answer
        self._problems.append(problem)

    def answer(self, request: httpx.Request) -> httpx.Response:
        project, is_kept = self.draft.project, not why_dropped(request)
        at = self._start + timedelta(seconds=time.monotonic() - self._started)
        self._answers, self._problems, self._evaluator.relayed = {}, [], request
        try:
            self._world.append({project.kind_field: "relayed", project.config.clock or "at": at.isoformat()})
            output, response = thaw(self._world.script.whole), self._evaluator.response
        except IsplayError as error:
            self._problems += error.diagnostics
            output, response = {"status": 500}, httpx.Response(500, text="The terminal of `isplay serve` says why.")
        if is_kept:
            with Within(Scope()):  # This is no part of the replay.
                self.draft.transcript.add(WebExchange(at, request, output, self._answers))
                self.draft.write()
            self._show(output)
        if self._problems:
            self._screen.problems(self._problems)
        return response

    def _show(self, output: JsonObject) -> None:
        kind = list(self.draft.transcript.lines())[-1][self.draft.project.kind_field]
        self._screen.say(f"{kind}  {output['status']}")
        for call in output.get("calls", ()):
            self._screen.say(f"  call: {call['tool']}  {call['status']}")
        for mail in output.get("mail", ()):
            body = mail.get("body", "")
            lines = body.splitlines() if type(body) is str else [*body["text"], *body.get("links", ())]
            self._screen.say(f"  mail to {mail.get('to') or mail.get('bcc')}: {mail['subject']}")
            for line in filter(str.strip, lines):
                self._screen.say(f"    {_relocated(line, self._origin)}")


def _relocated(text: str, origin: str) -> str:
    return text.replace(ORIGIN, origin).replace(ORIGIN.replace("https:", "http:"), origin)


class _Server(ThreadingHTTPServer):
    """The HTTP server that a browser talks to.

    Its threads only pass requests on, since the application and its database belong to the replay's thread.
    """

    def __init__(self, port: int, most_bytes: int) -> None:
        super().__init__((_HOSTS[0], port), _Handler)
        self.most_bytes, self.origin = most_bytes, f"http://{_HOSTS[0]}:{self.server_address[1]}"
        self.requests: queue.SimpleQueue[tuple[httpx.Request, Future[httpx.Response]]] = queue.SimpleQueue()

    def handle_error(self, *args: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A browser may hang up at any time.
            super().handle_error(*args)


@contextmanager
def _listening(port: int, most_bytes: int) -> Iterator[_Server]:
    try:
        server = _Server(port, most_bytes)
    except OSError as error:
        raise UsageError.of(f"port {port} can't be used: {error.strerror}", "Choose another with --port.") from None
    with server:
        with Within(Scope()):
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self._relay
        raise AttributeError(name)

    def _relay(self) -> None:
        host, length = self.headers.get("host", ""), self.headers.get("content-length", "0")
        # Another name for this port is some site's way to the application, through the user's browser.
        if host not in (f"{name}:{self.server.server_address[1]}" for name in _HOSTS) or self.path[:1] != "/":
            return self.send_error(421, f"This server answers only as {self.server.origin}")
        if "transfer-encoding" in self.headers or not length.isdecimal():
            return self.send_error(411)
        if int(length) > self.server.most_bytes:
            return self.send_error(413, "The body is past the limit `line_bytes`")
        own = {"origin": ORIGIN, "referer": ORIGIN}
        headers = [
            (name.encode(), value.replace(f"http://{host}", own.get(name.lower(), f"http://{host}")).encode("latin-1"))
            for name, value in self.headers.items()
            if name.lower() not in ("host", "accept-encoding", "if-none-match", "if-modified-since")
        ]
        request = httpx.Request(self.command, ORIGIN + self.path, headers=headers, content=self.rfile.read(int(length)))
        self.server.requests.put((request, reply := Future[httpx.Response]()))
        return self._send(reply.result(), f"http://{host}")

    def _send(self, response: httpx.Response, origin: str) -> None:
        content = response.content
        if any(word in response.headers.get("content-type", "") for word in ("text/", "json")):
            content = _relocated(content.decode("latin-1"), origin).encode("latin-1")
        self.send_response_only(response.status_code)
        for name, value in ((name.decode(), value.decode("latin-1")) for name, value in response.headers.raw):
            if name.lower() == "set-cookie":  # It must come back to this host, and without TLS.
                attributes = (part for part in value.split(";")[1:] if not part.strip().lower().startswith(_NOT_HERE))
                value = ";".join([value.partition(";")[0], *attributes])
            if name.lower() not in _HOP_BY_HOP:
                self.send_header(name, _relocated(value, origin))
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    def log_message(self, *_: Any) -> None:
        pass
