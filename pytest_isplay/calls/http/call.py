"""A request as a call of a tool, whichever client makes it. An adapter subclasses `HttpCall`."""

import functools
import json
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from typing import Any, Final, Literal

import msgspec

from pytest_isplay.calls.encoding import message_of
from pytest_isplay.calls.exceptions import rebuilt
from pytest_isplay.calls.http.hosted import hosted_tools
from pytest_isplay.calls.http.jwts import with_stand_ins
from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.calls.http.responses import chunks_of, header_lines, headers_of, is_response, parts_of, stored
from pytest_isplay.calls.http.streams import unpacked
from pytest_isplay.calls.session import Session, current, unguarded
from pytest_isplay.calls.wrapped import Invocation, Tool
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.model.values import Json, JsonObject, follow
from pytest_isplay.redact.spans import REDACTED

CLIENTS: Final = frozenset(["aiohttp", "httpx", "urllib", "urllib3"])
"""The adapters. That of httpx serves httpx2 too, and that of urllib3 serves requests and botocore."""
TIMED_OUT: Final = "timed out"

_RETRIED: Final = (408, 409, 429)
_RETRY_COUNT: Final = "x-stainless-retry-count"
"""The clients of OpenAI and Anthropic send it, and obey `x-should-retry`."""
_STORED_PROMPT: Final = ("prompt", "id")
_FRAMING: Final = ("content-length", "transfer-encoding")


def session_for(client: str) -> Session | None:
    """Return the session that captures this client's requests here, if any does."""
    session = current()
    return session if session and client in session.captures else None


def joined(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Give a live response's headers as a `Response` holds them."""
    named: dict[str, list[str]] = {}
    for name, value in headers:
        named.setdefault(name.lower(), []).append(value)
    return {name: ", ".join(values) for name, values in named.items()}


def is_replaced(function: object, *packages: str) -> bool:
    """Whether a mock stands in place of a function of these packages. Tracers' proxies pass for the original."""
    module = getattr(function, "__globals__", {}).get("__name__", "")
    return module.partition(".")[0] not in (*packages, "pytest_isplay")


def bound(method: Any, instance: object) -> Any:
    """Bind what a class held before we patched it. A mock may have left any descriptor there, or none."""
    return method.__get__(instance, type(instance)) if hasattr(method, "__get__") else method


class Response(msgspec.Struct):
    """A response, apart from any client."""

    status: int
    headers: Mapping[str, str] = {}
    """They can be looked up in lower case. One that came twice has its values joined by commas."""
    chunks: list[bytes] = []
    """The body, decompressed."""
    error: Exception | None = None
    """What broke it off after those chunks."""

    def on_the_wire(self, method: str, encoding: str = "latin-1") -> Iterator[bytes]:
        """Spell it in HTTP/1.1, for a client's own parser. A broken one lacks its end."""
        has_body = method != "HEAD" and self.status not in (204, 304)
        is_chunked = has_body and (len(self.chunks) > 1 or self.error is not None)
        headers = {name: value for name, value in self.headers.items() if name not in _FRAMING or method == "HEAD"}
        if is_chunked:
            headers["transfer-encoding"] = "chunked"
        elif has_body:
            headers["content-length"] = str(sum(map(len, self.chunks)))
        reason = next((known.phrase for known in HTTPStatus if known == self.status), "")
        lines = [f"HTTP/1.1 {self.status} {reason}".encode(), *map(b": ".join, header_lines(headers, encoding))]
        yield b"\r\n".join([*lines, b"", b""])
        for chunk in filter(None, self.chunks if has_body else ()):
            yield b"%x\r\n%s\r\n" % (len(chunk), chunk) if is_chunked else chunk
        if is_chunked and self.error is None:
            yield b"0\r\n\r\n"


class Tee:
    """Keeps a live body as it is read."""

    def __init__(self, complete: Callable[[], None]) -> None:
        self.complete = complete
        self.error: Exception | None = None
        self._chunks: list[bytes] = []
        self._size = 0

    def keep(self, chunk: bytes) -> bytes:
        self._size += len(chunk)
        if self._size <= DEFAULT_LIMITS.line_bytes:
            self._chunks.append(chunk)
        return chunk

    def content(self) -> bytes:
        if self._size > DEFAULT_LIMITS.line_bytes:
            raise ValueError("the response is too large")
        return b"".join(self._chunks)

    def reading(self) -> "_Reading":
        """Surround a read or a close. The call has returned by then, and HTTP/2 and TLS send while they read."""
        return _Reading(self)


class _Reading:
    def __init__(self, tee: Tee) -> None:
        self._tee, self._unguarded = tee, unguarded(None)

    def __enter__(self) -> None:
        self._unguarded.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._unguarded.__exit__()
        if isinstance(error, Exception):
            self._tee.error = error
            self._tee.complete()


def decompressed(content: bytes, headers: Mapping[str, str]) -> bytes:
    """Undo gzip or deflate for a client that leaves it to its caller, since compressed bytes can't be masked."""
    if headers.get("content-encoding", "").lower() not in ("gzip", "deflate"):
        return content
    return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(content)


class HttpCall(Invocation, ABC):
    """An HTTP request as a tool's call.

    Making it gives the client's own response if it was sent, and else a `Response` for the adapter to convert.
    """

    def __init__(self, request: HttpRequest, send: Callable[[], Any], send_instead: Callable[[bytes], Any]) -> None:
        """Wrap a request as a tool's call. `send_instead` sends it with another body."""
        self.send_instead = send_instead
        self.request, count = request, request.headers.get(_RETRY_COUNT)
        attempt: Literal["only", "first", "again", "untold"] = "untold" if request.api else "only"
        if count is not None:
            attempt = "first" if count == "0" else "again"
        tool = Tool(send, request.tool, request.effect, request.arguments, self._output, self._response)
        # A stored token is masked, so the live requests after it need a new one.
        super().__init__(tool, (), {}, attempt, is_handshake=request.asks_for_a_token)

    @abstractmethod
    def timeout(self) -> Exception:
        """Make what this client raises when the server doesn't answer in time."""

    @abstractmethod
    def attach(self, live: Any, tee: Tee) -> None:
        """Have a live response's body pass through the tee, and complete that when it ends or is closed."""

    @abstractmethod
    def received(self, live: Any, tee: Tee) -> Response:
        """Give a live response as far as it was read."""

    def edit_json(self, edit: Callable[[Json], Json]) -> None:
        if self.request.method != "POST":  # It retrieves a reply.
            return
        self.request, content = self.request.with_json(edit)
        send = functools.partial(self.send_instead, content)
        self.tool = replace(self.tool, function=send, key=self.request.arguments)

    def make(self, session: Session) -> Any:
        __tracebackhide__ = True
        if not self._is_aside(session):
            return session.call(self)
        with unguarded(session.inside):
            return self._unrecorded(self.run()) if self._goes_out(session) else self._dropped()

    async def make_async(self, session: Session) -> Any:
        __tracebackhide__ = True
        if not self._is_aside(session):
            return await session.call_async(self)
        with unguarded(session.inside):
            return self._unrecorded(await self.run()) if self._goes_out(session) else self._dropped()

    def _is_aside(self, session: Session) -> bool:
        """Whether it is no call of the agent's, or is captured as an MCP request already."""
        return self.request.is_telemetry or ("mcp" in session.captures and self.request.carries_mcp)

    def _goes_out(self, session: Session) -> bool:
        return not session.replays if self.request.is_telemetry else session.is_live

    def _dropped(self) -> Response:
        if self.request.is_telemetry:  # Some exporters read the answer.
            return Response(200, {"content-type": "application/json"}, [b"{}"])
        return Response(204)

    def _unrecorded(self, live: Any) -> Any:
        self.follow(live, lambda: None)
        return live

    def follow(self, value: Any, complete: Callable[[], None]) -> None:
        self._tee = Tee(complete)
        self.attach(value, self._tee)

    def without_credentials(self, error: JsonObject) -> JsonObject:
        text = json.dumps(error)
        for credential in self.request.credentials():
            text = text.replace(json.dumps(credential)[1:-1], REDACTED)
        hidden: JsonObject = json.loads(text)
        return hidden

    def is_failure(self, output: Json) -> bool:
        response = self.response_in(output)
        if not is_response(response):
            return False
        if response["status_code"] >= 400 or "broken_by" in response:
            return True
        with suppress(LookupError, TypeError, ValueError, AttributeError):  # Decoding it will say what is wrong.
            has_error_event = any(event.get("event") == "error" for event in unpacked(response.get("events", [])))
            from pytest_isplay.calls.messages.responses import has_failed  # Only a recording reads a reply.

            return has_error_event or bool(self.request.api and has_failed(parts_of(response)))
        return False

    def offers(self, recorded: Iterable[Json]) -> list[str]:
        if not self.request.api:
            return []
        bodies, prompt = [self.request.json], follow(self.request.json, _STORED_PROMPT)
        # Only a response shows the tools that a stored prompt holds.
        for result in recorded if type(prompt) is str else ():
            response = follow(result, ("output", "response"))
            if follow(result, ("args", *_STORED_PROMPT)) == prompt and is_response(response):
                bodies += [body for part in parts_of(response) for body in (part, follow(part, ("response",)))]
        return [name for body in bodies for name in hosted_tools(body)]

    def is_transient(self, output: Json) -> bool:
        response = self.response_in(output)
        return not is_response(response) or response["status_code"] in _RETRIED or response["status_code"] >= 500

    def response_in(self, output: Json) -> Json:
        return follow(output, ("response",)) if self.request.api and not is_response(output) else output

    def _output(self, live: Any) -> JsonObject:
        got, api = self.received(live, self._tee), self.request.api
        response = stored(got.status, got.headers, b"".join(got.chunks), self.request.credentials(), exact=not api)
        if error := got.error:
            kind = f"{type(error).__module__}:{type(error).__qualname__}".removeprefix("builtins:")
            response["broken_by"] = self.without_credentials({"type": kind, "message": message_of(error)})
        from pytest_isplay.calls.messages.responses import read_reply

        return {**read_reply(api, parts_of(response)).as_json(), "response": response} if api else response

    def _response(self, output: Json) -> Response:
        response = self.response_in(output)
        if not is_response(response):
            if self.request.api:
                raise ValueError('a reply of the model needs "response": {"status_code": 200, "json": ...}')
            response = {"status_code": 200, "json": output}  # A stub or a tool fixture may give just the body.
        response = with_stand_ins(response)
        headers, chunks = headers_of(response), chunks_of(response)
        if "content-length" in headers and self.request.method != "HEAD":  # A mask or a branch may have changed it.
            headers["content-length"] = str(sum(map(len, chunks)))
        if self.attempt in ("first", "again") and response["status_code"] >= 400:
            headers["x-should-retry"] = "false"
        error = rebuilt(response["broken_by"]) if "broken_by" in response else None
        return Response(response["status_code"], headers, chunks, error)
