"""The one walk over a value's secrets, on which finding, learning and masking all rest."""

import json
import re
from collections.abc import Callable
from typing import TypeAlias

from pytest_isplay.model.globs import Progress, advance
from pytest_isplay.model.pointers import segments
from pytest_isplay.model.values import MISSING, FieldPath, Json, JsonObject
from pytest_isplay.redact.names import Secrecy, secrecy, secret_start
from pytest_isplay.redact.pairs import FIELD, NAMED
from pytest_isplay.redact.scanner import Scanner
from pytest_isplay.redact.spans import Occurrence, disjoint

Visitor: TypeAlias = Callable[[Occurrence, FieldPath], str | None]
"""Sees each secret and its place, and returns its mask, or None to leave it."""

_QUICK_TEST_DEPTH = 6  # Deeper down, dumping each level again costs more than it saves.
_PASSES = 4  # A mask ends a word, and so can bring the token next to it to light.
_VALUE_KEYS = ("value", "stringValue")


class Rewriter:
    """Whatever holds no masked secret comes back as the very same object."""

    def __init__(self, scanner: Scanner, visit: Visitor, *, by_field_name: bool = False) -> None:
        self._scanner, self._visit, self._by_field_name = scanner, visit, by_field_name

    def value(self, value: Json) -> Json:
        return self._value(value, (), self._scanner.fields.start, Secrecy.NONE)

    def text(self, text: str) -> str:
        return self._text(text, (), by_field_name=True)

    def _value(self, value: Json, path: FieldPath, progress: Progress, level: Secrecy) -> Json:
        if () in progress:
            level = Secrecy.CONFIGURED
        if isinstance(value, str):
            return self._string(value, path, progress, level)
        if type(value) is int or type(value) is float:
            digits = str(value)
            masked = self._string(digits, path, progress, level if level >= Secrecy.CERTAIN else Secrecy.NONE)
            return value if masked is digits else masked
        if not isinstance(value, dict | list | tuple):
            return value
        worth_testing = not level and len(path) < _QUICK_TEST_DEPTH
        if worth_testing and self._scanner.is_clean(value, progress, by_field_name=self._by_field_name):
            return value
        if isinstance(value, dict):
            return self._object(value, path, progress, level)
        items = []
        for index, item in enumerate(value):
            items.append(self._value(item, (*path, str(index)), advance(progress, str(index)), level))
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items

    def _object(self, value: JsonObject, path: FieldPath, progress: Progress, level: Secrecy) -> JsonObject:
        labelled = max(level, label_secrecy(value))
        edited = _edited_place(value)
        members: JsonObject = {}
        changed, repeats = False, 1
        for key, item in value.items():
            # Other members of a secret name's object aren't secret: it may well be a schema.
            inherited = labelled if key in _VALUE_KEYS or level is Secrecy.CONFIGURED else Secrecy.NONE
            name = masked_key = self._text(key, (*path, key), self._by_field_name)
            while masked_key is not key and (name in members or name in value):
                repeats += 1
                name = f"{masked_key} ({repeats})"
            below, own = advance(progress, key), max(inherited, secrecy(key))
            if edited and key == "value":
                below, own = self._as_at(edited, own)
            members[name] = self._value(item, (*path, key), below, own)
            changed = changed or name is not key or members[name] is not item
        return members if changed else value

    def _as_at(self, place: FieldPath, least: Secrecy) -> tuple[Progress, Secrecy]:
        """How a walk from the top would arrive there."""
        progress, level = self._scanner.fields.start, Secrecy.NONE
        for segment in place:
            progress = advance(progress, segment)
            inherits = segment.isdigit() or segment in _VALUE_KEYS or level is Secrecy.CONFIGURED
            level = Secrecy.CONFIGURED if () in progress else max(level if inherits else Secrecy.NONE, secrecy(segment))
        return progress, max(level, least)

    def _string(self, text: str, path: FieldPath, progress: Progress, level: Secrecy) -> str:
        inner = _embedded(text)
        if inner is not MISSING and (
            level < Secrecy.CERTAIN or (isinstance(inner, dict) and level is Secrecy.CONFIGURED)
        ):
            try:
                masked = self._value(inner, path, progress, level)
                return text if masked is inner else _written_like(text, masked)
            except RecursionError:
                pass
        start = secret_start(text, level) if level else None
        if start is None:
            return self._text(text, path, self._by_field_name)
        whole = Occurrence(start, len(text), FIELD if level is Secrecy.CONFIGURED else NAMED, text[start:])
        # A rule that finds the same secret by its shape has the more telling name.
        shaped = [
            span for span in self._scanner.spans(text) if span.start == start and span.secret == text[start:].rstrip()
        ]
        if shaped and shaped[0].rule not in (FIELD, NAMED):
            whole = shaped[0]._replace(end=len(text))
        return self._substitute(text, disjoint([whole], text), path)

    def _text(self, text: str, path: FieldPath, by_field_name: bool) -> str:
        for _ in range(_PASSES):
            masked = self._substitute(text, self._scanner.spans(text, by_field_name=by_field_name), path)
            if masked is text:
                break
            text = masked
        return text

    def _substitute(self, text: str, spans: list[Occurrence], path: FieldPath) -> str:
        pieces, reached = [], 0
        for span in spans:
            if (mask := self._visit(span, path)) is not None:
                pieces += [text[reached : span.start], mask]
                reached = span.end
        return "".join(pieces) + text[reached:] if pieces else text


def label_secrecy(value: JsonObject) -> Secrecy:
    """Headers and attributes often come as {"name": "Authorization", "value": ...}."""
    label = value.get("name", value.get("key"))
    return secrecy(label) if isinstance(label, str) else Secrecy.NONE


def _edited_place(value: JsonObject) -> FieldPath:
    """Where the `value` belongs, if this is one of an expected file's `steps`."""
    place = value.get("set", value.get("add")) if "head" in value else None
    return segments(place) if isinstance(place, str) and place.startswith("/state") else ()


def _embedded(text: str) -> Json:
    """The object, list or string that this text is the JSON of, or MISSING."""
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


def _written_like(original: str, value: Json) -> str:
    indent = re.match(r"\s*[\[{]\r?\n([ \t]*)", original)
    compact = not indent and '": ' not in original and '", ' not in original
    return json.dumps(
        value,
        ensure_ascii=original.isascii(),
        indent=indent[1] if indent else None,
        separators=(",", ":") if compact else None,
    )
