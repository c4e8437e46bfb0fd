"""The adapter on urllib3, and so on requests and botocore.

It stands for one attempt on one connection, so retries, redirects and each library's exceptions stay their own.
"""

import functools
import io
import sys
from collections.abc import Callable
from typing import Any, Final

from pytest_isplay.calls.http.bodies import read_upload
from pytest_isplay.calls.http.call import Response, Tee, bound, session_for
from pytest_isplay.calls.http.clients.urllib import HttpClientCall, is_of_a_cassette, parsed_response
from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.sandbox.patches import Patch

_TUNNEL: Final = "_isplay_open_tunnel"


def _tunnelling(plain: Callable[..., None]) -> Callable[..., None]:
    def prepare_proxy(pool: Any, conn: Any) -> None:
        """Put off connecting to a proxy until the request is known to go out."""
        if session_for("urllib3") and not is_of_a_cassette(type(conn)):
            setattr(conn, _TUNNEL, functools.partial(plain, pool, conn))
        else:
            plain(pool, conn)

    return prepare_proxy


def _requester(plain: Callable[..., Any]) -> Callable[..., Any]:
    def make_request(pool: Any, conn: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        open_tunnel, was_sent = vars(conn).pop(_TUNNEL, None), False

        def send(**changes: Any) -> Any:
            nonlocal was_sent
            was_sent = True
            if open_tunnel:
                open_tunnel()
            return bound(plain, pool)(conn, method, url, *args, **options | changes)

        if not (session := session_for("urllib3")) or is_of_a_cassette(type(conn)):
            return send()
        headers, content = (options.get("headers") or {}).items(), read_upload(body := options.get("body"))
        if not isinstance(body, bytes | str | None):
            options["body"] = content
        request = HttpRequest.from_parts(method, _whole_url(pool, url), headers, content)
        if not session.takes(request):
            return send()
        preloads = options.get("preload_content")
        call = _Call(request, functools.partial(send, preload_content=False) if preloads else send, pool, url)
        try:
            response = call.make(session)
        except Exception:
            if not was_sent:  # Or the pool would put the answer's error down to its proxy.
                conn._has_connected_to_proxy = True
            raise
        if isinstance(response, Response):
            response = _converted(parsed_response(response, method), pool, method, url, options)
        if preloads:
            response.read(cache_content=True)
        return response

    return make_request


PATCHES = [
    Patch("urllib3.connectionpool", "HTTPConnectionPool._make_request", _requester),
    Patch("urllib3.connectionpool", "HTTPSConnectionPool._prepare_proxy", _tunnelling),
]


def _whole_url(pool: Any, url: str) -> str:
    if "://" in url and not url.startswith("/"):
        return url
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    port = "" if pool.port in (None, 443 if pool.scheme == "https" else 80) else f":{pool.port}"
    return f"{pool.scheme}://{host}{port}{url}"


def _converted(original: Any, pool: Any, method: str, url: str, options: dict[str, Any]) -> Any:
    if "response_conn" not in options:  # urllib3 1 wraps it later.
        return original
    return sys.modules["urllib3"].HTTPResponse(
        original,
        original.getheaders(),
        original.status,
        version=original.version,
        reason=original.reason,
        preload_content=False,
        original_response=original,
        pool=pool,
        connection=options["response_conn"],
        request_method=method,
        request_url=url,
        **{key: options[key] for key in ("decode_content", "enforce_content_length", "retries") if key in options},
    )


class _Call(HttpClientCall):
    def __init__(self, request: HttpRequest, send: Callable[..., Any], pool: Any, url: str) -> None:
        unsized = {name: value for name, value in request.headers.items() if name != "content-length"}
        super().__init__(request, send, lambda content: send(body=content, headers=unsized))
        self._pool, self._url = pool, url

    def timeout(self) -> Exception:
        error: Exception = sys.modules["urllib3.exceptions"].ReadTimeoutError(self._pool, self._url, "Read timed out.")
        return error

    def attach(self, live: Any, tee: Tee) -> None:
        super().attach(getattr(live, "_original_response", live), tee)

    def received(self, live: Any, tee: Tee) -> Response:
        return super().received(getattr(live, "_original_response", live), tee)

    def decompressed(self, content: bytes, headers: dict[str, str]) -> bytes:
        encoding = {"content-encoding": headers.get("content-encoding", "")}
        body = sys.modules["urllib3"].HTTPResponse(io.BytesIO(content), encoding, preload_content=False)
        body._init_decoder()
        # Not `data`, which wants the end of a body that may have been left early.
        return bytes(body._decode(content, decode_content=True, flush_decoder=False))
