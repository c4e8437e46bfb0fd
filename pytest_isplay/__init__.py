"""Scenario fixtures: timelines replayed through the evaluator that production runs.

Every pytest run imports this package, so its names load on first use. PYTEST_DONT_REWRITE
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_isplay.api import Project, load
    from pytest_isplay.calls.recording import record
    from pytest_isplay.calls.session import Paused
    from pytest_isplay.calls.wrapped import tool
    from pytest_isplay.model.diagnostics import EvaluationError, IsplayError, LoadError
    from pytest_isplay.replaying import replay
    from pytest_isplay.world.base import Effect, QueryDenied, Rejected, Step, Violation, World
    from pytest_isplay.world.mappers import Atom, mapper
    from pytest_isplay.world.placeholders import fake

__all__ = [
    "Atom",
    "Effect",
    "EvaluationError",
    "IsplayError",
    "LoadError",
    "Paused",
    "Project",
    "QueryDenied",
    "Rejected",
    "Step",
    "Violation",
    "World",
    "fake",
    "load",
    "mapper",
    "record",
    "replay",
    "tool",
]

_HOMES = {
    "calls.session": ("Paused",),
    "calls.recording": ("record",),
    "calls.wrapped": ("tool",),
    "api": ("Project", "load"),
    "model.diagnostics": ("EvaluationError", "IsplayError", "LoadError"),
    "replaying": ("replay",),
    "world.base": ("Effect", "QueryDenied", "Rejected", "Step", "Violation", "World"),
    "world.placeholders": ("fake",),
    "world.mappers": ("Atom", "mapper"),
}

if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(importlib.import_module(f"{__name__}.{home}"), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
