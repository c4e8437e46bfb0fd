"""Finding what may be a generated id: by a pattern, or by its place, and then in any of its spellings."""

import copy
import html
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import quote, quote_plus

from pytest_isplay.model.globs import PathGlobs, Progress, advance
from pytest_isplay.model.pointers import in_context
from pytest_isplay.model.values import FieldPath, Json
from pytest_isplay.redact.settings import RedactSettings
from pytest_isplay.world.state_settings import VOLATILE
from pytest_isplay.world.tokens import UUID, SecretFinder, tokens_in

TOKEN = "token"
_APART = "(?<![0-9a-fA-F]){}(?![0-9a-fA-F])"
_BARE_UUID = "(?P<bare_uuid>" + _APART.format("[0-9a-f]{32}") + ")"
_POINTER = re.compile(r"/(state|outputs|queries)(/|$)|/\*\*/|/[^/]*/\*(/|$)")
_TEXT, _NUMBER = MARKS = "\ud800", "\ud801"
"""One stands before a value that is an id as a whole. No text of a user's holds half a surrogate pair."""
_SHORTEST = 5
"""Characters. A shorter id would be found by chance, so it counts only where a pointer leads."""


def is_id_pointer(entry: str) -> bool:
    """Tell a pointer from a pattern, among the entries of `generated_ids`."""
    return bool(_POINTER.match(entry))


@dataclass(frozen=True)
class IdSettings:
    """The entries of `generated_ids`: patterns, pointers, and the words `uuid` and `token`."""

    entries: tuple[str, ...]
    redact: RedactSettings = field(default_factory=RedactSettings)

    def pattern(self, *, narrow: bool = False) -> re.Pattern[str]:
        """Compile the patterns, or raise re.error. A `narrow` UUID has hyphens, and no hex digit beside it."""
        shape = _APART.format(UUID) if narrow else UUID
        parts = [
            shape if entry == "uuid" else entry for entry in self.entries if entry != TOKEN and not is_id_pointer(entry)
        ]
        if "uuid" in self.entries and not narrow:
            parts.append(_BARE_UUID)
        return re.compile("|".join(f"(?:{part})" for part in parts) or "(?!)")

    def places(self) -> PathGlobs:
        return PathGlobs.pointers(list(filter(is_id_pointer, self.entries)))


class Span(NamedTuple):
    start: int
    end: int
    id: str


class IdFinder:
    """What one replay knows of its ids' texts."""

    def __init__(self, settings: IdSettings, *, narrow: bool = False) -> None:
        self._pattern, self._places, self._narrow = settings.pattern(narrow=narrow), settings.places(), narrow
        self._ids: dict[str, str] = {}
        """By each of their spellings."""
        self._by_start: dict[str, tuple[str, ...]] = {}
        """The spellings that no pattern finds, by their first characters."""
        self._spans: dict[str, list[Span]] = {}
        """By text, since most of a state is the same after each line."""
        self._learnt: set[str] = set()
        self.numbers: set[str] = set()
        """The digits of the ids that are integers."""
        self.credentials: set[str] = set()
        """The ids that keep a name even if they are constant."""
        self._secrets = SecretFinder(settings.redact) if TOKEN in settings.entries else None

    def fork(self) -> Self:
        fork = copy.copy(self)
        fork._ids, fork._by_start, fork.numbers = dict(self._ids), dict(self._by_start), set(self.numbers)
        fork._spans, fork._learnt = dict(self._spans), set(self._learnt)
        fork.credentials = set(self.credentials)
        return fork

    def add(self, value: str | int) -> None:
        """Take a value for an id from now on, wherever and however it is spelt."""
        text = str(value)
        if type(value) is int:
            self.numbers.add(text)
        if text not in self._ids and len(text) >= _SHORTEST:
            self._spell(text, [text, *_encodings(text)])

    def add_credentials(self, texts: Iterable[str]) -> None:
        for text in texts if self._secrets else ():
            self.learn({text})
            self.add(text)
            self.credentials.add(self._ids.get(text, text))

    def add_saved(self, value: Json) -> None:
        """Take a saved number or code for an id too under `token`, however little random it looks."""
        is_code = type(value) in (int, str) and re.fullmatch(rf"[\w-]{{{_SHORTEST},}}", str(value))
        if self._secrets and is_code and not self.matches(str(value)):
            self._add_token(value)

    def _add_token(self, value: str | int) -> None:
        self.add(value)
        if re.fullmatch("[0-9a-f]{32}", text := str(value)):  # As some databases store a UUID.
            self._ids.setdefault(str(uuid.UUID(text)), self._ids[text])

    def learn_tokens(self, parts: Iterable[tuple[FieldPath, Json]], texts: Iterable[str]) -> None:
        """Take what looks random for an id under `token`, and then whatever would still be refused as a secret."""
        if self._secrets is None:
            return
        for text in sorted(texts):
            for token in tokens_in(self._blanked(text, " ")):
                self._add_token(token.text)
                self.add_credentials([token.text] if token.is_credential else [])
        for place, value in parts:
            self.add_credentials(self._secrets.secrets_in(in_context(place, value), self._blanked))

    def _blanked(self, text: str, blank: str) -> str:
        for start, end, _ in reversed(self.spans(text)):
            text = text[:start] + blank + text[end:]
        return text

    def _spell(self, id_: str, spellings: Iterable[str]) -> None:
        for spelling in spellings:
            if spelling not in self._ids:
                self._spans.clear()
                self._ids[spelling] = id_
                self._by_start[spelling[:_SHORTEST]] = (*self._by_start.get(spelling[:_SHORTEST], ()), spelling)

    def learn(self, texts: set[str]) -> None:
        """Note the other spellings of whatever the patterns match in these."""
        found = () if self._narrow else {id_ for text in texts - self._learnt for id_ in self.matches(text)}
        self._learnt |= texts
        for id_ in sorted(found, reverse=True):  # Of two spellings, that in lower case is the id.
            if id_ not in self._ids:
                self._ids[id_] = id_
                if re.fullmatch(UUID, id_):
                    for spelling in (id_.lower(), id_.upper(), id_.lower().replace("-", "")):
                        self._ids.setdefault(spelling, id_)
                elif len(id_) >= _SHORTEST:
                    self._spell(id_, _encodings(id_))

    def matches(self, text: str) -> list[str]:
        return [match[0] for match in self._pattern.finditer(text) if match[0] and match.lastgroup != "bare_uuid"]

    def marked(self, parts: Sequence[tuple[FieldPath, Json]]) -> list[Json]:
        """Return the values at some places of the output, with a mark on each part that is an id as a whole."""
        values = [self._pointed(value, self._places.progress_at(place)) for place, value in parts]
        return list(map(self._with_numbers, values)) if self.numbers else values

    def _pointed(self, value: Json, progress: Progress) -> Json:
        if not progress:
            return value
        if isinstance(value, dict):
            return {key: self._pointed(item, advance(progress, key)) for key, item in value.items()}
        if isinstance(value, list):
            return type(value)(self._pointed(item, advance(progress, str(at))) for at, item in enumerate(value))
        if () not in progress or type(value) not in (str, int) or value in ("", VOLATILE):
            return value
        self.add(value)
        return f"{_TEXT if type(value) is str else _NUMBER}{value}"

    def _with_numbers(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {key: self._with_numbers(item) for key, item in value.items()}
        if isinstance(value, list):
            return type(value)(map(self._with_numbers, value))
        return f"{_NUMBER}{value}" if type(value) is int and str(value) in self._ids else value

    def spans(self, text: str) -> list[Span]:
        """Return the ids in a text, in their order."""
        if (spans := self._spans.get(text)) is None:
            spans = self._search(text)
            if all(match[0] in self._ids for match in self._pattern.finditer(text)) or self._narrow:
                self._spans[text] = spans  # Otherwise it may yet turn out to be another spelling of something.
        return spans

    def _search(self, text: str) -> list[Span]:
        if text.startswith(MARKS):
            return [Span(0, len(text), self._ids.get(text[1:], text[1:]))]
        found = [
            Span(*match.span(), self._ids.get(match[0], match[0]))
            for match in self._pattern.finditer(text)
            if match[0] and (match.lastgroup != "bare_uuid" or match[0] in self._ids)
        ]
        if not self._by_start:
            return found
        apart: list[Span] = []
        for span in sorted([*found, *self._known_in(text)], key=lambda span: (span.start, -span.end)):
            if not apart or span.start >= apart[-1].end:
                apart.append(span)
        return apart

    def _known_in(self, text: str) -> Iterator[Span]:
        starts: Iterable[int] = range(len(text) - _SHORTEST + 1)
        if len(self._by_start) < len(text):  # Then it is quicker to look for each id.
            starts = (at for start in self._by_start for at in _places(start, text))
        for start in starts:
            for spelling in self._by_start.get(text[start : start + _SHORTEST], ()):
                end = start + len(spelling)
                if text.startswith(spelling, start) and not (spelling.isdigit() and _has_more_digits(text, start, end)):
                    yield Span(start, end, self._ids[spelling])


def _places(part: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


def unmarked(text: str) -> str | int:
    return int(text[1:]) if text[:1] == _NUMBER else text.removeprefix(_TEXT)


def _encodings(text: str) -> list[str]:
    return sorted({quote(text), quote(text, safe=""), quote_plus(text), html.escape(text)} - {text})


def _has_more_digits(text: str, start: int, end: int) -> bool:
    return text[start - 1 : start].isdigit() or text[end : end + 1].isdigit()
