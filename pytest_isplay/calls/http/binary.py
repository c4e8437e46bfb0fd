"""Masking a body that is stored as bytes: the text that lies among them, and Amazon's event stream."""

import re
import struct
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from typing import Final
from zlib import crc32

from pytest_isplay.calls.http.bodies import parsed
from pytest_isplay.calls.http.pieces import Mask, masked_events
from pytest_isplay.model.values import Json, follow
from pytest_isplay.redact.splicing import edits

_PRELUDE: Final = struct.Struct(">III")
_CHECKSUM_SIZE: Final = 4
_TEXTS: Final = [
    # All of a body without control characters. Else runs of ASCII: a short one may read as `pw=x` by chance.
    (1, re.compile(rb"\A[^\0-\x08\x0e-\x1a]+\Z|[ -~\t\r\n]{12,}|[!-9;<>-~]{6,}")),
    # ASCII in UTF-16 and UTF-32, in either byte order.
    (2, re.compile(rb"(?:[ -~\t\r\n]\0){5,}[ -~\t\r\n]")),
    (4, re.compile(rb"(?:[ -~\t\r\n]\0\0\0){5,}[ -~\t\r\n]")),
]


def masked_bytes(content: bytes, mask: Mask) -> bytes:
    """Masks a body of any format. That may have stored a text's length, so asterisks fill a secret's place."""
    frames, rest = _masked_frames(content, mask)
    masked = bytearray(rest)
    for width, pattern in _TEXTS:
        for run in pattern.finditer(rest):
            text = run[0][::width].decode("latin-1")
            for start, end, _ in edits(text, mask.apply(text)):
                masked[run.start() + start * width : run.start() + end * width : width] = b"*" * (end - start)
    return frames + masked


def events_in(content: bytes) -> list[Json]:
    """Give the event in each frame of Amazon's event stream. An exception is under `error`."""
    events = []
    for headers, payload in _frames(content):
        is_error = b":exception-type" in headers or b":error-code" in headers
        events.append({"error": _text(payload) or True} if is_error else parsed(_text(payload)))
    return events


def _masked_frames(content: bytes, mask: Mask) -> tuple[bytes, bytes]:
    """Masks the frames in which Bedrock streams, each with its length and checksums. Also returns what follows them."""
    frames = list(_frames(content))
    texts = [_text(payload) for _, payload in frames]
    events = masked_events([{"text": text} for text in texts], mask)
    masked = [
        _frame(headers, _with_text(payload, text, mask.apply(event["text"])))
        for (headers, payload), text, event in zip(frames, texts, events, strict=True)
    ]
    return b"".join(masked), content[sum(len(_frame(*frame)) for frame in frames) :]


def _frames(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while start + _PRELUDE.size <= len(content):
        size, headers_size, _ = _PRELUDE.unpack_from(content, start)
        inside = content[start + _PRELUDE.size : start + size - _CHECKSUM_SIZE]
        headers, payload = inside[:headers_size], inside[headers_size:]
        if _frame(headers, payload) != content[start : start + size]:
            return
        yield headers, payload
        start += size


def _frame(headers: bytes, payload: bytes) -> bytes:
    sizes = _PRELUDE.size + len(headers) + len(payload) + _CHECKSUM_SIZE, len(headers)
    frame = _PRELUDE.pack(*sizes, crc32(struct.pack(">II", *sizes))) + headers + payload
    return frame + crc32(frame).to_bytes(_CHECKSUM_SIZE)


def _text(payload: bytes) -> str:
    """The event in a payload. A model's own event is wrapped as `{"bytes": base64}`."""
    if type(wrapped := follow(parsed(payload), ("bytes",))) is str:
        with suppress(ValueError):
            payload = b64decode(wrapped)
    return payload.decode(errors="surrogateescape")


def _with_text(payload: bytes, old: str, new: str) -> bytes:
    if new == old:
        return payload
    before, after = (text.encode(errors="surrogateescape") for text in (old, new))
    return after if payload == before else b'{"bytes":"%s"}' % b64encode(after)
