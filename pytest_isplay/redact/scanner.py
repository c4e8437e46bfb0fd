"""Every rule applied to one text, and the quick test that spares most values a closer look."""

import functools
import hashlib
import re
from collections.abc import Sequence

import orjson

from pytest_isplay.model.globs import PathGlobs, Progress
from pytest_isplay.model.pointers import in_context, segments
from pytest_isplay.model.values import FieldPath, Json, JsonObject
from pytest_isplay.redact.cards import card_spans, may_hold_a_card
from pytest_isplay.redact.commands import command_spans, has_secret_flag
from pytest_isplay.redact.encodings import encoded_parts
from pytest_isplay.redact.envelopes import ENVELOPE_HINTS, envelope_spans
from pytest_isplay.redact.known import KnownSecrets
from pytest_isplay.redact.members import may_hold_an_unnamed_secret
from pytest_isplay.redact.names import NAME_ENDING, NAME_HINTS, Secrecy, secrecy, secrecy_before
from pytest_isplay.redact.pairs import AFTER_A_NAME, SEPARATOR, field_spans, has_secret_element, named_spans
from pytest_isplay.redact.secret_values import has_format
from pytest_isplay.redact.settings import RedactSettings
from pytest_isplay.redact.shapes import token_spans
from pytest_isplay.redact.spans import Occurrence, disjoint, fold, long_stretches, span_of

_HINTS = tuple(dict.fromkeys(NAME_HINTS + ENVELOPE_HINTS + ("identified by", "kty")))
_PLAIN_VALUE = re.compile(r'":("?)([\w-]*)\1[,}]')


class Scanner:
    def __init__(self, settings: RedactSettings, known: Sequence[KnownSecrets]) -> None:
        self.fields = _event_paths(settings.fields)
        self._allowed_fields = _event_paths([f"{path}.**" for path in settings.allow_fields])
        self._patterns = [(name, re.compile(expression)) for name, expression in settings.patterns.items()]
        self._settings, self._known = settings, known
        self._field_names = list(map(_last_name, self.fields.globs))

    def goes_by_name(self, path: FieldPath) -> bool:
        """Whether a name can make a secret of a value here. A key's own dots count as those of a path."""
        return not self._allowed_fields or not self._allowed_fields.matches(tuple(".".join(path).split(".")))

    def spans(self, text: str, *, by_field_name: bool = False, path: FieldPath = ()) -> list[Occurrence]:
        """The secrets in the text at a path, in order. `by_field_name` goes by a field's last segment within it."""
        spans, by_name = list(token_spans(text)), self.goes_by_name(path)
        if by_name:
            spans += card_spans(text, path)
        for name, pattern in self._patterns:
            spans += [span_of(match, name) for match in pattern.finditer(text) if match[0]]
        folded = fold(text)
        if _has_hint(folded):
            spans += envelope_spans(text, folded)
            spans += named_spans(text, folded) if by_name else ()
        if by_name and "-" in text:
            spans += command_spans(text)
        if by_field_name and any(self._field_names):
            spans += field_spans(text, self._field_pairs)
        spans += self._known_spans(text)
        return disjoint(spans, text) if spans else spans

    def is_clean(self, value: Json, fields: Progress, *, by_field_name: bool = False) -> bool:
        """Whether one look at a value's JSON text shows that it holds no secret."""
        try:
            dump = orjson.dumps(value).decode()
        except orjson.JSONEncodeError:
            return False
        # A backslash or a control character inside a string may hide anything.
        if ("\\" in dump and ("\\\\" in dump or "\\u" in dump)) or (self._patterns and self._may_match_a_pattern(dump)):
            return False
        if ':"/state' in dump and not self._are_clean_in_place(value, by_field_name):
            return False
        folded = fold(dump)
        if _has_hint(folded) and (_has_secret_name(dump, folded) or _has_envelope(dump, folded)):
            return False
        if ("-" in dump and has_secret_flag(dump)) or may_hold_a_card(dump):
            return False
        for glob in fields.union(self.fields.globs) if by_field_name else fields:
            if _field_hint(glob) in dump:
                return False
        if ("%" in dump or "|" in dump or long_stretches(dump)) and (any(token_spans(dump)) or encoded_parts(dump)):
            return False
        return not self._known_spans(dump)

    def fingerprint(self, value: Json) -> bytes | None:
        """Digest a value with the settings. Once a secret is known, those no longer decide what is found: give None."""
        if any(self._known):
            return None
        try:
            return hashlib.sha256(orjson.dumps([repr(self._settings), value])).digest()
        except orjson.JSONEncodeError:
            return None

    def _are_clean_in_place(self, steps: Json, by_field_name: bool) -> bool:
        """Whether these are steps whose values are clean where they belong. A pointer may make a secret of one."""
        if type(steps) is not list or not all(type(step) is dict and "head" in step for step in steps):
            return False
        if any(type(item) in (dict, list) for step in steps for key, item in step.items() if key != "value"):
            return False
        placed = [in_context(edited_place(step), step.get("value")) for step in steps]
        return self.is_clean(placed, self.fields.start, by_field_name=by_field_name)

    def _may_match_a_pattern(self, dump: str) -> bool:
        # A project's pattern may be anchored, so it sees each string and number by itself.
        texts = dump.split('"')[1::2] + re.findall(r"[-0-9][-+.e0-9]*", dump)
        return "\\" in dump or any(any(map(pattern.search, texts)) for _, pattern in self._patterns)

    def _known_spans(self, text: str) -> list[Occurrence]:
        spans: list[Occurrence] = []
        for known in self._known:
            if known:
                spans += known.spans(text)
        return spans

    @functools.cached_property
    def _field_pairs(self) -> re.Pattern[str]:
        names = (re.escape(name).replace(r"\*", r"[\w-]{0,40}").replace(r"\?", ".") for name in self._field_names)
        return re.compile(rf"(?<![\w-])(?:{'|'.join(filter(None, names))}){SEPARATOR}")


def edited_place(value: JsonObject) -> FieldPath:
    """Give where the `value` belongs, if this is one of an expected file's `steps`."""
    place = value.get("set", value.get("add")) if "head" in value else None
    return segments(place) if isinstance(place, str) and place.startswith("/state") else ()


def _event_paths(paths: Sequence[str]) -> PathGlobs:
    flat = [path.removeprefix("payload.") for path in paths]  # A flat event is its own payload.
    return PathGlobs.dotted(dict.fromkeys([*paths, *flat]))


def _last_name(glob: FieldPath) -> str:
    return next((segment for segment in reversed(glob) if segment.strip("*?") and not segment.isdigit()), "")


@functools.lru_cache(maxsize=1024)
def _field_hint(glob: FieldPath) -> str:
    """Text that a dump holds if the glob matches anything in it."""
    return max(re.split(r"[^\w -]", _last_name(glob)), key=len).strip("0123456789")


def _has_hint(folded: str) -> bool:
    for hint in _HINTS:  # noqa: SIM110 - twice as fast as any()
        if hint in folded:
            return True
    return False


def _has_envelope(dump: str, folded: str) -> bool:
    return "private key" in folded or any(envelope_spans(dump, folded))


def _has_secret_name(dump: str, folded: str) -> bool:
    """Whether a secret name ends a string or comes before a separator."""
    if "identified by" in folded or may_hold_an_unnamed_secret(dump) or has_secret_element(dump):
        return True
    for hint in NAME_HINTS:
        start = folded.find(hint) if hint in folded else -1
        while start >= 0:
            name = _name_ending().match(folded, start)
            if name and _may_name_a_secret(dump, name.end()):
                return True
            start = folded.find(hint, start + 1)
    return False


@functools.cache
def _name_ending() -> re.Pattern[str]:
    return re.compile(f"{NAME_ENDING}(?={AFTER_A_NAME})")


def _may_name_a_secret(dump: str, end: int) -> bool:
    level = _level_of_ending(dump[max(0, end - 64) : end].rpartition('"')[2])
    # Many events have a `session_id`, so a plain value is judged here.
    if level.is_format and (member := _PLAIN_VALUE.match(dump, end)):
        return has_format(member[2], level)
    return bool(level)


@functools.lru_cache(maxsize=4096)
def _level_of_ending(text: str) -> Secrecy:
    if "\\" in text or text.lower().endswith("cookie"):
        return Secrecy.POSSIBLE
    return max(secrecy(text), secrecy_before(text, len(text)))
