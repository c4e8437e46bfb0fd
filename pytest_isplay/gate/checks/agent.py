"""The `::agent` item: today's code must still make the recorded calls."""

from dataclasses import asdict, replace

from pytest_isplay.agents.divergence import first_divergence
from pytest_isplay.agents.rerun import Rerun, is_agents
from pytest_isplay.branches.runs import BranchRun, BranchRunner
from pytest_isplay.calls.capture import is_action
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.resolver import Fork
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.stand_ins import table_of
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed, skipped
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import in_branch
from pytest_isplay.model.diagnostics import Diagnostic, counted
from pytest_isplay.project.branch_sidecar import AS_RECORDED
from pytest_isplay.project.project import Project

_REMEDY = "If the change is intended, record this run again, with `isplay record`."


def check_agent(scenario: Scenario, _: Mode | None = None) -> Outcome:
    project, timeline = scenario.project, scenario.timeline
    if not is_agents(project, timeline):
        return skipped("this timeline holds no `tool.call` and no output, so it isn't a run of the agent")
    only_inputs = not any(is_action(seen, project.kind_field) for seen in timeline.observations)
    if only_inputs and project.config.capture and project.states("capture"):
        return _unrecorded(scenario)
    run, replay, rerun = open_replay(scenario)
    try:
        rerun.drive()
    except Fork:
        replay.errors.append(Diagnostic("a call diverges, and variants answer it", timeline.where(0), remedy=_REMEDY))
    if only_inputs and rerun.run.actions:
        return _unrecorded(scenario)
    run.finish(replay, rerun)
    evidence = {"comparability": replay.comparability, "metrics": asdict(replay.metrics)}
    problems = [*replay.errors]
    for requirement in replay.requirements:
        problem = requirement.problem(requirement.recorded or timeline.where(0))
        remedy = f"{_REMEDY} {if_it_varies(project, requirement)}To go on from here instead: {problem.remedy}"
        problems.append(replace(problem, remedy=remedy))
    if not problems and (divergence := first_divergence(replay, timeline, _REMEDY)):
        problems.append(divergence)
    if not problems and rerun.run.stop:
        remedy = "Nothing after it can be compared. Record this run again, with `isplay record`."
        problems.append(replace(rerun.run.stop.problem, remedy=remedy))
    if problems:
        edits = [near.edit for needed in replay.requirements for near in needed.nearest if not replay.errors]
        return replace(failed("agent_diverged", *problems, evidence=evidence), shared_cause="".join(edits))
    marked = len(rerun.run.complaints)
    return passed(f"skipped: comparing {counted(marked, 'value')} that can't be recorded" if marked else "", evidence)


def open_replay(scenario: Scenario) -> tuple[BranchRun, Replay, Rerun]:
    """Get ready to replay a recording as it is, with no world."""
    project, timeline = scenario.project, scenario.timeline
    tools = Tools(project.config.tools, [project.rulebook] if project.own_rule_files else [])
    run = BranchRunner(project, timeline, alone=tools).open(AS_RECORDED)
    rerun = run.rerun(replay := run.begin(ReplayId(timeline.name)))
    scenario.secrets.note(in_branch(replay))
    return run, replay, rerun


def if_it_varies(project: Project, requirement: Requirement) -> str:
    """Give advice on a call that may differ only by chance, or nothing."""
    on_arguments = any(miss.on == "arguments" for near in requirement.nearest for miss in near.misses)
    if not on_arguments or requirement.effect_class == "model":
        return ""
    table = table_of(project, requirement.call.tool)
    return f"If an argument is new in every run, as an idempotency key is, list it in `ignore_args` under {table}. "


def _unrecorded(scenario: Scenario) -> Outcome:
    cause, where = "this timeline holds only inputs, so there is no run to repeat", scenario.timeline.where(0)
    remedy, command = "Record one, with the model live:", ("isplay", "record", where)
    return failed("agent_diverged", Diagnostic(cause, where, remedy=remedy, command=command))
