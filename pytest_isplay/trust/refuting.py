"""What no input may bring about: a broken invariant, an evaluation error, or a disagreement with the shadow."""

from dataclasses import dataclass
from typing import Literal

from pytest_isplay.evidence.promotion import Progress
from pytest_isplay.evidence.shrinking import excerpt, shrink
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError
from pytest_isplay.model.values import Row, freeze
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.replay import steps
from pytest_isplay.trust.helpers import Helpers
from pytest_isplay.trust.mode import Mode
from pytest_isplay.trust.shadowing import check_shadow, first_disagreement
from pytest_isplay.trust.trial import Trial
from pytest_isplay.world.rulebook import Rulebook
from pytest_isplay.world.rules_world import RulesWorld

_EVERY_HEAD_UP_TO = 500


@dataclass(frozen=True)
class Failure:
    kind: Literal["invariant", "error", "disagreement"]
    culprit: str
    """The invariant's name, or the rule that errs. Shrinking holds on to it, so as not to drift to another failure."""
    problem: Diagnostic
    head: int = 0
    row: Row = ()

    def is_like(self, other: "Failure | None") -> bool:
        return other is not None and (self.kind, self.culprit) == (other.kind, other.culprit)


class Refuter:
    def __init__(self, project: Project) -> None:
        self._project = project

    def failure(self, timeline: Timeline, *, every_head: bool = True) -> Failure | None:
        """The shadow is slow. At the last head alone, it still recomputes all that the engine has derived."""
        if (rulebook := self._project.rulebook) is None:
            return self._between_evaluators(timeline)
        last = len(timeline.observations)
        heads = range(last + 1) if every_head and last <= _EVERY_HEAD_UP_TO else [last]
        return _in_engine(rulebook, timeline) or _disagreement(first_disagreement(rulebook, timeline, heads))

    def recurs(self, failure: Failure, timeline: Timeline) -> bool:
        if (rulebook := self._project.rulebook) and failure.kind != "disagreement":
            return failure.is_like(_in_engine(rulebook, timeline))
        return failure.is_like(self.failure(timeline))

    def shrunk(self, failure: Failure, timeline: Timeline, progress: Progress = lambda *_: None) -> list[int]:
        """The heads that it takes."""
        replayed = 0

        def recurs(heads: list[int]) -> bool:
            nonlocal replayed
            progress(replayed := replayed + len(heads), None)
            return self.recurs(failure, excerpt(timeline, heads))

        return shrink(range(1, (failure.head or len(timeline.observations)) + 1), recurs)

    def _between_evaluators(self, timeline: Timeline) -> Failure | None:
        """Nothing says what input a user's evaluator must take. So where it raises, the timeline ends for both."""
        trial, heads = Trial(self._project, timeline=timeline), list[int]()
        trial.watchers.append(lambda world: heads.append(world.head))
        try:
            return _disagreement(next(iter(check_shadow(trial, Mode(Helpers())).problems), None))
        except LoadError:
            raise
        except IsplayError:
            taken = min(max(heads, default=0), len(timeline.observations) - 1)  # Its last snapshot may raise too.
            return self._between_evaluators(excerpt(timeline, range(1, taken + 1))) if taken > 0 else None


def _disagreement(problem: Diagnostic | None) -> Failure | None:
    return Failure("disagreement", "", problem) if problem else None


def _in_engine(rulebook: Rulebook, timeline: Timeline) -> Failure | None:
    world, invariants = RulesWorld(rulebook), {rule.name: rule for rule in rulebook.package.of_kind("invariant")}
    try:
        for step in steps(world, timeline):
            if broken := next((each for each in step.violations if each.name in invariants), None):
                where = invariants[broken.name].span.where
                remedy = f"Mend the rules or, if bad input may trip it, make it a guard at {where}."
                problem = timeline.problem(step.head, f"this observation breaks the invariant `{broken.name}`", remedy)
                return Failure("invariant", broken.name, problem, step.head, freeze([*broken.row.values()]))
    except IsplayError as error:
        problem = error.diagnostics[0]
        rule = next((line for line in problem.details if line.startswith("in ")), "")
        return Failure("error", rule, problem, world.head + 1)
    return None
