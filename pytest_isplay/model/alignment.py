"""Lining two lists up, so that one insertion is one difference."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import zip_longest

from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import Json, same

_FEW = 32
"""As a hint, it keeps rapidfuzz linear while there are few edits."""

Pairing = tuple[str, int, int]
"""`replace`, `insert` or `delete`, with a position in each list."""


def lined_up(before: list[Json], after: list[Json], most: int | None = None) -> Iterator[Pairing]:
    """Yield the edits between two lists of values. See `edits_between`."""
    start, end, shorter = 0, 0, min(len(before), len(after))
    while start < shorter and same(before[start], after[start]):
        start += 1
    while start + end < shorter and same(before[-1 - end], after[-1 - end]):
        end += 1
    old, new = (map(canonical, side[start : len(side) - end]) for side in (before, after))
    for tag, source, target in edits_between(old, new, most):
        yield tag, start + source, start + target


def edits_between(before: Iterable[Hashable], after: Iterable[Hashable], most: int | None = None) -> Iterator[Pairing]:
    """Yield a shortest edit script, in time that is their length times their distance.

    Lists more than `most` edits apart are paired by position.
    """
    old, new = _numbered(before, after)
    if set(old).isdisjoint(new) and most is None:  # As rapidfuzz pairs them, which is slow to import.
        extra = max(len(new) - len(old), 0)
        yield from (("insert", 0, at) for at in range(extra))
        for at in range(len(old)):
            yield ("replace", at, extra + at) if at < len(new) else ("delete", at, len(new))
        return
    if most is None or edit_distance(old, new, most) <= most:
        from rapidfuzz.distance import Levenshtein

        yield from ((edit.tag, edit.src_pos, edit.dest_pos) for edit in Levenshtein.editops(old, new, score_hint=_FEW))
        return
    for at, (left, right) in enumerate(zip_longest(old, new)):
        if left != right:
            tag = "insert" if left is None else "delete" if right is None else "replace"
            yield tag, min(at, len(old)), min(at, len(new))


def edit_distance(before: Iterable[Hashable], after: Iterable[Hashable], most: int | None = None) -> int:
    """Count those edits, as far as one past `most`."""
    old, new = _numbered(before, after)
    if old == new:
        return 0
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.distance(old, new, score_cutoff=most, score_hint=_FEW)


def _numbered(*sequences: Iterable[Hashable]) -> list[list[int]]:
    """Give equal items equal numbers, since rapidfuzz would compare other items by their hashes alone."""
    numbers: dict[Hashable, int] = {}
    return [[numbers.setdefault(item, len(numbers)) for item in sequence] for sequence in sequences]
