"""Python objects as plain JSON values, in the one documented way."""

import datetime
import enum
import math
import uuid
from collections import deque
from collections.abc import Callable, Mapping, ValuesView
from collections.abc import Set as AbstractSet
from decimal import Decimal
from pathlib import PurePath
from types import GeneratorType
from typing import Any

import msgspec

from pytest_isplay.model.canonical import canonical, order
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.libraries import UnloadedError, simplifier
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits, integer_too_big, integer_too_long
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import INT_MAX, INT_MIN, Bag, Json, whole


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


def to_json(
    value: object,
    name: str = "the value",
    limits: Limits = DEFAULT_LIMITS,
    *,
    bags: bool = False,
    vet: Callable[[Any], None] | None = None,
) -> Json:
    """A fresh plain value, or one with a Bag for each set. An InputError says which part of `name` has no JSON form.

    `vet` sees each part but scalars and mappings before it is read, and may raise.
    """
    try:
        return _Converter(limits.long_integers, Bag if bags else list, vet).convert(value, limits.nesting)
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


class _Converter(msgspec.Struct, frozen=True):
    long_integers: bool
    set_type: type[list[Json]]
    vet: Callable[[Any], None] | None

    def convert(self, value: Any, depth: int) -> Json:
        kind = type(value)  # Asking `isinstance` about an abstract class is slow, so the commonest come first.
        if kind is dict:
            return self._members(value, depth)
        if value is None or kind is bool or (kind is str and value.isascii()):
            return value
        if kind is int and INT_MIN <= value <= INT_MAX:
            return value
        if isinstance(value, enum.Enum):
            return self.convert(value.value, depth)
        if isinstance(value, str):
            return _text(value)
        if isinstance(value, int):
            return int(value) if INT_MIN <= value <= INT_MAX else self._long(int(value))
        if isinstance(value, float):
            return _number(value)
        if isinstance(value, Mapping):
            return self._members(value, depth)
        if self.vet:
            self.vet(value)
        if isinstance(value, list | tuple | deque | ValuesView | GeneratorType):
            return list(self._members(dict(enumerate(value)), depth).values())
        if isinstance(value, AbstractSet):
            return self.set_type(sorted(self.convert(list(value), depth), key=order))
        return self.convert(_simpler(value), depth)

    def _long(self, value: int) -> int:
        try:
            digits = str(value)
        except ValueError:
            fault = integer_too_long().diagnostics[0]
        else:
            if self.long_integers:
                return value
            fault = integer_too_big(digits).diagnostics[0]
        raise _NoJsonFormError(f"is too big: {fault.cause}", fault.remedy)

    def _members(self, mapping: Mapping[Any, Any], depth: int) -> dict[str, Json]:
        if depth < 1:
            raise _TooDeepError
        members: dict[str, Json] = {}
        for key, item in mapping.items():
            name = key if type(key) is str and key.isascii() else self._name(key, depth)
            if name in members:
                raise _NoJsonFormError(f"has two keys that both become {canonical(name)}", "Use keys of one type.")
            try:
                members[name] = self.convert(item, depth - 1)
            except _NoJsonFormError as error:
                error.path.append(name)
                raise
        return members

    def _name(self, key: Any, depth: int) -> str:
        name = self.convert(key, depth)
        return name if type(name) is str else canonical(name)


def _text(value: str) -> str:
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise _NoJsonFormError("holds half of a surrogate pair", "Decode the text properly first.") from None
    return str.__str__(value)


def _number(value: float) -> int | float:
    if not math.isfinite(value):
        raise _NoJsonFormError(f"is {value}, which JSON can't hold", "Use None or text in its place.")
    return whole(float(value))


def _simpler(value: Any) -> object:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, PurePath):
        return value.as_posix()
    if simplify := simplifier(value.__class__):
        try:
            return simplify(value)
        except UnloadedError as error:
            remedy = "Select the row again in an open session, or set `expire_on_commit=False`."
            raise _NoJsonFormError(f"has a column that can't be loaded: {error}", remedy) from None
    remedy = "Convert it to text, a number, a list, a dict, a dataclass or a pydantic model."
    raise _NoJsonFormError(f"is of type `{type(value).__qualname__}`, which has no JSON form", remedy)
