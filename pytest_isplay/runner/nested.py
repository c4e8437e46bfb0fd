"""Pointing at differences inside nested values."""

from collections.abc import Iterator
from typing import NamedTuple

from pytest_isplay.model.canonical import show
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import MISSING, Json, same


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
    """Each place that differs. Equal parts are passed over whole, which deepdiff would walk: too slow when large."""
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


def explained_mismatches(left: Json, right: Json) -> list[Mismatch]:
    """As deepdiff explains them, lining lists up around an insertion.

    It is never the judge: where it sees nothing, we point at the first difference.
    """
    found = sorted(_deepdiff(left, right), key=lambda mismatch: [(isinstance(s, str), s) for s in mismatch.path])
    return found or list(filter(None, [first_mismatch(left, right)]))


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
