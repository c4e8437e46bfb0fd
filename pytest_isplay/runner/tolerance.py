"""Comparing outputs whose floats may differ by the project's `tolerance`."""

import math
from contextlib import suppress
from typing import NamedTuple

from pytest_isplay.model.values import MISSING, Json, same
from pytest_isplay.world.steps import Rebuilt


class StepDifference(NamedTuple):
    """The first head at which two replays' states differ, and those states."""

    head: int
    expected: Json
    actual: Json


def tolerated(expected: Json, actual: Json, tolerance: float) -> Json:
    """`actual`, but with what `expected` has wherever that is close enough. So an exact comparison can follow."""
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
    """Raises ValueError unless both are the `steps` of an output."""
    old, new = Rebuilt(expected), Rebuilt(actual)
    for head in sorted(old.edits.keys() | new.edits.keys()):
        left, right = (side.advance(head).get("state", MISSING) for side in (old, new))
        if same(old.edits.get(head), new.edits.get(head)):
            continue
        if not same(left, right := tolerated(left, right, tolerance)):
            return StepDifference(head, left, right)
    return None
