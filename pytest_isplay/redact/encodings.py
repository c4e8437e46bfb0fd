"""Text inside base64 or percent-encoding, and the way back, so that what is masked in it still decodes."""

import base64
import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote_plus

from pytest_isplay.redact.spans import long_stretches
from pytest_isplay.redact.splicing import respelt

DEEPEST = 3
"""How many encodings are taken off, one inside the other."""

_FEWEST_BYTES = 15  # Shorter base64 isn't read, so a mask by itself is filled up with spaces.
_DIGIT = "[A-Za-z0-9+/_-]"
# Three bytes of ASCII, which one random group in ten looks like.
_ASCII = f"[CDI-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589]{_DIGIT}"
_OPENING = rf"(?:(?<![A-Za-z0-9])(?=(?:{_ASCII}){{3}})|(?<!{_DIGIT})(?=[w-z0-7]))(?={_DIGIT}{{18}})"
_LINE_BREAK = r"\r?\n|(?:\\r)?\\n"
_BASE64 = rf"{_DIGIT}+(?:(?<={_DIGIT}{{60}})(?:{_LINE_BREAK}){_DIGIT}+)*={{0,2}}"
_PERCENT = r"%[0-9A-Fa-f]{2}"
_URL_CHARACTER = r"(?i)%[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}|%[0-9a-f]{2}|."
_URL_PART = r"(?:[A-Za-z0-9_.~+%*!/-]+|\[REDACTED[:0-9]*\])+"


class Encoded(NamedTuple):
    start: int
    end: int
    decoded: str
    encode: Callable[[str], str]


def encoded_parts(text: str) -> list[Encoded]:
    """List a text's base64 and percent-encoded parts, in order and not overlapping."""
    parts = list(_base64_parts(text))
    if "%" not in text:
        return parts
    kept: list[Encoded] = []
    for part in sorted([*_percent_parts(text), *parts], key=lambda part: (part.start, -part.end)):
        if not kept or part.start >= kept[-1].end:
            kept.append(part)
    return kept


def fully_decoded(text: str, depth: int = DEEPEST) -> str:
    """The text with each encoded part decoded in its place, which shows the masks in it."""
    pieces, reached = [], 0
    for part in encoded_parts(text) if depth else ():
        pieces += [text[reached : part.start], fully_decoded(part.decoded, depth - 1).rstrip(" ")]
        reached = part.end
    return "".join(pieces) + text[reached:]


@functools.cache
def _patterns() -> tuple[re.Pattern[str], ...]:
    return tuple(map(re.compile, (_OPENING, _BASE64)))


def _base64_parts(text: str) -> Iterator[Encoded]:
    reached = 0
    for offset, stretch in long_stretches(text):
        opening, body = _patterns()
        while (first := opening.search(stretch, reached - offset)) and (
            match := body.match(text, offset + first.start())
        ):
            reached = match.end()
            if part := _decoded(match):
                yield part


def _decoded(match: re.Match[str]) -> Encoded | None:
    spelling = match[0]
    digits = re.sub(_LINE_BREAK, "", spelling).rstrip("=")
    content = base64.urlsafe_b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==")
    if "\ufffd" in content[:16].decode(errors="replace")[:-1]:
        return None
    try:
        charset, decoded = "utf-8", content.decode()
    except UnicodeDecodeError:
        charset, decoded = "latin-1", content.decode("latin-1")  # Text that is cut off, or has binary parts.

    def encode(text: str) -> str:
        alphabet = b"-_" if "-" in digits or "_" in digits else None
        encoded = base64.b64encode(text.encode(charset, "replace").ljust(_FEWEST_BYTES), alphabet).decode()
        if len(digits) % 4 and not spelling.endswith("="):
            encoded = encoded.rstrip("=")
        if wrap := re.search(_LINE_BREAK, spelling):
            return wrap[0].join(encoded[at : at + wrap.start()] for at in range(0, len(encoded), wrap.start()))
        return encoded

    return Encoded(*match.span(), decoded, encode)


def _percent_parts(text: str) -> Iterator[Encoded]:
    if re.search(_PERCENT, text):
        for match in re.finditer(_URL_PART, text):
            if "%" in match[0] and re.search(_PERCENT, match[0]):
                yield Encoded(*match.span(), unquote_plus(match[0]), functools.partial(_quoted_like, match[0]))


def _quoted_like(original: str, text: str) -> str:
    return respelt(re.findall(_URL_CHARACTER, original), text, unquote_plus, functools.partial(_quoted, original))


def _quoted(original: str, text: str) -> str:
    quoted = (quote_plus if "+" in original else quote)(text, safe="/" if "/" in original else "", errors="replace")
    # A mask stays readable, and decodes to itself.
    return re.sub(r"%5BREDACTED(?:%3A[0-9]+)?%5D", lambda mask: unquote_plus(mask[0]), quoted)
