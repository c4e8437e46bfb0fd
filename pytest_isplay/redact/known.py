"""Secrets that were seen once in context, and are recognised from then on without it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, count, groupby
from urllib.parse import quote, unquote

from pytest_isplay.redact.names import secrecy
from pytest_isplay.redact.spans import REDACTED, Occurrence

SHORTEST = 6
"""A shorter secret would turn up everywhere by chance, so it is found only in context."""
_DISTINCTIVE = 12
"""A shorter secret of only letters or only digits counts only as a whole word."""
_FRAGMENT = 8


class KnownSecrets:
    """Finds any number of secrets in one pass.

    A text is read four characters at a time, as integers. Wherever a secret lies, one of four
    neighbouring blocks from its middle lines up with that reading, so those four are indexed.
    """

    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._spellings: dict[str, tuple[str, str]] = {}
        self._blocks: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
        self._shifts: tuple[int, ...] = (0,)

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def add(self, secret: str, rule: str) -> None:
        # A password that is "password" can't be told from the name.
        if secret in self._secrets or (secret.isalpha() and secret.islower() and len(secret) < 9 and secrecy(secret)):
            return
        self._secrets.add(secret)
        for spelling in _spellings(secret):
            if len(spelling) < SHORTEST or (spelling in self._spellings and spelling != secret):
                continue
            self._spellings[spelling] = rule, secret
            first = max(0, len(spelling) // 2 - 3)
            for offset in range(first, min(first + 4, len(spelling) - 3)):
                self._blocks[_blocks(spelling[offset : offset + 4])[0]].add((offset, len(spelling)))
            if len(spelling) < 7:
                self._shifts = (0, 2)  # It has only three blocks.

    def spans(self, text: str) -> Iterator[Occurrence]:
        for shift in self._shifts:
            blocks = _blocks(text[shift:])
            for index in compress(count(), map(self._blocks.__contains__, blocks)):
                for offset, length in self._blocks[blocks[index]]:
                    start = shift + 4 * index - offset
                    spelling = text[start : start + length] if 0 <= start <= len(text) - length else ""
                    if spelling in self._spellings and _stands_out(spelling, text, start):
                        yield Occurrence(start, start + length, *self._spellings[spelling], is_learnt=True)

    def without_fragments(self, text: str) -> str:
        """Masks what is left of secrets that something else has shortened. A part that reads as words stays."""
        parts = {part for spelling in self._spellings for part in _fragments(spelling)}
        parts = {part for part in parts if re.search("[0-9]|[A-Za-z][A-Z]", part)}
        hidden = {at + step for at, part in enumerate(_fragments(text)) if part in parts for step in range(_FRAGMENT)}
        runs = groupby(enumerate(text), lambda pair: pair[0] in hidden)
        return "".join(REDACTED if is_hidden else "".join(letter for _, letter in run) for is_hidden, run in runs)


def _fragments(text: str) -> Iterator[str]:
    return (text[at : at + _FRAGMENT] for at in range(len(text) - _FRAGMENT + 1))


def _blocks(text: str) -> memoryview:
    return memoryview(text.encode("ascii", "replace"))[: len(text) // 4 * 4].cast("I")


def _stands_out(spelling: str, text: str, start: int) -> bool:
    if len(spelling) >= _DISTINCTIVE or not (spelling.isalpha() or spelling.isdigit()):
        return True
    before, after = text[max(0, start - 6) : start], text[start + len(spelling) : start + len(spelling) + 1]
    follows_escape = "\\" in before or "\x1b" in before
    return not after.isalnum() and (follows_escape or not before[-1:].isalnum())


def _spellings(secret: str) -> set[str]:
    if secret.isascii() and secret.replace("_", "").replace("-", "").isalnum():
        return {secret}
    found = {secret, secret.strip(), unquote(secret), quote(secret, safe="", errors="replace")}
    found.update(line.strip() for line in secret.splitlines() if len(line) >= 32 and "-----" not in line)
    for _ in range(2):
        found.update([escaped for text in found for escaped in _escaped(text)])
    return found


def _escaped(text: str) -> Iterator[str]:
    yield json.dumps(text)[1:-1]
    yield json.dumps(text, ensure_ascii=False)[1:-1]
    yield repr(text)[1:-1]
    yield ascii(text)[1:-1]
    yield repr(text + '"')[1:-2]  # Within a longer text that holds both kinds of quote.
    yield repr(text.encode("utf-8", "replace"))[2:-1]
