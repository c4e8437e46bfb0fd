"""JSON and TOML files read into typed structures, with errors that give the line."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, nearest
from pytest_isplay.model.jsontext import JsonSyntaxError, duplicate_key, parse
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits
from pytest_isplay.model.values import Json, follow
from pytest_isplay.project.text import read_text

Shape = TypeVar("Shape")
_TYPE_WORDS = {
    "str": "text",
    "int": "an integer",
    "float": "a number",
    "bool": "a boolean",
    "array": "a list",
    "object": "an object",
}


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    value: Json

    def locate(self, *words: str) -> Location:
        """The line of the last of some keys or values, looking for each after the one before."""
        position = 0
        for word in words:
            found = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])").search(self.text, position)
            position = found.start() if found else position
        return Location(self.name, self.text.count("\n", 0, position) + 1)

    def problem(self, cause: str, remedy: str, *words: str) -> Diagnostic:
        where = self.locate(*words)
        return Diagnostic(cause, where, self.text.split("\n")[where.line - 1], remedy=remedy)

    def convert(self, shape: type[Shape], hints: Mapping[str, str] | None = None) -> Shape:
        """The value as a msgspec structure. `hints` give the remedy for a mistake in some keys."""
        try:
            return msgspec.convert(self.value, shape)
        except msgspec.ValidationError as error:
            problem = self._explain(str(error), shape)
        key = re.search(r"(\w+)(\[\d+\])?`", problem.cause)
        raise InputError(replace(problem, remedy=(hints or {}).get(key[1] if key else "", problem.remedy)))

    def _explain(self, message: str, shape: type) -> Diagnostic:
        message, _, place = message.partition(" - at `$")
        path = re.findall(r"\.([^.\[`]+)|\[(\d+|\.\.\.)\]", place)
        words, inside = self._landmarks(path), f" in `{place.lstrip('.')}" if place else ""
        known = _choices(msgspec.inspect.type_info(shape), [key for key, _ in path])
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", message, re.DOTALL):
            return self.problem(f"unknown key `{unknown[1]}`{inside}", nearest(unknown[1], known), *words, unknown[1])
        message = re.sub(r"`([\w |]+)`", _plain_types, message) if message.startswith("Expected") else message
        remedy = f"Choose from: {', '.join(known)}." if "enum value" in message else "Correct that entry."
        message = message.replace("Object missing required field", "missing the key").replace("enum value", "value")
        return self.problem(f"{message[0].lower()}{message[1:]}{inside}", remedy, *words)

    def _landmarks(self, path: list[tuple[str, str]]) -> list[str]:
        """Words that lead to a place: its keys, and the names of the list items on the way."""
        words, value = list[str](), self.value
        for key, index in path:
            value = follow(value, (key or index,))
            word = key or follow(value, ("name",))
            if isinstance(word, str):
                words.append(word)
        return words


def _plain_types(match: re.Match[str]) -> str:
    return " or ".join(_TYPE_WORDS.get(word, word) for word in match[1].split(" | "))


def _choices(info: Any, path: list[str]) -> list[str]:
    """The keys, or the literal values, that a structure allows at a place."""
    if members := getattr(info, "types", None):
        return [key for member in members for key in _choices(member, path)]
    if wrapped := getattr(info, "type", None):
        return _choices(wrapped, path)
    fields = {field.encode_name: field.type for field in getattr(info, "fields", ())}
    if not path:
        return [*fields, *getattr(info, "values", ())]
    inner = fields.get(path[0]) or getattr(info, "item_type", None) or getattr(info, "value_type", None)
    return _choices(inner, path[1:]) if inner else []


def read_json(path: Path, name: str, limits: Limits = DEFAULT_LIMITS, *, unique_keys: bool = True) -> Document:
    text = read_text(path, name)
    if not text.strip():
        raise InputError.of("the file is empty", "Restore it, or delete it.", Location(name, 1))
    try:
        # A file's own structure doesn't count against the values in it.
        document = Document(name, text, parse(text, msgspec.structs.replace(limits, nesting=limits.nesting + 8)))
    except JsonSyntaxError as error:
        where, excerpt = Location(name, error.line, error.column), text.split("\n")[error.line - 1]
        commented = excerpt[error.column - 1 :].startswith(("#", "//", "/*"))
        remedy = "JSON has no comments: remove it." if commented else "Correct the JSON."
        raise InputError(Diagnostic(f"isn't valid JSON: {error.cause}", where, excerpt, remedy=remedy)) from None
    except InputError as error:
        culprit = re.search(r"-?\b(NaN|Infinity|\d{19,})\b", text)
        raise error.at(Location(name, text.count("\n", 0, culprit.start() if culprit else 0) + 1)) from None
    if unique_keys and (key := duplicate_key(text)) is not None:
        raise InputError(document.problem(f"the key `{key}` appears twice in one object", "Keep one of them.", key))
    return document


def read_toml(path: Path, name: str) -> Document:
    text = read_text(path, name)
    try:
        return Document(name, text, tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cause, _, place = str(error).partition(" (at ")
        line, column = map(int, re.findall(r"\d+", place) or (text.count("\n") + 1, 0))
        where, excerpt = Location(name, line, column), text.split("\n")[line - 1]
        remedy = "Correct the TOML. Text takes straight quotes, and a path takes `/`."
        raise InputError(Diagnostic(f"isn't valid TOML: {cause.lower()}", where, excerpt, remedy=remedy)) from None
