"""Putting masks into text that has escapes or pieces, so that all else keeps its spelling and its place."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from pytest_isplay.redact.spans import MASK

# What masking writes: a mask, or base64 that was encoded again.
_WRITTEN = re.compile(r"(\[REDACTED(?::[0-9]+)?\]|[A-Za-z0-9+/_=-]{20,})")


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


def edits(plain: str, masked: str) -> Iterator[Replacement]:
    """The replacements that turn a text into its masked form, in order."""
    parts = list(filter(None, _WRITTEN.split(masked)))
    reached, new = 0, ""
    for number, part in enumerate(parts, 1):
        if not new:
            start = reached if plain.startswith(part, reached) else -1
        elif MASK.fullmatch(part):
            start = -1
        elif number == len(parts):
            start = len(plain) - len(part) if plain.endswith(part, reached + 1) else -1
        else:
            start = plain.find(part, reached + 1)
        if start < 0:
            new += part
            continue
        if new:
            yield Replacement(reached, start, new)
        reached, new = start + len(part), ""
    if new or reached < len(plain):
        yield Replacement(reached, len(plain), new)


def respelt(units: Sequence[str], masked: str, decode: Callable[[str], str], encode: Callable[[str], str]) -> str:
    """The masked text, spelt as the original is. Each of the original's `units` is one character, or its escape."""
    meanings = {unit: decode(unit) for unit in set(units)}
    # A broken escape may stand for several characters.
    spellings = [spelling for unit in units for spelling in (unit, *[""] * (len(meanings[unit]) - 1))]
    parts, reached = [], 0
    for start, end, text in edits("".join(map(meanings.__getitem__, units)), masked):
        parts += [*spellings[reached:start], encode(text)]
        reached = end
    return "".join([*parts, *spellings[reached:]])


def divided_like(pieces: Sequence[str], masked: str) -> list[str]:
    """The masked form of the joined pieces, in as many pieces. A mask goes where its secret began."""
    characters = list(plain := "".join(pieces))
    for start, end, text in edits(plain, masked):
        characters[start:end] = [""] * (end - start)
        characters[min(start, len(plain) - 1)] += text
    ends = list(accumulate(map(len, pieces)))
    return ["".join(characters[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
