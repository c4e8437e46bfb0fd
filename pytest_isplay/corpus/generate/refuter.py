"""What no input may bring about: a broken invariant, an error, a stop by the guard, or a disagreeing shadow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_isplay.calls.stand_ins import UnansweredError
from pytest_isplay.corpus.promote.narrowing import Progress
from pytest_isplay.corpus.shrinking import excerpt, shrink
from pytest_isplay.gate.checks.cross_engine import first_disagreement
from pytest_isplay.gate.checks.shadow import between_evaluators
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.harness.loop import play
from pytest_isplay.harness.worlds import open_rules, open_world
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError
from pytest_isplay.model.values import Row, freeze
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.invariants import InvariantWatch
from pytest_isplay.sandbox.guard import StoppedError
from pytest_isplay.world.base import Step, World

_EVERY_HEAD_UP_TO = 500


@dataclass(frozen=True)
class Refutation:
    kind: Literal["invariant", "error", "stopped", "disagreement"]
    culprit: str
    """The invariant's name, the rule that errs, or what was raised. Shrinking holds on to it, so as not to drift."""
    problem: Diagnostic
    head: int = 0
    row: Row = ()

    def is_like(self, other: "Refutation | None") -> bool:
        return other is not None and (self.kind, self.culprit) == (other.kind, other.culprit)


class Refuter:
    """`real_input` makes it a failure for a user's evaluator to raise. Nothing says what made-up input it must take."""

    def __init__(self, project: Project, *, real_input: bool = False) -> None:
        self._project, self._real_input = project, real_input

    def failure(self, timeline: Timeline, *, every_head: bool = True) -> Refutation | None:
        """The shadow is slow. At the last head alone, it still recomputes all that the engine has derived."""
        if self._project.rulebook is None:
            own = self._in_evaluator(timeline) if self._real_input or self._project.invariants else None
            return own if own and own.kind != "error" else self._against_shadow(timeline) or own
        heads = _heads_to_compare(timeline, every_head=every_head)
        return _in_engine(self._project, timeline) or _disagreement(first_disagreement(self._project, timeline, heads))

    def recurs(self, failure: Refutation, timeline: Timeline) -> bool:
        if self._project.rulebook and failure.kind != "disagreement":
            return failure.is_like(_in_engine(self._project, timeline))
        return failure.is_like(self.failure(timeline))

    def shrunk(self, failure: Refutation, timeline: Timeline, progress: Progress = lambda *_: None) -> list[int]:
        """The heads that it takes."""
        replayed, last = 0, len(timeline.observations)

        def recurs(heads: list[int]) -> bool:
            nonlocal replayed
            progress(replayed := replayed + len(heads), None)
            return self.recurs(failure, excerpt(timeline, heads))

        return shrink(range(1, min(failure.head or last, last) + 1), recurs)

    def _in_evaluator(self, timeline: Timeline) -> Refutation | None:
        watch = InvariantWatch(self._project)
        world = open_world(self._project, timeline)
        try:
            with world:
                play(world, timeline, [watch, lambda *_: watch.breach is not None])
        except StoppedError as error:
            return _stopped(error, world.head + 1)
        except IsplayError as error:
            problem = error.diagnostics[0]
            return Refutation("error", problem.cause, problem, world.head + 1) if self._real_input else None
        if (breach := watch.breach) is None:
            return None
        return Refutation("invariant", breach.invariant, breach.in_timeline(timeline), breach.head)

    def _against_shadow(self, timeline: Timeline) -> Refutation | None:
        """Where a user's evaluator raises, the timeline ends for both."""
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


def _stopped(error: StoppedError, head: int) -> Refutation:
    problem = error.diagnostics[0]
    return Refutation("stopped", "\n".join(problem.details), problem, head)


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
