"""Running the agent live on a timeline, as it is or in a branch, and what came of that."""

from dataclasses import dataclass, field
from typing import Literal

from pytest_isplay.agents.capture.mark import Capture, now
from pytest_isplay.agents.live import LiveRun
from pytest_isplay.agents.parts import Parts
from pytest_isplay.calls.events import recorded_trace
from pytest_isplay.calls.interventions import Script
from pytest_isplay.calls.made import CallChanges, MadeCall, calls_in, usage_of
from pytest_isplay.calls.replies import Usage
from pytest_isplay.calls.tools import Tools
from pytest_isplay.model.diagnostics import Diagnostic, InputError
from pytest_isplay.project.branch_sidecar import Branch
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile

Status = Literal["ok", "paused", "failed", "breaks a policy", "holds a secret"]


@dataclass
class Attempt:
    timeline: str
    status: Status = "ok"
    problems: list[Diagnostic] = field(default_factory=list)
    is_new: bool = False
    """Whether the timeline held only inputs."""
    changes: CallChanges = field(default_factory=lambda: CallChanges([], []))
    mutating: CallChanges = field(default_factory=lambda: CallChanges([], []))
    stubbed: list[MadeCall] = field(default_factory=list)
    usage: tuple[Usage, Usage] = (Usage(), Usage())
    """Before and after."""
    labels: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)

    def refuse(self, status: Status, *problems: Diagnostic) -> None:
        if problems:
            self.status, self.problems = status, [*self.problems, *problems]


def run_live(
    project: Project, timeline: Timeline, branch: Branch, tools: Tools, fixtures: list[ToolFixtureFile]
) -> tuple[Attempt, LiveRun, Parts]:
    """The timeline as it is gets a new answer from the model for every call, and a branch only where it diverges."""
    base = recorded_trace(timeline.observations, tools, project.kind_field)
    parts, capture = Parts(base, Script(timeline, project.kind_field, branch)), Capture.of(timeline, project.config)
    if not branch.name:
        for head in sorted(parts.deeds & timeline.included.keys()):
            cause = f"{timeline.name} includes this call or output, so it can't be recorded again"
            raise InputError(timeline.problem(head, cause, "Include only inputs."))
        # The recorded time stays, since the tools' recorded results are of that time.
        if what := capture.what.union(project.config.capture):
            capture = Capture(what, capture.at or now())
    run = LiveRun(project, parts, fixtures, capture)
    run.drive()
    old = calls_in(base)
    changes = CallChanges.between(old, run.calls, tools)
    if run.problems:  # What it hasn't come to isn't missing from it.
        changes = CallChanges(
            [c for c in changes.removed if any(c.tool == new.tool for new in changes.added)], changes.added
        )
    stubbed = [MadeCall(result["tool"], result["args"]) for result, answer in run.results() if answer.source == "stub"]
    attempt = Attempt(timeline.name, is_new=not parts.deeds, changes=changes, mutating=changes.mutating(tools))
    attempt.stubbed, attempt.usage = stubbed, (usage_of(old), run.usage)
    attempt.refuse("paused" if run.is_paused else "failed", *run.problems)
    return attempt, run, parts
