"""Running the agent live on a timeline, as it is or in a branch, and what came of that."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from pytest_isplay.agents.parts import Parts
from pytest_isplay.branches.analysis import analyse
from pytest_isplay.branches.diffs import Diffs
from pytest_isplay.branches.runs import BranchRunner
from pytest_isplay.calls.capture import Capture
from pytest_isplay.calls.events import recorded_trace
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.interventions import Script
from pytest_isplay.calls.made import CallChanges, MadeCall, calls_in, usage_of
from pytest_isplay.calls.replies import Usage
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.checks.invariants import broken_invariants, broken_policies
from pytest_isplay.gate.checks.queries import check_query
from pytest_isplay.gate.checks.rejections import declaration_problems
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.live.rewriting import renewed_text
from pytest_isplay.live.run import LiveRun
from pytest_isplay.live.whatif import WhatIf, is_from_whatif, new_tool_fixtures, sidecar_with
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, LoadError, Location
from pytest_isplay.project.branch_sidecar import AS_RECORDED, Branch
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile, tool_fixture_files
from pytest_isplay.project.writer import SecretError, remove_file, write_files
from pytest_isplay.sandbox.clock import now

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
        for head in sorted(parts.actions & timeline.included.keys()):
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
    attempt = Attempt(timeline.name, is_new=not parts.actions, changes=changes, mutating=changes.mutating(tools))
    attempt.stubbed, attempt.usage = stubbed, (usage_of(old), run.usage)
    attempt.refuse("paused" if run.is_paused else "failed", *run.problems)
    return attempt, run, parts


def _broken_rules(scenario: Scenario, timeline: Timeline) -> list[Diagnostic]:
    """Lines that the rules reject, broken invariants and policies, and `never` checks of the sidecar that fail."""
    if not (scenario.project.has_evaluator or scenario.project.policy):
        return []
    new = scenario.with_timeline(timeline, scenario.project)
    nevers = (check_query(new, check, filling=False) for check in new.query_checks if check.never)
    broken = [*declaration_problems(new), *broken_invariants(new), *broken_policies(new)]
    return [*broken, *(problem for outcome in nevers for problem in outcome.problems)]


def renew(scenario: Scenario, tools: Tools) -> Attempt:
    """Run the agent on the timeline's inputs, and rewrite it."""
    assert scenario.fixture is not None
    project, name = scenario.project, scenario.fixture.name
    attempt, run, parts = run_live(project, scenario.timeline, AS_RECORDED, tools, load_tool_fixtures(project))
    with _judged(scenario, attempt, run):
        if not attempt.problems:
            text = renewed_text(run, parts)
            new = replace(project.parse_timeline(text, name), name=f"<the new run of {name}>")
            attempt.refuse("breaks a policy", *_broken_rules(scenario, new))
            if not attempt.problems:
                write_files(
                    {scenario.fixture.path: text}, project.root, project.redactor(), originals=scenario.originals
                )
                attempt.written.append(name)
    return attempt


def try_out(scenario: Scenario, change: WhatIf, tools: Tools, *, save: bool, author: str | None) -> Attempt:
    """Run the branch live where it leaves the recording, and then replay it as any branch."""
    assert scenario.fixture is not None
    project, timeline = scenario.project, scenario.timeline
    branch, runner = change.branch(timeline, project.kind_field), BranchRunner(project, timeline)
    if save:
        replaceable = [scenario.fixture.branches, *tool_fixture_files(project.root)]
        scenario.originals.note(file.path for file in replaceable if file)
    sidecar = sidecar_with(project, scenario.fixture, branch) if save else None
    if not runner.agent_repeats_base:
        cause = "the agent no longer repeats this recording, so a difference could come from its code"
        where = Location(timeline.name)
        raise InputError(Diagnostic(cause, where, remedy="Record it again first:", command=("isplay", "record", where)))
    own, fixtures = ReplayId(timeline.name, branch.name), load_tool_fixtures(project)
    kept = [fixture for fixture in fixtures if not is_from_whatif(fixture, own)]
    attempt, run, _ = run_live(project, timeline, branch, tools, kept)
    with _judged(scenario, attempt, run):
        if attempt.problems:
            return attempt
        added = new_tool_fixtures(project, run, own, author)
        replayed = runner.run(branch, lambda _: [*kept, *added])
        attempt.refuse("failed", *replayed.problems(replayed.replays))
        if attempt.problems:
            return attempt
        replay, relations = replayed.replays[0], project.rulebook.package.relations if project.rulebook else {}
        attempt.labels = analyse(Diffs(replay, runner.base.snapshot, relations), replayed.replays).labels
        new = Timeline.of(f"<{replay.id}>", replay.trace.observations)
        heads = enumerate((line.base_head for line in replay.trace.lines), 1)
        new.declared = {head: timeline.declared[old] for head, old in heads if old in timeline.declared}
        attempt.refuse("breaks a policy", *_broken_rules(scenario, new))
        if sidecar:  # A branch that shows a fault is one to keep.
            files = {sidecar[0]: sidecar[1], **{fixture.file: fixture.document.text for fixture in added}}
            contents = {file.path: text for file, text in files.items()}
            write_files(contents, project.root, project.redactor(), originals=scenario.originals)
            attempt.written += [file.name for file in files]
            for stale in (fixture.file for fixture in fixtures if fixture not in kept and fixture.file not in files):
                remove_file(stale.path, stale.name, scenario.originals)
    return attempt


@contextmanager
def _judged(scenario: Scenario, attempt: Attempt, run: LiveRun) -> Iterator[None]:
    scenario.secrets.note([*(line.observation for line in run.lines), *({"args": call.args} for call in run.calls)])
    if not attempt.problems and any("unrecorded" in result for result, _ in run.results()):
        attempt.refuse("failed", *InputError(*run.complaints).at(Location(attempt.timeline)).diagnostics)
    try:
        yield
    except LoadError:
        raise
    except IsplayError as error:
        attempt.refuse("holds a secret" if isinstance(error, SecretError) else "failed", *error.diagnostics)
