"""Pointing at differences inside nested values."""

from collections.abc import Iterator
from typing import NamedTuple

from pytest_isplay.model.alignment import by_likeness, lined_up
from pytest_isplay.model.canonical import show
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import MISSING, Json, same

_MOST_EDITS = 5000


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
    """Yield each place that differs, with lists compared by position."""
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
        for tag, old, new in by_likeness(left, right, lined_up(left, right, _MOST_EDITS)):
            sides = MISSING if tag == "insert" else left[old], MISSING if tag == "delete" else right[new]
            yield from aligned_mismatches(Mismatch((*path, old if tag == "delete" else new), *sides))
    else:
        yield whole
