"""The `::agent` item: today's code must still make the recorded calls."""

from dataclasses import asdict, replace

from pytest_isplay.agents.divergence import first_divergence
from pytest_isplay.agents.rerun import is_agents
from pytest_isplay.branches.runs import BranchRunner
from pytest_isplay.calls.capture import is_action
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.resolver import Fork
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed, skipped
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import in_branch
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, counted
from pytest_isplay.project.branch_sidecar import AS_RECORDED

_REMEDY = "If the change is intended, record this run again, with `isplay record`."
_VARIES = " If an argument is new in every run, as an idempotency key is, list it in `ignore_args` under [tools.{}]."


def check_agent(scenario: Scenario, _: Mode) -> Outcome:
    project, timeline = scenario.project, scenario.timeline
    if not is_agents(project, timeline):
        return skipped("this timeline holds no `tool.call` and no output, so it isn't a run of the agent")
    if not any(is_action(seen, project.kind_field) for seen in timeline.observations) and project.config.capture:
        cause, where = "this timeline holds only inputs, so there is no run to repeat", timeline.where(0)
        remedy, command = "Record one, with the model live:", ("isplay", "record", where)
        return failed("agent_diverged", Diagnostic(cause, where, remedy=remedy, command=command))
    run = BranchRunner(project, timeline, alone=Tools(project.config.tools, [project.rulebook])).open(AS_RECORDED)
    rerun = run.rerun(replay := run.begin(ReplayId(timeline.name)))
    scenario.secrets.note(in_branch(replay))
    try:
        rerun.drive()
    except Fork:
        replay.errors.append(Diagnostic("a call diverges, and variants answer it", timeline.where(0), remedy=_REMEDY))
    run.finish(replay, rerun)
    evidence = {"comparability": replay.comparability, "metrics": asdict(replay.metrics)}
    problems = [*replay.errors]
    for requirement in replay.requirements:
        problem = requirement.problem(requirement.recorded or timeline.where(0))
        on_arguments = any(miss.on == "arguments" for near in requirement.nearest for miss in near.misses)
        varies = _VARIES.format(show(requirement.call.tool)) * (on_arguments and requirement.effect_class != "model")
        problems.append(replace(problem, remedy=f"{_REMEDY}{varies} To go on from here instead: {problem.remedy}"))
    if problems := problems or list(filter(None, [first_divergence(replay, timeline, _REMEDY)])):
        edits = [near.edit for needed in replay.requirements for near in needed.nearest if not replay.errors]
        return replace(failed("agent_diverged", *problems, evidence=evidence), shared_cause="".join(edits))
    notes = [f"{rerun.run.stop.problem.cause}, so the agent ran only that far"] if rerun.run.stop else []
    if marked := len(rerun.run.complaints):
        notes.append(f"skipped: comparing {counted(marked, 'value')} that can't be recorded")
    return passed("\n".join(notes), evidence)
