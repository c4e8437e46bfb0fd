"""Reading a text file however it was saved."""

import codecs
import re
from pathlib import Path

from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location

_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CONFLICT = re.compile(r"^(<{7}|={7}|>{7})( |$)", re.MULTILINE)


def read_bytes(path: Path, name: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        cause = f"can't be read: {error.strerror or error}"
        raise InputError(Diagnostic(cause, Location(name), remedy="Check the path and its permissions.")) from None


def encoding_of(content: bytes) -> str:
    """A codec that decodes a byte-order mark as a character, so that encoding again gives the same bytes."""
    marked = next((encoding for mark, encoding in _MARKS if content.startswith(mark)), None)
    unmarked = {(False, True): "utf-16-le", (True, False): "utf-16-be"}
    return marked or unmarked.get(tuple(byte == 0 for byte in content[:2]), "utf-8")  # type: ignore[arg-type]


def decode(content: bytes, name: str) -> str:
    encoding = encoding_of(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        where = Location(name, content.count(b"\n", 0, error.start) + 1)
        if error.reason in ("unexpected end of data", "truncated data"):
            raise InputError(Diagnostic("is cut off within a character", where, remedy="Restore the file.")) from None
        cause = f"isn't {encoding.upper()} text: byte 0x{content[error.start]:02X} doesn't belong here"
        raise InputError(Diagnostic(cause, where, remedy="Save the file as UTF-8.")) from None


def read_text(path: Path, name: str) -> str:
    """The file with `\\n` for every line ending. `name` is what messages call it."""
    return tidy(decode(read_bytes(path, name), name), name)


def tidy(text: str, name: str) -> str:
    text = text.removeprefix("\ufeff").removesuffix("\x1a")
    if "\r" in text:
        text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    if text.startswith("version https://git-lfs"):
        cause = "this is a Git LFS pointer, not the file itself"
        raise InputError(Diagnostic(cause, Location(name, 1), remedy="Fetch it:", command=("git", "lfs", "pull")))
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT.search(text)):
        where = Location(name, text.count("\n", 0, marker.start()) + 1)
        raise InputError(Diagnostic("merge conflict markers", where, remedy="Resolve the conflict, and remove them."))
    return text
