"""One run of a marked test, replayed or live: what answers its calls, and what is wrong with it so far."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Final

import pytest
from msgspec import structs

from pytest_isplay.agents.divergence import first_divergence
from pytest_isplay.agents.playback import Playback
from pytest_isplay.calls.capture import Capture, is_action
from pytest_isplay.calls.http.masking import masked_line
from pytest_isplay.calls.session import Paused
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.checks.agent import if_it_varies, open_replay
from pytest_isplay.gate.checks.constants import policy_item
from pytest_isplay.gate.checks.invariants import broken_policies
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.live.attempts import Attempt, as_unrepeatable, note_secrets, open_live
from pytest_isplay.live.rewriting import renewed_text, with_inputs
from pytest_isplay.live.run import LiveRun
from pytest_isplay.live.sources import Plan
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.plugin.marked.orders import Orders, Verdict
from pytest_isplay.project.branch_sidecar import AS_RECORDED
from pytest_isplay.project.originals import version_of
from pytest_isplay.project.writer import secret_problem, secrets_in
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.report.text.attempts import attempt_json

TEARDOWN: Final = "teardown"
"""The envelope's mark of a call that a fixture made after the test."""
_FIRST_STEPS: Final = 1000

Command = tuple[str | Location, ...]


class _Pause(Paused, pytest.fail.Exception):  # type: ignore[misc, name-defined]
    """pytest's fixtures and anyio's runner survive no other BaseException."""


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
            return [as_unrepeatable(problem)]
        remedy = f"{advice}If the change is intended, record the test again:"
        return [replace(problem, remedy=remedy, command=self._command)]

    def _unrecorded(self) -> list[Diagnostic]:
        cause, remedy = "this test has no recording, and a plain run makes none", "Record it, with the model live:"
        return [Diagnostic(cause, Location(self.scenario.timeline.name), remedy=remedy, command=self._command)]


class Live(MarkedRun):
    """It records the test anew, or tries a change to a tool's results."""

    def __init__(self, scenario: Scenario, path: Path, orders: Orders, command: Command) -> None:
        project, timeline, change = scenario.project, scenario.timeline, orders.whatif
        branch, capture = AS_RECORDED, Capture.of(timeline, project.config)
        if change and change.results(timeline.observations, project.kind_field):
            branch, plan = change.branch(timeline, project.kind_field), Plan()
        elif change:
            branch, plan = structs.replace(branch, name=change.name), Plan(edit_request=change.in_request)
        else:
            capture = (Capture() if orders.from_the_start else capture).renewed(project.config)
            plan = Plan(HARMLESS_CLASSES if orders.from_the_start else (), orders.named, command=command)
        branch = structs.replace(branch, max_steps=10 * len(timeline.observations) + _FIRST_STEPS)
        tools, fixtures = Tools(project.config.tools), load_tool_fixtures(project)
        self._run = open_live(scenario, branch, tools, fixtures, plan, capture)
        self._broken: list[Diagnostic] = []
        self._before_teardown = 0
        super().__init__(scenario, path, self._run, capture)
        self._verdict.version = version_of(path)

    def stopped(self) -> list[Diagnostic]:
        note_secrets(self.scenario, self._run)
        self._run.check_results()
        return self._run.problems

    def after_call(self) -> list[Diagnostic]:
        self._before_teardown = len(self._run.lines)
        return self._judged()

    def after_teardown(self) -> list[Diagnostic]:
        later = self._run.lines[self._before_teardown :]
        for line in later:
            if is_action(line.observation, self.scenario.project.kind_field):
                line.observation = line.observation | {TEARDOWN: True}
        return self._judged() if later else []

    def end(self) -> None:
        self._run.end()

    def _judged(self) -> list[Diagnostic]:
        """Make the text of the new recording, and list the policies that it breaks."""
        project, old, lines = self.scenario.project, self.scenario.timeline, list(with_inputs(self._run))
        masker = NumberedMasker(project.redactor(), old.whole_text)
        for line in lines:
            masker.learn(line.observation)
        masked = [
            replace(line, observation=masked_line(line.observation, masker, of_model=line.of_model)) for line in lines
        ]
        self._verdict.text = text = renewed_text(self._run, masked) if lines else ""
        new = replace(project.parse_timeline(text, old.name), name=f"<the new run of {old.name}>")
        self._broken = list(broken_policies(self.scenario.with_timeline(new, project)))
        return self._broken

    def verdict(self) -> Verdict:
        attempt = Attempt.of(self._run)
        attempt.refuse("breaks a policy", *self._broken)
        self._verdict.attempt = attempt_json(attempt, self.scenario.redactor)
        return self._verdict
