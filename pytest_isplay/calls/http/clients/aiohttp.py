"""The adapter on aiohttp: the innermost middleware of each request. Those came with aiohttp 3.12."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from pytest_isplay.calls.http.call import (
    TIMED_OUT,
    HttpCall,
    Response,
    Tee,
    bound,
    decompressed,
    is_replaced,
    joined,
    session_for,
)
from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.sandbox.patches import Patch


def _requester(plain: Callable[..., Any]) -> Callable[..., Any]:
    async def request(client: Any, *args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        if session_for("aiohttp") and hasattr(client, "_middlewares") and not is_replaced(plain, "aiohttp"):
            own, decompresses = options.get("middlewares"), options.get("auto_decompress")
            last = functools.partial(_middleware, client.auto_decompress if decompresses is None else decompresses)
            options["middlewares"] = (*((client._middlewares or ()) if own is None else own), last)
        return await bound(plain, client)(*args, **options)

    return request


PATCHES = [Patch("aiohttp.client", "ClientSession._request", _requester)]


async def _middleware(decompresses: bool, req: Any, handler: Callable[[Any], Any]) -> Any:
    __tracebackhide__ = True
    body = await req.body.as_bytes() if hasattr(req.body, "as_bytes") else req.body
    if not isinstance(req.body, bytes | sys.modules["aiohttp"].BytesPayload):  # It may not be read twice.
        await req.update_body(body)
    request = HttpRequest.from_parts(req.method, str(req.url), req.headers.items(), body)
    session = session_for("aiohttp")
    if not session or "upgrade" in request.headers or not session.takes(request):  # A WebSocket is no call.
        return await handler(req)
    response = await _Call(request, req, handler, decompresses).make_async(session)
    return await _converted(response, req) if isinstance(response, Response) else response


async def _converted(given: Response, req: Any) -> Any:
    """Have aiohttp send the request to nowhere, and parse the response as if from there."""
    protocol = sys.modules["aiohttp.client_proto"].ResponseHandler(req.loop)
    protocol.connection_made(_Nowhere())
    protocol.set_response_params(skip_payload=req.method == "HEAD")
    protocol.force_close()  # So that the connector doesn't keep it.
    connection = sys.modules["aiohttp.connector"].Connection(
        req.session.connector, req.connection_key, protocol, req.loop
    )
    response = await req.send(connection)
    protocol.data_received(b"".join(given.on_the_wire(req.method, "utf-8")))
    await response.start(connection)
    if (error := given.error) and not response.content.is_eof():

        async def wait(*_: object) -> None:
            raise error

        _override(response.content, _wait=wait)
    return response


class _Nowhere:
    """A transport that does nothing, whatever it is asked."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *_, **__: None


def _override(reader: Any, **methods: Callable[..., Any]) -> None:
    """A `StreamReader` has slots, and its parser holds it already, so it gets a class of its own."""
    reader.__class__ = type(type(reader).__name__, (type(reader),), {"__slots__": (), **methods})


class _Call(HttpCall):
    def __init__(self, request: HttpRequest, req: Any, handler: Callable[[Any], Any], decompresses: bool) -> None:
        async def send_instead(content: bytes) -> Any:
            await req.update_body(content)
            return await handler(req)

        super().__init__(request, functools.partial(handler, req), send_instead)
        self._decompresses = decompresses

    def timeout(self) -> Exception:
        error: Exception = sys.modules["aiohttp"].SocketTimeoutError(TIMED_OUT)
        return error

    def attach(self, live: Any, tee: Tee) -> None:
        reader = live.content
        if reader.at_eof():
            tee.complete()
            return
        plain_take, plain_wait = reader._read_nowait_chunk, reader._wait

        def take(_: object, size: int) -> bytes:
            with tee.reading():
                chunk = tee.keep(plain_take(size))
            if reader.at_eof():
                tee.complete()
            return chunk

        async def wait(_: object, name: str) -> None:
            with tee.reading():
                await plain_wait(name)
            if reader.at_eof():
                tee.complete()

        def end(plain: Callable[[], Any]) -> Any:
            tee.error = tee.error or reader.exception()
            tee.complete()
            with tee.reading():
                return plain()

        _override(reader, _read_nowait_chunk=take, _wait=wait)
        live.close, live.release = functools.partial(end, live.close), functools.partial(end, live.release)

    def received(self, live: Any, tee: Tee) -> Response:
        content = tee.content() if self._decompresses else decompressed(tee.content(), live.headers)
        return Response(live.status, joined(live.headers.items()), [content], tee.error)
