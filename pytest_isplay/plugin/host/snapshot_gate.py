"""The gate for `isplay_snapshot`.

A test's replay rests on its fixtures and on whatever its body has mocked, and leaves those fixtures used. So the gate
gets each further replay by running the test again as far as that call, here and in the fresh processes.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pytest

from pytest_isplay.gate.checks.precedent import find_constants
from pytest_isplay.gate.determinism.varying import difference_between
from pytest_isplay.gate.outcomes import Outcome, as_refusal, failed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.table import examine
from pytest_isplay.model.values import JsonObject
from pytest_isplay.plugin.corpus import corpus_files
from pytest_isplay.plugin.host.private import is_expected_to_fail
from pytest_isplay.plugin.host.unreported import Job, result_of, run_unreported
from pytest_isplay.plugin.options import may_write
from pytest_isplay.plugin.state import RunState
from pytest_isplay.project.project import Project


@dataclass
class Comparison:
    """One `world == isplay_snapshot`."""

    scenario: Scenario
    replay: int
    """Which of the test's calls of `isplay_replay` gave the world."""
    verdict: Outcome | None = None
    constants: tuple[str, ...] = ()
    """The ids that are the same in every replay, once it has passed the gate."""


class SnapshotGate:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._compared: list[Comparison] = []
        self._projects: list[Project] = []
        self._first_run = False
        self._failed: set[str] = set()
        self.snapshots: Any = None
        """syrupy's session."""

    def may_write(self, item: pytest.Item) -> bool:
        return may_write(item.config, "--snapshot-update") and not is_expected_to_fail(item)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._failed.add(report.nodeid)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._compared = []
        if "isplay_snapshot" not in getattr(item, "fixturenames", ()):
            return (yield)
        try:
            self._projects = self._projects or list(map(self._state.project, corpus_files(item.config)))
            if any(project.config.evaluator for project in self._projects) and self.may_write(item):
                self._gate_comparisons(item)
            return (yield)
        finally:
            if self.snapshots and item.nodeid in self._failed:  # Or syrupy deletes those that the test didn't reach.
                self.snapshots.ran_item(item.nodeid, "skipped")

    def _gate_comparisons(self, item: pytest.Item) -> None:
        """Run the test unreported to learn what it compares, and put each of those through the gate."""
        fixtures, self._first_run = self._state.fixtures, True
        try:
            run_unreported(item, None, item.parent)
            self._first_run = False
            for comparison in self._compared:
                fixtures.rerun_test = partial(_in_place_of_replay, item, comparison.replay)
                comparison.verdict = self._examine(item, comparison)
        finally:
            fixtures.rerun_test, self._first_run = None, False

    def _examine(self, item: pytest.Item, comparison: Comparison) -> Outcome:
        self._state.launcher.test = {"item": item.nodeid, "replay": comparison.replay}
        outcome = examine(comparison.scenario, mode := replace(self._state.gate_mode(item), bless=True))
        if not outcome.failed:
            comparison.constants = find_constants(comparison.scenario, mode)
        return outcome

    def note(self, comparison: Comparison) -> None:
        """Keep a comparison from a test that runs unreported."""
        if self._first_run:
            self._compared.append(comparison)

    def verdict(self, item: pytest.Item, comparison: Comparison, snapshot: JsonObject) -> tuple[Outcome, Scenario]:
        """Return the gate's verdict on a comparison from the real run.

        Rules need no rerun, since replaying them uses nothing up.
        """
        gated = self._compared.pop(0) if self._compared else comparison
        outcome, scenario = gated.verdict or self._examine(item, gated), gated.scenario
        comparison.constants = gated.constants
        if not outcome.failed and (
            problem := difference_between(scenario, snapshot, scenario.snapshot, "the test's own replay")
        ):
            outcome = as_refusal(failed("nondeterministic", problem))
        return outcome, scenario


def _in_place_of_replay(item: pytest.Item, replay: int, work: Callable[[], Any]) -> Any:
    job = Job(work, replay)
    return result_of(job, run_unreported(item, job, item.parent))
