"""Arguments that have no JSON form, described well enough for a replay to notice a change.

    {"[UNRECORDED:Money]": {"cents": 4500}}

A client, a connection or a generator is no value: its state differs from run to run, or can't be read without harm.
Only its type is kept, as `"[UNRECORDED:Client]"`. None of an object's own code runs here.
"""

import io
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from types import MemberDescriptorType
from typing import Any, Final

from pytest_isplay.model.canonical import order
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.libraries import is_lazy
from pytest_isplay.model.values import Json

_PREFIX: Final = "[UNRECORDED:"
_MOST_PARTS: Final = 10_000
_DEEPEST: Final = 12
_HEAP_TYPE: Final = 1 << 9
_IMMUTABLE_TYPE: Final = 1 << 8


def mark(what: str) -> str:
    return f"{_PREFIX}{what}]"


def described(value: Any, plain: Callable[[Any], Json]) -> tuple[Json, bool]:
    """Give a value's mark with its state, and whether that is all of it. `plain` converts what has a JSON form."""
    reader, own = _Reader(plain), mark(type(value).__name__)
    try:
        return plain({own: reader.state(value, _DEEPEST, within_object=False)}), reader.is_whole
    except Exception:  # It is no value, its state is past a limit, or another thread is changing it.
        return own, False


def types_only(args: Json) -> Json:
    """Give arguments without those states, as recordings that were made without them have it."""
    if _is_described(args):
        return next(iter(args))
    if type(args) is not dict:
        return args
    return {name: next(iter(value)) if _is_described(value) else value for name, value in args.items()}


def _is_described(value: Json) -> bool:
    return type(value) is dict and len(value) == 1 and next(iter(value)).startswith(_PREFIX)


class _NoValueError(Exception):
    pass


class _Reader:
    def __init__(self, plain: Callable[[Any], Json]) -> None:
        self._plain, self._parts, self.is_whole = plain, 0, True

    def state(self, value: Any, depth: int, *, within_object: bool) -> Json:
        if isinstance(value, int | float | complex | str):
            return ascii(value)
        if isinstance(value, dict):
            return {self._key(key): self._part(item, depth, within_object) for key, item in dict.items(value)}
        if isinstance(value, list | tuple | deque | set | frozenset):
            items = [self._part(item, depth, within_object) for item in value]
            return sorted(items, key=order) if isinstance(value, set | frozenset) else items
        with suppress(TypeError):
            content = value.getvalue() if type(value) is io.BytesIO else memoryview(value).tobytes()
            return f"sha256:{sha256(content).hexdigest()}"
        if type(value) is io.StringIO:
            return value.getvalue()
        return {name: self._part(item, depth, True) for name, item in _attributes(value).items()}

    def _key(self, key: Any) -> str:
        return key if type(key) is str else str(self._part(key, 2, True))

    def _part(self, value: Any, depth: int, within_object: bool) -> Json:
        """Read a member. A list may hold a client beside its values, but an object that holds one is no value."""
        self._parts += 1
        try:
            if depth < 1 or self._parts > _MOST_PARTS:
                raise _NoValueError
            with suppress(InputError):
                return self._plain(value)
            return {mark(type(value).__name__): self.state(value, depth - 1, within_object=within_object)}
        except _NoValueError:
            if within_object:
                raise
            self.is_whole = False
            return mark(type(value).__name__)


def _attributes(value: Any) -> dict[str, Any]:
    """Read the attributes of an object whose classes are all written in Python, so that they hold all of its state."""
    classes = type(value).__mro__[:-1]
    in_python = all(kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE for kind in classes)
    if not (classes and in_python) or is_lazy(value):
        raise _NoValueError
    found = {}
    for name, member in (pair for kind in classes for pair in vars(kind).items()):
        if isinstance(member, MemberDescriptorType):
            with suppress(AttributeError):
                found[name] = member.__get__(value)
    with suppress(AttributeError):
        found |= object.__getattribute__(value, "__dict__")
    return found
