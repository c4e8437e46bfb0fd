"""The `{{name}}` of a timeline: a saved value, a fake password, or those braces themselves."""

import base64
import difflib
import hashlib
import re
from collections.abc import Callable, Iterator
from urllib.parse import quote

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import Json, thaw

NAME = re.compile(r"[^\W\d][\w-]*")
_PLACEHOLDER = re.compile(r"\{\{( *(?:(\w+)\.)?([\w.-]+) *)\}\}")
_IN_URL = re.compile(r"https?://[^\s/]*[/?]\S*$")
_IN_PATH = re.compile(r"/\S*$")
_FAKE = re.compile(r"Fk7-[a-z2-7]{8}_[A-Z2-7]{8}")
_NEAR = 0.8


class Unsaved(InputError):  # noqa: N818 - it reads as a state
    """A line uses a value that isn't there."""


def fake(name: str) -> str:
    """Give the password that `{{fake.NAME}}` stands for. It has each class of character, and needs no encoding."""
    digest = base64.b32encode(hashlib.sha256(name.encode()).digest()).decode()
    return f"Fk7-{digest[:8].lower()}_{digest[8:16]}"


class Placeholders:
    """Those of one replay."""

    def __init__(self) -> None:
        self.saved: dict[str, Json] = {}
        self.foreseen: set[str] = set()
        """The names that any line of the timeline saves."""
        self.fakes: dict[str, str] = {}
        """The placeholder of each fake password that has been used."""

    def filled(self, value: Json) -> Json:
        """Return a copy with each placeholder replaced. One that is a whole string keeps its value's type."""
        if type(value) is dict:
            return {self.text(key): self.filled(item) for key, item in value.items()}
        if type(value) is list:
            return list(map(self.filled, value))
        if type(value) is not str:
            return value
        whole = _PLACEHOLDER.fullmatch(value)
        return thaw(self.saved[whole[1]]) if whole and whole[1] in self.saved else self.text(value)

    def text(self, text: str, *, is_kind: bool = False) -> str:
        """Fill in a text. Within a URL, or a kind's path, a value is percent-encoded."""

        def replacement(match: re.Match[str]) -> str:
            if match[1] not in self.saved:
                return self._unsaved(match)
            spelt = value if type(value := self.saved[match[1]]) is str else one_line(value)
            before = self.text(text[: match.start()].rpartition(" ")[2])
            return quote(spelt, safe="") if (_IN_PATH if is_kind else _IN_URL).search(before) else spelt

        return _PLACEHOLDER.sub(replacement, text) if "{{" in text else text

    def _unsaved(self, match: re.Match[str]) -> str:
        written, prefix, name = match.groups()
        if written == f"literal.{name}":
            return f"{{{{{name}}}}}"
        if written == f"fake.{name}":
            self.fakes[fake(name)] = match[0]
            return fake(name)
        literally = f"To send these braces as they are, write {{{{literal.{written.strip()}}}}}."
        if written in self.foreseen:
            raise Unsaved.of(f"{match[0]} is used before the line that saves it", f"Move it below that. {literally}")
        for meant in self._near(written.strip(), prefix, name):
            raise InputError.of(f"{match[0]} names nothing", f"Did you mean {{{{{meant}}}}}? {literally}")
        return match[0]

    def _near(self, written: str, prefix: str | None, name: str) -> Iterator[str]:
        known = {each.lower(): each for each in sorted({*self.saved, *self.foreseen})}
        yield from map(known.__getitem__, difflib.get_close_matches(written.lower(), known, 1, _NEAR))
        if prefix and sorted(prefix.lower()) == sorted("fake"):
            yield f"fake.{name}"

    def unfaked(self, value: Json) -> Json:
        """Put the placeholder back for each fake password that was used."""
        if not self.fakes:
            return value
        if isinstance(value, dict):
            return {self.unfaked(key): self.unfaked(item) for key, item in value.items()}
        if isinstance(value, list):
            return type(value)(map(self.unfaked, value))
        return _FAKE.sub(lambda match: self.fakes.get(match[0], match[0]), value) if type(value) is str else value

    def shown(self, show: Callable[[Json], Json]) -> "Placeholders":
        """Return a copy whose values are as outputs show them."""
        copy = Placeholders()
        copy.saved = {name: show(value) for name, value in self.saved.items()}
        return copy
