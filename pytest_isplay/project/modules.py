"""Importing a project's Python, from its own folder first."""

import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from pytest_isplay.model.canonical import hex_digest
from pytest_isplay.model.diagnostics import LoadError, did_you_mean, nearest
from pytest_isplay.project.discovery import project_file_in
from pytest_isplay.sandbox.scope import users_code


class ProjectModules:
    """The Python modules of one project.

    Two projects may each have a `mappers.py`, so only one of them has that name in `sys.modules` at a time.
    """

    _active: ClassVar["ProjectModules | None"] = None
    _set_aside: ClassVar[dict[Path, dict[str, ModuleType]]] = {}
    """For each folder that a project imports from, its modules whose names are another's just now."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def _folders(self) -> list[Path]:
        return [self._root, *filter(Path.is_dir, [self._root / "src"])]

    @cached_property
    def _names(self) -> set[str]:
        """The top-level module names that the project could provide."""
        files = (
            path.relative_to(folder)
            for folder in self._folders
            for glob in ("*.py", "*/*.py")
            for path in folder.glob(glob)
        )
        return {file.parts[0].removesuffix(".py") for file in files} - {
            *sys.stdlib_module_names,
            "__main__",
            "conftest",
            "pytest_isplay",
        }

    def activate(self) -> None:
        """Put this project's modules and folders in place of any other project's.

        Call it before the project's code runs: that may import inside a function, or find its own module by name, as
        pickle does.
        """
        if ProjectModules._active is self:
            return
        ProjectModules._active = self
        for folder in self._set_aside.keys() - self._folders:
            self._set_aside[folder] |= _take({name for name in self._names if _lies_in(folder, sys.modules.get(name))})
        for folder in self._folders:
            aside = self._set_aside.setdefault(folder, {})
            sys.modules.update({name: aside.pop(name) for name in list(aside) if _top(name) not in sys.modules})
            place = next((at for at, entry in enumerate(sys.path) if _is_a_projects(Path(entry))), len(sys.path))
            sys.path[place:] = [os.fspath(folder), *(entry for entry in sys.path[place:] if entry != os.fspath(folder))]

    def module(self, reference: str) -> ModuleType:
        """A module by its name, or by its file's path from the project's folder."""
        self.activate()
        with self._first(), users_code(f"importing `{reference}`", LoadError):
            try:
                return self._import_file(reference) if reference.endswith(".py") else importlib.import_module(reference)
            except ModuleNotFoundError as error:
                if f"{reference}.".startswith(f"{error.name}."):
                    raise self._not_found(reference, "") from None
                raise

    def callable(self, reference: str) -> Callable[..., Any]:
        """What `module:attribute` names."""
        module_name, colon, path = reference.rpartition(":")
        if not (colon and module_name and path):
            raise LoadError.of(f"`{reference}` names no attribute", 'Write "module:name", as in "ledger:Ledger".')
        module = self.module(module_name)
        try:
            found: Callable[..., Any] = attrgetter(path)(module)
        except AttributeError:
            public = [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
            raise LoadError.of(f"`{module_name}` has no `{path}`", nearest(path, public)) from None
        if not callable(found):
            remedy = "Name a class or a function: it is called afresh for each replay."
            raise LoadError.of(f"`{reference}` can't be called", remedy)
        return found

    def _not_found(self, reference: str, suffix: str) -> LoadError:
        remedy = (
            did_you_mean(reference, [name + suffix for name in self._names]) or "Install it, with `pip install -e`."
        )
        return LoadError.of(f"`{reference}` isn't in the project's folder or its src/, or installed", remedy)

    def _import_file(self, reference: str) -> ModuleType:
        path = self._root / reference.replace("\\", "/")
        if not path.is_file():
            raise self._not_found(reference, ".py")
        for folder in filter(path.is_relative_to, reversed(self._folders)):
            parts = path.relative_to(folder).with_suffix("").parts
            if all(map(str.isidentifier, parts)) and _lies_in(
                folder, module := importlib.import_module(".".join(parts))
            ):
                return module
        name = f"_isplay_{hex_digest(str(path))[:12]}"
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    @contextmanager
    def _first(self) -> Iterator[None]:
        """Let the project's names also win over modules of no project while it imports.

        Those are put back afterwards.
        """
        loaded = self._names & sys.modules.keys()
        clashing = {name for name in loaded if not any(_lies_in(folder, sys.modules[name]) for folder in self._folders)}
        theirs, aside = _take(clashing), self._set_aside[self._root]
        sys.modules.update({name: aside.pop(name) for name in list(aside) if _top(name) in clashing})
        sys.path[:0] = entries = list(map(os.fspath, self._folders))
        importlib.invalidate_caches()
        try:
            yield
        finally:
            for entry in entries:
                sys.path.remove(entry)
            aside |= _take(clashing)
            sys.modules.update(theirs)


def _is_a_projects(folder: Path) -> bool:
    return project_file_in(folder.parent if folder.name == "src" else folder) is not None


def _top(name: str) -> str:
    return name.partition(".")[0]


def _lies_in(folder: Path, module: ModuleType | None) -> bool:
    attributes = getattr(module, "__dict__", {})
    top = folder / _top(attributes.get("__name__", "?"))
    place = Path(attributes.get("__file__") or next(iter(attributes.get("__path__", ())), ""))
    return place.is_relative_to(top) or place == top.with_name(f"{top.name}.py")


def _take(top_names: set[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _top(name) in top_names} if top_names else {}


def required_parameters(function: Callable[..., Any], given: int = 0) -> tuple[str, ...]:
    """Name the parameters without defaults, after the first few. What `mock.patch` decorators pass isn't among them."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # Some built-in types have no signature.
        return ()
    patches = getattr(function.__init__ if isinstance(function, type) else function, "patchings", ())  # type: ignore[misc]
    given += sum(
        not patch.attribute_name and patch.new is sys.modules[type(patch).__module__].DEFAULT for patch in patches
    )
    named = (each for each in parameters[given:] if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY))
    return tuple(each.name for each in named if each.default is each.empty)
