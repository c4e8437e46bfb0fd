"""Lining two lists up, so that one insertion is one difference."""

from collections.abc import Iterator
from itertools import zip_longest

from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import Json, same

Pairing = tuple[str, int, int]
"""`replace`, `insert` or `delete`, with a position in each list."""


def lined_up(before: list[Json], after: list[Json], most: int | None = None) -> Iterator[Pairing]:
    """It takes their length times their distance. Lists more than `most` edits apart are paired by position."""
    from rapidfuzz.distance import Levenshtein

    start, end, shorter = 0, 0, min(len(before), len(after))
    while start < shorter and same(before[start], after[start]):
        start += 1
    while start + end < shorter and same(before[-1 - end], after[-1 - end]):
        end += 1
    numbers: dict[str, int] = {}
    old, new = (
        [numbers.setdefault(canonical(item), len(numbers)) for item in side[start : len(side) - end]]
        for side in (before, after)
    )
    if most is None or Levenshtein.distance(old, new, score_cutoff=most) <= most:
        for edit in Levenshtein.editops(old, new, score_hint=32):
            yield edit.tag, start + edit.src_pos, start + edit.dest_pos
        return
    for at, (left, right) in enumerate(zip_longest(old, new)):
        if left != right:
            tag = "insert" if left is None else "delete" if right is None else "replace"
            yield tag, start + min(at, len(old)), start + min(at, len(new))
