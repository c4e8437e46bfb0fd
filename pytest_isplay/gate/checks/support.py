"""The evidence behind a query's rows, against what a check states of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import show
from pytest_isplay.model.values import Json, JsonObject, freeze, same
from pytest_isplay.project.query_sidecar import QueryCheck, Support
from pytest_isplay.rules.fact_pattern import parse_fact_pattern

if TYPE_CHECKING:
    from pytest_isplay.world.rulebook import Rulebook

Fault = tuple[str, tuple[str, ...]]
"""A cause, and its details."""

_FACT = re.compile(r"\s*[\w.]+\s*\(.*\)\s*", re.DOTALL)


def supports_of(scenario: Scenario, rulebook: Rulebook, check: QueryCheck, row: JsonObject) -> list[JsonObject]:
    """The `facts`, `counts` and `absent` of each match that gives the row."""
    from pytest_isplay.proofs.support import supports

    question = scenario.question(check)
    params = rulebook.admit(question.query, question.params, question.caller)
    return list(map(asdict, supports(scenario.history, question.query, params, question.head, freeze([*row.values()]))))


def support_faults(
    scenario: Scenario, rulebook: Rulebook, check: QueryCheck, support: Support, rows: list[JsonObject]
) -> Iterator[Fault]:
    row = next((row for row in rows if same(row, support.row)), None)
    if row is None:
        cause = f"`support` is for the row {show(support.row)}, which `{check.query}` doesn't give"
        yield cause, (f"rows: {show(rows)}",)
        return
    facts, absent = _spelt(rulebook, support.facts), _spelt(rulebook, support.absent)
    stated = {"facts": facts, "counts": support.counts, "absent": absent}
    by_match = (tuple(_differences(stated, actual)) for actual in supports_of(scenario, rulebook, check, row))
    if details := min(by_match, key=len):
        yield f"the support of the row {show(row)} differs", details


def _differences(stated: JsonObject, actual: JsonObject) -> Iterator[str]:
    for key, value in stated.items():
        if value is not None and value != actual[key]:
            yield f"{key}: expected {_listed(value)}"
            yield f"{key}: got      {_listed(actual[key])}"


def _listed(items: list[Json]) -> str:
    return ", ".join(map(str, items)) or "none"


def _spelt(rulebook: Rulebook, texts: list[str] | None) -> list[str] | None:
    """Spell and order facts as evidence does, so that layout doesn't matter and a typo is an error."""
    if texts is None:
        return None
    return sorted(
        {str(parse_fact_pattern(text, rulebook.package)) if _FACT.fullmatch(text) else text for text in texts}
    )
