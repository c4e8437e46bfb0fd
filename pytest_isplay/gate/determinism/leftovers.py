"""Undoing what a replay leaves in users' modules, so that the next finds them as if it were the first."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from operator import is_
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from pytest_isplay.sandbox.user_code import users_modules

_MOST_HOLDERS = 50_000
_CONTAINERS = (dict, list, set, deque)
_PLAIN = (str, int, float, bool, bytes, type(None))


@contextmanager
def undone(names: set[str]) -> Iterator[None]:
    """`names` gains the name of whatever had to be put back."""
    before = [(name, holder, _contents(holder)) for name, holder in islice(_holders(), _MOST_HOLDERS)]
    try:
        yield
    finally:
        for name, holder, contents in before:
            if not _are_same(contents, now := _contents(holder)):
                names.update(_names_of_changes(name, holder, contents, now))
                with suppress(Exception):  # A replay that this spoils is repeated in a new process.
                    _put_back(holder, contents)


def _holders() -> Iterator[tuple[str, Any]]:
    """Whatever users' modules reach that has contents to change, except for libraries' own objects."""
    modules = users_modules()
    own = {module.__name__ for module in modules}
    waiting, seen = deque[tuple[str, Any]]((module.__name__, module) for module in modules), set(map(id, modules))
    while waiting:
        name, holder = waiting.popleft()
        yield name, holder
        for part, value in _members(holder):
            if id(value) not in seen and _is_holder(value, own):
                seen.add(id(value))
                waiting.append((name + part, value))


def _is_holder(value: Any, own: set[str]) -> bool:
    kind = type(value)  # `isinstance` would wake a lazy proxy.
    if kind in _PLAIN or kind is ModuleType:
        return False
    if issubclass(kind, (*_CONTAINERS, tuple, SimpleNamespace)):
        return True
    return (value if issubclass(kind, type) or kind is FunctionType or _is_cache(value) else kind).__module__ in own


def _is_cache(value: Any) -> bool:
    return hasattr(type(value), "cache_clear")


def _members(holder: Any) -> Iterator[tuple[str, Any]]:
    if type(holder) is FunctionType:
        held = [*(holder.__defaults__ or ()), *(holder.__kwdefaults__ or {}).values()]
        for cell in holder.__closure__ or ():
            with suppress(ValueError):
                held.append(cell.cell_contents)
        yield from (("", value) for value in held)
    if issubclass(type(holder), (*_CONTAINERS, tuple)):
        yield from (("", value) for value in list(holder.values() if issubclass(type(holder), dict) else holder))
    else:
        yield from ((f".{key}", value) for key, value in _attributes(holder).items())


def _attributes(holder: Any) -> dict[str, Any]:
    try:
        found = dict(object.__getattribute__(holder, "__dict__"))
    except AttributeError:
        return {}
    # Importing a module within a package, and Python's own bookkeeping, are nobody's state.
    return {key: value for key, value in found.items() if key[:2] != "__" and type(value) is not ModuleType}


def _contents(holder: Any) -> Any:
    if _is_cache(holder):
        return holder.cache_info().currsize
    if issubclass(type(holder), dict):
        return dict(holder)
    return list(holder) if issubclass(type(holder), (*_CONTAINERS, tuple)) else _attributes(holder)


def _are_same(old: Any, new: Any) -> bool:
    if type(old) is int:
        return bool(old == new)
    flat = [chain(side, side.values()) if type(side) is dict else side for side in (old, new)]
    return len(old) == len(new) and all(map(is_, *flat))


def _names_of_changes(name: str, holder: Any, old: Any, new: Any) -> list[str]:
    if type(old) is not dict or issubclass(type(holder), dict):
        return [name]
    return [f"{name}.{key}" for key in old | new if old.get(key, old) is not new.get(key, new)]


def _put_back(holder: Any, contents: Any) -> None:
    if _is_cache(holder):
        holder.cache_clear()
    elif isinstance(holder, _CONTAINERS):
        holder.clear()
        holder.update(contents) if isinstance(holder, dict | set) else holder.extend(contents)
    else:
        owner = type if isinstance(holder, type) else object
        for key, value in _attributes(holder).items():
            if contents.get(key, contents) is not value:
                owner.__delattr__(holder, key)
        for key in contents.keys() - _attributes(holder).keys():
            owner.__setattr__(holder, key, contents[key])
