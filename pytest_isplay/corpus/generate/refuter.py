"""What no input may bring about, such as a broken invariant, a crash, a stop by the guard or a disagreeing shadow."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pytest_isplay.calls.answers import TIMEOUT
from pytest_isplay.calls.stand_ins import UnansweredError
from pytest_isplay.corpus.generate.reach import Reach
from pytest_isplay.corpus.generate.saves import saved_names, usable
from pytest_isplay.corpus.promote.narrowing import Progress
from pytest_isplay.corpus.shrinking import excerpt, shrink
from pytest_isplay.gate.checks.cross_engine import first_disagreement
from pytest_isplay.gate.checks.shadow import between_evaluators
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.harness.loop import play
from pytest_isplay.harness.worlds import open_rules, open_world
from pytest_isplay.model.diagnostics import Diagnostic, EvaluationError, IsplayError, LoadError
from pytest_isplay.model.values import JsonObject, Row, follow, freeze, same
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.invariants import InvariantWatch
from pytest_isplay.runner.policies import judge
from pytest_isplay.sandbox.guard import StoppedError
from pytest_isplay.sandbox.user_code import is_plumbing, owner_of, source_line
from pytest_isplay.world.base import Step, World, kind_of
from pytest_isplay.world.precedent import Precedent
from pytest_isplay.world.python_world import PythonWorld
from pytest_isplay.world.script import EXPECT

_EVERY_HEAD_UP_TO = 500
_GENERATED = Precedent(is_branch=True, is_generated=True)
_ACCEPT = 'Mend the application, or accept this with `#@mark xfail` or the request\'s "$expect": {"status": 500}.'


@dataclass(frozen=True)
class Refutation:
    kind: Literal["invariant", "policy", "error", "crash", "status", "stopped", "disagreement"]
    culprit: str
    """The invariant's name, the rule that errs, or what was raised. Shrinking holds on to it, so as not to drift."""
    problem: Diagnostic
    head: int = 0
    row: Row = ()
    way: tuple[str, ...] = ()
    """A request's route and its failed calls, since several bugs may break one invariant."""

    @property
    def is_raised(self) -> bool:
        """Whether the rules, a user's evaluator or its shadow raised, as they may on a slip."""
        return self.kind == "error" or (self.kind == "disagreement" and self.problem.raised is not None)

    def is_like(self, other: "Refutation | None") -> bool:
        return other is not None and (self.kind, self.culprit, self.way) == (other.kind, other.culprit, other.way)


def expects_500(line: JsonObject) -> bool:
    return same(follow(line, (EXPECT, "status")), 500)


class Refuter:
    """A search for the failure that a timeline shows.

    `real_input` makes it a failure for a user's evaluator to raise. Nothing says what made-up input it must take.

    A web application must take any.
    """

    def __init__(self, project: Project, *, real_input: bool = False, reach: Reach | None = None) -> None:
        self._project, self._real_input, self._reach = project, real_input, reach or Reach()
        self.calls: dict[int, list[JsonObject]] = {}
        """The evaluator's outgoing calls in the last replay, by head."""

    def failure(self, timeline: Timeline, *, every_head: bool = True) -> Refutation | None:
        """Replay a timeline, and return its failure if it has one.

        The shadow is slow. At the last head alone, it still recomputes all that the engine has derived.
        """
        if self._project.rulebook is None:
            timeline = timeline if self._real_input else replace(timeline, precedent=_GENERATED)
            is_judged = self._real_input or self._project.invariants or self._project.config.app
            own = self._in_evaluator(timeline) if is_judged else None
            return own if own and own.kind != "error" else self._against_shadow(timeline) or own
        heads = _heads_to_compare(timeline, every_head=every_head)
        return _in_engine(self._project, timeline) or _disagreement(first_disagreement(self._project, timeline, heads))

    def recurs(self, failure: Refutation, timeline: Timeline) -> bool:
        if self._project.rulebook and failure.kind != "disagreement":
            return failure.is_like(_in_engine(self._project, timeline))
        return failure.is_like(self.failure(timeline))

    def shrunk(self, failure: Refutation, timeline: Timeline, progress: Progress = lambda *_: None) -> list[int]:
        """Shrink a timeline to the heads that a failure takes."""
        replayed, last, saved = 0, len(timeline.observations), saved_names(timeline.observations)

        def recurs(heads: list[int]) -> bool:
            nonlocal replayed
            progress(replayed := replayed + len(heads), None)
            some = excerpt(timeline, heads)
            return usable(some.observations, saved) == len(heads) and self.recurs(failure, some)

        return shrink(range(1, min(failure.head or last, last) + 1), recurs)

    def _in_evaluator(self, timeline: Timeline) -> Refutation | None:
        project, invariants, found = self._project, InvariantWatch(self._project), list[Refutation]()
        self.calls, outcome = {}, JsonObject()

        def watch(world: World, step: Step | None) -> bool:
            if step and (failure := self._after(world, step, timeline, invariants)):
                found.append(failure)
            elif project.config.app and project.policy:  # Each time, since the next line may end the scenario.
                outcome.update(world.snapshot())
            return bool(found)

        world = open_world(project, timeline)
        try:
            with world:
                play(world, timeline, [invariants, watch])
        except StoppedError as error:
            return _stopped(error, world.head + 1)
        except IsplayError as error:
            problem = error.diagnostics[0]
            if project.config.app and problem.raised:
                found.append(_crash(project, problem, problem.raised, world.head + 1))
            elif self._real_input:
                found.append(Refutation("error", problem.cause, problem, world.head + 1))
        return next(iter(found), None) or self._against_policy(excerpt(timeline, range(1, world.head + 1)), outcome)

    def _after(self, world: World, step: Step, timeline: Timeline, invariants: InvariantWatch) -> Refutation | None:
        """Note what a line did, and say what is wrong with that."""
        assert isinstance(world, PythonWorld)
        line, way = timeline.observations[step.head - 1], list[str]()
        self.calls[step.head] = calls = world.script.made
        status = None
        if self._project.config.app:
            kind, status = kind_of(line, self._project.kind_field), follow(step.output, ("status",))
            way = [self._reach.note(world, kind, status) if type(status) is int else kind]
            way += sorted({call["tool"] for call in calls if _has_failed(call)})
        if breach := invariants.breach:
            return Refutation("invariant", breach.invariant, breach.in_timeline(timeline), step.head, way=tuple(way))
        if status == 500 and not expects_500(line):
            problem = timeline.problem(step.head, f"`{way[0]}` answered 500", _ACCEPT)
            return Refutation("status", way[0], problem, step.head, way=tuple(way))
        return None

    def _against_policy(self, timeline: Timeline, outcome: JsonObject) -> Refutation | None:
        """Find a policy that the timeline breaks.

        That a policy can't read a made-up line is no fault of the application's.
        """
        if not outcome:
            return None
        lines = enumerate(timeline.observations, 1)
        try:
            judged = judge(open_rules(self._project, self._project.policy), timeline, lines, outcome, ())
        except EvaluationError:
            return None
        for violation in judged.snapshot["violations"]:
            if (name := violation["name"]) != "malformed":
                problem = judged.timeline.problem(violation["head"], f"this line breaks the policy `{name}`")
                return Refutation("policy", name, problem)
        return None

    def _against_shadow(self, timeline: Timeline) -> Refutation | None:
        """Compare a user's evaluator with its shadow. Where one raises, the timeline ends for both."""
        if not self._project.has_second_evaluator:
            return None
        heads = _heads_to_compare(timeline, every_head=True)
        try:
            return _disagreement(between_evaluators(Scenario(self._project, timeline=timeline), heads))
        except LoadError:
            raise
        except StoppedError as error:
            return _stopped(error, 0)
        except IsplayError as error:
            places = list(map(timeline.where, range(len(timeline.observations) + 1)))
            head = places.index(where) if (where := error.diagnostics[0].where) in places else 0
            return self._against_shadow(excerpt(timeline, range(1, head))) if head > 1 else None


def _heads_to_compare(timeline: Timeline, *, every_head: bool) -> Sequence[int]:
    last = len(timeline.observations)
    return range(last + 1) if every_head and last <= _EVERY_HEAD_UP_TO else [last]


def _has_failed(call: JsonObject) -> bool:
    status = call["status"]
    return status >= 400 if type(status) is int else status in (TIMEOUT, "error")


def _stopped(error: StoppedError, head: int) -> Refutation:
    problem = error.diagnostics[0]
    return Refutation("stopped", "\n".join(problem.details), problem, head)


def _crash(project: Project, problem: Diagnostic, error: BaseException, head: int) -> Refutation:
    """Describe a crash as a refutation.

    One type of exception from one line of the user's is one bug. The kept fixture shows the traceback.
    """
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_plumbing(frame.filename)]
    frames = [frame for frame in frames if owner_of(frame.filename) == "user"] or frames
    place = [source_line(frame.filename, frame.lineno or 0, project.root) for frame in frames[-1:]]
    said = "".join(traceback.format_exception_only(error)).strip()
    problem = replace(problem, details=(*place, said), remedy=_ACCEPT)
    return Refutation("crash", " ".join([type(error).__name__, *place]), problem, head)


def _disagreement(problem: Diagnostic | None) -> Refutation | None:
    return Refutation("disagreement", "", problem) if problem else None


def _in_engine(project: Project, timeline: Timeline) -> Refutation | None:
    world = open_rules(project, timeline=timeline)
    invariants = {rule.name: rule for rule in world.rulebook.package.of_kind("invariant")}
    found: list[Refutation] = []

    def watch(_: World, step: Step | None) -> bool:
        if step and (broken := next((each for each in step.violations if each.name in invariants), None)):
            where = invariants[broken.name].span.where
            remedy = f"Mend the rules or, if bad input may trip it, make it a guard at {where}."
            problem = timeline.problem(step.head, f"this observation breaks the invariant `{broken.name}`", remedy)
            found.append(Refutation("invariant", broken.name, problem, step.head, freeze([*broken.row.values()])))
        return bool(found)

    try:
        with world:
            play(world, timeline, [watch])
    except StoppedError as error:
        return _stopped(error, world.head + 1)
    except UnansweredError:  # Nobody could have recorded a call that a generated line makes.
        return None
    except IsplayError as error:
        problem = error.diagnostics[0]
        rule = next((line for line in problem.details if line.startswith("in ")), "")
        return Refutation("error", rule, problem, world.head + 1)
    return next(iter(found), None)
