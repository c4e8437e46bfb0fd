"""The gate for `isplay_snapshot`.

A test's replay rests on its fixtures and on whatever its body has mocked, and leaves those fixtures used. So the gate
gets each further replay by running the test again as far as that call, here and in the fresh processes.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.skipping import evaluate_xfail_marks

from pytest_isplay.gate.checks.varying import difference_between
from pytest_isplay.gate.outcomes import Outcome, as_refusal, failed
from pytest_isplay.gate.subject import Subject
from pytest_isplay.gate.table import examine
from pytest_isplay.model.values import JsonObject
from pytest_isplay.plugin.corpus import corpus_files
from pytest_isplay.plugin.errands import Errand, result_of, run_unreported
from pytest_isplay.plugin.options import may_write
from pytest_isplay.project.project import Project

if TYPE_CHECKING:
    from pytest_isplay.plugin.session import Session


@dataclass
class Comparison:
    """One `world == isplay_snapshot`."""

    subject: Subject
    replay: int
    """Which of the test's calls of `isplay_replay` gave the world."""
    verdict: Outcome | None = None


class Rehearsals:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._rehearsed: list[Comparison] = []
        self._projects: list[Project] = []
        self._first_run = False
        self._failed: set[str] = set()
        self.snapshots: Any = None
        """syrupy's session."""

    def may_write(self, item: pytest.Item) -> bool:
        return may_write(item.config, "--snapshot-update") and not evaluate_xfail_marks(item)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._failed.add(report.nodeid)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        stage, self._rehearsed = self._session.stage, []
        if "isplay_snapshot" not in getattr(item, "fixturenames", ()):
            return (yield)
        strict, stage.strict = stage.strict, True
        try:
            self._projects = self._projects or list(map(self._session.project, corpus_files(item.config)))
            if any(project.config.evaluator for project in self._projects) and self.may_write(item):
                self._rehearse(item)
            return (yield)
        finally:
            stage.strict = strict
            if self.snapshots and item.nodeid in self._failed:  # Or syrupy deletes those that the test didn't reach.
                self.snapshots.ran_item(item.nodeid, "skipped")

    def _rehearse(self, item: pytest.Item) -> None:
        """Run the test unreported to learn what it compares, and put each of those through the gate."""
        stage, self._first_run = self._session.stage, True
        try:
            run_unreported(item, None, item.parent)
            self._first_run = False
            for comparison in self._rehearsed:
                stage.rehearse = partial(_in_place_of_replay, item, comparison.replay)
                comparison.verdict = self._examine(item, comparison)
        finally:
            stage.rehearse, self._first_run = None, False

    def _examine(self, item: pytest.Item, comparison: Comparison) -> Outcome:
        self._session.launcher.test = {"item": item.nodeid, "replay": comparison.replay}
        return examine(comparison.subject, replace(self._session.gate_mode(item), bless=True))

    def note(self, comparison: Comparison) -> None:
        """From a test that runs unreported."""
        self._rehearsed += [comparison] * self._first_run

    def verdict(self, item: pytest.Item, comparison: Comparison, snapshot: JsonObject) -> tuple[Outcome, Subject]:
        """From the real run. Rules need no rehearsal, since replaying them uses nothing up."""
        gated = self._rehearsed.pop(0) if self._rehearsed else comparison
        outcome, subject = gated.verdict or self._examine(item, gated), gated.subject
        if not outcome.failed and (
            problem := difference_between(subject, snapshot, subject.snapshot, "the test's own replay")
        ):
            outcome = as_refusal(failed("nondeterministic", problem))
        return outcome, subject


def _in_place_of_replay(item: pytest.Item, replay: int, work: Callable[[], Any]) -> Any:
    errand = Errand(work, replay)
    return result_of(errand, run_unreported(item, errand, item.parent))
