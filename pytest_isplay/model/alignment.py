"""Lining two lists up, so that one insertion is one difference."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import zip_longest
from operator import itemgetter

from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import Json, same

_FEW = 32
"""As a hint, it keeps rapidfuzz linear while there are few edits."""
_LONGEST_RUN = 32
"""Of edits that are paired anew, which takes quadratic time."""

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


def by_likeness(before: list[Json], after: list[Json], edits: Iterable[Pairing]) -> Iterator[Pairing]:
    """Pair the objects in each short run of edits anew, so that a changed row meets itself and not a new neighbour."""
    run: list[Pairing] = []
    for edit in edits:
        if run and edit[1:] != _behind(run[-1]):
            yield from _paired_anew(before, after, run)
            run = []
        run.append(edit)
    yield from _paired_anew(before, after, run)


def _behind(edit: Pairing) -> tuple[int, int]:
    tag, old, new = edit
    return old if tag == "insert" else old + 1, new if tag == "delete" else new + 1


def _paired_anew(before: list[Json], after: list[Json], run: list[Pairing]) -> Sequence[Pairing]:
    tags = {tag for tag, _, _ in run}
    if len(tags) < 2 or len(run) > _LONGEST_RUN:
        return run
    old_end, new_end = _behind(run[-1])

    @cache
    def best(old: int, new: int) -> tuple[int, tuple[Pairing, ...]]:
        """Give the edits from here on that keep the most members, and that number."""
        steps = [("replace", old, new)] if old < old_end and new < new_end else []
        steps += [("delete", old, new)] if old < old_end else []
        steps += [("insert", old, new)] if new < new_end else []
        choices = []
        for step in steps:
            kept, rest = best(*_behind(step))
            choices.append((kept + _likeness(before[old], after[new]) if step[0] == "replace" else kept, (step, *rest)))
        return max(choices, key=itemgetter(0), default=(0, ()))

    kept, edits = best(*run[0][1:])
    had = sum(_likeness(before[old], after[new]) for tag, old, new in run if tag == "replace")
    return edits if kept > had else run


def _likeness(left: Json, right: Json) -> int:
    """Count the members that two objects share, and one for being paired at all."""
    if type(left) is not dict or type(right) is not dict:
        return 1
    return 1 + sum(same(left[key], right[key]) for key in left.keys() & right.keys())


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
