"""Finding, among changes at one place, the few that go another way than the rest."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from statistics import median
from typing import NamedTuple

Sides = tuple[str | None, str | None]
"""A value before and after, as it is shown. An absent one is None."""

_FEWEST = 5
_MOST = 0.8
"""The share of the changes that make a rule."""
_ROUNDING = Decimal("0.005")
_NUMBER = re.compile(r'"?(-?\d{1,40}(?:\.\d{1,40})?(?:e[-+]?\d{1,3})?)"?')
_EMPTY = ('""', "[]", "{}")


class _Move(NamedTuple):
    before: Decimal
    after: Decimal


def outliers(changes: Sequence[Sides]) -> set[int]:
    """Return the positions of the changes that break a rule which most of them keep."""
    if len(changes) < _FEWEST:
        return set()
    odd = _breaking([_turn(*sides) for sides in changes])
    moves = {at: move for at, sides in enumerate(changes) if (move := _move(*sides))}
    if len(moves) >= _MOST * len(changes):
        return odd | {list(moves)[at] for at in _odd_moves(list(moves.values()))}
    if all(before and after for before, after in changes):
        edits = [_edit(before or "", after or "") for before, after in changes]
        if _rule(edits) is not None:
            return odd | _breaking(edits)
        return odd | _breaking([_form(before or "") == _form(after or "") for before, after in changes])
    return odd


def _rule(traits: Sequence[Hashable]) -> tuple[Hashable] | None:
    usual, count = Counter(traits).most_common(1)[0]
    return (usual,) if count >= _MOST * len(traits) else None


def _breaking(traits: Sequence[Hashable]) -> set[int]:
    rule = _rule(traits)
    return {at for at, trait in enumerate(traits) if rule and trait != rule[0]}


def _turn(before: str | None, after: str | None) -> str:
    """Say whether the value has just turned negative, zero or empty."""
    return _sort(after) if _sort(after) != _sort(before) else ""


def _sort(shown: str | None) -> str:
    if shown is None or (number := _NUMBER.fullmatch(shown)) is None:
        return "empty" if shown in _EMPTY else ""
    value = Decimal(number[1])
    return "negative" if value < 0 else "" if value else "zero"


def _move(before: str | None, after: str | None) -> _Move | None:
    old, new = (side and _quantity(side) for side in (before, after))
    return _Move(old, new) if isinstance(old, Decimal) and isinstance(new, Decimal) else None


def _quantity(shown: str) -> Decimal | None:
    """Read a number, one that is written as text, or a time."""
    if number := _NUMBER.fullmatch(shown):
        return Decimal(number[1])
    with suppress(ValueError):
        moment = datetime.fromisoformat(shown.strip('"'))
        return Decimal(repr(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))
    return None


def _odd_moves(moves: list[_Move]) -> set[int]:
    """Try the same step, then the same factor. Failing those, go by direction and size."""
    step = median(after - before for before, after in moves)
    factor = median([after / before for before, after in moves if before] or [Decimal(1)])
    unit = Decimal(10) ** min(0, *(int(after.as_tuple().exponent) for _, after in moves))
    rules: list[Callable[[_Move], bool]] = [
        lambda move: math.isclose(move.after - move.before, step, rel_tol=1e-9),
        lambda move: abs(move.after - move.before * factor) <= unit + abs(move.after - move.before) * _ROUNDING,
    ]
    fewest = min(({at for at, move in enumerate(moves) if not keeps(move)} for keeps in rules), key=len)
    if len(moves) - len(fewest) >= _MOST * len(moves):
        return fewest
    usual = median(abs(after - before) for before, after in moves)
    is_far = [abs(after - before) > 10 * usual for before, after in moves]
    return _breaking([after > before for before, after in moves]) | _breaking(is_far)


def _edit(before: str, after: str) -> tuple[str, str]:
    """Return what was taken out of a text and what was put in, word by word."""
    old, new = (re.findall(r"\w+|\W", side) for side in (before, after))
    for _ in ("start", "end"):
        common = len(os.path.commonprefix([old, new]))  # noqa: RUF071 - not paths
        old, new = old[common:][::-1], new[common:][::-1]
    return "".join(old), "".join(new)


def _form(text: str) -> str:
    return re.sub(r"\w+", "a", text)
