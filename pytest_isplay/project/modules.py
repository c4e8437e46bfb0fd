"""Importing a project's Python, from its own folder first."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_isplay.model.canonical import hex_digest
from pytest_isplay.model.diagnostics import Diagnostic, LoadError, nearest
from pytest_isplay.world.user_code import USER_FAILURES, user_failure


class ProjectModules:
    """Two projects may each have a `mappers.py`, so while one imports, the other's is out of sight."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._displaced: dict[str, ModuleType] = {}
        """Our modules whose names are another's in `sys.modules`."""

    def module(self, reference: str) -> ModuleType:
        """A module by its name, or by its file's path from the project's folder."""
        try:
            with self._first():
                return self._import(reference)
        except LoadError:
            raise
        except USER_FAILURES as error:
            if isinstance(error, ModuleNotFoundError) and f"{reference}.".startswith(f"{error.name}."):
                raise self._not_found(reference, "") from None
            raise LoadError(user_failure(f"importing `{reference}`", error)) from error

    def callable(self, reference: str) -> Callable[..., Any]:
        """What `module:attribute` names."""
        module_name, colon, path = reference.rpartition(":")
        if not (colon and module_name and path):
            raise LoadError(
                Diagnostic(f"`{reference}` names no attribute", remedy='Write "module:name", as in "ledger:Ledger".')
            )
        module = self.module(module_name)
        try:
            found: Callable[..., Any] = attrgetter(path)(module)
        except AttributeError:
            public = [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
            raise LoadError(Diagnostic(f"`{module_name}` has no `{path}`", remedy=nearest(path, public))) from None
        if not callable(found):
            remedy = "Name a class or a function: it is called afresh for each replay."
            raise LoadError(Diagnostic(f"`{reference}` can't be called", remedy=remedy))
        return found

    def _not_found(self, reference: str, suffix: str) -> LoadError:
        suggestion = nearest(reference, [path.stem + suffix for path in self._root.glob("*.py")])
        return LoadError(Diagnostic(f"`{reference}` isn't in the project's folder, or installed", remedy=suggestion))

    def _import(self, reference: str) -> ModuleType:
        if not reference.endswith(".py"):
            return importlib.import_module(reference)
        relative = Path(reference.replace("\\", "/"))
        if not (self._root / relative).is_file():
            raise self._not_found(reference, ".py")
        parts = relative.with_suffix("").parts
        if all(map(str.isidentifier, parts)):
            module = importlib.import_module(".".join(parts))
            if self._is_ours(module):
                return module
        name = f"_isplay_{hex_digest(str(self._root / relative))[:12]}"
        spec = importlib.util.spec_from_file_location(name, self._root / relative)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def _is_ours(self, module: ModuleType) -> bool:
        attributes = getattr(module, "__dict__", {})
        top = self._root / attributes.get("__name__", "").partition(".")[0]
        place = Path(attributes.get("__file__") or next(iter(attributes.get("__path__", ())), ""))
        return place.is_relative_to(top) or place == top.with_name(f"{top.name}.py")

    @contextmanager
    def _first(self) -> Iterator[None]:
        names = {path.stem for path in self._root.glob("*.py")} | {
            path.parent.name for path in self._root.glob("*/*.py")
        }
        names -= {*sys.stdlib_module_names, "__main__", "conftest", "pytest_isplay"}
        clashing = {name for name in names if name in sys.modules and not self._is_ours(sys.modules[name])}
        theirs = _take(clashing)
        sys.modules.update(
            {name: module for name, module in self._displaced.items() if name.partition(".")[0] in clashing}
        )
        folder = os.fspath(self._root)
        sys.path.insert(0, folder)
        importlib.invalidate_caches()
        try:
            yield
        finally:
            sys.path.remove(folder)
            if folder not in sys.path:
                sys.path.append(folder)  # For imports inside functions, which run later.
            self._displaced.update(_take(clashing))
            sys.modules.update(theirs)


def _take(top_names: set[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in top_names}
