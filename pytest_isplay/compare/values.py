"""Pointing at differences inside nested values."""

from collections.abc import Iterator
from typing import NamedTuple

from pytest_isplay.model.alignment import lined_up
from pytest_isplay.model.canonical import show
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import MISSING, Json, same

_MOST_EDITS = 5000
_MOST_FOR_DEEPDIFF = 200
"""Values. It takes quadratic time or worse on a list that repeats itself."""


class Mismatch(NamedTuple):
    path: tuple[str | int, ...]
    left: Json
    right: Json

    @property
    def pointer(self) -> str:
        return pointer(self.path)


def shown(value: Json) -> str:
    return "nothing" if value is MISSING else show(value)


def mismatches(whole: Mismatch) -> Iterator[Mismatch]:
    """Yield each place that differs.

    Equal parts are passed over whole, which deepdiff would walk: too slow when large.
    """
    path, left, right = whole
    if same(left, right):
        return
    if type(left) is not type(right) or not isinstance(left, dict | list):
        yield whole
        return
    old, new = (side if isinstance(side, dict) else dict(enumerate(side)) for side in (left, right))
    for key in sorted({*old, *new}):
        yield from mismatches(Mismatch((*path, key), old.get(key, MISSING), new.get(key, MISSING)))


def first_mismatch(left: Json, right: Json) -> Mismatch | None:
    return next(mismatches(Mismatch((), left, right)), None)


def aligned_mismatches(whole: Mismatch) -> Iterator[Mismatch]:
    """Yield each place that differs, with lists lined up. A position is that on the right, unless the item is gone."""
    path, left, right = whole
    if same(left, right):
        return
    if type(left) is dict and type(right) is dict:
        for key in sorted({*left, *right}):
            yield from aligned_mismatches(Mismatch((*path, key), left.get(key, MISSING), right.get(key, MISSING)))
    elif type(left) is list and type(right) is list:
        for tag, old, new in lined_up(left, right, _MOST_EDITS):
            sides = MISSING if tag == "insert" else left[old], MISSING if tag == "delete" else right[new]
            yield from aligned_mismatches(Mismatch((*path, old if tag == "delete" else new), *sides))
    else:
        yield whole


def explained_mismatches(left: Json, right: Json) -> list[Mismatch]:
    """List the places that differ, as deepdiff explains them if the values are small.

    deepdiff is never the judge: where it sees nothing, we look.
    """
    found = _deepdiff(left, right) if _is_small([left, right]) else ()
    in_order = sorted(found, key=lambda mismatch: [(isinstance(s, str), s) for s in mismatch.path])
    return in_order or list(aligned_mismatches(Mismatch((), left, right)))


def _is_small(values: list[Json]) -> bool:
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > _MOST_FOR_DEEPDIFF:
            return False
    return True


def _deepdiff(left: Json, right: Json) -> Iterator[Mismatch]:
    if left is MISSING or right is MISSING:
        return
    from deepdiff.diff import DeepDiff
    from deepdiff.helper import notpresent

    report = DeepDiff(left, right, view="tree", ignore_private_variables=False, threshold_to_diff_deeper=0)
    for changes in report.values():
        for change in changes:
            old, new = (MISSING if side is notpresent else side for side in (change.t1, change.t2))
            yield Mismatch(tuple(change.path(output_format="list")), old, new)
