"""A request's body as an argument that can be stored and compared."""

import json
from collections.abc import Iterable, Iterator
from email import message_from_string
from email.message import Message
from email.utils import collapse_rfc2231_value
from hashlib import sha256
from typing import Any, Final, NamedTuple
from urllib.parse import parse_qsl

from pytest_isplay.model.values import MISSING, Json, JsonObject

_LONGEST: Final = 4 * 2**20


def parsed(content: bytes | str) -> Json:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return MISSING


def read_upload(body: Any) -> bytes:
    """Read a body as urllib3 and `http.client` take it: text, a buffer, a file, or an iterable of chunks."""
    if hasattr(body, "read"):
        return b"".join(map(read_upload, iter(lambda: body.read(2**20) or None, None)))
    if body is None or isinstance(body, str):
        return (body or "").encode(errors="replace")
    try:
        return bytes(memoryview(body))
    except TypeError:
        return b"".join(map(read_upload, body))


def body_of(content: bytes, media_type: str) -> Json:
    """Give the fields of a multipart form, whose boundary is random, or else the body itself, unless it is long."""
    if media_type.lower().startswith("multipart/"):
        return grouped(map(_stored, parts_of(content, media_type))) or _digest(content)
    return plain_body(content, media_type) if len(content) <= _LONGEST else _digest(content)


def plain_body(content: bytes, media_type: str) -> Json:
    """Give JSON, a form's fields, text, or the digest of other bytes."""
    if (value := parsed(content)) is not MISSING:
        return value
    return fields_of(_text(content)) if "form-urlencoded" in media_type and _is_text(content) else _text(content)


def fields_of(query: str) -> JsonObject:
    return grouped(parse_qsl(query, keep_blank_values=True))


class Part(NamedTuple):
    """One field of a multipart form."""

    name: str
    filename: str | None
    media_type: str
    content: bytes


def parts_of(content: bytes, media_type: str) -> Iterator[Part]:
    """Yield the fields of a multipart form, and none for another body. `email` would be slow on a large upload."""
    header = Message()
    header["content-type"] = media_type
    if header.get_content_maintype() != "multipart" or not (boundary := header.get_boundary()):
        return
    for part in (b"\r\n" + content).split(b"\r\n--" + boundary.encode(errors="replace"))[1:-1]:
        head, _, body = part.partition(b"\r\n\r\n")
        headers = message_from_string(head.decode(errors="replace").lstrip())
        name = collapse_rfc2231_value(headers.get_param("name", "", "content-disposition"))
        yield Part(name, headers.get_filename(), headers.get_content_type(), body)


def _stored(part: Part) -> tuple[str, Json]:
    value = _text(part.content) if len(part.content) <= _LONGEST else _digest(part.content)
    return part.name, value if part.filename is None else {"filename": part.filename, "content": value}


def grouped(pairs: Iterable[tuple[str, Json]]) -> JsonObject:
    fields: dict[str, list[Json]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def _is_text(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def _text(content: bytes) -> str:
    return content.decode() if _is_text(content) else _digest(content)


def _digest(content: bytes) -> str:
    return f"sha256:{sha256(content).hexdigest()}"
