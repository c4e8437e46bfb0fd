"""The `::agent` item: today's code must still make the recorded calls."""

from dataclasses import asdict, replace
from functools import partial

from pytest_isplay.gate.mode import Case, Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed, skipped
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import Diagnostic, counted

_REMEDY = "If the change is intended, record this run again."


def agent_cases(subject: Subject, mode: Mode) -> list[Case]:
    return [Case("agent", partial(_check, subject))] if subject.project.config.agent else []


def _check(subject: Subject, _: Mode) -> Outcome:
    from pytest_isplay.agents.divergence import first_divergence
    from pytest_isplay.agents.rerun import is_agents, rerun_alone
    from pytest_isplay.calls.resolver import Fork
    from pytest_isplay.calls.tool_fixtures import load_tool_fixtures

    project, timeline = subject.project, subject.timeline
    if not is_agents(project, timeline):
        return skipped("this timeline holds no `tool.call` and no output, so it isn't a run of the agent")
    replay, rerun = rerun_alone(project, timeline, load_tool_fixtures(project))
    try:
        rerun.drive()
    except Fork:
        replay.errors.append(Diagnostic("a call diverges, and variants answer it", timeline.where(0), remedy=_REMEDY))
    for line in rerun.lines():
        replay.trace.add(line)
    subject.redactor.learn([requirement.as_json() for requirement in replay.requirements])
    evidence = {"comparability": replay.comparability, "metrics": asdict(replay.metrics)}
    problems = [*replay.errors]
    for requirement in replay.requirements:
        near = next((near.where for near in requirement.nearest if near.candidate == "recorded call"), None)
        problem = requirement.problem(near or timeline.where(0))
        problems.append(replace(problem, remedy=f"{_REMEDY} To go on from here instead: {problem.remedy}"))
    if problems := problems or list(filter(None, [first_divergence(replay, timeline, _REMEDY)])):
        return failed("agent_diverged", *problems, evidence=evidence)
    notes = [f"{rerun.run.stop.problem.cause}, so the agent ran only that far"] if rerun.run.stop else []
    if marked := len(rerun.run.complaints):
        notes.append(f"skipped: comparing {counted(marked, 'value')} that can't be recorded")
    return passed("\n".join(notes), evidence)
