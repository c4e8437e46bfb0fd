"""What users' functions say must hold of an evaluator's state, after every line."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec

from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import Json
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.sandbox.scope import users_code
from pytest_isplay.sandbox.user_code import UserCodeError
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.python_world import PythonWorld

_MEND = "Mend the evaluator: it must reject a line that would lead here. If this state is fine, mend the invariant."


class Breach(msgspec.Struct, frozen=True):
    invariant: str
    head: int
    problem: Diagnostic

    def in_timeline(self, timeline: Timeline) -> Diagnostic:
        return replace(self.problem, where=timeline.where(self.head), excerpt=timeline.text_at(self.head))


class InvariantWatch:
    """A watcher that keeps the first breach."""

    def __init__(self, project: Project) -> None:
        self._invariants = project.invariants
        self.breach: Breach | None = None

    def __call__(self, world: World, step: Step | None) -> None:
        for name, holds in self._invariants.items() if step else ():
            assert isinstance(world, PythonWorld)
            if not self.breach and (problem := _problem(name, holds, world.state())):
                self.breach = Breach(name, world.head, problem)


def _problem(name: str, holds: Callable[[Json], Any], state: Json) -> Diagnostic | None:
    cause = f"this line breaks the invariant `{name}`"
    try:
        with users_code(f"`{name}`"):
            result = holds(state)
    except UserCodeError as error:
        return replace(error.diagnostics[0], cause=cause, remedy=_MEND)
    if result in (None, True):
        return None
    if result == 0:
        return Diagnostic(cause, details=("it returned False",), remedy=_MEND)
    # A list of offenders, or a generator that never ran, would otherwise pass for True.
    cause = f"the invariant `{name}` returned a `{type(result).__name__}`"
    return Diagnostic(cause, remedy="Make it a plain function that asserts, or that returns True or False.")
