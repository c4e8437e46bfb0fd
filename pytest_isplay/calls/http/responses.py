"""An HTTP response as JSON, and back: `status_code`, a few `headers`, and `json`, `text`, `base64` or `events`."""

import codecs
import json
import re
import sys
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from email.message import Message
from typing import Any, Final

from pytest_isplay.calls.http.binary import masked_bytes
from pytest_isplay.calls.http.pieces import Mask, masked_events, masked_lines
from pytest_isplay.calls.http.requests import HttpRequest, parsed, without_credentials
from pytest_isplay.calls.http.streams import packed, read_events, unpacked, written
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.redact.spans import REDACTED

_UTF_8: Final = "utf-8"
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
    credentials = list(credentials)

    def hidden(text: str) -> str:
        for credential in credentials:
            text = text.replace(credential, REDACTED)
        return text

    media_type, mask = kept.get("content-type", ""), Mask(hidden, hidden)
    response = {"status_code": status, "headers": {name: hidden(value) for name, value in kept.items()}}
    if "text/event-stream" in media_type:
        events = read_events(hidden(content.decode(errors="replace")), as_json=not exact)
        return response | {"events": packed(masked_events(events, mask) if credentials else events)}
    if (charset := _charset(content, media_type)) is None:
        return response | {"base64": b64encode(masked_bytes(content, mask) if credentials else content).decode()}
    text = hidden(content.decode(charset))
    response |= _text_body(masked_lines(text, mask) if credentials else text, exact)
    return response if charset == _UTF_8 else response | {"charset": charset}


def _charset(content: bytes, media_type: str) -> str | None:
    """The body's declared encoding, if it is text that gives back exactly these bytes."""
    header = Message()
    header["content-type"] = media_type
    with suppress(LookupError, ValueError):
        charset = codecs.lookup(header.get_content_charset(_UTF_8)).name
        if "\0" not in (text := content.decode(charset)) and text.encode(charset) == content:
            return charset
    return None


def _text_body(text: str, exact: bool) -> JsonObject:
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
        text = _spelt(response["json"], response.get("spelling", "spaced"))
    elif "base64" in response:
        return [b64decode(response["base64"])]
    else:
        text = response.get("text", "")
    try:
        return [text.encode(response.get("charset", _UTF_8))]
    except LookupError:
        raise ValueError(f"the response's `charset`, {response['charset']}, is no encoding") from None


def headers_of(response: JsonObject) -> dict[str, str]:
    given = {name.lower(): value for name, value in response.get("headers", {}).items()}
    return ({"content-type": "application/json"} if "json" in response else {}) | given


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
