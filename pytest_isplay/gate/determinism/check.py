"""The same timeline must give the same output: again in this process, and in fresh, perturbed ones."""

import random
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pytest_isplay.gate.determinism.draws import Draws
from pytest_isplay.gate.determinism.fresh_replays import check_survives, endings, first_output, request_for, scout
from pytest_isplay.gate.determinism.order import order_problem
from pytest_isplay.gate.determinism.portability import OtherMachines
from pytest_isplay.gate.determinism.protocol import FORGETFUL, PERTURBATIONS, PRIMED, Perturbation, Reply
from pytest_isplay.gate.determinism.traces import time_of_the_run, trace_of_machine
from pytest_isplay.gate.determinism.varying import LABELS, Later, agrees, variation
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, joined, passed, verdict
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError
from pytest_isplay.model.values import JsonObject, same
from pytest_isplay.runner.asking import replay_output

if TYPE_CHECKING:
    from pytest_isplay.branches.runs import BranchRun

# Each further run halves the chance that a coin's toss, or a set of two, comes out the same by luck.
_RESEEDED_RUNS = 16


def check_repeats(scenario: Scenario, mode: Mode) -> Outcome:
    """Run the cheap part of the determinism check, for users' code.

    It compares pytest's own replays, and that of the one fresh process that is running.
    """
    first = first_output(scenario)
    if mode.is_doomed:
        with closing(_again_here(scenario, first)) as laters:
            return _compare(scenario, first, [next(laters)], {})
    scenario.repeats = here = list(_again_here(scenario, first))
    return _compare(scenario, first, here, scout(scenario, mode))


def check_determinism(scenario: Scenario, mode: Mode) -> Outcome:
    if (survived := check_survives(scenario, mode)).failed:
        return survived
    first = first_output(scenario)
    here, scenario.repeats = scenario.repeats or list(_again_here(scenario, first)), []
    processes, users_code = mode.processes, scenario.project.runs_python
    replies, evidence = dict(processes.replies(first)), {"fresh_processes": len(processes.replies())}
    if not users_code:
        compared = _compare(scenario, first, here, replies)
        return compared if compared.failed else passed(evidence=evidence)
    request, usual = request_for(scenario), replies[PERTURBATIONS[0]]
    repeats = all(agrees(scenario, first, later.output) for later in here)
    if repeats and (problem := order_problem(scenario, processes, request, first, replies)):
        return failed("nondeterministic", problem)
    if (compared := _compare(scenario, first, here, replies)).failed:
        return compared
    machines = OtherMachines(scenario, processes, request, first, usual)
    problem = (
        _leftover_state(scenario, usual)
        or time_of_the_run(scenario, first, processes.since)
        or machines.problem(replies)
        or trace_of_machine(scenario, first, processes.shell)
    )
    return verdict(
        "nondeterministic", filter(None, [problem]), joined([_unchecked(replies), machines.note()]), evidence
    )


def _unchecked(replies: Mapping[Perturbation, Reply]) -> str:
    changes = dict.fromkeys(change for reply in replies.values() for change in reply.unchecked)
    return "\n".join(f"skipped: {change}" for change in changes)


def check_agent_repeats(scenario: Scenario, mode: Mode, run: "BranchRun") -> Outcome:
    """Check that an agent does the same again, in a branch that it recomputes.

    Replaying what it observed would only repeat the first run.
    """
    request = replace(request_for(scenario), branch=run.branch.name)
    mode.processes.start(run, lambda: dict.fromkeys(PERTURBATIONS, request), users_code=True)
    replies, varied = mode.processes.replies(), "a second run of the agent in the same process"
    again = _later(lambda: run.runner.run(run.branch, lambda _: run.fixtures).actions(), varied)
    compared = _compare(scenario, run.actions(), [again], replies)
    return compared if compared.failed else passed(_unchecked(replies))


def _compare(
    scenario: Scenario, first: JsonObject, here: list[Later], replies: Mapping[Perturbation, Reply]
) -> Outcome:
    if (ended := endings(scenario, replies)).failed:
        return ended
    for varied, reply in replies.items():
        if not reply.began:
            return failed("load_failed", _not_there(reply.problems[0], varied))
    there = [Later.of(reply, str(varied)) for varied, reply in replies.items()]
    # If processes with the same past agree, it is the past that matters.
    same_past = [reply for varied, reply in replies.items() if varied not in (FORGETFUL, PRIMED)]
    is_leak = (
        scenario.project.runs_python
        and bool(here and same_past)
        and not agrees(scenario, first, here[0].output)
        and all(agrees(scenario, first, reply.output) for reply in same_past)
    )
    problem = variation(scenario, first, [*here, *there], is_leak=is_leak)
    return verdict("nondeterministic", filter(None, [problem]))


def _not_there(problem: Diagnostic, varied: Perturbation) -> Diagnostic:
    remedy = (
        "It works in this process. Open files by their place beside `__file__`, and give each worker its own ports."
    )
    cause = f"in a fresh process, {problem.cause}"
    return replace(problem, cause=cause, details=(*problem.details, f"in {varied}"), remedy=remedy)


def _leftover_state(scenario: Scenario, reply: Reply) -> Diagnostic | None:
    """Report the state that earlier replays leave to a new evaluator.

    Replaying again can't show this if the writes are idempotent, but the next fixture would inherit them.
    """
    if (found := scenario.contrast(*reply.starts, LABELS)) is None:
        return None
    mismatch, details = found
    cause = f"a new evaluator doesn't start clean: earlier replays have changed /state{mismatch.pointer}"
    remedy = "Keep state on the instance, not in a class or a module, and give each replay a new database."
    return scenario.timeline.problem(0, cause, remedy, details)


def _again_here(scenario: Scenario, first: JsonObject) -> Generator[Later]:
    project, timeline = scenario.project, scenario.timeline
    state, draws = (random.getstate(), Draws()) if project.runs_python else (None, None)
    # Without the queries, in case answering one changes the state. The fresh processes do ask them.
    varied = "a second replay in the same process" + (", in which no query was asked" if scenario.questions else "")
    unasked = partial(scenario.anew, lambda: replay_output(project, timeline, []) | {"queries": first["queries"]})
    with draws.watching if draws else nullcontext():
        later = _later(unasked, varied)
    yield later
    if not (state and draws and draws.may_hold_a_toss):
        return

    def reseeded(seed: int) -> JsonObject:
        random.seed(seed)
        return replay_output(project, timeline, scenario.questions)

    try:
        for seed in range(_RESEEDED_RUNS):
            if not same(first, later.output):
                return
            varied = "another replay in the same process, with another random state"
            yield (later := _later(partial(scenario.anew, partial(reseeded, seed)), varied))
    finally:
        random.setstate(state)


def _later(replay: Callable[[], JsonObject], varied: str) -> Later:
    try:
        return Later(replay(), varied)
    except IsplayError as error:
        return Later(error.diagnostics[0], varied)
