"""A second implementation must agree with the product, head by head."""

from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace

from pytest_isplay.model.canonical import canonical, fact_id
from pytest_isplay.model.diagnostics import Diagnostic, EvaluationError, IsplayError
from pytest_isplay.model.evaluator import Evaluator, Event, Transition
from pytest_isplay.model.values import Fact, Json, JsonObject
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.asking import Asker, Question
from pytest_isplay.runner.nested import first_mismatch, shown
from pytest_isplay.runner.replay import replay, steps
from pytest_isplay.shadow.evaluator import Shadow
from pytest_isplay.trust.mode import Mode
from pytest_isplay.trust.outcomes import Outcome, failed, skipped, verdict
from pytest_isplay.trust.trial import Trial
from pytest_isplay.world.base import QueryDenied, World
from pytest_isplay.world.rulebook import Rulebook
from pytest_isplay.world.rules_world import RulesWorld
from pytest_isplay.world.user_code import UserCodeError

_EVERY_HEAD_UP_TO = 500
_SPREAD_HEADS = 4
_MOST_ROWS = 10
_OUR_FAULT = "This is a fault in pytest-isplay, not in your rules. Please report it, with the rules and the timeline."


def check_shadow(trial: Trial, mode: Mode) -> Outcome:
    project, last = trial.project, trial.snapshot["observations"]
    heads = set(range(last + 1))
    if last > _EVERY_HEAD_UP_TO and not mode.cross_engines:
        spread = (last * part // _SPREAD_HEADS for part in range(_SPREAD_HEADS + 1))
        heads &= {*spread, *(question.head for question in trial.questions)}
    if project.rulebook:
        problem = first_disagreement(project.rulebook, trial.timeline, heads, trial.questions)
    elif project.config.shadow:
        problem = between_evaluators(trial, project.config.shadow, heads)
    elif mode.cross_engines:
        remedy = 'Name a second implementation in the project file: `shadow = "module:factory"`.'
        return failed(
            "engines_disagree",
            Diagnostic("--cross-engines needs a `shadow`", project.setting("evaluator"), remedy=remedy),
        )
    else:
        return skipped("the project names no `shadow` to compare its evaluator with")
    sampled = sorted(heads - {0}) if len(heads) <= last else None
    note = f"checked {len(sampled)} of {last:,} heads; --cross-engines checks them all" if sampled else ""
    return verdict("engines_disagree", filter(None, [problem]), note, {"heads": sampled or "all"})


def first_disagreement(
    rulebook: Rulebook, timeline: Timeline, heads: Collection[int], questions: Collection[Question] = ()
) -> Diagnostic | None:
    """Between the engine and the SQLite shadow. After a head that isn't checked, the shadow starts from the engine."""
    product, events, head = RulesWorld(rulebook), list[Event](), 0
    try:
        with closing(Shadow(rulebook.package, rulebook.limits)) as shadow:
            plain = RulesWorld(rulebook, shadow)
            plain.event_of = lambda *_: _same_event(product)
            progress, lines = steps(product, timeline), list(_differences(product, plain, questions))
            while not lines and head < len(timeline.observations):
                head += 1
                if head in heads and plain.head != head - 1:
                    stored = {name: product.evaluator.rows(name) for name in rulebook.package.stored}
                    shadow.restore(stored, events, product.evaluator.effects())
                    plain.head = head - 1
                if next(progress).accepted and product.last_event:
                    events.append(product.last_event)
                if head in heads:
                    plain._advance(timeline.observations[head - 1])
                    lines = list(_differences(product, plain, questions))
            if not lines and len(heads) > head and canonical(product.snapshot()) != canonical(plain.snapshot()):
                lines = ["their canonical output differs"]
    except EvaluationError as error:
        if error.diagnostics[0].where:  # The product's own: only the runner gives an error its line.
            raise
        lines = [f"only the shadow fails: {error}"]
    return (
        timeline.problem(head, f"the engine and its shadow disagree at head {head}", _OUR_FAULT, lines)
        if lines
        else None
    )


def _same_event(product: RulesWorld) -> Event:
    """Mappers run once, so that a flaky one is reported as flaky."""
    if product.last_event is None:
        raise product.last_fault or EvaluationError()
    return product.last_event


def _differences(product: RulesWorld, plain: RulesWorld, questions: Collection[Question]) -> Iterator[str]:
    ours, theirs = (_observed(world.rulebook, world.evaluator, world.last_transition) for world in (product, plain))
    for aspect in ours:
        for side, extra in (("engine", ours[aspect] - theirs[aspect]), ("shadow", theirs[aspect] - ours[aspect])):
            yield from (
                f"only the {side} has the {aspect} {text}"
                for text in sorted(fact_id(*fact) for fact in extra)[:_MOST_ROWS]
            )
    for question in questions:
        if question.head == product.head and (
            mismatch := first_mismatch(*(_answer(w, question) for w in (product, plain)))
        ):
            values = f"engine {shown(mismatch.left)}, shadow {shown(mismatch.right)}"
            yield f"query `{question.query}`{mismatch.pointer}: {values}"


def _observed(rulebook: Rulebook, evaluator: Evaluator, transition: Transition) -> dict[str, set[Fact]]:
    return {
        "violation": set(transition.violations),
        "row": {(name, row) for name in rulebook.package.relations for row in evaluator.rows(name)},
        "departure of": {fact for fact, came in transition.changes.items() if not came},
        "contradiction": set(transition.contradictions),
        "effect": {(effect.tool, (effect.head, *effect.row, effect.status)) for effect in evaluator.effects()},
    }


def _answer(world: World, question: Question) -> Json:
    try:
        return world.query(question.query, question.params, caller=question.caller)
    except IsplayError as error:
        return error.reason if isinstance(error, QueryDenied) else "an error"


def between_evaluators(trial: Trial, reference: str, heads: Collection[int]) -> Diagnostic | None:
    # One after the other, since both may want the same database.
    ours = _snapshots(trial, trial.project.world(), heads)
    try:
        theirs = _snapshots(trial, trial.project.python_world(reference), heads)
    except UserCodeError as error:
        return replace(error.diagnostics[0], remedy="Only the shadow fails here. Mend it, or retire it.")
    for head in sorted(heads):
        common = ours[head].keys() & theirs[head].keys()
        if mismatch := first_mismatch(*({key: side[head][key] for key in sorted(common)} for side in (ours, theirs))):
            details = [f"evaluator: {shown(mismatch.left)}", f"shadow:    {shown(mismatch.right)}"]
            cause = f"the evaluator and its shadow disagree at head {head}, in {mismatch.pointer}"
            return trial.timeline.problem(head, cause, "Mend whichever of the two is wrong.", details)
    return None


def _snapshots(trial: Trial, world: World, heads: Collection[int]) -> dict[int, JsonObject]:
    asker, seen = Asker(trial.questions, None, len(trial.timeline.observations)), dict[int, JsonObject]()

    def keep(world: World) -> None:
        if world.head in heads:
            seen[world.head] = world.snapshot()

    replay(world, trial.timeline, [keep, asker])
    for question, answer in asker.answers.items():
        if question.head in seen and not answer.unasked:
            seen[question.head][f"query {question.query} {question.spelling} as {question.caller}"] = answer.as_json()
    return seen
