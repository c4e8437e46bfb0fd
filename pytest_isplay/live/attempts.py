"""Running the agent live on a timeline, as it is or in a branch, and what came of that."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from pytest_isplay.agents.parts import Parts
from pytest_isplay.branches.analysis import analyse
from pytest_isplay.branches.diffs import Diffs
from pytest_isplay.branches.runs import BranchRunner
from pytest_isplay.calls.capture import Capture
from pytest_isplay.calls.events import Trace, recorded_trace
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.calls.made import CallChanges, MadeCall, calls_in, usage_of
from pytest_isplay.calls.replies import Usage
from pytest_isplay.calls.run import is_output
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.checks.agent import check_agent
from pytest_isplay.gate.checks.invariants import broken_invariants, broken_policies
from pytest_isplay.gate.checks.queries import check_query
from pytest_isplay.gate.checks.rejections import declaration_problems
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.importers.traffic import with_conversation
from pytest_isplay.live.rewriting import renewed_text, with_inputs
from pytest_isplay.live.run import LiveRun
from pytest_isplay.live.sources import LivePlan
from pytest_isplay.live.whatif import WhatIf, is_from_whatif, new_tool_fixtures, sidecar_with
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, LoadError, Location
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.branch_sidecar import AS_RECORDED, Branch
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile, tool_fixture_files
from pytest_isplay.project.writer import SecretError, remove_file, write_files

Status = Literal["ok", "paused", "failed", "breaks a policy", "holds a secret", "doesn't replay"]
UNREPEATABLE = (
    "Something differs from run to run. Keep it out of the calls, or list it in `ignore_args` under [tools.NAME]. "
    "If a wrapped tool changes its arguments or other state, return that instead: a replay doesn't run it."
)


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
    answers: tuple[list[Json], list[Json]] = field(default_factory=lambda: ([], []))
    """The payloads of the outputs that only the old run has, and of those that only the new one has."""
    usage: tuple[Usage, Usage] = (Usage(), Usage())
    """Before and after."""
    labels: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, run: LiveRun) -> Self:
        """Compare a run, as far as it has come, with its old recording."""
        parts, tools = run.parts, run.tools
        before = _told(run, parts.base.observations)
        after = _told(run, [line.observation for line in with_inputs(run)])
        old, new = calls_in(before), calls_in(after)
        if run.needed:
            new = [call for call in new if call.tool != run.needed.tool or call in run.calls]
            new.append(MadeCall(run.needed.tool, run.needed.args))
        changes, answers = CallChanges.between(old, new, tools), (_answers(before, after), _answers(after, before))
        if run.problems:  # What it hasn't come to isn't missing from it.
            added = {call.tool for call in changes.added}
            changes, answers = replace(changes, removed=[c for c in changes.removed if c.tool in added]), ([], [])
        attempt = cls(parts.script.base.name, is_new=not parts.actions, changes=changes, answers=answers)
        attempt.mutating, attempt.usage = changes.mutating(tools), (usage_of(old), run.usage)
        attempt.stubbed = [MadeCall(r["tool"], r["args"]) for r, answer in run.results() if answer.source == "stub"]
        attempt.refuse("paused" if run.needed else "failed", *run.problems)
        return attempt

    def refuse(self, status: Status, *problems: Diagnostic) -> None:
        if problems:
            self.status, self.problems = status, [*self.problems, *problems]


def _told(run: LiveRun, observations: list[JsonObject]) -> Trace:
    kind_field = run.project.kind_field
    lines = with_conversation(observations, kind_field, run.project.limits)
    return recorded_trace((line for _, line in lines), run.tools, kind_field)


def _answers(trace: Trace, other: Trace) -> list[Json]:
    """List the payloads of the outputs that one trace has and the other hasn't."""
    own, others = (
        [side.payload(head) for head, seen in enumerate(side.observations, 1) if is_output(seen, side.kind_field)]
        for side in (trace, other)
    )
    return [payload for payload in own if payload not in others]


def open_live(
    scenario: Scenario, branch: Branch, tools: Tools, fixtures: list[ToolFixtureFile], plan: LivePlan, capture: Capture
) -> LiveRun:
    """Get ready to run a timeline live, as it is or in a branch."""
    project, timeline = scenario.project, scenario.timeline
    base = recorded_trace(timeline.observations, tools, project.kind_field)
    parts = Parts(base, BranchScript(timeline, project.kind_field, branch))
    for head in () if branch.name else sorted(parts.actions & timeline.included.keys()):
        cause = f"{timeline.name} includes this call or output, so it can't be recorded again"
        raise InputError(timeline.problem(head, cause, "Include only inputs."))
    return LiveRun(project, parts, fixtures, capture, plan)


def note_secrets(scenario: Scenario, run: LiveRun) -> None:
    scenario.secrets.note([*(line.observation for line in run.lines), {"args": run.needed and run.needed.args}])


def _broken_rules(scenario: Scenario, timeline: Timeline) -> list[Diagnostic]:
    """Lines that the rules reject, broken invariants and policies, and `never` checks of the sidecar that fail."""
    if not (scenario.project.has_evaluator or scenario.project.policy):
        return []
    new = scenario.with_timeline(timeline, scenario.project)
    nevers = (check_query(new, check, filling=False) for check in new.query_checks if check.never)
    broken = [*declaration_problems(new), *broken_invariants(new), *broken_policies(new)]
    return [*broken, *(problem for outcome in nevers for problem in outcome.problems)]


def renew(scenario: Scenario, tools: Tools, *, from_the_start: bool) -> Attempt:
    """Run the agent on the timeline's inputs and, if that run replays, rewrite the timeline."""
    assert scenario.fixture is not None
    project, name = scenario.project, scenario.fixture.name
    plan, capture = LivePlan(("model",) if from_the_start else ()), Capture.of(scenario.timeline, project.config)
    run = open_live(scenario, AS_RECORDED, tools, load_tool_fixtures(project), plan, capture.renewed(project.config))
    with _driven(scenario, run) as attempt:
        if attempt.problems:
            return attempt
        text = renewed_text(run, with_inputs(run))
        new = replace(project.parse_timeline(text, name), name=f"<the new run of {name}>")
        attempt.refuse("breaks a policy", *_broken_rules(scenario, new))
        if not attempt.problems:
            replayed = check_agent(scenario.with_timeline(new, project))
            attempt.refuse("doesn't replay", *map(as_unrepeatable, replayed.problems))
        if not attempt.problems:
            write_files({scenario.fixture.path: text}, project.root, project.redactor(), originals=scenario.originals)
            attempt.written.append(name)
    return attempt


def as_unrepeatable(problem: Diagnostic) -> Diagnostic:
    """Reword the failure of a new recording's first replay, which recording again wouldn't mend."""
    return replace(problem, cause=f"the new recording doesn't replay: {problem.cause}", remedy=UNREPEATABLE, command=())


def try_out(scenario: Scenario, change: WhatIf, tools: Tools, *, save: bool, author: str | None) -> Attempt:
    """Run the branch live where it leaves the recording, and then replay it as any branch."""
    assert scenario.fixture is not None
    project, timeline = scenario.project, scenario.timeline
    runner, is_read = BranchRunner(project, timeline), not change.results(timeline.observations, project.kind_field)
    if is_read and save:
        cause = f"`{change.tool}` isn't wrapped, so a branch can't change its results"
        raise InputError.of(cause, "Leave out --save, or wrap it in `@isplay.tool`.", Location(timeline.name))
    branch = AS_RECORDED if is_read else change.branch(timeline, project.kind_field)
    if save:
        replaceable = [scenario.fixture.branches, *tool_fixture_files(project.root)]
        scenario.originals.note(file.path for file in replaceable if file)
    sidecar = sidecar_with(project, scenario.fixture, branch) if save else None
    if not runner.agent_repeats_base:
        cause = "the agent no longer repeats this recording, so a difference could come from its code"
        where = Location(timeline.name)
        raise InputError(Diagnostic(cause, where, remedy="Record it again first:", command=("isplay", "record", where)))
    if is_read:
        return _try_out_read(scenario, change, tools)
    own, fixtures = ReplayId(timeline.name, branch.name), load_tool_fixtures(project)
    kept = [fixture for fixture in fixtures if not is_from_whatif(fixture, own)]
    run = open_live(scenario, branch, tools, kept, LivePlan(), Capture.of(timeline, project.config))
    with _driven(scenario, run) as attempt:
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


def _try_out_read(scenario: Scenario, change: WhatIf, tools: Tools) -> Attempt:
    """Change the results of a tool that nobody wrapped, where the model is told them. That makes no branch."""
    project, timeline, plan = scenario.project, scenario.timeline, LivePlan(edit_request=change.in_request)
    branch, capture = Branch(change.name), Capture.of(timeline, project.config)
    run = open_live(scenario, branch, tools, load_tool_fixtures(project), plan, capture)
    with _driven(scenario, run) as attempt:
        if not attempt.problems:
            new = Timeline.of(f"<{timeline.name}::{change.name}>", [line.observation for line in with_inputs(run)])
            attempt.refuse("breaks a policy", *_broken_rules(scenario, new))
    return attempt


@contextmanager
def _driven(scenario: Scenario, run: LiveRun) -> Iterator[Attempt]:
    """Run the agent. What the block then raises is a refusal too."""
    run.drive()
    note_secrets(scenario, run)
    attempt = Attempt.of(run)
    try:
        yield attempt
    except LoadError:
        raise
    except IsplayError as error:
        attempt.refuse("holds a secret" if isinstance(error, SecretError) else "failed", *error.diagnostics)
