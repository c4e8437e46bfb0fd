"""Python objects as plain JSON values, in the one documented way."""

import dataclasses
import datetime
import enum
import math
import uuid
from collections import deque
from collections.abc import Mapping, ValuesView
from collections.abc import Set as AbstractSet
from decimal import Decimal
from pathlib import PurePath
from types import GeneratorType
from typing import Any

from pytest_isplay.model.canonical import canonical, order
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits, integer_too_big
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import INT_MAX, INT_MIN, Json, whole


def is_plain(value: Any, depth: int) -> bool:
    """Whether a dict or list needs no conversion, and nests at most `depth` deep. Copies nothing."""
    if type(value) is dict:
        for key in value:
            if type(key) is not str:
                return False
        value = value.values()
    elif type(value) is not list:
        return False
    for item in value:
        kind = type(item)
        if kind is str:
            continue
        if kind is int:
            if not INT_MIN <= item <= INT_MAX:
                return False
        elif kind is float:
            if not abs(item) < 2**53 or item.is_integer():
                return False
        elif kind is not bool and item is not None and not (depth > 1 and is_plain(item, depth - 1)):
            return False
    return True


def to_json(value: object, name: str = "the value", limits: Limits = DEFAULT_LIMITS) -> Json:
    """A fresh plain value. An InputError says which part of `name` has no JSON form."""
    try:
        return _convert(value, limits.nesting)
    except _TooDeepError:
        raise limits.exceeded("nesting", f"the depth of {name}") from None
    except _NoJsonFormError as error:
        place = f" at {pointer(reversed(error.path))}" if error.path else ""
        raise InputError.of(f"{name}{place} {error.fault}", error.remedy) from None


class _TooDeepError(Exception):
    pass


class _NoJsonFormError(Exception):
    def __init__(self, fault: str, remedy: str) -> None:
        self.fault, self.remedy = fault, remedy
        self.path: list[str] = []


def _convert(value: Any, depth: int) -> Json:
    if value is None or value is True or value is False:
        return value
    if isinstance(value, enum.Enum):
        return _convert(value.value, depth)
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, int | float):
        return _number(value)
    if isinstance(value, Mapping):
        return _members(value, depth)
    if isinstance(value, list | tuple | deque | ValuesView | GeneratorType):
        return list(_members(dict(enumerate(value)), depth).values())
    if isinstance(value, AbstractSet):
        return sorted(_convert(list(value), depth), key=order)
    return _convert(_simpler(value), depth)


def _text(value: str) -> str:
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise _NoJsonFormError("holds half of a surrogate pair", "Decode the text properly first.") from None
    return str.__str__(value)


def _number(value: float) -> int | float:
    if isinstance(value, int):
        if not INT_MIN <= value <= INT_MAX:
            fault = integer_too_big(format(Decimal(value), "f")).diagnostics[0]
            raise _NoJsonFormError(f"is too big: {fault.cause}", fault.remedy)
        return int(value)
    if not math.isfinite(value):
        raise _NoJsonFormError(f"is {value}, which JSON can't hold", "Use None or text in its place.")
    return whole(float(value))


def _members(mapping: Mapping[Any, Any], depth: int) -> dict[str, Json]:
    if depth < 1:
        raise _TooDeepError
    members: dict[str, Json] = {}
    for key, item in mapping.items():
        name = _convert(key, depth)
        name = name if type(name) is str else canonical(name)
        if name in members:
            raise _NoJsonFormError(f"has two keys that both become {canonical(name)}", "Use keys of one type.")
        try:
            members[name] = _convert(item, depth - 1)
        except _NoJsonFormError as error:
            error.path.append(name)
            raise
    return members


def _simpler(value: Any) -> object:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, PurePath):
        return value.as_posix()
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):
        return value.model_dump()
    remedy = "Convert it to text, a number, a list, a dict, a dataclass or a pydantic model."
    raise _NoJsonFormError(f"is of type `{type(value).__qualname__}`, which has no JSON form", remedy)
