"""Where secrets lie in a text, and the masks that take their place."""

import re
import string
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

REDACTED = "[REDACTED]"
MASK = re.compile(r"\[REDACTED(?::([0-9]+))?\]")
NAMED = "secret-name"
FIELD = "field"
CARD = "card-number"

# A token is at least 20 of these characters, and holds no others.
_ALPHABET = string.ascii_letters + string.digits + "_-.:/+=~$"
_MARKS = bytes(ord("x" if chr(code) in _ALPHABET else " ") for code in range(256))
_SHORTEST = b"x" * 20
_INERT = "0123456789abcdef-:.+TZ"  # Digests, UUIDs and times are common, and hold no token.
# A token starts a word, and may do so right after an escape that ends in a letter or a digit.
_ESCAPE = r"\\[nrtbf]|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}(?:\[[0-9;]{0,20}m)?|%[0-9A-F]{2}|\x1b\[[0-9;]{0,20}m"


class Occurrence(NamedTuple):
    start: int
    end: int
    rule: str
    secret: str
    """The secret itself, which the text may spell with escapes."""
    is_learnt: bool = False
    """Whether it is known from another place, and nothing here gives it away."""


def span_of(match: re.Match[str], rule: str, group: int = 0) -> Occurrence:
    return Occurrence(*match.span(group), rule, match[group])


def fold(text: str) -> str:
    """Lower-case ASCII with the same offsets, which `str.lower` doesn't promise."""
    return (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()


def long_stretches(text: str) -> list[tuple[int, str]]:
    """Where a token or base64 may lie, which in most texts is nowhere: each stretch's offset, and the stretch."""
    if len(text) < len(_SHORTEST):
        return []
    marks = text.encode("ascii", "replace").translate(_MARKS) + b" "
    found, end = [], 0
    while (start := marks.find(_SHORTEST, end)) >= 0:
        end = marks.find(b" ", start)
        if start and text[start - 1] in "\\%[;":
            escapes = re.compile(_ESCAPE).finditer(text, max(0, start - 30), start + 30)
            start = next((escape.end() for escape in escapes if escape.start() < start < escape.end()), start)
        stretch = text[start:end]
        if stretch.removeprefix("sha256").strip(_INERT) or stretch.startswith("fc-"):  # Firecrawl's keys are all hex.
            found.append((start, stretch))
    return found


def disjoint(spans: list[Occurrence], text: str) -> list[Occurrence]:
    """The spans in order, overlapping neither each other nor a mask. Of equal spans, the first stays."""
    if spans and "[REDACTED" in text:
        spans = list(_outside_masks(spans, text))
    kept, reached = [], 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.end > reached:
            kept.append(span if span.start >= reached else span._replace(start=reached))
            reached = span.end
    return kept


def _outside_masks(spans: Iterable[Occurrence], text: str) -> Iterator[Occurrence]:
    masks = [match.span() for match in MASK.finditer(text)]
    for span in spans:
        start, index = span.start, bisect_right(masks, span.start, key=lambda mask: mask[1])
        while index < len(masks) and masks[index][0] < span.end:
            if start < masks[index][0]:
                yield Occurrence(start, masks[index][0], span.rule, text[start : masks[index][0]])
            start, index = masks[index][1], index + 1
        if start < span.end:
            yield span if start == span.start else Occurrence(start, span.end, span.rule, text[start : span.end])
