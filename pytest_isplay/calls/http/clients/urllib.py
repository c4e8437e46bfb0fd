"""The adapter on urllib, and what urllib3's shares with it: the responses of `http.client`."""

import functools
import io
import sys
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from pytest_isplay.calls.http.bodies import read_upload
from pytest_isplay.calls.http.call import TIMED_OUT, HttpCall, Response, Tee, bound, decompressed, joined, session_for
from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.sandbox.patches import Patch


def _opener(plain: Callable[..., Any]) -> Callable[..., Any]:
    def do_open(handler: Any, http_class: Any, req: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        send = functools.partial(bound(plain, handler), http_class, req, **options)
        if not (session := session_for("urllib")) or is_of_a_cassette(http_class):
            return send()
        content = read_upload(req.data)
        if req.data is not None:
            req._data = content  # The setter of `data` would drop the length.
        request = HttpRequest.from_parts(req.get_method(), req.full_url, req.header_items(), content)
        if not session.takes(request):
            return send()

        def send_instead(content: bytes) -> Any:
            req.data = content  # Which drops its length too.
            return send()

        response = HttpClientCall(request, send, send_instead).make(session)
        if isinstance(response, Response):
            response = parsed_response(response, request.method)
            response.url, response.msg = req.full_url, response.reason
        return response

    return do_open


PATCHES = [Patch("urllib.request", "AbstractHTTPHandler.do_open", _opener)]


def is_of_a_cassette(connection_class: Any) -> bool:
    """vcrpy stands below us, in the class of the connection."""
    return any(base.__module__.startswith("vcr.") for base in getattr(connection_class, "__mro__", ()))


def parsed_response(response: Response, method: str) -> Any:
    """Make the `http.client.HTTPResponse` that a server would have caused."""
    return _parsed(response.on_the_wire(method), method, response.error)


def _parsed(wire: Iterable[bytes], method: str = "GET", error: Exception | None = None) -> Any:
    file = io.BufferedReader(_Wire(b"".join(wire), error))
    response = sys.modules["http.client"].HTTPResponse(SimpleNamespace(makefile=lambda _: file), method=method)
    response.begin()
    return response


class _Wire(io.RawIOBase):
    """A socket's file that ends in the socket's error. Any other error is the parser's own to raise."""

    def __init__(self, content: bytes, error: Exception | None) -> None:
        self._content, self._error = io.BytesIO(content), error

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._content.readinto(buffer)) and isinstance(self._error, OSError):
            raise self._error
        return size


class HttpClientCall(HttpCall):
    def timeout(self) -> Exception:
        return TimeoutError(TIMED_OUT)

    def attach(self, live: Any, tee: Tee) -> None:
        self._length = live.length
        live.fp = self._file = _LiveFile(live.fp, tee)
        if live.length == 0:
            tee.complete()

    def received(self, live: Any, tee: Tee) -> Response:
        content, client = tee.content(), sys.modules["http.client"]
        is_whole = len(content) >= (self._length or 0)
        if live.chunked and self._length is None:
            content, is_whole = _unchunked(content)
        error = tee.error or (client.IncompleteRead(content) if self._file.has_ended and not is_whole else None)
        headers = joined(live.headers.items())
        return Response(live.status, headers, [self.decompressed(content, headers)], error)

    def decompressed(self, content: bytes, headers: dict[str, str]) -> bytes:
        return decompressed(content, headers)


def _unchunked(content: bytes) -> tuple[bytes, bool]:
    """Give the body in these chunks, and whether they hold its end."""
    response, pieces = _parsed([b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n", content]), []
    try:
        while piece := response.read1():
            pieces.append(piece)
    except sys.modules["http.client"].IncompleteRead:
        return b"".join(pieces), False
    return b"".join(pieces), True


class _LiveFile:
    """Stands for a socket's file. urllib3 reads chunks from that, past the response's own methods."""

    def __init__(self, file: Any, tee: Tee) -> None:
        self._file, self._tee, self.has_ended = file, tee, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def _read(self, method: Callable[[int], bytes], size: int) -> bytes:
        with self._tee.reading():
            chunk = method(size)
        self.has_ended |= size != 0 and not chunk
        return self._tee.keep(chunk)

    def read(self, size: int = -1) -> bytes:
        chunk = self._read(self._file.read, size)
        self.has_ended |= size is None or size < 0 or len(chunk) < size
        return chunk

    def read1(self, size: int = -1) -> bytes:
        return self._read(self._file.read1, size)

    def readline(self, size: int = -1) -> bytes:
        return self._read(self._file.readline, size)

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        chunk = self.read(len(view))
        view[: len(chunk)] = chunk
        return len(chunk)

    def close(self) -> None:
        self._tee.complete()
        with self._tee.reading():
            self._file.close()
