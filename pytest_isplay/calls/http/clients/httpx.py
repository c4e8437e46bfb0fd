"""The adapter on the transports of httpx and httpx2. `library` is whichever of the two made the request."""

import functools
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from pytest_isplay.calls.http.call import TIMED_OUT, HttpCall, Response, Tee, bound, is_replaced, session_for
from pytest_isplay.calls.http.requests import FirstFormatRequest, HttpRequest
from pytest_isplay.calls.http.responses import header_lines
from pytest_isplay.calls.session import FIRST_FORMAT, Session
from pytest_isplay.sandbox.patches import Patch

_asking_a_mock = ContextVar("isplay_asking_a_mock", default=False)


class _PassedThrough(BaseException):
    """A mock has let the request through to the real pool of connections."""


def _handler(name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
    def handle_request(transport: Any, request: Any) -> Any:
        __tracebackhide__ = True
        send = functools.partial(bound(plain, transport), request)
        if not (session := session_for("http")):
            return send()
        if FIRST_FORMAT not in session.captures:
            request.read()
        if not session.takes((call := _Call(name, request, send, session)).request):
            return send()
        if _has_a_mock_below(session, plain, transport, "handle_request"):
            with _asking_the_mock():
                return send()
        return call.converted(call.make(session))

    return handle_request


def _async_handler(name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
    async def handle_async_request(transport: Any, request: Any) -> Any:
        __tracebackhide__ = True
        send = functools.partial(bound(plain, transport), request)
        if not (session := session_for("http")):
            return await send()
        if FIRST_FORMAT not in session.captures:
            await request.aread()
        if not session.takes((call := _Call(name, request, send, session)).request):
            return await send()
        if _has_a_mock_below(session, plain, transport, "handle_async_request"):
            with _asking_the_mock():
                return await send()
        return call.converted(await call.make_async(session))

    return handle_async_request


def _has_a_mock_below(session: Session, plain: object, transport: Any, method: str) -> bool:
    """respx patches the pool under the transport, and another mock may have patched the transport before we did."""
    if "httpx" not in session.captures:  # A recording that names no clients holds what its mocks answered too.
        return False
    of_pool = getattr(getattr(transport, "_pool", None), method, None)
    return is_replaced(plain, "httpx", "httpx2") or is_replaced(of_pool, "httpcore", "httpcore2")


@contextmanager
def _asking_the_mock() -> Iterator[None]:
    """Leave the block early if the mock passes the request on."""
    token = _asking_a_mock.set(True)
    try:
        with suppress(_PassedThrough):
            yield
    finally:
        _asking_a_mock.reset(token)


def _queueing(plain: Callable[..., None]) -> Callable[..., None]:
    def queue(*args: Any, **kwargs: Any) -> None:
        if _asking_a_mock.get():
            raise _PassedThrough
        plain(*args, **kwargs)

    return queue


PATCHES = [
    patch
    for name, core in (("httpx", "httpcore"), ("httpx2", "httpcore2"))
    for patch in (
        Patch(name, "HTTPTransport.handle_request", functools.partial(_handler, name)),
        Patch(name, "AsyncHTTPTransport.handle_async_request", functools.partial(_async_handler, name)),
        Patch(f"{core}._sync.connection_pool", "PoolRequest.__init__", _queueing),
        Patch(f"{core}._async.connection_pool", "AsyncPoolRequest.__init__", _queueing),
    )
]


class _Call(HttpCall):
    def __init__(self, name: str, request: Any, send: Callable[[], Any], session: Session) -> None:
        self._library: Any = sys.modules[name]

        def send_instead(content: bytes) -> Any:
            request.stream, request.headers["content-length"] = self._library.ByteStream(content), str(len(content))
            return send()

        kind = FirstFormatRequest if FIRST_FORMAT in session.captures else HttpRequest
        super().__init__(kind.of(self._library, request), send, send_instead)

    def timeout(self) -> Exception:
        error: Exception = self._library.ReadTimeout(TIMED_OUT)
        return error

    def attach(self, live: Any, tee: Tee) -> None:
        live.stream = self._stream = _as_stream(self._library, _Live)(live.stream, tee)

    def received(self, live: Any, tee: Tee) -> Response:
        raw, chunks, error = self._library.ByteStream(tee.content()), [], tee.error
        try:
            for chunk in self._library.Response(live.status_code, headers=live.headers, stream=raw).iter_bytes():
                chunks.append(chunk)
        except self._library.DecodingError as failure:
            # A compressed body that was left early lacks its end, and the agent never learnt of that.
            error = error or (failure if self._stream.has_ended or not chunks else None)
        return Response(live.status_code, live.headers, chunks, error)

    def converted(self, response: Any) -> Any:
        if not isinstance(response, Response):
            return response
        stream = _as_stream(self._library, _Given)(response)
        return self._library.Response(response.status, headers=header_lines(response.headers), stream=stream)


class _Live:
    """Hands each chunk on as it comes."""

    def __init__(self, stream: Any, tee: Tee) -> None:
        self._stream, self._tee, self.has_ended = stream, tee, False

    def __iter__(self) -> Iterator[bytes]:
        chunks = iter(self._stream)
        while True:
            with self._tee.reading():
                if (chunk := next(chunks, None)) is None:
                    self.has_ended = True
                    return
            yield self._tee.keep(chunk)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._stream)
        while True:
            with self._tee.reading():
                if (chunk := await anext(chunks, None)) is None:
                    self.has_ended = True
                    return
            yield self._tee.keep(chunk)

    def close(self) -> None:
        self._tee.complete()
        with self._tee.reading():
            self._stream.close()

    async def aclose(self) -> None:
        self._tee.complete()
        with self._tee.reading():
            await self._stream.aclose()


class _Given:
    def __init__(self, response: Response) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        yield from self._response.chunks
        if self._response.error:
            raise self._response.error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


@functools.cache
def _as_stream(library: Any, kind: type) -> Any:
    return type(kind.__name__, (kind, library.SyncByteStream, library.AsyncByteStream), {})
