"""Pointing at differences inside nested values."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pytest_isplay.model.canonical import show
from pytest_isplay.model.values import MISSING, Json, same


class Mismatch(NamedTuple):
    path: tuple[str | int, ...]
    left: Json
    right: Json

    @property
    def pointer(self) -> str:
        return pointer(self.path)


def pointer(path: Iterable[str | int]) -> str:
    return "".join("/" + str(segment).replace("~", "~0").replace("/", "~1") for segment in path)


def shown(value: Json) -> str:
    return "nothing" if value is MISSING else show(value)


def first_mismatch(left: Json, right: Json) -> Mismatch | None:
    if same(left, right):
        return None
    path: list[str | int] = []
    while type(left) is type(right) and isinstance(left, dict | list):
        ours, theirs = (side if isinstance(side, dict) else dict(enumerate(side)) for side in (left, right))
        pairs = ((key, ours.get(key, MISSING), theirs.get(key, MISSING)) for key in {**ours, **theirs})
        key, left, right = next(pair for pair in pairs if not same(pair[1], pair[2]))
        path.append(key)
    return Mismatch(tuple(path), left, right)


def all_mismatches(left: Json, right: Json) -> list[Mismatch]:
    """As deepdiff explains them. It is never the judge: where it sees nothing, we point at the first."""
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
