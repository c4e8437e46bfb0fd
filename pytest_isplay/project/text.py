"""Reading a text file however it was saved."""

import codecs
import json
import re
from pathlib import Path

from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location

_CONFLICT = re.compile(r"^(<{7}|={7}|>{7})( |$)", re.MULTILINE)


def read_bytes(path: Path, name: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        cause = f"can't be read: {error.strerror or error}"
        raise InputError.of(cause, "Check the path and its permissions.", Location(name)) from None


def encoded_like(original: bytes, text: str) -> bytes:
    """Encode a text in the original's own encoding, for editing a file in place."""
    encoding = json.detect_encoding(original)
    if original.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):  # Those codecs write the machine's order.
        return f"\ufeff{text}".encode(f"{encoding}-be")
    return text.encode(encoding)


def decode(content: bytes, name: str) -> str:
    """Decode UTF-8, 16 or 32, without its byte-order mark."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        where = Location(name, error.object.count(b"\n", 0, error.start) + 1)
        if error.reason in ("unexpected end of data", "truncated data"):
            raise InputError.of("is cut off within a character", "Restore the file.", where) from None
        cause = f"isn't {error.encoding.upper()} text: byte 0x{error.object[error.start]:02X} doesn't belong here"
        raise InputError.of(cause, "Save the file as UTF-8.", where) from None


def read_text(path: Path, name: str) -> str:
    """The file with `\\n` for every line ending. `name` is what messages call it."""
    return tidy(decode(read_bytes(path, name), name), name)


def tidy(text: str, name: str) -> str:
    text = text.removesuffix("\x1a")
    if "\r" in text:
        text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    text = text.replace("\n\ufeff", "\n")  # Left by joining files.
    if text.startswith("version https://git-lfs"):
        cause = "this is a Git LFS pointer, not the file itself"
        raise InputError(Diagnostic(cause, Location(name, 1), remedy="Fetch it:", command=("git", "lfs", "pull")))
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT.search(text)):
        where = Location(name, text.count("\n", 0, marker.start()) + 1)
        raise InputError.of("merge conflict markers", "Resolve the conflict, and remove them.", where)
    return text
