"""A branch must run to its end, pass the gate, and match its expected file."""

import json
from dataclasses import asdict, replace
from functools import lru_cache

from msgspec import structs

from pytest_isplay.branches.record import Record
from pytest_isplay.branches.runs import BranchRun, BranchRunner
from pytest_isplay.branches.splice import actions_of
from pytest_isplay.branches.validity import agree
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.gate.bless import UNGATED, freeze
from pytest_isplay.gate.checks.expectation import compare_with, differences_of
from pytest_isplay.gate.checks.invariants import broken_invariants, broken_policies
from pytest_isplay.gate.checks.precedent import find_constants
from pytest_isplay.gate.determinism.check import check_agent_repeats
from pytest_isplay.gate.determinism.varying import difference_between
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, as_refusal, attempt, failed, joined, passed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import in_branch
from pytest_isplay.gate.table import examine_branch
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.branch_sidecar import Branch, BranchSidecar
from pytest_isplay.project.precedents import constants_in, stored_content
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import FORMAT
from pytest_isplay.world.precedent import Precedent

_MOST_RECORDED = 200
_tool_fixtures = lru_cache(maxsize=1)(load_tool_fixtures)  # Once for a run, not once for each branch.


def check_branch(scenario: Scenario, sidecar: BranchSidecar, branch: Branch, mode: Mode) -> Outcome:
    outcome = attempt(lambda: _with_record(scenario, sidecar, branch, mode))
    return as_refusal(outcome) if mode.bless else outcome


def _with_record(scenario: Scenario, sidecar: BranchSidecar, branch: Branch, mode: Mode) -> Outcome:
    run = _run(scenario, sidecar, branch, mode)
    for replay in run.replays:
        scenario.secrets.note(in_branch(replay))
    outcome = attempt(lambda: _judge(scenario, run, mode))
    records = [Record(run, replay, scenario.redactor, _MOST_RECORDED).whole() for replay in run.replays]
    return replace(outcome, evidence={"branch": branch.name, "replays": records})


def _run(scenario: Scenario, sidecar: BranchSidecar, branch: Branch, mode: Mode) -> BranchRun:
    """Run a branch with the timeline's names, and with constants of its own: it may come upon others."""

    def run_with(constants: tuple[str, ...], *, lacks_ids: bool = False) -> BranchRun:
        own = structs.replace(scenario.timeline.precedent, constants=constants, lacks_ids=lacks_ids, lacks_steps=False)
        timeline = replace(scenario.timeline, precedent=own)
        return BranchRunner(scenario.project, timeline, sidecar).run(branch, _tool_fixtures)

    if not (scenario.fixture and scenario.project.config.generated_ids):
        return run_with(())
    stored = stored_content(file := scenario.fixture.expected(branch.name), scenario.project.limits)
    known, lacks_ids = constants_in(stored or {}, file), stored is not None and "ids" not in stored
    run = run_with(known, lacks_ids=lacks_ids)
    if stored and not run.problems(run.replays) and not differences_of(scenario, stored, _expected_content(run)):
        return run
    run = run_with(known) if lacks_ids else run
    finished = (_as_timeline(scenario, run, replay) for replay in _frozen(run) if replay.status == "ok")
    constants = tuple(sorted({text for own in finished for text in find_constants(own, mode, known)}))
    return run if constants == known else run_with(constants)


def _frozen(run: BranchRun) -> list[Replay]:
    return [replay for replay in run.replays if replay.id.trial == 1]


def _judge(scenario: Scenario, run: BranchRun, mode: Mode) -> Outcome:
    assert scenario.fixture is not None
    if problems := run.problems(run.replays):
        return failed("branch_incomplete", *problems)
    if (stem := f"{scenario.fixture.stem}@{run.branch.name}") in scenario.fixture.folder.timelines:
        cause = f"this branch and the timeline `{stem}` would share one expected file"
        return failed("branch_incomplete", Diagnostic(cause, run.where, remedy="Rename one of them."))
    frozen, notes = _frozen(run), []
    gates = mode.gates_for(file := scenario.fixture.expected(run.branch.name))
    for replay in frozen if gates else ():
        if (examined := _examine(scenario, run, replay, mode)).failed:
            return examined
        if flaky := _disagreeing_trial(run, replay):
            return failed("nondeterministic", flaky)
        notes.append(examined.note)
    for replay in run.replays if run.project.config.invariants or run.project.config.policies else ():
        own = _as_timeline(scenario, run, replay)
        if broken := [*broken_invariants(own), *broken_policies(own)]:
            return failed("check_failed", *broken)
    if gates and frozen[0].recomputed and (repeated := check_agent_repeats(scenario, mode, run)).failed:
        return repeated
    actual, notes = _expected_content(run), [UNGATED] if mode.bless and not gates else notes
    outcome = (
        freeze(scenario, mode, file, actual) if mode.bless else compare_with(scenario, file, actual, explain=False)
    )
    return replace(outcome, note=joined(dict.fromkeys(notes)))


def _as_timeline(scenario: Scenario, run: BranchRun, replay: Replay) -> Scenario:
    violations = replay.snapshot["violations"] if run.project.config.evaluator else ()
    rejected = {violation["head"]: violation["name"] for violation in violations if violation["name"]}
    timeline = Timeline.of(str(replay.id), replay.trace.observations, rejected)
    precedent = structs.replace(run.runner.timeline.precedent, is_branch=True)
    return scenario.with_timeline(replace(timeline, precedent=precedent), run.project)


def _examine(scenario: Scenario, run: BranchRun, replay: Replay, mode: Mode) -> Outcome:
    own = _as_timeline(scenario, run, replay)
    if (outcome := examine_branch(own, mode)).failed:
        return outcome
    varied = "the branch itself, and a plain replay of what it observed"
    problem = difference_between(own, replay.snapshot, own.snapshot, varied)
    return failed("nondeterministic", problem) if problem else passed(outcome.note)


def _disagreeing_trial(run: BranchRun, first: Replay) -> Diagnostic | None:
    """A trial with tool fixtures of its own may differ. Any other would make the frozen branch a flaky test."""
    tolerance = run.project.config.tolerance
    for later in run.replays:
        if (later.id.variants, later.fixtures) == (first.id.variants, first.fixtures) and not agree(
            first, later, tolerance
        ):
            command = ("isplay", "replay", "events", Location(str(first.id)))
            return Diagnostic(f"`{later.id}` differs from the first trial", run.where, "", (), "Compare them:", command)
    return None


def _expected_content(run: BranchRun) -> JsonObject:
    content: JsonObject = {"format": FORMAT}
    for replay in _frozen(run):
        own = {
            **replay.snapshot,
            **({"agent": actions_of(replay)} if replay.recomputed else {}),
            "metrics": asdict(replay.metrics),
        }
        own["tool_fixtures"] = [fixture.citation() for fixture in replay.fixtures]
        del own["format"]
        if "state" in own:  # The order of its keys may vary, and the writer sorts only those of a top-level state.
            own["state"] = json.loads(json.dumps(own["state"], sort_keys=True))
        if replay.id.variants:
            content.setdefault("variants", {})["#".join(replay.id.variants)] = own
        else:
            content |= own
    if run.project.config.generated_ids:
        content["ids"] = Precedent(constants=run.runner.timeline.precedent.constants).id_rows()
    return content
