"""The same timeline must give the same output: again in this process, and in fresh, perturbed ones."""

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from pytest_isplay.gate.fresh.processes import PERTURBATIONS, Reply
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed, verdict
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, Location
from pytest_isplay.model.values import Json, JsonObject, follow
from pytest_isplay.runner.asking import Question, output_of, replay_output

if TYPE_CHECKING:
    from pytest_isplay.branches.bench import BranchRun

# Each further run halves the chance that a coin's toss, or a set of two, comes out the same by luck.
_HELPERS_FOR_RULES_ALONE = 3
_RESEEDED_RUNS = 16
_LABELS = ("first:", "later:")
_SOURCES = "Look for random numbers, UUIDs, the clock, a set's order, id(), the environment, or state kept in a module."


def _start_helpers(subject: Subject, mode: Mode) -> None:
    def request() -> JsonObject:
        questions = [
            [question.query, question.params, question.caller, question.head] for question in subject.questions
        ]
        text = "\n".join(subject.timeline.lines)
        project = [str(subject.project.file), *map(str, subject.project.own_rule_files)]  # A branch may swap them.
        return {"project": project, "name": subject.timeline.name, "text": text, "questions": questions}

    count = len(PERTURBATIONS) if subject.project.runs_python else _HELPERS_FOR_RULES_ALONE
    mode.helpers.start(subject.timeline, request, count, in_turn=bool(subject.project.config.evaluator))


def check_survives(subject: Subject, mode: Mode) -> Outcome:
    """Users' code runs in the helpers first, where a hang or an exit can't take pytest with it."""
    _start_helpers(subject, mode)
    return _misbehaviour(subject, mode.helpers.replies() if subject.project.runs_python else [])


def _misbehaviour(subject: Subject, replies: list[Reply]) -> Outcome:
    where = Location(subject.timeline.name)
    for reply in replies:
        if reply.ending:
            details = (*reply.ending.details, f"in {reply.varied}")
            return failed("replay_failed", replace(reply.ending, where=where, details=details))
        if reply.printed:
            cause = "the replay printed to stdout, which is output that no expected file would hold"
            remedy = "Return that value from `append`, or log it to stderr."
            return failed("replay_failed", Diagnostic(cause, where, "", (reply.printed.rstrip(),), remedy))
    return passed()


def check_determinism(subject: Subject, mode: Mode) -> Outcome:
    if (survived := check_survives(subject, mode)).failed:
        return survived
    first = output_of(subject.snapshot, subject.run.answers, subject.questions)
    problem = next(_again_here(subject, first), None)
    replies = mode.helpers.replies()
    if (misbehaved := _misbehaviour(subject, replies)).failed:  # With rules alone, nothing has waited for them yet.
        return misbehaved
    problem = problem or _differing_reply(subject, first, replies) or _leftover_state(subject, replies[0])
    return verdict("nondeterministic", filter(None, [problem]), evidence={"fresh_processes": len(replies)})


def _leftover_state(subject: Subject, reply: Reply) -> Diagnostic | None:
    """Replaying again can't show this if the writes are idempotent, but the next fixture would inherit them."""
    if (found := subject.contrast(reply.starts[0], reply.starts[1], _LABELS)) is None:
        return None
    mismatch, details = found
    cause = f"a new evaluator doesn't start clean: earlier replays have changed /state{mismatch.pointer}"
    remedy = "Keep state on the instance, not in a class or a module, and give each replay a new database."
    return subject.timeline.problem(0, cause, remedy, details)


def flaky_agent(subject: Subject, mode: Mode, run: "BranchRun") -> Diagnostic | None:
    """For a branch that an agent recomputes. Replaying what it observed would only repeat the first run."""
    timeline, first = subject.timeline, run.deeds()
    request = {"project": [str(subject.project.file)], "name": timeline.name, "text": "\n".join(timeline.lines)}
    mode.helpers.start(run, lambda: request | {"branch": run.branch.name}, len(PERTURBATIONS), in_turn=True)
    replies, varied = mode.helpers.replies(), "a second run of the agent in the same process"
    try:
        problem = difference_between(subject, first, run.bench.run(run.branch, lambda _: run.fixtures).deeds(), varied)
    except IsplayError as error:
        problem = _failed_only_there(subject, error.diagnostics[0], varied)
    return problem or _differing_reply(subject, first, replies)


def _differing_reply(subject: Subject, first: JsonObject, replies: list[Reply]) -> Diagnostic | None:
    for reply in replies:
        if failure := reply.ending or next(iter(reply.problems), None):
            return _failed_only_there(subject, failure, str(reply.varied))
        if problem := difference_between(subject, first, reply.output, str(reply.varied)):
            return problem
    return None


def _again_here(subject: Subject, first: JsonObject) -> Iterator[Diagnostic]:
    state = random.getstate() if subject.project.runs_python else None
    # Without the queries, in case answering one changes the state. The helpers do ask them.
    varied = "a second replay in the same process" + (", in which no query was asked" if subject.questions else "")
    yield from _rerun(subject, {**first, "queries": []}, [], varied)
    if state is not None and random.getstate() != state:
        try:
            for seed in range(_RESEEDED_RUNS):
                random.seed(seed)
                yield from _rerun(
                    subject, first, subject.questions, "another replay in the same process, with another random state"
                )
        finally:
            random.setstate(state)


def _rerun(subject: Subject, first: JsonObject, questions: list[Question], varied: str) -> Iterator[Diagnostic]:
    try:
        problem = difference_between(
            subject, first, replay_output(subject.project, subject.timeline, questions), varied
        )
    except IsplayError as error:
        problem = _failed_only_there(subject, error.diagnostics[0], varied)
    if problem:
        yield problem


def _failed_only_there(subject: Subject, problem: Diagnostic, varied: str) -> Diagnostic:
    remedy = "A replay mustn't depend on what was varied. Open files by their place beside `__file__`, for instance."
    cause = f"the first replay succeeded, but in a later one {problem.cause}"
    return replace(problem, cause=cause, details=(*problem.details, f"varied: {varied}"), remedy=remedy)


def difference_between(subject: Subject, first: JsonObject, later: Json, varied: str) -> Diagnostic | None:
    if (found := subject.contrast(first, later, _LABELS)) is None:
        return None
    mismatch, details = found
    head = follow(first, (*map(str, mismatch.path[:2]), "head")) if mismatch.path[0] != "state" else None
    details.append(f"varied: {varied}")
    remedy = _SOURCES + (
        " If the value may vary, list it under `volatile`." if subject.project.config.evaluator else ""
    )
    cause = f"repeated replays differ at {mismatch.pointer}"
    return subject.timeline.problem(head if type(head) is int else 0, cause, remedy, details)
