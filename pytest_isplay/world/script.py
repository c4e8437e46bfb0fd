"""The keys of a line that are for the replay, and never reach the evaluator: `$save`, `$expect` and `$answers`."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import Any, Final, Protocol, Self
from urllib.parse import unquote, unquote_plus

import msgspec

from pytest_isplay.model.canonical import comparison_key, show
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, nearest
from pytest_isplay.model.values import MISSING, Json, JsonObject, follow, leaves, same, thaw, type_name
from pytest_isplay.world.id_finder import IdFinder
from pytest_isplay.world.placeholders import NAME, Placeholders, Unsaved

SAVE, EXPECT, ANSWERS = KEYS = ("$save", "$expect", "$answers")
_FORMS: Final = {
    SAVE: 'Write {"order": "body.id"}, or {"link": {"from": "mail.0.body", "match": "REGEX"}}.',
    EXPECT: 'Write {"status": 404}.',
    ANSWERS: 'Write {"POST pay.invalid/v1/charges": {"status_code": 402}}.',
}
_MEND: Final = "Mend the behaviour or, if it changed on purpose, edit `$expect`. Bless never changes it."
_URL_SO_FAR: Final = re.compile(r"""(?:https?://|(?<![^\s"'<(])/)[^\s"'<>]*$""")


class Unexpected(IsplayError):  # noqa: N818 - an outcome, not an error
    """A line's output isn't what its `$expect` says."""


class Detailed(msgspec.Struct, frozen=True):
    """What the built-in evaluator returns for a line. The line's `calls` are added to it."""

    output: Any
    """What is stored."""
    whole: Any
    """What paths read: the output with the parts that aren't worth storing."""
    raised: BaseException | None = None
    """What the application left unhandled. It fails the replay, unless the line expects a 500."""
    credentials: Sequence[str] = ()


class _Capture(msgspec.Struct, frozen=True):
    path: str
    pattern: re.Pattern[str] | None = None

    @classmethod
    def of(cls, name: str, stated: Json) -> Self:
        if not NAME.fullmatch(name):
            raise InputError.of(f"{show(name)} can't name a saved value", "Use letters, digits, `_` and `-`.")
        parts = {"from": stated} if type(stated) is str else stated
        if not (type(parts) is dict and parts.keys() <= {"from", "match"} and set(map(type, parts.values())) == {str}):
            raise InputError.of(f"`$save` doesn't say where `{name}` comes from", _FORMS[SAVE])
        try:
            return cls(parts.get("from", ""), re.compile(parts["match"]) if "match" in parts else None)
        except re.error as error:
            raise InputError.of(f"the `match` of `{name}` isn't a regular expression: {error.msg}") from None


class Calls(Protocol):
    """What answers a line's calls, and tells which it made."""

    def begin_line(self, answers: JsonObject) -> None: ...

    def end_line(self, *, may_leave_answers: bool = False) -> list[JsonObject]: ...


class Script:
    """Carries out those keys over one replay. Each line is begun, and then ended."""

    def __init__(self, kind_field: str, calls: Calls | None) -> None:
        """Production has no `calls`, and takes an observation as data, whatever braces or keys it has."""
        self._kind_field, self.calls, self.as_written = kind_field, calls, True
        self.placeholders, self.must_save = Placeholders(), True
        self.made: list[JsonObject] = []
        """The calls of the last line."""
        self.whole: Json = None
        """The last line's output as paths read it, with its real values."""
        self._captures: dict[str, _Capture] = {}
        self._expected: JsonObject = {}
        self._detailed: Detailed | None = None

    def foresee(self, observations: Iterable[JsonObject]) -> None:
        saving = (line[SAVE] for line in observations if type(line.get(SAVE)) is dict)
        self.placeholders.foreseen.update(*saving)

    def filled(self, value: Json) -> Json:
        return self.placeholders.filled(value) if self.calls and "{{" in comparison_key(value) else value

    def begin(self, line: JsonObject) -> JsonObject:
        """Take those keys out of a line, and return it filled in."""
        if self.calls is None:
            return line
        self._captures, self._expected, self._detailed, answers = {}, {}, None, {}
        if "$" in "".join(line):
            _check_keys(line)
            sources, self._expected, answers = (self.filled(line.pop(key, {})) for key in KEYS)
            self._captures = {name: _Capture.of(name, source) for name, source in sources.items()}
        self.calls.begin_line(answers)
        given: JsonObject = self.filled(line)
        if given is not line and self._kind_field in line:
            given[self._kind_field] = self.placeholders.text(line[self._kind_field], is_kind=True)
        return given

    def stored_part(self, returned: Any) -> Any:
        """Keep any details for `end`. Raise what the application raised, unless the line expects a 500."""
        if not isinstance(returned, Detailed):
            return returned
        if returned.raised and not same(self._expected.get("status"), 500):
            raise returned.raised
        self._detailed = returned
        return returned.output

    def end(self, output: Json, shown: Callable[[Json], Json], ids: IdFinder | None = None) -> Json:
        """Check the line's output, save from it, and return it without its fakes.

        `shown` gives a value as an expected file would have it, and `ids` learns what may need a name.
        """
        whole, made = output, self.calls.end_line(may_leave_answers=not self.as_written) if self.calls else []
        self.made = made
        if self._detailed:
            output, whole = output | ({"calls": made} if made else {}), self._detailed.whole | {"calls": made}
            if ids:
                ids.add_credentials(self._detailed.credentials)
        self.whole = whole
        if self._expected or self._captures:
            reading = _Reading(whole, output, shown)
            for path, wanted in self._expected.items() if self.as_written else ():
                reading.check(path, wanted)
            for name, capture in self._captures.items():
                with nullcontext() if self.must_save else suppress(Unsaved):
                    self.placeholders.saved[name] = saved = reading.captured(name, capture)
                    if ids:
                        ids.add_saved(saved)
        return self.placeholders.unfaked(output)


def saved_by(stated: Json, output: Json) -> Json:
    """Give what an entry of `$save` reads from an output."""
    return _Reading(output, None, lambda value: value).captured("value", _Capture.of("value", stated))


def _check_keys(line: JsonObject) -> None:
    for key in (key for key in line if key.startswith("$")):
        if key in KEYS and type(line[key]) is not dict:
            raise InputError.of(f"`{key}` takes an object, not {type_name(line[key])}", _FORMS[key])
        for meant in () if key in KEYS else difflib.get_close_matches(key.lower(), KEYS, 1, 0.8):
            raise InputError.of(f"`{key}` isn't a key of a line", f"Did you mean `{meant}`?")


class _Reading(msgspec.Struct, frozen=True):
    """A line's output, for paths to read."""

    whole: Json
    stored: Json
    shown: Callable[[Json], Json]

    def check(self, path: str, wanted: Json) -> None:
        if not same(found := self._at(path, EXPECT, Unexpected), wanted):
            found, wanted = self.shown([found, wanted])
            cause = f"`{path}` is {show(found)}, but the line expects {show(wanted)}"
            raise Unexpected(Diagnostic(cause, details=self.details(), remedy=_MEND))

    def captured(self, name: str, capture: _Capture) -> Json:
        found = self._at(capture.path, SAVE, Unsaved)
        if capture.pattern is None:
            return thaw(found)
        texts = (leaf if type(leaf) is str else show(leaf) for _, leaf in leaves(found) if leaf is not None)
        for match in filter(None, map(capture.pattern.search, texts)):
            return _decoded(match)
        cause = f"`$save` finds no `{name}`: nothing in `{capture.path}` matches its pattern"
        raise Unsaved(Diagnostic(cause, details=self.details()))

    def _at(self, path: str, key: str, kind: type[IsplayError]) -> Json:
        """Follow a dotted path. A key may have dots of its own, and the empty path is the whole output."""
        value, rest = self.whole, path.split(".") if path else []
        while rest:
            steps = ((size, follow(value, (".".join(rest[:size]),))) for size in range(len(rest), 0, -1))
            size, inner = next((step for step in steps if step[1] is not MISSING), (0, None))
            if not size:
                cause = f"`{key}` reads `{path}`, which isn't in this line's output"
                remedy = _what_is_at(path.removesuffix(".".join(rest)).removesuffix("."), value, rest[0])
                raise kind(Diagnostic(cause, details=self.details(), remedy=remedy))
            value, rest = inner, rest[size:]
        return value

    def details(self) -> tuple[str, ...]:
        members = self.shown(self.stored)
        return tuple(
            f"{key}: {show(item)}" for key, item in (members if type(members) is dict else {"output": members}).items()
        )


def _what_is_at(path: str, value: Json, wanted: str) -> str:
    there = f"`{path}`" if path else "The output"
    if isinstance(value, dict) and value:
        return nearest(wanted, value)
    if isinstance(value, list) and value:
        return f"{there} is a list, whose last item is number {len(value) - 1}."
    return f"{there} is {'empty' if isinstance(value, dict | list) else type_name(value)}."


def _decoded(match: re.Match[str]) -> str:
    """Return the first group, or the whole match. A piece of a URL is decoded, and a link stays a link."""
    group = next((number for number, text in enumerate(match.groups(), 1) if text is not None), 0)
    url = _URL_SO_FAR.search(match.string[: match.start(group)])
    if url is None or match[group].startswith(("/", "?")):
        return match[group]
    return unquote_plus(match[group]) if "?" in url[0] else unquote(match[group])
