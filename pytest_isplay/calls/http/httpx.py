"""The hook on the transports of httpx and httpx2. `library` is whichever of the two made the request."""

import functools
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Final, Literal

from pytest_isplay.calls.encoding import message_of
from pytest_isplay.calls.exceptions import rebuilt
from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.calls.http.responses import chunks_of, headers_of, is_response, parts_of, stored
from pytest_isplay.calls.replies import read_reply
from pytest_isplay.calls.session import Session, current, unguarded
from pytest_isplay.calls.wrapped import Invocation, Tool
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.model.values import Json, JsonObject, follow
from pytest_isplay.sandbox.patches import Patch

_RETRIED: Final = (408, 409, 429)
_RETRY_COUNT: Final = "x-stainless-retry-count"
"""The clients of OpenAI and Anthropic send it, and obey `x-should-retry`."""


def _handler(name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
    library = sys.modules[name]

    def handle_request(transport: Any, request: Any) -> Any:
        __tracebackhide__ = True
        session = current()
        if session is None or "http" not in session.captures:
            return plain(transport, request)
        call = _Call(library, request, functools.partial(plain, transport, request))
        if not call.is_aside(session):
            return session.call(call)
        with unguarded(session.inside):
            return call.run() if call.goes_out(session) else library.Response(204)

    return handle_request


def _async_handler(name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
    library = sys.modules[name]

    async def handle_async_request(transport: Any, request: Any) -> Any:
        __tracebackhide__ = True
        session = current()
        if session is None or "http" not in session.captures:
            return await plain(transport, request)
        call = _Call(library, request, functools.partial(plain, transport, request))
        if not call.is_aside(session):
            return await session.call_async(call)
        with unguarded(session.inside):
            return await call.run() if call.goes_out(session) else library.Response(204)

    return handle_async_request


PATCHES = [
    Patch(name, attribute, functools.partial(handler, name))
    for name in ("httpx", "httpx2")
    for attribute, handler in (
        ("HTTPTransport.handle_request", _handler),
        ("AsyncHTTPTransport.handle_async_request", _async_handler),
    )
]


class _Call(Invocation):
    def __init__(self, library: Any, request: Any, send: Callable[[], Any]) -> None:
        self._library, self._request = library, HttpRequest.of(library, request)
        view, count = self._request, request.headers.get(_RETRY_COUNT)
        attempt: Literal["only", "first", "again", "untold"] = "untold" if view.api else "only"
        if count is not None:
            attempt = "first" if count == "0" else "again"
        super().__init__(
            Tool(send, view.tool, view.effect, view.arguments, self._output, self._response), (), {}, attempt
        )
        self._tee: _Tee | None = None

    def is_aside(self, session: Session) -> bool:
        """Whether it is no call of the agent's, or is captured as an MCP request already."""
        return self._request.is_telemetry or ("mcp" in session.captures and self._request.carries_mcp)

    def goes_out(self, session: Session) -> bool:
        return not session.replays if self._request.is_telemetry else session.is_live

    def follow(self, value: Any, complete: Callable[[], None]) -> None:
        value.stream = self._tee = _as_stream(self._library, _Tee)(value.stream, complete)

    def is_failure(self, output: Json) -> bool:
        response = self._response_in(output)
        return is_response(response) and (response["status_code"] >= 400 or "broken_by" in response)

    def is_transient(self, output: Json) -> bool:
        response = self._response_in(output)
        return not is_response(response) or response["status_code"] in _RETRIED or response["status_code"] >= 500

    def _response_in(self, output: Json) -> Json:
        return follow(output, ("response",)) if self._request.api else output

    def _output(self, live: Any) -> JsonObject:
        tee, api = self._tee, self._request.api
        if tee is None or tee.size > DEFAULT_LIMITS.line_bytes:
            raise ValueError("the response is too large")
        content = self._library.Response(live.status_code, headers=live.headers, content=b"".join(tee.chunks)).content
        response = stored(live.status_code, live.headers, content, self._request.credentials(), exact=not api)
        if error := tee.error:
            kind = f"{type(error).__module__}:{type(error).__qualname__}".removeprefix("builtins:")
            response["broken_by"] = {"type": kind, "message": message_of(error)}
        return {**read_reply(api, parts_of(response)).as_json(), "response": response} if api else response

    def _response(self, output: Json) -> Any:
        response = self._response_in(output)
        if not is_response(response):
            if self._request.api:
                raise ValueError('a reply of the model needs "response": {"status_code": 200, "json": ...}')
            response = {"status_code": 200, "json": output}  # A stub or a tool fixture may give just the body.
        headers = headers_of(response)
        if self.attempt in ("first", "again") and response["status_code"] >= 400:
            headers["x-should-retry"] = "false"
        error = rebuilt(response["broken_by"]) if "broken_by" in response else None
        stream = _as_stream(self._library, _Recorded)(chunks_of(response), error)
        return self._library.Response(response["status_code"], headers=headers, stream=stream)


class _Tee:
    """Hands each chunk on as it comes."""

    def __init__(self, stream: Any, complete: Callable[[], None]) -> None:
        self._stream, self._complete = stream, complete
        self.chunks: list[bytes] = []
        self.size = 0
        self.error: Exception | None = None

    def _keep(self, chunk: bytes) -> bytes:
        self.size += len(chunk)
        if self.size <= DEFAULT_LIMITS.line_bytes:
            self.chunks.append(chunk)
        return chunk

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._stream:
                yield self._keep(chunk)
        except Exception as error:
            self.error = error
            self._complete()
            raise

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                yield self._keep(chunk)
        except Exception as error:
            self.error = error
            self._complete()
            raise

    def close(self) -> None:
        self._complete()
        self._stream.close()

    async def aclose(self) -> None:
        self._complete()
        await self._stream.aclose()


class _Recorded:
    def __init__(self, chunks: list[bytes], error: Exception | None) -> None:
        self._chunks, self._error = chunks, error

    def __iter__(self) -> Iterator[bytes]:
        yield from self._chunks
        if self._error:
            raise self._error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


@functools.cache
def _as_stream(library: Any, kind: type) -> Any:
    return type(kind.__name__, (kind, library.SyncByteStream, library.AsyncByteStream), {})
