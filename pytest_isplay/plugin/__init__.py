"""The pytest adapter, and the only folder that imports pytest."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder


class _PlainImports:
    """Keeps pytest from rewriting the asserts of our modules, as it does for a plugin's.

    We have none for it to explain, and where it can't cache the result it would compile the whole
    package again in every run.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_isplay.") else None


sys.meta_path.insert(0, _PlainImports)
