"""A marked test's live run, which records it anew or tries a change to a tool's results."""

from dataclasses import replace
from pathlib import Path
from typing import Final

from msgspec import structs

from pytest_isplay.calls.capture import Capture, is_action
from pytest_isplay.calls.http.masking import masked_line
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.checks.invariants import broken_policies
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.live.attempts import Attempt, note_secrets, open_live
from pytest_isplay.live.rewriting import renewed_text, with_inputs
from pytest_isplay.live.sources import LivePlan
from pytest_isplay.live.whatif import WhatIf
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.plugin.marked.orders import Orders, Verdict
from pytest_isplay.plugin.marked.runs import TEARDOWN, Command, MarkedRun
from pytest_isplay.project.branch_sidecar import AS_RECORDED
from pytest_isplay.project.originals import version_of
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.report.text.attempts import attempt_json

_FIRST_STEPS: Final = 1000


class Live(MarkedRun):
    def __init__(self, scenario: Scenario, path: Path, orders: Orders, command: Command) -> None:
        project, timeline, change = scenario.project, scenario.timeline, orders.whatif and WhatIf(**orders.whatif)
        branch, capture = AS_RECORDED, Capture.of(timeline, project.config)
        if change and change.results(timeline.observations, project.kind_field):
            branch, plan = change.branch(timeline, project.kind_field), LivePlan()
        elif change:
            branch, plan = structs.replace(branch, name=change.name), LivePlan(edit_request=change.in_request)
        else:
            capture = (Capture() if orders.from_the_start else capture).renewed(project.config)
            plan = LivePlan(HARMLESS_CLASSES if orders.from_the_start else (), orders.named, command=command)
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
