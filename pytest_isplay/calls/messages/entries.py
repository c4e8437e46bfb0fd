"""Defines the entries that messages are read into, and the `as_` functions for values that may be anything."""

import ast
import functools
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeAlias

from pytest_isplay.calls.replies import Usage
from pytest_isplay.model.conversion import is_plain
from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.model.jsontext import JsonSyntaxError, duplicate_key, parse, parse_number
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits
from pytest_isplay.model.values import Json, JsonObject


@dataclass(frozen=True)
class Text:
    role: str
    """`system`, `user` or `assistant`."""
    text: str
    is_aside: bool = field(default=False, compare=False)
    """Whether a model said it on the way to an answer, so that an agent's replay needn't emit it."""


@dataclass(eq=False)
class LoggedCall:
    tool: str
    args: Json
    id: str = ""
    free_text: bool = False
    """Whether the tool takes text, which is then not to be parsed."""
    scope: dict[str, str] = field(default_factory=dict)
    """Its `namespace` or its `server`, where the log names one."""
    is_hosted: bool = False
    """Whether the model's provider runs the tool."""


@dataclass(eq=False)
class LoggedResult:
    output: Json
    id: str = ""
    tool: str = ""
    failed: bool = False
    call: LoggedCall | None = None
    """Set where the log links the two by something better than an id."""


@dataclass(frozen=True)
class Omitted:
    """Something that a timeline has no place for."""

    what: str


@dataclass(frozen=True)
class Alternative(Omitted):
    """A model's choice after its first. It is left out, unless a trace goes on from it."""

    what: str = "alternative reply"
    entries: list["Entry"] = field(default_factory=list, compare=False)


@dataclass(eq=False)
class ModelCall:
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    said: list["Entry"] = field(default_factory=list)
    """Its reply. These entries follow it in the run too."""
    failed: bool = False
    request: JsonObject | None = None
    response: JsonObject | None = None
    """Both as capture stores them, where the log has them whole."""
    at: datetime | None = None


@dataclass(frozen=True)
class LoggedEvent:
    """An observation as it stands."""

    observation: JsonObject
    where: Location


Entry: TypeAlias = Text | LoggedCall | LoggedResult | Omitted | ModelCall | LoggedEvent


def as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Json) -> list[Json]:
    """Give a list. Anything else is a list of one, so that it is looked at rather than dropped."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Json) -> str:
    """Give a name or an id as text, though some programs write them as numbers."""
    return str(value) if type(value) in (str, int) else ""


def first_of(members: JsonObject, *keys: str) -> Json:
    return next((members[key] for key in keys if members.get(key) is not None), None)


def member(value: Json, name: str) -> Json:
    """Get a member by its name in camel case, or else in snake case. Protobuf's JSON allows either."""
    members = as_object(value)
    return members[name] if name in members else members.get(_snake_case(name))


@functools.cache
def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


def type_of(part: Json) -> str:
    return as_text(as_object(part).get("type"))


def scope_of(call: JsonObject) -> dict[str, str]:
    names = {"namespace": call.get("namespace"), "server": first_of(call, "server_label", "server_name", "server")}
    return {key: as_text(name) for key, name in names.items() if as_text(name)}


def _number(text: str) -> Json:
    try:
        return parse_number(text)
    except InputError:
        return text


# A NaN among a run's metrics mustn't stop the import, so a number that a timeline can't hold becomes text.
DECODER = json.JSONDecoder(parse_int=_number, parse_float=_number, parse_constant=str)


def decoded(value: Json) -> Json:
    """Give the value that a text is the JSON of. Anything else stays as it is."""
    with suppress(ValueError, RecursionError):
        return DECODER.decode(value) if isinstance(value, str) else value
    return value


def from_python(value: Json) -> Json:
    """Parse a dict or a list that a framework wrote with `str`. Anything else stays as it is."""
    if isinstance(value, str) and value.startswith(("{'", "[")):
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            literal = ast.literal_eval(value)
            return literal if str(literal) == value and is_plain(literal, DEFAULT_LIMITS.nesting // 2) else value
    return value


def arguments_of(call: LoggedCall, limits: Limits) -> Json:
    if call.args is None or (call.args == "" and not call.free_text):
        return {}
    return _parsed(call.args, limits) if isinstance(call.args, str) and not call.free_text else call.args


def output_of(result: LoggedResult, limits: Limits) -> Json:
    is_structured = isinstance(result.output, str) and result.output.lstrip().startswith(("{", "["))
    return _parsed(result.output, limits) if is_structured else result.output


def _parsed(text: str, limits: Limits) -> Json:
    """Give the value, or the text itself if a timeline couldn't hold all of the value."""
    try:
        value = parse(text, limits)
        return value if duplicate_key(text) is None else text
    except (JsonSyntaxError, InputError):
        return text
