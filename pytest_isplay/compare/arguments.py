"""How two calls' arguments differ, with lists lined up around what was inserted or removed."""

from itertools import islice
from typing import Final

from pytest_isplay.compare.values import Mismatch, aligned_mismatches
from pytest_isplay.model.canonical import canonical, hex_digest, show
from pytest_isplay.model.pointers import in_context
from pytest_isplay.model.values import MISSING, Json

_MOST_DIFFERENCES: Final = 3
_LONGEST_INLINE: Final = 200


def difference_in_words(theirs: Json, ours: Json) -> str:
    """Say how two values differ. Long values get a line each, so that a terminal can show where the two part."""
    found = list(islice(aligned_mismatches(Mismatch((), theirs, ours)), _MOST_DIFFERENCES + 1))
    told = [*map(_told, found[:_MOST_DIFFERENCES]), *("and more" for _ in found[_MOST_DIFFERENCES:])]
    return ("\n" if sum(map(len, told)) > _LONGEST_INLINE else "; ").join(told)


def edit_digest(theirs: Json, ours: Json) -> str:
    """Return a digest that is equal for the same edit, wherever in a list or a text it was made."""
    edits = {
        canonical([[key for key in path if type(key) is str], _core(left, right)])
        for path, left, right in aligned_mismatches(Mismatch((), theirs, ours))
    }
    return hex_digest(sorted(edits))


def _core(left: Json, right: Json) -> list[Json]:
    if type(left) is type(right) is str:
        from rapidfuzz.distance import Postfix, Prefix

        start = Prefix.similarity(left, right)
        end = Postfix.similarity(left[start:], right[start:])
        return [side[start : len(side) - end] for side in (left, right)]
    return [[] if side is MISSING else [side] for side in (left, right)]


def _told(mismatch: Mismatch) -> str:
    if MISSING in (mismatch.left, mismatch.right):
        owner, value = ("it", mismatch.left) if mismatch.right is MISSING else ("the call", mismatch.right)
        return f"only {owner} has {show(in_context(mismatch.path, value))}"
    old, new = (show(in_context(mismatch.path, side)) for side in (mismatch.left, mismatch.right))
    if len(old) + len(new) > _LONGEST_INLINE:
        return f"a long value differs\n  it has:       {old}\n  the call has: {new}"
    return f"it has {old}, and the call has {new}"
