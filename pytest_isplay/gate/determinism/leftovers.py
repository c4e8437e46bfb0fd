"""Undoing what a replay leaves in modules, so that the next finds them as if it were the first."""

import re
import sys
import threading
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from itertools import chain, islice
from operator import is_
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.sandbox.user_code import owner_of, users_modules

_MOST_HOLDERS = 50_000
_CONTAINERS = (dict, list, set, deque)
_PLAIN = (str, int, float, bool, bytes, type(None))
_CACHE = re.compile(r"cache|memo", re.IGNORECASE)


class Leftovers:
    """What replays leave behind in modules, and the means to undo it.

    All of users' modules are put back. Of a library's, only what is safe to forget: its caches and plain data.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        """Of whatever had to be put back."""
        self._before: list[tuple[str, Any, Any]] = []
        self._of_libraries: list[tuple[str, Any]] = []
        self._known: set[str] = set()
        self._importing = threading.local()
        self._imports = Patches(Patch("_frozen_importlib", "_find_and_load", self._noting))

    @contextmanager
    def undone(self) -> Iterator[None]:
        self._before = _noted(_holders(users_modules()))
        self._note_new_modules(of_users=False)
        try:
            with self._imports:
                yield
        finally:
            for name, holder, contents in self._before:
                if not _are_same(contents, now := _contents(holder)):
                    self.names.update(_names_of_changes(name, holder, contents, now))
                    with suppress(Exception):  # A replay that this spoils is repeated in a new process.
                        _put_back(holder, contents)
            for name, holder in self._of_libraries:
                with suppress(Exception):
                    if _forget(name, holder):
                        self.names.add(name)

    def _noting(self, plain: Callable[..., Any]) -> Callable[..., Any]:
        """Note a module that a replay imports as it is then, before the replay has used it."""

        def find_and_load(*args: Any) -> Any:
            if hasattr(self._importing, "is_nested"):
                return plain(*args)
            self._importing.is_nested = True
            try:
                return plain(*args)
            finally:
                self._note_new_modules(of_users=True)
                del self._importing.is_nested

        return find_and_load

    def _note_new_modules(self, *, of_users: bool) -> None:
        new = {name: sys.modules.get(name) for name in sys.modules.keys() - self._known}
        self._known.update(new)
        for name, module in new.items():
            file = getattr(module, "__dict__", {}).get("__file__")
            owner = owner_of(file) if type(file) is str else None
            if owner == "library":
                members = ((f"{name}.{key}", value) for key, value in _attributes(module).items())
                self._of_libraries += (member for member in members if _may_be_a_cache(member[1]))
            elif owner == "user" and of_users and module:
                noted = {id(holder) for _, holder, _ in self._before}
                self._before += _noted(each for each in _holders([module]) if id(each[1]) not in noted)


def _noted(holders: Iterable[tuple[str, Any]]) -> list[tuple[str, Any, Any]]:
    return [(name, holder, _contents(holder)) for name, holder in islice(holders, _MOST_HOLDERS)]


def _may_be_a_cache(value: Any) -> bool:
    """Whether a value is an empty container, and so may be a cache.

    A cache starts out empty, where a table of constants doesn't. Libraries' memoized functions are pure.
    """
    return type(value) in (*_CONTAINERS, OrderedDict, defaultdict) and not value


def _forget(name: str, holder: Any) -> bool:
    """Empty a library's container if it is a cache by its name, or holds nothing but data. A registry stays."""
    if not holder or not (_CACHE.search(name.rpartition(".")[2]) or _is_data(holder)):
        return False
    # Caches by name stay, emptied, since their users hold on to them.
    inner = [value for _, value in _members(holder) if type(value) is OrderedDict]
    for cache in inner if len(inner) == len(holder) else [holder]:
        cache.clear()
    return True


def _is_data(value: Any, depth: int = 4) -> bool:
    if not issubclass(type(value), (*_CONTAINERS, tuple)):
        return type(value) in _PLAIN or type(value).__module__ in ("datetime", "decimal", "uuid")
    items = chain(value, value.values()) if isinstance(value, dict) else value
    return depth > 0 and all(_is_data(item, depth - 1) for item in items)


def _holders(modules: list[ModuleType]) -> Iterator[tuple[str, Any]]:
    """Yield whatever these modules reach that has contents to change, except for libraries' own objects."""
    own = {module.__name__ for module in users_modules()}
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
    if issubclass(kind, (*_CONTAINERS, tuple, SimpleNamespace)) or _is_cache_object(value):
        return True
    return (value if issubclass(kind, type) or kind is FunctionType or _is_cache(value) else kind).__module__ in own


def _is_cache(value: Any) -> bool:
    return hasattr(type(value), "cache_clear")


def _is_cache_object(value: Any) -> bool:
    """Whether it is a library's mapping that forgets, such as cachetools' `TTLCache`."""
    return "Cache" in type(value).__name__ and issubclass(type(value), MutableMapping)


def _members(holder: Any) -> Iterator[tuple[str, Any]]:
    if type(holder) is FunctionType:
        held = [*(holder.__defaults__ or ()), *(holder.__kwdefaults__ or {}).values()]
        for cell in holder.__closure__ or ():
            with suppress(ValueError):
                held.append(cell.cell_contents)
        yield from (("", value) for value in held)
    if _is_cache_object(holder):
        return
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
    if _is_cache_object(holder):
        return len(holder)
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
    elif _is_cache_object(holder):
        holder.clear()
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
