"""The same timeline must give the same output: again in this process, and in fresh, perturbed ones."""

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from pytest_isplay.gate.fresh.processes import PERTURBATIONS, Reply
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed, verdict
from pytest_isplay.gate.trial import Trial
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, Location
from pytest_isplay.model.values import Json, JsonObject, follow
from pytest_isplay.runner.asking import Question, output_of, replay_output
from pytest_isplay.runner.nested import first_mismatch, shown

if TYPE_CHECKING:
    from pytest_isplay.branches.bench import BranchRun

# Each further run halves the chance that a coin's toss, or a set of two, comes out the same by luck.
_HELPERS_FOR_RULES_ALONE = 3
_RESEEDED_RUNS = 16
_SOURCES = "Look for random numbers, UUIDs, the clock, a set's order, id(), the environment, or state kept in a module."


def _runs_user_code(trial: Trial) -> bool:
    return bool(trial.project.config.evaluator or trial.project.config.mappers)


def _start_helpers(trial: Trial, mode: Mode) -> None:
    def request() -> JsonObject:
        questions = [[question.query, question.params, question.caller, question.head] for question in trial.questions]
        text = "\n".join(trial.timeline.lines)
        project = [str(trial.project.file), *map(str, trial.project.own_rule_files)]  # A branch may swap them.
        return {"project": project, "name": trial.timeline.name, "text": text, "questions": questions}

    count = len(PERTURBATIONS) if _runs_user_code(trial) else _HELPERS_FOR_RULES_ALONE
    mode.helpers.start(trial.timeline, request, count, in_turn=bool(trial.project.config.evaluator))


def check_survives(trial: Trial, mode: Mode) -> Outcome:
    """Users' code runs in the helpers first, where a hang or an exit can't take pytest with it."""
    _start_helpers(trial, mode)
    return _misbehaviour(trial, mode.helpers.replies() if _runs_user_code(trial) else [])


def _misbehaviour(trial: Trial, replies: list[Reply]) -> Outcome:
    where = Location(trial.timeline.name)
    for reply in replies:
        if reply.ending:
            details = (*reply.ending.details, f"in {reply.varied}")
            return failed("replay_failed", replace(reply.ending, where=where, details=details))
        if reply.printed:
            cause = "the replay printed to stdout, which is output that no expected file would hold"
            remedy = "Return that value from `append`, or log it to stderr."
            return failed("replay_failed", Diagnostic(cause, where, "", (reply.printed.rstrip(),), remedy))
    return passed()


def check_determinism(trial: Trial, mode: Mode) -> Outcome:
    if (survived := check_survives(trial, mode)).failed:
        return survived
    first = output_of(trial.snapshot, trial.run.answers, trial.questions)
    problem = next(_again_here(trial, first), None)
    replies = mode.helpers.replies()
    if (misbehaved := _misbehaviour(trial, replies)).failed:
        return misbehaved
    problem = problem or _differing_reply(trial, first, replies) or _leftover_state(trial, replies[0])
    return verdict("nondeterministic", filter(None, [problem]), evidence={"fresh_processes": len(replies)})


def _leftover_state(trial: Trial, reply: Reply) -> Diagnostic | None:
    """Replaying again can't show this if the writes are idempotent, but the next fixture would inherit them."""
    if (mismatch := first_mismatch(*reply.starts)) is None:
        return None
    trial.redactor.learn(list(reply.starts))
    cause = f"a new evaluator doesn't start clean: earlier replays have changed /state{mismatch.pointer}"
    remedy = "Keep state on the instance, not in a class or a module, and give each replay a new database."
    return trial.timeline.problem(
        0, cause, remedy, [f"first: {shown(mismatch.left)}", f"later: {shown(mismatch.right)}"]
    )


def flaky_agent(trial: Trial, mode: Mode, run: "BranchRun") -> Diagnostic | None:
    """For a branch that an agent recomputes. Replaying what it observed would only repeat the first run."""
    timeline, first = trial.timeline, run.deeds()
    request = {"project": [str(trial.project.file)], "name": timeline.name, "text": "\n".join(timeline.lines)}
    mode.helpers.start(run, lambda: request | {"branch": run.branch.name}, len(PERTURBATIONS), in_turn=True)
    replies, varied = mode.helpers.replies(), "a second run of the agent in the same process"
    try:
        problem = difference_between(trial, first, run.bench.run(run.branch, lambda _: run.fixtures).deeds(), varied)
    except IsplayError as error:
        problem = _failed_only_there(trial, error.diagnostics[0], varied)
    return problem or _differing_reply(trial, first, replies)


def _differing_reply(trial: Trial, first: JsonObject, replies: list[Reply]) -> Diagnostic | None:
    for reply in replies:
        if failure := reply.ending or next(iter(reply.problems), None):
            return _failed_only_there(trial, failure, str(reply.varied))
        if problem := difference_between(trial, first, reply.output, str(reply.varied)):
            return problem
    return None


def _again_here(trial: Trial, first: JsonObject) -> Iterator[Diagnostic]:
    state = random.getstate() if _runs_user_code(trial) else None
    # Without the queries, in case answering one changes the state. The helpers do ask them.
    varied = "a second replay in the same process" + (", in which no query was asked" if trial.questions else "")
    yield from _rerun(trial, {**first, "queries": []}, [], varied)
    if state is not None and random.getstate() != state:
        try:
            for seed in range(_RESEEDED_RUNS):
                random.seed(seed)
                yield from _rerun(
                    trial, first, trial.questions, "another replay in the same process, with another random state"
                )
        finally:
            random.setstate(state)


def _rerun(trial: Trial, first: JsonObject, questions: list[Question], varied: str) -> Iterator[Diagnostic]:
    try:
        problem = difference_between(trial, first, replay_output(trial.project, trial.timeline, questions), varied)
    except IsplayError as error:
        problem = _failed_only_there(trial, error.diagnostics[0], varied)
    if problem:
        yield problem


def _failed_only_there(trial: Trial, problem: Diagnostic, varied: str) -> Diagnostic:
    remedy = "A replay mustn't depend on what was varied. Open files by their place beside `__file__`, for instance."
    cause = f"the first replay succeeded, but in a later one {problem.cause}"
    return replace(problem, cause=cause, details=(*problem.details, f"varied: {varied}"), remedy=remedy)


def difference_between(trial: Trial, first: JsonObject, later: Json, varied: str) -> Diagnostic | None:
    if (mismatch := first_mismatch(first, later)) is None:
        return None
    trial.redactor.learn(later)
    head = follow(first, (*map(str, mismatch.path[:2]), "head")) if mismatch.path[0] != "state" else None
    details = [f"first: {shown(mismatch.left)}", f"later: {shown(mismatch.right)}", f"varied: {varied}"]
    remedy = _SOURCES + (" If the value may vary, list it under `volatile`." if trial.project.config.evaluator else "")
    cause = f"repeated replays differ at {mismatch.pointer}"
    return trial.timeline.problem(head if type(head) is int else 0, cause, remedy, details)
