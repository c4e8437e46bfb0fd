"""Showing how two texts differ, so that no change is cut off or invisible."""

import re
import unicodedata
from collections.abc import Iterator
from json.encoder import encode_basestring, encode_basestring_ascii

from pytest_isplay.model.diagnostics import and_more
from pytest_isplay.model.values import Json

CHANGED_LINE = re.compile(r' *[-+] \d+: (\.\.\. )?"')
"""How each of the `changed_lines` starts."""

_WIDEST = 120
_WORDS_OF_CONTEXT = 8
_MOST_LINES = 2000
_MOST_ALIGNED = 50_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_WORD = re.compile(r"\w{1,30}|.", re.DOTALL)
_NOT_PLAIN = re.compile("[^\t\n -~]")
# Marks and fillers that Python counts as printable, though they show nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180d\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")

_Span = tuple[int, int, int, int]
"""A start and an end in the old sequence, and in the new one."""


def visible(text: str) -> str:
    """Escape each character that shows nothing or could redraw a terminal, except tabs and newlines."""
    return _NOT_PLAIN.sub(lambda c: c[0] if c[0].isprintable() and not _BLANK.match(c[0]) else escaped(c[0]), text)


def escaped(character: str) -> str:
    """Spell a character as JSON's `\\u` does."""
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else encode_basestring_ascii(character)[1:-1]


def changed_lines(old: Json, new: Json) -> list[str]:
    """List the removed and added lines of two texts, quoted and numbered. Of a long line, list each changed part.

    It is empty for other values, and for short texts that can be told apart side by side.
    """
    if type(old) is not str or type(new) is not str:
        return []
    before, after = _LINE.findall(old), _LINE.findall(new)
    if max(len(old), len(new)) <= _WIDEST and not _look_alike(old, new):
        return []
    lines: list[str] = []
    for old_start, old_end, new_start, new_end in _changed_spans(before, after, 0):
        if old_end - old_start == new_end - new_start:
            for left, right in zip(range(old_start, old_end), range(new_start, new_end), strict=True):
                lines += _edited(f"- {left + 1}:", before[left], f"+ {right + 1}:", after[right])
        else:
            lines += (part for at in range(old_start, old_end) for part in _quoted(f"- {at + 1}:", before[at]))
            lines += (part for at in range(new_start, new_end) for part in _quoted(f"+ {at + 1}:", after[at]))
    return [*lines[:_MOST_LINES], *and_more(len(lines) - _MOST_LINES, "changed lines")]


def _changed_spans(old: list[str], new: list[str], context: int) -> list[_Span]:
    """Find where two sequences differ, with some items around each place. Spans that touch are joined."""
    from rapidfuzz.distance import Indel

    numbers: dict[str, int] = {}
    left, right = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    if min(len(left), len(right)) > _MOST_ALIGNED:  # Lining these up takes their product in bits of memory.
        return _changed_halves(old, new, context)
    spans: list[_Span] = []
    for tag, old_start, old_end, new_start, new_end in Indel.opcodes(left, right).as_list():
        if tag == "equal":
            continue
        starts = max(old_start - context, 0), max(new_start - context, 0)
        if spans and starts[0] <= spans[-1][1]:
            starts = spans.pop()[::2]
        spans.append((starts[0], min(old_end + context, len(old)), starts[1], min(new_end + context, len(new))))
    return spans


def _changed_halves(old: list[str], new: list[str], context: int) -> list[_Span]:
    half = min(len(old), len(new)) // 2
    later = _changed_spans(old[half:], new[half:], context)
    return _changed_spans(old[:half], new[:half], context) + [
        (a + half, b + half, c + half, d + half) for a, b, c, d in later
    ]


def _edited(old_label: str, old: str, new_label: str, new: str) -> Iterator[str]:
    before, after = _WORD.findall(old), _WORD.findall(new)
    is_short = max(len(old), len(new)) <= _WIDEST
    spans = [(0, len(before), 0, len(after))] if is_short else _changed_spans(before, after, _WORDS_OF_CONTEXT)
    for old_start, old_end, new_start, new_end in spans:
        left, right = "".join(before[old_start:old_end]), "".join(after[new_start:new_end])
        only_ascii = _look_alike(left, right)
        yield from _quoted(old_label, left, old_start > 0, old_end < len(before), only_ascii)
        yield from _quoted(new_label, right, new_start > 0, new_end < len(after), only_ascii)


def _quoted(
    label: str, text: str, follows: bool = False, precedes: bool = False, only_ascii: bool = False
) -> Iterator[str]:
    """Quote a text, on as many lines as it takes. Dots stand for what is before and after it on its own line."""
    quote = encode_basestring_ascii if only_ascii else encode_basestring
    for start in range(0, len(text), _WIDEST):
        opening = "... " if follows or start else ""
        closing = " ..." if precedes or start + _WIDEST < len(text) else ""
        yield f"{label} {opening}{visible(quote(text[start : start + _WIDEST]))}{closing}"


def _look_alike(old: str, new: str) -> bool:
    """Whether only an accent's spelling differs, or only characters that stand in for ASCII, as Cyrillic's do."""
    if visible(old) != old or visible(new) != new:  # The escapes tell them apart.
        return False
    if unicodedata.normalize("NFKC", old) == unicodedata.normalize("NFKC", new):
        return old != new
    return len(old) == len(new) and all(a == b or a.isascii() != b.isascii() for a, b in zip(old, new, strict=True))
