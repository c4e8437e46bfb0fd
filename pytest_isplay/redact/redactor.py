"""Finding a project's secrets, and masking them in whatever is printed or exported."""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from pytest_isplay.model.canonical import digest
from pytest_isplay.model.pointers import in_context
from pytest_isplay.model.values import MISSING, FieldPath, Json, follow
from pytest_isplay.redact.encodings import DEEPEST, Encoded
from pytest_isplay.redact.known import KnownSecrets
from pytest_isplay.redact.rewriter import Rewriter, parts_to_decode
from pytest_isplay.redact.scanner import Scanner
from pytest_isplay.redact.settings import RedactSettings
from pytest_isplay.redact.spans import CARD, NAMED, REDACTED, Occurrence

_DEFAULT_SETTINGS = RedactSettings()
_BATCH = 32


@dataclass(frozen=True)
class Finding:
    """Where a secret is and which rule found it. All of it is safe to print."""

    path: str
    rule: str
    digest: str
    """What `allow` takes."""
    by_name: bool = field(default=False, compare=False)
    """Whether only a name at this place made it one, so that `allow_fields` would let it through."""


class Redactor:
    def __init__(self, settings: RedactSettings = _DEFAULT_SETTINGS) -> None:
        self.settings = settings
        self.known = KnownSecrets()
        self._allowed = frozenset(settings.allow)

    # Each timeline has a redactor, and most never use theirs.
    @functools.cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.settings, [self.known])

    @functools.cached_property
    def _learner(self) -> Rewriter:
        return Rewriter(self._scanner, lambda span, _: self.known.add(span.secret, span.rule))

    @functools.cached_property
    def _masker(self) -> Rewriter:
        return Rewriter(self._scanner, lambda *_: REDACTED, by_field_name=True)

    def findings(self, value: Json) -> list[Finding]:
        """The secrets in a plain value that aren't allowed, learnt ones included."""
        if self._scanner.is_clean(value, self._scanner.fields.start):
            return []
        found: list[Finding] = []
        mask_segment = functools.cache(self.mask_text)

        def note(span: Occurrence, path: FieldPath) -> None:
            if not self._is_allowed(span.secret):
                place = follow(value, path)
                is_number = type(place) in (int, float) and str(place) == span.secret
                shown = ".".join(map(mask_segment, path))
                by_name = span.rule in (NAMED, CARD) and not span.is_learnt
                found.append(Finding(shown, span.rule, digest(place if is_number else span.secret), by_name))

        Rewriter(self._scanner, note).value(value)
        return list(dict.fromkeys(found))

    def suspects(self, values: Iterable[Json]) -> Iterator[tuple[int, Json]]:
        """Yield the values that may hold a secret, numbered from 1. One look clears many values at a time."""
        rest, start = iter(values), 1
        while batch := list(islice(rest, _BATCH)):
            if not self._scanner.is_clean(batch, self._scanner.fields.start):
                yield from enumerate(batch, start)
            start += len(batch)

    def text_findings(self, text: str) -> list[tuple[int, Finding]]:
        """Find the disallowed secrets in text that needn't parse, each with its line number and an empty path."""
        spans = self._scanner.spans(text, by_field_name=True)
        spans += [span for part in parts_to_decode(text, spans) for span in self._encoded_spans(part)]
        found, line, reached = [], 1, 0
        for span in sorted(spans):
            line += text.count("\n", reached, span.start)
            reached = span.start
            if not self._is_allowed(span.secret):
                found.append((line, Finding("", span.rule, digest(span.secret))))
        return list(dict.fromkeys(found))

    def learn(self, value: Json) -> None:
        """Remember this value's secrets, allowed ones too, to know them later out of context."""
        self._learner.value(value)

    def mask_text(self, text: str) -> str:
        """The text with `[REDACTED]` for each secret, allowed ones too."""
        return self._masker.text(text)

    def mask(self, value: Json) -> Json:
        """Mask each secret in a plain value, allowed ones too. It learns the value first.

        The result shares the unmasked parts.
        """
        self.learn(value)
        return self._masker.value(value)

    def mask_at(self, path: Sequence[str], value: Json) -> Json:
        """Mask a value as it would be masked at that place."""
        masked = follow(self.mask(in_context(path, value)), tuple(path))
        return REDACTED if masked is MISSING else masked

    def _encoded_spans(self, part: Encoded) -> list[Occurrence]:
        found: list[Occurrence] = []
        finder = Rewriter(self._scanner, lambda span, _: found.append(span), by_field_name=True, encodings=DEEPEST - 1)
        finder.value(part.decoded)
        return [span._replace(start=part.start, end=part.end) for span in found]

    def _is_allowed(self, secret: str) -> bool:
        if not self._allowed:
            return False
        raw = "sha256:" + hashlib.sha256(secret.encode("utf-8", "surrogatepass")).hexdigest()
        return raw in self._allowed or digest(secret) in self._allowed
