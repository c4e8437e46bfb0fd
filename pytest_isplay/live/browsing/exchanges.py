"""A request that someone made, and the fields of the line that would make it again."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Final
from urllib.parse import parse_qsl

import httpx

from pytest_isplay.calls.http.bodies import grouped, parts_of
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import JsonObject

_CLIENTS_OWN: Final = re.compile(
    r":.*|host|connection|keep-alive|content-(length|type)|transfer-encoding|te|expect|accept-(encoding|language)|cookie"
    r"|user-agent|origin|referer|sec-.*|upgrade-insecure-requests|cache-control|pragma|priority|dnt|purpose|proxy-.*|via"
    r"|if-(none-match|modified-since)|x-forwarded-.*|forwarded|postman-token|traceparent|tracestate|baggage|sentry-trace"
)
_DJANGOS_CSRF: Final = ("csrfmiddlewaretoken", "x-csrftoken")
_STATIC_PATH: Final = re.compile(r"\.(css|m?js|map|ico|png|jpe?g|gif|svg|webp|woff2?|ttf)$|^/\.well-known/appspecific/")
_STATIC_USES: Final = ("style", "script", "image", "font", "manifest")


@dataclass
class WebExchange:
    at: datetime
    request: httpx.Request
    """It has been read."""
    output: JsonObject
    """As `$save` reads it."""
    answers: JsonObject = field(default_factory=dict)
    """What stood in for the calls that had no stub."""

    @property
    def cookies(self) -> list[str]:
        """The request's cookies, each as `name=value`."""
        pairs = (pair.strip() for header in self.request.headers.get_list("cookie") for pair in header.split(";"))
        return [pair.replace('"', "") for pair in pairs if pair]


def why_dropped(request: httpx.Request) -> str:
    """Name the kind of request that no one would write in a timeline, if this is one."""
    if request.method == "OPTIONS" and "access-control-request-method" in request.headers:
        return "preflights"
    if "upgrade" in request.headers or request.method == "CONNECT":
        return "WebSockets and tunnels"
    is_static = _STATIC_PATH.search(request.url.path.lower()) or request.headers.get("sec-fetch-dest") in _STATIC_USES
    return "static files" if is_static and request.method in ("GET", "HEAD") else ""


def fields_of(request: httpx.Request, *, is_django: bool) -> JsonObject:
    """Give a request's headers and body as a line has them. The content of a file or a body may be bytes."""
    unwanted = _DJANGOS_CSRF if is_django else ()
    fields = _body(request)
    headers = {
        name.title(): value
        for name, value in request.headers.items()
        if not (_CLIENTS_OWN.fullmatch(name) or name in unwanted or (name == "accept" and "*/*" in value))
    }
    if "text/html" in request.headers.get("accept", ""):  # Some applications answer a browser with a page.
        headers["Accept"] = "text/html"
    if "body" in fields and "content-type" in request.headers:
        headers["Content-Type"] = request.headers["content-type"]
    fields["form"] = {name: value for name, value in fields.get("form", {}).items() if name not in unwanted}
    stated = {"headers": headers, **fields}
    return {key: value for key, value in stated.items() if value or key == "json"}


def _body(request: httpx.Request) -> dict[str, Any]:
    media_type, content = request.headers.get("content-type", "").partition(";")[0].strip().lower(), request.content
    if not content:
        return {}
    if media_type == "multipart/form-data":
        return _multipart(request)
    if type(text := _text_or_bytes(content)) is str:
        if media_type == "application/x-www-form-urlencoded":
            return {"form": grouped(parse_qsl(text, keep_blank_values=True))}
        if media_type == "application/json":
            with suppress(ValueError, InputError, RecursionError):
                return {"json": to_json(json.loads(text))}
    return {"body": text}


def _multipart(request: httpx.Request) -> dict[str, Any]:
    form, files = [], []
    for part in parts_of(request.content, request.headers["content-type"]):
        text = _text_or_bytes(part.content)
        if part.filename:
            files.append((part.name, {"name": part.filename, "type": part.media_type, "text": text}))
        elif part.filename is None:
            form.append((part.name, text if type(text) is str else ""))
    return {"form": grouped(form), "files": grouped(files)}


def _text_or_bytes(content: bytes) -> str | bytes:
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:
            return content.decode()
    return content
