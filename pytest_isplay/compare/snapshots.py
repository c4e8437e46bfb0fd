"""What differs between two snapshots, by rows. The order of rows doesn't matter."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from pytest_isplay.compare.values import Mismatch
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import MISSING, Json, JsonObject, same
from pytest_isplay.world.steps import Rebuilt, thinned

if TYPE_CHECKING:
    from pytest_isplay.rules.tree import Relation


class StepDifference(NamedTuple):
    """The first head at which two replays' states differ, and those states."""

    head: int
    expected: Json
    actual: Json


def tolerated(expected: Json, actual: Json, tolerance: float) -> Json:
    """Return `actual`, with what `expected` has wherever that is close enough, so an exact comparison can follow."""
    if not tolerance or same(expected, actual):
        return actual
    kinds = {type(expected), type(actual)}
    if kinds == {dict}:
        result = {key: tolerated(expected.get(key, MISSING), item, tolerance) for key, item in actual.items()}
        if {"steps", "state", "observations"} <= actual.keys():  # Noise can add an edit, or take one away.
            with suppress(ValueError):
                if first_differing_step(expected.get("steps"), actual["steps"], tolerance) is None:
                    result["steps"] = expected["steps"]
        return result
    if kinds == {list}:
        return [
            *(tolerated(*pair, tolerance) for pair in zip(expected, actual, strict=False)),
            *actual[len(expected) :],
        ]
    with suppress(OverflowError):
        if kinds in ({float}, {float, int}) and math.isclose(expected, actual, rel_tol=tolerance):
            return expected
    return actual


def first_differing_step(expected: Json, actual: Json, tolerance: float) -> StepDifference | None:
    """Find the first head at which the states differ. Raises ValueError unless both are the `steps` of an output."""
    old, new = Rebuilt(expected), Rebuilt(actual)
    for head in sorted(old.edits.keys() | new.edits.keys()):
        left, right = (side.advance(head).get("state", MISSING) for side in (old, new))
        if same(old.edits.get(head), new.edits.get(head)):
            continue
        if not same(left, right := tolerated(left, right, tolerance)):
            return StepDifference(head, left, right)
    return None


def in_the_state(expected: Json, actual: Json, tolerance: float = 0) -> Mismatch | None:
    """Return the states at the first head at which two lists of steps differ, which settings can point into."""
    with suppress(ValueError):
        if step := first_differing_step(expected, actual, tolerance):
            return Mismatch(("state",), step.expected, step.actual)
    return None


_HISTORY = ("atoms", "retracted", "effects", "contradictions", "violations", "outputs")
_CONTENT = ("row", "fields", "status", "value")


class RowDifference(msgspec.Struct):
    section: str
    relation: str = ""
    missing: list[Json] = []
    unexpected: list[Json] = []
    changed: list[tuple[Json, Json]] = []


class ValueDifference(msgspec.Struct):
    """A difference in a part that isn't rows, such as `state`. An absent side is MISSING."""

    section: str
    expected: Json
    actual: Json


Difference = RowDifference | ValueDifference | StepDifference


def comparable(expected: JsonObject, actual: JsonObject, *, needs_steps: bool = False) -> tuple[JsonObject, JsonObject]:
    """Return what is to be compared of an expected file and of an output, or of each of a branch's variants.

    That leaves out how they were made, and the steps that the file doesn't have.
    """
    old, new = ({key: side[key] for key in side if key not in ("ids", "thinned_after")} for side in (expected, actual))
    if "steps" not in old and not needs_steps:
        new.pop("steps", None)
    elif "steps" in new and expected.get("thinned_after") != actual.get("thinned_after"):
        with suppress(ValueError, LookupError, TypeError):
            after = min(side["thinned_after"] for side in (expected, actual) if "thinned_after" in side)
            old["steps"], new["steps"] = (thinned(side["steps"], after, side["observations"]) for side in (old, new))
    if type(old.get("variants")) is dict and "variants" in new:
        old["variants"], new["variants"] = dict(old["variants"]), dict(new["variants"])
        for name, variant in list(old["variants"].items()):
            if type(variant) is dict and name in new["variants"]:
                pair = comparable(variant, new["variants"][name], needs_steps=needs_steps)
                old["variants"][name], new["variants"][name] = pair
    return old, new


def differences(
    expected: JsonObject, actual: JsonObject, relations: Mapping[str, Relation], tolerance: float = 0
) -> list[Difference]:
    if same(expected, actual):
        return []
    if "steps" not in expected and "steps" not in actual:
        return list(_differences(expected, tolerated(expected, actual, tolerance), relations))
    rest = ({key: value for key, value in side.items() if key != "steps"} for side in (expected, actual))
    steps = _step_difference(expected.get("steps", MISSING), actual.get("steps", MISSING), tolerance)
    return [*filter(None, [steps]), *differences(next(rest), next(rest), relations, tolerance)]


def _step_difference(expected: Json, actual: Json, tolerance: float) -> Difference | None:
    try:
        return first_differing_step(expected, actual, tolerance)
    except ValueError:
        return ValueDifference("steps", expected, actual)


def _differences(expected: JsonObject, actual: JsonObject, relations: Mapping[str, Relation]) -> Iterator[Difference]:
    for section in dict.fromkeys([*actual, *expected]):
        old, new = expected.get(section, MISSING), actual.get(section, MISSING)
        if section == "facts" and _are_relations(old) and _are_relations(new):
            for name in sorted(old.keys() | new.keys()):
                identity = _key_columns(relations.get(name))
                yield from row_differences(section, name, old.get(name, []), new.get(name, []), identity)
        elif section in _HISTORY and _are_rows(old) and _are_rows(new):
            identity = [key for key in (old or new or [{}])[0] if key not in _CONTENT]
            yield from row_differences(section, "", old, new, identity)
        elif not same(old, new):
            yield ValueDifference(section, old, new)


def _are_rows(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _are_relations(value: Json) -> bool:
    return isinstance(value, dict) and all(map(_are_rows, value.values()))


def _key_columns(relation: Relation | None) -> list[str] | None:
    """The columns by which a missing and an unexpected row count as one changed row."""
    return None if relation is None or relation.key is None else [relation.columns[at].name for at in relation.key]


def row_differences(
    section: str, relation: str, expected: list[Json], actual: list[Json], identity: Sequence[str] | None = None
) -> Iterator[RowDifference]:
    """Yield one difference between two lists of rows, or none if they hold the same rows."""
    if same(expected, actual):
        return
    missing, unexpected = _without(expected, actual), _without(actual, expected)
    if not (missing or unexpected):
        return
    if identity is None:  # With no key, the first column usually says what a row is about.
        identity = list((unexpected or missing)[0])[:1]
    old, new = _alone(missing, identity), _alone(unexpected, identity)
    changed = [(old[key], new[key]) for key in old if key in new]
    paired = {id(row) for pair in changed for row in pair}
    missing, unexpected = ([row for row in rows if id(row) not in paired] for rows in (missing, unexpected))
    yield RowDifference(section, relation, missing, unexpected, changed)


def _without(rows: list[Json], others: list[Json]) -> list[Json]:
    spare, left = Counter(map(canonical, others)), []
    for row in rows:
        spare[text := canonical(row)] -= 1
        if spare[text] < 0:
            left.append(row)
    return left


def _alone(rows: list[JsonObject], identity: Sequence[str]) -> dict[str, JsonObject]:
    keys = [canonical([row.get(column) for column in identity]) for row in rows]
    counts = Counter(keys)
    return {key: row for key, row in zip(keys, rows, strict=True) if counts[key] == 1}
