"""The timeline's line behind a change and, with rules, the reason."""

from contextlib import suppress

from pytest_isplay.compare.groups import Change
from pytest_isplay.corpus.review.sheets import Example
from pytest_isplay.gate.checks.expectation import differences_of, fact_of, lister
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.pointers import segments
from pytest_isplay.model.values import MISSING, FieldPath, Json, JsonObject, follow, same
from pytest_isplay.project.fixtures import File
from pytest_isplay.proofs.explain.explanations import first_head, short_explanation
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.python_world import PythonWorld

_MOST_WATCHED = 2000
"""Observations. Reading a growing state at every head takes quadratic time."""


def examples(scenario: Scenario, file: File, expected: JsonObject, changes: list[Change]) -> dict[str, Example]:
    heads = {change.digest: change.head or 0 for change in changes}
    reasons: dict[str, list[str]] = {}
    if scenario.project.rulebook is None:
        heads |= _last_touched(scenario, [change for change in changes if change.head is None])
    else:
        rows = lister(scenario, file)
        rows.changes(expected, scenario.snapshot, differences_of(scenario, expected, scenario.snapshot))
        for digest in heads.keys() & rows.sources.keys():
            fact = fact_of(scenario, *rows.sources[digest])
            reasons[digest] = short_explanation(scenario.history, *fact) if isinstance(fact, tuple) else fact
            heads[digest] = heads[digest] or (first_head(scenario.history, *fact) if isinstance(fact, tuple) else 0)
    return {digest: _example(scenario, head, reasons.get(digest, [])) for digest, head in heads.items()}


def _example(scenario: Scenario, head: int, reason: list[str]) -> Example:
    timeline, mask = scenario.timeline, scenario.redactor.mask_text
    head = head if 0 < head <= len(timeline.observations) else 0
    where = timeline.where(head)
    return Example(mask(where.file), where.line, mask(timeline.text_at(head)), list(map(mask, reason)))


def _last_touched(scenario: Scenario, changes: list[Change]) -> dict[str, int]:
    """The head that gave each place of the state its final value or, if it has none, gave its parent that."""
    places: dict[str, FieldPath] = {}
    for change in changes:
        if (path := segments(change.pointer))[:1] == ("state",):
            places[change.digest] = path[1:-1] if change.verb == "removed" else path[1:]
    heads: dict[str, int] = {}
    values: dict[str, Json] = {}

    def watch(world: World, _: Step | None) -> None:
        assert isinstance(world, PythonWorld)
        state = world.state()
        for digest, path in places.items():
            if not same(value := follow(state, path), values.get(digest, MISSING)):
                heads[digest], values[digest] = world.head, value

    if places and len(scenario.timeline.observations) <= _MOST_WATCHED:
        with suppress(IsplayError):  # A state that can't be read midway leaves the example without its line.
            scenario.replay([watch])
            return heads
    return {}
