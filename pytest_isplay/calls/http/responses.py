"""An HTTP response as JSON, and back: `status_code`, `headers`, and `json`, `text`, `base64` or `events`."""

import codecs
import json
import sys
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.message import Message
from typing import Any, Final

from pytest_isplay.calls.http.binary import events_in, masked_bytes
from pytest_isplay.calls.http.bodies import parsed
from pytest_isplay.calls.http.credentials import cookies_in, stored_headers, without_credentials
from pytest_isplay.calls.http.jwts import EXPIRIES, expiries_in
from pytest_isplay.calls.http.pieces import Mask, masked_events, masked_lines
from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.calls.http.streams import packed, read_events, unpacked, written
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.redact.names import Secrecy
from pytest_isplay.redact.secret_values import looks_like_credential
from pytest_isplay.redact.spans import REDACTED

_UTF_8: Final = "utf-8"
_LAYOUTS: Final[dict[str, dict[str, Any]]] = {
    "spaced": {},
    "compact": {"separators": (",", ":")},
    "indented": {"indent": 2},
}
_SPELLINGS: Final = [
    f"{layout}{escapes}{ending}" for layout in _LAYOUTS for escapes in ("", " unicode") for ending in ("", " newline")
]


def stored(
    status: int, headers: Mapping[str, str], content: bytes, credentials: Iterable[str], *, exact: bool
) -> JsonObject:
    """Return a response in the form that is stored, without the request's credentials.

    Unless `exact`, which a model's reply isn't, JSON may come back spelt otherwise.
    """
    # A model isn't told its key, so where it says a word that serves as a dummy key, that is chance.
    is_said = not exact and status < 400
    credentials = [each for each in credentials if not is_said or looks_like_credential(each, Secrecy.LIKELY)]

    def hidden(text: str) -> str:
        for credential in credentials:
            text = text.replace(credential, REDACTED)
        return text

    kept = stored_headers(headers)
    body = _body(content, kept.get("content-type", ""), Mask(hidden, hidden) if credentials else None, exact)
    response = {"status_code": status, "headers": {name: hidden(value) for name, value in kept.items()}, **body}
    if expiries := expiries_in(response | {"headers": {name: headers[name] for name in kept}}):
        response[EXPIRIES] = expiries
    return response


def _body(content: bytes, media_type: str, mask: Mask | None, exact: bool) -> JsonObject:
    if "text/event-stream" in media_type and parsed(content) is MISSING:
        text = content.decode(errors="replace")
        events = read_events(mask.apply(text) if mask else text, as_json=not exact)
        return {"events": packed(masked_events(events, mask) if mask else events)}
    if (charset := _charset(content, media_type)) is None:
        return {"base64": b64encode(masked_bytes(content, mask) if mask else content).decode()}
    text = content.decode(charset)
    body = _text_body(masked_lines(mask.apply(text), mask) if mask else text, exact)
    return body if charset == _UTF_8 else body | {"charset": charset}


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
    text = json.dumps(value, ensure_ascii="unicode" not in options, **_LAYOUTS[layout])
    return f"{text}\n" if "newline" in options else text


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


def header_lines(headers: Mapping[str, str], encoding: str = _UTF_8) -> list[tuple[bytes, bytes]]:
    """Spell headers as a server sends them, each cookie on a line of its own."""
    return [
        (name.encode(encoding, "replace"), value.encode(encoding, "replace"))
        for name, joined in headers.items()
        for value in (cookies_in(joined) if name == "set-cookie" else [joined])
    ]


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
    headers, content = header_lines(headers_of(attribute)), b"".join(chunks_of(attribute))
    return library.Response(attribute["status_code"], headers=headers, content=content, request=request)


def parts_of(response: JsonObject) -> list[Json]:
    """Return a response's body, or what each of its events, frames or lines holds."""
    if "events" in response:
        return [event.get("data") for event in unpacked(response["events"])]
    if "base64" in response:
        return events_in(b64decode(response["base64"]))
    whole = response["json"] if "json" in response else parsed(response.get("text", ""))
    return list(map(parsed, response.get("text", "").split("\n"))) if whole is MISSING else [whole]
