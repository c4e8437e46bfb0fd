"""The one walk over a value's secrets, on which finding, learning and masking all rest."""

import functools
import json
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeAlias

from pytest_isplay.model.globs import Progress, advance
from pytest_isplay.model.values import MISSING, FieldPath, Json, JsonObject
from pytest_isplay.redact.commands import argument_spans
from pytest_isplay.redact.encodings import DEEPEST, Encoded, encoded_parts
from pytest_isplay.redact.json_text import with_masks
from pytest_isplay.redact.members import item_levels, member_levels
from pytest_isplay.redact.names import Secrecy
from pytest_isplay.redact.scanner import Scanner, edited_place
from pytest_isplay.redact.secret_values import secret_start
from pytest_isplay.redact.spans import FIELD, NAMED, Occurrence, disjoint

Visitor: TypeAlias = Callable[[Occurrence, FieldPath], str | None]
"""Sees each secret and its place, and returns its mask, or None to leave it."""
_Walk: TypeAlias = Callable[[Json, FieldPath, Progress, Secrecy], Json]

_QUICK_TEST_DEPTH = 6  # Deeper down, dumping each level again costs more than it saves.
_PASSES = 4  # A mask ends a word, and so can bring the token or the base64 next to it to light.
_LARGEST_COUNT = 999  # Under `password`, a larger whole number is a PIN.
_MOST_REMEMBERED = 10_000
_found_clean: set[Hashable] = set()
"""What failed the quick test but held no secret. Most of it recurs: line after line, and in every replay."""


class Rewriter:
    """A walk over a value that replaces its secrets.

    Whatever holds no masked secret comes back as the very same object.
    """

    def __init__(
        self, scanner: Scanner, visit: Visitor, *, by_field_name: bool = False, encodings: int = DEEPEST
    ) -> None:
        self._scanner, self._visitor, self._by_field_name = scanner, visit, by_field_name
        self._encodings, self._last_visit = encodings, object()

    def value(self, value: Json) -> Json:
        return self._value(value, (), self._scanner.fields.start, Secrecy.NONE)

    def text(self, text: str) -> str:
        return self._text(text, (), frozenset(), by_field_name=True)

    def _visit(self, span: Occurrence, path: FieldPath) -> str | None:
        self._last_visit = object()
        return self._visitor(span, path)

    @functools.cached_property
    def _decoded(self) -> "Rewriter":
        """The rewriter for what lies inside one more encoding."""
        return Rewriter(self._scanner, self._visit, by_field_name=self._by_field_name, encodings=self._encodings - 1)

    def _value(self, value: Json, path: FieldPath, progress: Progress, level: Secrecy) -> Json:
        if () in progress:
            level = Secrecy.CONFIGURED
        elif Secrecy.NONE < level < Secrecy.CONFIGURED and not self._scanner.goes_by_name(path):
            level = Secrecy.NONE
        if isinstance(value, str):
            return self._string(value, path, progress, level)
        if type(value) is int or type(value) is float:
            digits = str(value)
            is_count = (
                type(value) is float
                or value <= _LARGEST_COUNT
                or "".join(path[-1:]).lower().endswith(("words", "keys", "tokens"))
            )
            is_pin = level.is_format or (level >= Secrecy.ISSUED and not is_count)
            masked = self._string(
                digits, path, progress, level if is_pin or level is Secrecy.CONFIGURED else Secrecy.NONE
            )
            return value if masked is digits else masked
        if not isinstance(value, dict | list | tuple):
            return value
        walk: _Walk = self._object if isinstance(value, dict) else self._list
        if level or len(path) >= _QUICK_TEST_DEPTH:
            return walk(value, path, progress, level)
        return self._unless_clean(walk, value, path, progress)

    def _unless_clean(self, walk: _Walk, value: Json, path: FieldPath, progress: Progress) -> Json:
        """Walk an object or a list, unless the quick test or an earlier walk clears it."""
        if self._scanner.is_clean(value, progress, by_field_name=self._by_field_name):
            return value
        fingerprint = self._scanner.fingerprint(value)
        if (key := (fingerprint, path, progress, self._by_field_name, self._encodings)) in _found_clean:
            return value
        last_visit, rewritten = self._last_visit, walk(value, path, progress, Secrecy.NONE)
        if fingerprint and self._last_visit is last_visit:
            if len(_found_clean) >= _MOST_REMEMBERED:
                _found_clean.clear()
            _found_clean.add(key)
        return rewritten

    def _list(self, value: Sequence[Json], path: FieldPath, progress: Progress, level: Secrecy) -> Json:
        arguments = argument_spans(value) if level is not Secrecy.CONFIGURED else {}
        items = []
        for index, (item, item_level) in enumerate(zip(value, item_levels(value, level), strict=True)):
            place = (*path, str(index))
            if index in arguments and self._scanner.goes_by_name(place):
                item = self._substitute(item, disjoint([*self._scanner.spans(item), *arguments[index]], item), place)
            items.append(self._value(item, place, advance(progress, str(index)), item_level))
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items

    def _object(self, value: JsonObject, path: FieldPath, progress: Progress, level: Secrecy) -> JsonObject:
        edited = edited_place(value)
        members: JsonObject = {}
        changed, repeats = False, 1
        for (key, item), item_level in zip(value.items(), member_levels(value, path, level), strict=True):
            name = masked_key = self._text(key, (*path, key), frozenset(), self._by_field_name)
            while masked_key is not key and (name in members or name in value):
                repeats += 1
                name = f"{masked_key} ({repeats})"
            place, below, own = (*path, key), advance(progress, key), item_level
            if edited and key == "value":
                place = edited  # So that a finding names the field, and `allow_fields` applies to it.
                below, own = self._as_at(edited, own)
            members[name] = self._value(item, place, below, own)
            changed = changed or name is not key or members[name] is not item
        return members if changed else value

    def _as_at(self, place: FieldPath, least: Secrecy) -> tuple[Progress, Secrecy]:
        """Return the progress and the secrecy with which a walk from the top would arrive at a place."""
        progress, level = self._scanner.fields.start, Secrecy.NONE
        for depth, segment in enumerate(place):
            progress = advance(progress, segment)
            if not segment.isdigit():
                (level,) = member_levels({segment: None}, place[:depth], level)
            level = Secrecy.CONFIGURED if () in progress else level
        is_allowed = level is not Secrecy.CONFIGURED and not self._scanner.goes_by_name(place)
        return progress, least if is_allowed else max(level, least)

    def _string(self, text: str, path: FieldPath, progress: Progress, level: Secrecy) -> str:
        inner = _embedded(text)
        if inner is not MISSING and (
            level < Secrecy.ISSUED or (isinstance(inner, dict) and level is Secrecy.CONFIGURED)
        ):
            try:
                masked = self._value(inner, path, progress, level)
                return text if masked is inner else with_masks(text, masked)
            except RecursionError:
                pass
        start = secret_start(text, level) if level else None
        if start is None:
            text, unmasked = self._text(text, path, progress, self._by_field_name), text
            # What a mask leaves of a harmless sentence may not read as one.
            start = secret_start(text, level) if level and text is not unmasked else None
        if start is None:
            return text
        whole = Occurrence(start, len(text), FIELD if level is Secrecy.CONFIGURED else NAMED, text[start:])
        # A rule that finds the same secret by its shape has the more telling name.
        shaped = [
            span
            for span in self._scanner.spans(text, path=path)
            if span.start == start and span.secret == text[start:].rstrip()
        ]
        if shaped and shaped[0].rule not in (FIELD, NAMED):
            whole = shaped[0]._replace(end=len(text))
        return self._substitute(text, disjoint([whole], text), path)

    def _text(self, text: str, path: FieldPath, progress: Progress, by_field_name: bool) -> str:
        def scan(text: str) -> list[Occurrence]:
            return self._scanner.spans(text, by_field_name=by_field_name, path=path)

        for _ in range(_PASSES):
            before, spans = text, scan(text)
            if self._encodings and (recoded := self._recoded(text, spans, path, progress)) is not text:
                text, spans = recoded, scan(recoded)
            text = self._substitute(text, spans, path)
            if text is before:
                break
        return text

    def _recoded(self, text: str, spans: list[Occurrence], path: FieldPath, progress: Progress) -> str:
        """Decode, mask and encode again each encoded part that holds a secret."""
        pieces, reached = [], 0
        for part in parts_to_decode(text, spans):
            masked = self._decoded._string(part.decoded, path, progress, Secrecy.NONE)
            if masked is not part.decoded:
                pieces += [text[reached : part.start], part.encode(masked)]
                reached = part.end
        return "".join(pieces) + text[reached:] if pieces else text

    def _substitute(self, text: str, spans: list[Occurrence], path: FieldPath) -> str:
        pieces, reached = [], 0
        for span in spans:
            if (mask := self._visit(span, path)) is not None:
                pieces += [text[reached : span.start], mask]
                reached = span.end
        return "".join(pieces) + text[reached:] if pieces else text


def parts_to_decode(text: str, spans: list[Occurrence]) -> Iterator[Encoded]:
    """The encoded parts of a text, but for those that lie within a secret, such as a JWT's."""
    for part in encoded_parts(text):
        before = bisect_right(spans, part.start, key=lambda span: span.start)
        if not before or spans[before - 1].end < part.end:
            yield part


def _embedded(text: str) -> Json:
    """The object, list or string that this text is the JSON of, or MISSING."""
    text = text.removeprefix("\ufeff")
    if not text.lstrip().startswith(("{", "[", '"')):
        return MISSING
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates)
    except (ValueError, RecursionError):
        return MISSING


def _without_duplicates(pairs: list[tuple[str, Json]]) -> JsonObject:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a repeated key would hide its first value")
    return members
