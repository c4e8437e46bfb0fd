"""What every format is read into. A log may hold anything anywhere, so it is read through the `as_` functions."""

from dataclasses import dataclass
from typing import TypeAlias

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import JsonSyntaxError, duplicate_key, parse
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject


@dataclass(frozen=True)
class Text:
    role: str
    """`system`, `user` or `assistant`."""
    text: str


@dataclass(eq=False)
class LoggedCall:
    tool: str
    args: Json
    id: str = ""
    free_text: bool = False
    """Whether the tool takes text, which is then not to be parsed."""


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


Entry: TypeAlias = Text | LoggedCall | LoggedResult | Omitted


def as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Json) -> list[Json]:
    """Anything else is a list of one, so that it is looked at rather than dropped."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Json) -> str:
    """For names and ids, which some programs write as numbers."""
    return str(value) if type(value) in (str, int) else ""


def first_of(members: JsonObject, *keys: str) -> Json:
    return next((members[key] for key in keys if members.get(key) is not None), None)


def arguments_of(call: LoggedCall, limits: Limits) -> Json:
    if call.args is None or (call.args == "" and not call.free_text):
        return {}
    return _parsed(call.args, limits) if isinstance(call.args, str) and not call.free_text else call.args


def output_of(result: LoggedResult, limits: Limits) -> Json:
    is_structured = isinstance(result.output, str) and result.output.lstrip().startswith(("{", "["))
    return _parsed(result.output, limits) if is_structured else result.output


def _parsed(text: str, limits: Limits) -> Json:
    """The value, or the text itself if a timeline couldn't hold all of the value."""
    try:
        value = parse(text, limits)
        return value if duplicate_key(text) is None else text
    except (JsonSyntaxError, InputError):
        return text
