"""What the word `token` in `generated_ids` finds: text that looks random, and whatever is a credential."""

import re
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple
from urllib.parse import unquote

from pytest_isplay.model.values import FieldPath, Json, follow
from pytest_isplay.redact.rewriter import Rewriter
from pytest_isplay.redact.scanner import Scanner
from pytest_isplay.redact.settings import RedactSettings
from pytest_isplay.redact.spans import Occurrence

UUID: Final = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_HASH: Final = re.compile(r"\$?[a-z0-9_:-]+\$(?:[\w=,./+-]*\$)+[\w=./+-]{16,}", re.ASCII)
_RUN: Final = re.compile(
    r"sha256:[0-9a-f]{64}|(?P<jwt>eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)"
    r"|(?<![\w+/%-])(?P<base64>[A-Za-z0-9+/]{22,}={1,2})(?![\w=%+/])"
    r"|(?P<quoted>(?:(?<==)(?:[A-Za-z0-9/]|%2[BF]){22,}|(?:[A-Za-z0-9]|%2[BF]){22,})(?:%3D){1,2})"
    r"|(?P<word>[\w-]{16,})|%[0-9A-F]{2}",
    re.ASCII,
)
_WORD: Final = re.compile(r"[a-z]{0,12}\d{0,3}|[A-Z]{1,15}|[a-z]{0,12}(?:[A-Z][a-z]{2,12}){1,8}|\d{1,14}|\d\dT\d\d")
_STAND_IN: Final = "[ID:1]"


class Token(NamedTuple):
    text: str
    is_credential: bool
    """Whether it is kept out of files even if it is the same in every replay."""


def tokens_in(text: str) -> Iterator[Token]:
    """Judge by the shape that a kind of token always has, so that chance doesn't decide whether one is found."""
    if _HASH.fullmatch(text):
        yield Token(text, is_credential=True)
        return
    for match in _RUN.finditer(re.sub(UUID, " ", text)):
        is_words = match.lastgroup == "word" and all(map(_WORD.fullmatch, re.split("[_-]", match[0])))
        if match.lastgroup and not is_words:
            yield Token(unquote(match[0]), is_credential=match.lastgroup == "jwt")


class SecretFinder:
    """Finds what the gate would refuse to write."""

    def __init__(self, settings: RedactSettings) -> None:
        self._scanner = Scanner(settings, [])

    def secrets_in(self, value: Json, blanked: Callable[[str, str], str]) -> list[str]:
        """Return those that are left once `blanked` has put a name in place of each known id."""
        found: list[str] = []

        def note(span: Occurrence, path: FieldPath) -> None:
            secret = follow(value, path) if _STAND_IN in span.secret else span.secret
            found.extend([secret] if type(secret) is str else [])

        def named(item: Json) -> Json:
            if isinstance(item, dict):
                return {key: named(inner) for key, inner in item.items()}
            if isinstance(item, list):
                return list(map(named, item))
            return blanked(item, _STAND_IN) if type(item) is str else item

        Rewriter(self._scanner, note).value(named(value))
        return found
