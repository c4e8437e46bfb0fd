"""The one way to patch: a list of patches that is applied while anyone holds it, and then undone."""

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple


class Patch(NamedTuple):
    module: str
    attribute: str
    """`name` or `Class.name`. A version of the library that lacks it isn't patched."""
    wrap: Callable[[Any], Any]
    """Takes the original, and gives what stands in its place."""


class Patches:
    """A context manager that threads may share. It imports nothing: a module is patched once something imports it."""

    def __init__(self, *patches: Patch, within: "Patches | None" = None) -> None:
        """Gather patches without applying them. `within` is another list, which is held as long as this one is."""
        self._within = within
        self._by_module: dict[str, list[Patch]] = {}
        for patch in patches:
            self._by_module.setdefault(patch.module, []).append(patch)
        self._lock, self._holders, self._undo = threading.RLock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._holders += 1
            if self not in sys.meta_path:
                sys.meta_path = [self, *sys.meta_path]  # A new list, since another thread may be importing.
            if self._holders == 1:
                if self._within:
                    self._undo.enter_context(self._within)
                for name in self._by_module.keys() & sys.modules.keys():
                    self.apply(name, sys.modules[name])

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
                self._undo.close()

    def apply(self, name: str, module: ModuleType) -> None:
        with self._lock:
            for patch in self._by_module[name] if self._holders else ():
                holder, _, attribute = patch.attribute.rpartition(".")
                owner = getattr(module, holder, None) if holder else module
                if owner is not None and inspect.getattr_static(owner, attribute, None) is not None:
                    self._undo.callback(_replace(owner, attribute, patch.wrap))

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        """Have the import system find a module as usual, and patch it once it has run."""
        if name not in self._by_module or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                vars(spec)["loader"] = spec.loader and _PatchingLoader(spec.loader, self)
                return spec
        return None


class _PatchingLoader:
    def __init__(self, loader: Any, patches: Patches) -> None:
        self._loader, self._patches = loader, patches

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patches.apply(module.__spec__.name, module)


def _replace(owner: object, name: str, wrap: Callable[[Any], Any]) -> Callable[[], None]:
    """Patch one attribute, and return the function that undoes it."""
    original, is_own = inspect.getattr_static(owner, name), name in vars(owner)
    is_decorated = isinstance(original, classmethod | staticmethod)
    plain = original.__func__ if is_decorated else original
    patched = wrap(plain)
    if not isinstance(patched, type):
        functools.update_wrapper(patched, plain)
    if is_decorated:
        patched = type(original)(patched)
    setattr(owner, name, patched)

    def undo() -> None:
        if vars(owner).get(name) is not patched:  # Someone has patched it since, and theirs must stay.
            return
        if is_own:
            setattr(owner, name, original)
        else:
            delattr(owner, name)

    return undo
