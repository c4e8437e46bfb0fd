"""The only way into users' code."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from pytest_isplay.calls.capture import CAPTURING
from pytest_isplay.harness.conditions import Conditions, Fixtures, FixtureValues
from pytest_isplay.project.project import Project, Role
from pytest_isplay.sandbox.audit import install
from pytest_isplay.sandbox.guard import Guard
from pytest_isplay.sandbox.policy import Policy
from pytest_isplay.sandbox.scope import Replaying, Scope, wait_for_background
from pytest_isplay.sandbox.threads import GUARDING
from pytest_isplay.web.on_commit import ON_COMMIT

_MOCK = "Mock that call in a pytest fixture."
_CAPTURE = "If it is an HTTP request, take `capture = []` out of the project file."
_WRAP = "Wrap the function that makes that call in `@isplay.tool`, and record the run again."


class Door(ExitStack):
    """An open door. Closing it undoes everything, and raises for whatever the guard has stopped."""

    fixtures: FixtureValues
    replaying: Replaying


def open(project: Project, role: Role, conditions: Conditions) -> Door:
    """Set up the conditions under which the project's code is replayed, until the door is closed."""
    install()
    with Door() as opening:
        # The patches come first, so that a fixture's own mock stands in front of them.
        opening.enter_context(GUARDING)
        opening.enter_context(CAPTURING)
        opening.enter_context(ON_COMMIT)
        fixtures = opening.enter_context(conditions.fixtures.set_up(project, role, conditions.start))
        for surrounding in (*conditions.around, conditions.clock):
            opening.enter_context(surrounding())
        policy = Policy(conditions.allow, fixtures.granted)
        guard = opening.enter_context(Guard(policy, project.root, _advice(project, role)))
        opening.enter_context(replaying := Replaying(Scope(guard, conditions.calls)))
        opening.callback(guard.background.wait)
        opening.enter_context(guard.watchdog)
        door = opening.pop_all()
    door.fixtures, door.replaying = fixtures, replaying
    return door


def imported(project: Project, conditions: Conditions, reference: str, *keys: str) -> Callable[..., Any]:
    """Import what a setting names behind the door, since a module may make wrapped calls as it is imported."""
    allow = replace(conditions.allow, all_but_network=True)
    with open(project, "block", replace(conditions, allow=allow, fixtures=Fixtures(), around=())):
        found = project.callable_at(reference, *keys)
        wait_for_background(0)
        return found


def _advice(project: Project, role: Role) -> str:
    if role not in ("agent", "block"):
        return _MOCK
    return _WRAP if project.config.capture else f"{_CAPTURE} {_WRAP}"
