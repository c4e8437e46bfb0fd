"""Checks that a conftest or another plugin adds through `pytest_isplay_checks`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import pytest

from pytest_isplay.gate.mode import Check, Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed, skipped
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.plugin.replays import ReplayedWorld
from pytest_isplay.sandbox.user_code import USER_FAILURES, user_failure


def added_checks(node: pytest.Collector | pytest.Item) -> dict[str, Check]:
    """Gather the checks that plugins add, by item name.

    The name is `check[name]`, which can't collide with one of ours, now or later.
    """
    checks: dict[str, Check] = {}
    if node.config.hook.pytest_isplay_checks.get_hookimpls():
        for offered in node.ihook.pytest_isplay_checks(config=node.config):
            if not isinstance(offered, Mapping):
                raise pytest.UsageError("pytest_isplay_checks must return a dict of names and functions")
            for name, function in offered.items():
                if f"check[{name}]" in checks:
                    raise pytest.UsageError(f"two implementations of pytest_isplay_checks add a check named `{name}`")
                checks[f"check[{name}]"] = partial(_run, name, function)
    return dict(sorted(checks.items()))


def _run(name: str, function: Callable[[ReplayedWorld], object], scenario: Scenario, _: Mode) -> Outcome:
    return scenario.anew(partial(_on_a_replay, name, function, scenario))


def _on_a_replay(name: str, function: Callable[[ReplayedWorld], object], scenario: Scenario) -> Outcome:
    where = Location(scenario.timeline.name)
    with ReplayedWorld(scenario.project, scenario.timeline) as world:
        try:
            result = function(world)
        except pytest.skip.Exception as skip:
            return skipped(f"{name}: {skip.msg}")
        except (*USER_FAILURES, pytest.fail.Exception) as error:
            return failed("check_failed", replace(user_failure(f"the check `{name}`", error), where=where))
    if result is None or result is True:
        return passed()
    if close := getattr(result, "close", None):  # A coroutine or a generator, whose body never ran.
        close()
    cause = f"the check `{name}` returned {'False' if result is False else f'a `{type(result).__name__}`'}"
    return failed("check_failed", Diagnostic(cause, where, remedy="A check is a plain function that raises to fail."))
