"""An HTTP response as JSON, and back: `status_code`, a few `headers`, and `json`, `text`, `base64` or `events`."""

import json
import re
import sys
from base64 import b64decode, b64encode
from collections.abc import Iterable
from typing import Any, Final

from pytest_isplay.calls.http.requests import HttpRequest, parsed, without_credentials
from pytest_isplay.calls.http.streams import packed, read_events, unpacked, written
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.redact.spans import REDACTED

_HEADERS: Final = ("content-type", "etag", "last-modified", "link", "location", "retry-after", "x-total-count")
_LAYOUTS: Final[dict[str, dict[str, Any]]] = {
    "spaced": {},
    "compact": {"separators": (",", ":")},
    "indented": {"indent": 2},
}
_SPELLINGS: Final = [
    f"{layout}{escapes}{ending}" for layout in _LAYOUTS for escapes in ("", " unicode") for ending in ("", " newline")
]
_URL: Final = re.compile(r"(?<=<)[^>]*|^[^<].*")


def stored(status: int, headers: Any, content: bytes, credentials: Iterable[str], *, exact: bool) -> JsonObject:
    """Unless `exact`, JSON may come back spelt otherwise."""
    kept = {name: headers[name] for name in _HEADERS if name in headers}
    for name in kept.keys() & {"link", "location"}:
        kept[name] = _URL.sub(lambda url: without_credentials(url[0]), kept[name])
    for credential in credentials:
        content = content.replace(credential.encode(), REDACTED.encode())
        kept = {name: value.replace(credential, REDACTED) for name, value in kept.items()}
    return {"status_code": status, "headers": kept, **_body(content, kept.get("content-type", ""), exact)}


def _body(content: bytes, media_type: str, exact: bool) -> JsonObject:
    if "text/event-stream" in media_type:
        return {"events": packed(read_events(content.decode(errors="replace"), as_json=not exact))}
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(content).decode()}
    if (value := parsed(text)) is not MISSING and _is_storable(value):
        # An agent may put the text itself into a prompt.
        spelling = next((name for name in _SPELLINGS if _spelt(value, name) == text), None) if exact else "spaced"
        if spelling:
            return {"json": value, **({} if spelling == "spaced" else {"spelling": spelling})}
    return {"text": text}


def _is_storable(value: Json) -> bool:
    try:
        to_json(value)
    except InputError:
        return False
    return True


def _spelt(value: Json, spelling: str) -> str:
    layout, *options = spelling.split()
    return json.dumps(value, ensure_ascii="unicode" not in options, **_LAYOUTS[layout]) + "\n" * ("newline" in options)


def is_response(output: Json) -> bool:
    return type(output) is dict and type(output.get("status_code")) is int


def chunks_of(response: JsonObject) -> list[bytes]:
    if "events" in response:
        return list(map(written, unpacked(response["events"])))
    if "json" in response:
        return [_spelt(response["json"], response.get("spelling", "spaced")).encode()]
    return [b64decode(response["base64"]) if "base64" in response else response.get("text", "").encode()]


def headers_of(response: JsonObject) -> dict[str, str]:
    return ({"content-type": "application/json"} if "json" in response else {}) | dict(response.get("headers", {}))


def to_attribute(value: Any) -> JsonObject | None:
    """A request or a response that an exception holds, as an SDK's errors do."""
    for name in ("httpx", "httpx2"):
        library = sys.modules.get(name)
        if library and isinstance(value, library.Request):
            return {"library": name, "method": value.method, "url": without_credentials(str(value.url))}
        if library and isinstance(value, library.Response):
            credentials = HttpRequest.of(library, value.request).credentials()
            content = vars(value).get("_content", b"")  # Only if it has been read.
            response = stored(value.status_code, value.headers, content, credentials, exact=True)
            return {**(to_attribute(value.request) or {}), **response}
    return None


def from_attribute(attribute: JsonObject) -> Any:
    library = sys.modules["httpx2" if attribute["library"] == "httpx2" else "httpx"]
    request = library.Request(attribute["method"], attribute["url"])
    if not is_response(attribute):
        return request
    content = b"".join(chunks_of(attribute))
    return library.Response(attribute["status_code"], headers=headers_of(attribute), content=content, request=request)


def parts_of(response: JsonObject) -> list[Json]:
    """Its body, or the data of its events."""
    if "events" in response:
        return [event.get("data") for event in unpacked(response["events"])]
    return [response["json"] if "json" in response else parsed(response.get("text", ""))]
