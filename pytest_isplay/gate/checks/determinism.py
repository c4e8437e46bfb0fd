"""The same timeline must give the same output: again in this process, and in fresh, perturbed ones."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pytest_isplay.gate.checks.order import order_problem, prime
from pytest_isplay.gate.checks.portability import OtherMachines
from pytest_isplay.gate.checks.traces import trace_of_machine
from pytest_isplay.gate.checks.varying import LABELS, Later, agrees, as_leak, variation
from pytest_isplay.gate.fresh.perturbations import FORGETFUL, PERTURBATIONS, PRIMED, Perturbation
from pytest_isplay.gate.fresh.protocol import Reply, Request
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed, verdict
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, Location
from pytest_isplay.model.values import JsonObject, same
from pytest_isplay.runner.asking import output_of, replay_output

if TYPE_CHECKING:
    from pytest_isplay.branches.bench import BranchRun

# Each further run halves the chance that a coin's toss, or a set of two, comes out the same by luck.
_HELPERS_FOR_RULES_ALONE = 3
_RESEEDED_RUNS = 16


def request_for(subject: Subject) -> Request:
    project, timeline = subject.project, subject.timeline
    questions = [(question.query, question.params, question.caller, question.head) for question in subject.questions]
    rules, text = list(map(str, project.own_rule_files)), "\n".join(timeline.lines)
    return Request(str(project.file), timeline.name, text, rules, questions, starts=True)


def check_survives(subject: Subject, mode: Mode) -> Outcome:
    """Users' code runs in the helpers first, where a hang or an exit can't take pytest with it."""
    users_code = subject.project.runs_python
    variations = PERTURBATIONS if users_code else PERTURBATIONS[:_HELPERS_FOR_RULES_ALONE]
    if users_code:
        mode.helpers.launch(variations, users_code=True)
        prime(subject, mode.helpers)
    mode.helpers.start(subject.timeline, partial(request_for, subject), variations, users_code=users_code)
    return _endings(subject, mode.helpers.replies() if users_code else {})


def _endings(subject: Subject, replies: Mapping[Perturbation, Reply]) -> Outcome:
    for varied, reply in replies.items():
        if reply.ending:
            details = (*reply.ending.details, f"in {varied}")
            problem = replace(reply.ending, where=Location(subject.timeline.name), details=details)
            return failed("replay_failed" if reply.began else "load_failed", problem)
    return passed()


def check_determinism(subject: Subject, mode: Mode) -> Outcome:
    if (survived := check_survives(subject, mode)).failed:
        return survived
    first = output_of(subject.snapshot, subject.run.answers, subject.questions)
    here = list(_again_here(subject, first))
    helpers, users_code = mode.helpers, subject.project.runs_python
    replies, evidence = dict(helpers.replies(first)), {"fresh_processes": len(helpers.replies())}
    if not users_code:
        compared = _compare(subject, first, here, replies)
        return compared if compared.failed else passed(evidence=evidence)
    request, usual = request_for(subject), replies[PERTURBATIONS[0]]
    repeats = all(agrees(subject, first, later.output) for later in here)
    if repeats and (problem := order_problem(subject, helpers, request, first, replies)):
        return failed("nondeterministic", problem)
    if (compared := _compare(subject, first, here, replies)).failed:
        return compared
    machines = OtherMachines(subject, helpers, request, first, usual)
    problem = _leftover_state(subject, usual) or machines.problem() or trace_of_machine(subject, first, helpers.shell)
    return verdict("nondeterministic", filter(None, [problem]), machines.note(), evidence)


def check_agent_repeats(subject: Subject, mode: Mode, run: "BranchRun") -> Outcome:
    """For a branch that an agent recomputes. Replaying what it observed would only repeat the first run."""
    request = replace(request_for(subject), branch=run.branch.name)
    mode.helpers.start(run, lambda: request, PERTURBATIONS, users_code=True)
    replies, varied = mode.helpers.replies(), "a second run of the agent in the same process"
    again = _later(lambda: run.bench.run(run.branch, lambda _: run.fixtures).deeds(), varied)
    return _compare(subject, run.deeds(), [again], replies)


def _compare(subject: Subject, first: JsonObject, here: list[Later], replies: Mapping[Perturbation, Reply]) -> Outcome:
    if (ended := _endings(subject, replies)).failed:
        return ended
    for varied, reply in replies.items():
        if not reply.began:
            return failed("load_failed", _not_there(reply.problems[0], varied))
    there = [Later.of(reply, str(varied)) for varied, reply in replies.items()]
    problem = variation(subject, first, [*here, *there])
    # Processes with the same past agree, so it is the past that matters.
    if problem and here and not agrees(subject, first, here[0].output) and subject.project.runs_python:
        same_past = (reply for varied, reply in replies.items() if varied not in (FORGETFUL, PRIMED))
        problem = as_leak(problem) if all(agrees(subject, first, reply.output) for reply in same_past) else problem
    return verdict("nondeterministic", filter(None, [problem]))


def _not_there(problem: Diagnostic, varied: Perturbation) -> Diagnostic:
    remedy = (
        "It works in this process. Open files by their place beside `__file__`, and give each worker its own ports."
    )
    cause = f"in a fresh process, {problem.cause}"
    return replace(problem, cause=cause, details=(*problem.details, f"in {varied}"), remedy=remedy)


def _leftover_state(subject: Subject, reply: Reply) -> Diagnostic | None:
    """Replaying again can't show this if the writes are idempotent, but the next fixture would inherit them."""
    if (found := subject.contrast(*reply.starts, LABELS)) is None:
        return None
    mismatch, details = found
    cause = f"a new evaluator doesn't start clean: earlier replays have changed /state{mismatch.pointer}"
    remedy = "Keep state on the instance, not in a class or a module, and give each replay a new database."
    return subject.timeline.problem(0, cause, remedy, details)


def _again_here(subject: Subject, first: JsonObject) -> Iterator[Later]:
    project, timeline = subject.project, subject.timeline
    state = random.getstate() if project.runs_python else None
    # Without the queries, in case answering one changes the state. The helpers do ask them.
    varied = "a second replay in the same process" + (", in which no query was asked" if subject.questions else "")
    unasked = partial(subject.aside, lambda: replay_output(project, timeline, []) | {"queries": first["queries"]})
    yield (later := _later(unasked, varied))
    if state is None or random.getstate() == state:
        return

    def reseeded(seed: int) -> JsonObject:
        random.seed(seed)
        return replay_output(project, timeline, subject.questions)

    try:
        for seed in range(_RESEEDED_RUNS):
            if not same(first, later.output):
                return
            varied = "another replay in the same process, with another random state"
            yield (later := _later(partial(subject.aside, partial(reseeded, seed)), varied))
    finally:
        random.setstate(state)


def _later(replay: Callable[[], JsonObject], varied: str) -> Later:
    try:
        return Later(replay(), varied)
    except IsplayError as error:
        return Later(error.diagnostics[0], varied)
