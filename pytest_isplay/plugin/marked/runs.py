"""One run of a marked test: what answers its calls, and what is wrong with it so far."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Final

import pytest

from pytest_isplay.agents.divergence import first_divergence
from pytest_isplay.agents.playback import Playback
from pytest_isplay.calls.capture import Capture
from pytest_isplay.calls.session import Paused
from pytest_isplay.gate.checks.agent import if_it_varies, open_replay
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.plugin.marked.orders import Orders, Verdict
from pytest_isplay.project.writer import secret_problem, secrets_in

if TYPE_CHECKING:
    from pytest_isplay.live.run import LiveRun

TEARDOWN: Final = "teardown"
"""The envelope's mark of a call that a fixture made after the test."""

Command = tuple[str | Location, ...]


class _Pause(Paused, pytest.fail.Exception):  # type: ignore[misc, name-defined]
    """A pause that is pytest's failure too, since its fixtures and anyio's runner survive no other BaseException."""


class MarkedRun(ABC):
    def __init__(self, scenario: Scenario, path: Path, session: Playback | LiveRun, capture: Capture) -> None:
        self.scenario, self.session, self.capture = scenario, session, capture
        session.pause, session.has_inputs = _Pause, False
        self._verdict = Verdict(str(path))

    @abstractmethod
    def stopped(self) -> list[Diagnostic]:
        """Say why a call got no answer, whatever the test made of that."""

    @abstractmethod
    def after_call(self) -> list[Diagnostic]:
        """Judge a test whose body has passed."""

    @abstractmethod
    def after_teardown(self) -> list[Diagnostic]:
        """Judge what its fixtures did after that."""

    @abstractmethod
    def end(self) -> None:
        """Answer no more calls."""

    def verdict(self) -> Verdict:
        return self._verdict


class Replayed(MarkedRun):
    def __init__(self, scenario: Scenario, path: Path, orders: Orders, mode: Mode, command: Command) -> None:
        self._mode, self._command, self._is_new = mode, command, str(path) in orders.staged
        self._branch, self._replay, self._rerun = open_replay(scenario)
        self._compared = 0
        super().__init__(scenario, path, self._rerun.run, self._rerun.capture)

    def stopped(self) -> list[Diagnostic]:
        stop, timeline = self._rerun.run.stop, self.scenario.timeline
        if stop is None:
            return []
        if not timeline.observations:
            return self._unrecorded()
        if needed := stop.requirement:
            self.scenario.secrets.note([needed.as_json()])
            problem = needed.problem(needed.recorded or timeline.where(0))
            cause = f"this call of `{needed.call.tool}` isn't in the recording"
            return self._diverged(replace(problem, cause=cause), if_it_varies(self.scenario.project, needed))
        return stop.errors or self._diverged(stop.problem)

    def after_call(self) -> list[Diagnostic]:
        if not self.scenario.timeline.observations:
            return self._unrecorded() if self._rerun.run.actions else []
        self._compared = len(self._rerun.run.actions)
        if problems := self._divergence(up_to_teardown=True):
            return problems
        project, timeline = self.scenario.project, self.scenario.timeline
        if self._mode.verify:
            found = secrets_in("\n".join(timeline.lines), timeline.name, project.redactor())
            problems += (secret_problem(finding, Location(timeline.name, line)) for line, finding in found)
        if project.policy and not self._is_new:
            from pytest_isplay.gate.checks.constants import policy_item

            problems += policy_item(self.scenario, self._mode).problems
        return problems

    def after_teardown(self) -> list[Diagnostic]:
        has_more = any(TEARDOWN in seen for seen in self.scenario.timeline.observations)
        return self._divergence() if has_more or len(self._rerun.run.actions) > self._compared else []

    def end(self) -> None:
        self._rerun.run.end(None)

    def _divergence(self, *, up_to_teardown: bool = False) -> list[Diagnostic]:
        self._branch.finish(replay := self._branch.begin(self._replay.id), self._rerun)
        self.scenario.secrets.note([line.observation for line in replay.trace.lines if not line.base_head])
        step, recorded = replay.metrics.first_divergence_step, self.scenario.timeline.observations
        if step < 0 or (up_to_teardown and step == len(replay.trace.events) and TEARDOWN in recorded[step]):
            return []
        problem = first_divergence(replay, self.scenario.timeline)
        assert problem is not None
        return self._diverged(problem)

    def _diverged(self, problem: Diagnostic, advice: str = "") -> list[Diagnostic]:
        self._verdict.diverged = True
        if self._is_new:
            from pytest_isplay.live.attempts import as_unrepeatable

            return [as_unrepeatable(problem)]
        remedy = f"{advice}If the change is intended, record the test again:"
        return [replace(problem, remedy=remedy, command=self._command)]

    def _unrecorded(self) -> list[Diagnostic]:
        cause, remedy = "this test has no recording, and a plain run makes none", "Record it, with the model live:"
        return [Diagnostic(cause, Location(self.scenario.timeline.name), remedy=remedy, command=self._command)]
