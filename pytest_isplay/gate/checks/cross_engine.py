"""The engine against the SQLite shadow, step by step."""

from collections.abc import Collection, Iterator
from contextlib import closing

from pytest_isplay.compare.values import first_mismatch, shown
from pytest_isplay.harness.loop import play
from pytest_isplay.harness.worlds import open_rules
from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.diagnostics import Diagnostic, EvaluationError, IsplayError
from pytest_isplay.model.evaluator import Event
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.model.values import Fact, Json, same
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.asking import Question
from pytest_isplay.shadow.evaluator import Shadow
from pytest_isplay.world.base import QueryDenied, Step, World
from pytest_isplay.world.rulebook import Rulebook
from pytest_isplay.world.rules_world import RulesWorld

_MOST_ROWS = 10
_OUR_FAULT = "This is a fault in pytest-isplay, not in your rules. Please report it, with the rules and the timeline."


@collector_paused()
def first_disagreement(
    project: Project, timeline: Timeline, heads: Collection[int], questions: Collection[Question] = ()
) -> Diagnostic | None:
    """Find where the engine and the shadow first disagree, at head 0 or one of `heads`.

    An error of the engine's own is raised.
    """
    with (
        open_rules(project, timeline=timeline) as product,
        closing(Follower(product.rulebook, timeline, heads, questions)) as follower,
    ):
        play(product, timeline, [follower, lambda *_: follower.disagreement is not None])
    return follower.disagreement


class Follower:
    """A watcher that takes the engine's steps in the shadow too, until they differ. It holds a database."""

    def __init__(
        self, rulebook: Rulebook, timeline: Timeline, heads: Collection[int], questions: Collection[Question]
    ) -> None:
        self._timeline, self._heads, self._questions = timeline, heads, questions
        self._shadow = Shadow(rulebook.package, rulebook.limits)
        self._plain, self._missed = RulesWorld(rulebook, self._shadow), list[Event]()
        self.disagreement: Diagnostic | None = None

    def close(self) -> None:
        self._shadow.close()

    def __call__(self, product: World, step: Step | None) -> None:
        assert isinstance(product, RulesWorld)
        head, lines = product.head, []
        if self.disagreement:
            return
        if step and step.accepted and product.last_event and head not in self._heads:
            self._missed.append(product.last_event)
        try:
            if head == 0 or head in self._heads:
                lines = self._compare(product)
            if not lines and head + 1 in self._heads and self._plain.head != head:
                self._catch_up(product)
        except EvaluationError as error:
            lines = [f"only the shadow fails: {error}"]
        if lines:
            cause = f"the engine and its shadow disagree at head {head}"
            self.disagreement = self._timeline.problem(head, cause, _OUR_FAULT, lines)

    def _compare(self, product: RulesWorld) -> list[str]:
        plain, observations = self._plain, self._timeline.observations
        if product.head:
            plain.event_of = lambda *_: _same_event(product)
            plain._advance(observations[product.head - 1])
        lines = list(_differences(product, plain, self._questions))
        saw_it_all = len(self._heads) > product.head == len(observations)
        if not lines and saw_it_all and not same(product.snapshot(), plain.snapshot()):
            return ["their canonical output differs"]
        return lines

    def _catch_up(self, product: RulesWorld) -> None:
        """Start the shadow from the engine's state, since it sat some steps out."""
        evaluator = product.evaluator
        stored = {name: evaluator.rows(name) for name in product.rulebook.package.stored}
        self._shadow.catch_up(stored, self._missed, evaluator.effects())
        self._missed.clear()
        self._plain.head = product.head


def _same_event(product: RulesWorld) -> Event:
    """Return the engine's last event. Mappers run once, so that a flaky one is reported as flaky."""
    if product.last_event is None:
        raise product.last_fault or EvaluationError()
    return product.last_event


def _differences(product: RulesWorld, plain: RulesWorld, questions: Collection[Question]) -> Iterator[str]:
    our_rows, their_rows = product.evaluator.rows, plain.evaluator.rows
    unlike = [name for name in product.rulebook.package.relations if our_rows(name) != their_rows(name)]
    ours, theirs = _observed(product, unlike), _observed(plain, unlike)
    for aspect in ours if ours != theirs else ():
        for side, extra in (("engine", ours[aspect] - theirs[aspect]), ("shadow", theirs[aspect] - ours[aspect])):
            for text in sorted(fact_id(*fact) for fact in extra)[:_MOST_ROWS]:
                yield f"only the {side} has the {aspect} {text}"
    for question in (question for question in questions if question.head == product.head):
        if mismatch := first_mismatch(_answer(product, question), _answer(plain, question)):
            values = f"engine {shown(mismatch.left)}, shadow {shown(mismatch.right)}"
            yield f"query `{question.query}`{mismatch.pointer}: {values}"


def _observed(world: RulesWorld, relations: Collection[str]) -> dict[str, set[Fact]]:
    evaluator, transition = world.evaluator, world.last_transition
    return {
        "violation": set(transition.violations),
        "row": {(name, row) for name in relations for row in evaluator.rows(name)},
        "departure of": {fact for fact, came in transition.changes.items() if not came},
        "contradiction": set(transition.contradictions),
        "effect": {(effect.tool, (effect.head, *effect.row, effect.status)) for effect in evaluator.effects()},
    }


def _answer(world: RulesWorld, question: Question) -> Json:
    try:
        return world.query(question.query, question.params, caller=question.caller)
    except IsplayError as error:
        return error.reason if isinstance(error, QueryDenied) else "an error"
