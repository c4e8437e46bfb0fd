"""Where secrets lie in a text, and the masks that take their place."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

REDACTED = "[REDACTED]"
MASK = re.compile(r"\[REDACTED(?::([0-9]+))?\]")


class Occurrence(NamedTuple):
    start: int
    end: int
    rule: str
    secret: str
    """The secret itself, which the text may spell with escapes."""


def span_of(match: re.Match[str], rule: str, group: int = 0) -> Occurrence:
    return Occurrence(*match.span(group), rule, match[group])


def fold(text: str) -> str:
    """Lower-case ASCII with the same offsets, which `str.lower` doesn't promise."""
    return (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()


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
