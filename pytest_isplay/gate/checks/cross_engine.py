"""The engine against the SQLite shadow, step by step."""

from collections.abc import Collection, Iterator
from contextlib import closing

from pytest_isplay.model.canonical import canonical, fact_id
from pytest_isplay.model.diagnostics import Diagnostic, EvaluationError, IsplayError
from pytest_isplay.model.evaluator import Event
from pytest_isplay.model.values import Fact, Json
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.asking import Question
from pytest_isplay.runner.nested import first_mismatch, shown
from pytest_isplay.runner.replay import steps
from pytest_isplay.shadow.evaluator import Shadow
from pytest_isplay.world.base import QueryDenied
from pytest_isplay.world.rulebook import Rulebook
from pytest_isplay.world.rules_world import RulesWorld

_MOST_ROWS = 10
_OUR_FAULT = "This is a fault in pytest-isplay, not in your rules. Please report it, with the rules and the timeline."


def first_disagreement(
    rulebook: Rulebook, timeline: Timeline, heads: Collection[int], questions: Collection[Question] = ()
) -> Diagnostic | None:
    """At head 0 or one of `heads`. An error of the engine's own is raised."""
    product = RulesWorld(rulebook)
    with closing(Shadow(rulebook.package, rulebook.limits)) as shadow:
        for lines in _comparisons(product, shadow, timeline, heads, questions):
            if lines:
                cause = f"the engine and its shadow disagree at head {product.head}"
                return timeline.problem(product.head, cause, _OUR_FAULT, lines)
    return None


def _comparisons(
    product: RulesWorld, shadow: Shadow, timeline: Timeline, heads: Collection[int], questions: Collection[Question]
) -> Iterator[list[str]]:
    plain, events = RulesWorld(product.rulebook, shadow), list[Event]()
    plain.event_of = lambda *_: _same_event(product)
    yield list(_differences(product, plain, questions))
    progress = steps(product, timeline)
    for head, observation in enumerate(timeline.observations, 1):
        try:
            if head in heads and plain.head != product.head:  # It sat some steps out, so it starts from the engine.
                stored = {name: product.evaluator.rows(name) for name in product.rulebook.package.stored}
                shadow.restore(stored, events, product.evaluator.effects())
                plain.head = product.head
            if next(progress).accepted and product.last_event:
                events.append(product.last_event)
            if head in heads:
                plain._advance(observation)
                yield list(_differences(product, plain, questions))
        except EvaluationError as error:
            if error.diagnostics[0].where:  # The engine's: only the runner gives an error its line.
                raise
            yield [f"only the shadow fails: {error}"]
    if len(heads) > product.head and canonical(product.snapshot()) != canonical(plain.snapshot()):
        yield ["their canonical output differs"]


def _same_event(product: RulesWorld) -> Event:
    """Mappers run once, so that a flaky one is reported as flaky."""
    if product.last_event is None:
        raise product.last_fault or EvaluationError()
    return product.last_event


def _differences(product: RulesWorld, plain: RulesWorld, questions: Collection[Question]) -> Iterator[str]:
    ours, theirs = _observed(product), _observed(plain)
    for aspect in ours:
        for side, extra in (("engine", ours[aspect] - theirs[aspect]), ("shadow", theirs[aspect] - ours[aspect])):
            for text in sorted(fact_id(*fact) for fact in extra)[:_MOST_ROWS]:
                yield f"only the {side} has the {aspect} {text}"
    for question in (question for question in questions if question.head == product.head):
        if mismatch := first_mismatch(_answer(product, question), _answer(plain, question)):
            values = f"engine {shown(mismatch.left)}, shadow {shown(mismatch.right)}"
            yield f"query `{question.query}`{mismatch.pointer}: {values}"


def _observed(world: RulesWorld) -> dict[str, set[Fact]]:
    evaluator, transition = world.evaluator, world.last_transition
    return {
        "violation": set(transition.violations),
        "row": {(name, row) for name in world.rulebook.package.relations for row in evaluator.rows(name)},
        "departure of": {fact for fact, came in transition.changes.items() if not came},
        "contradiction": set(transition.contradictions),
        "effect": {(effect.tool, (effect.head, *effect.row, effect.status)) for effect in evaluator.effects()},
    }


def _answer(world: RulesWorld, question: Question) -> Json:
    try:
        return world.query(question.query, question.params, caller=question.caller)
    except IsplayError as error:
        return error.reason if isinstance(error, QueryDenied) else "an error"
