"""Rows with the stretches of a timeline for which they held, and indexes over them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter, itemgetter
from typing import Final, TypeAlias

import msgspec

from pytest_isplay.model.values import Row

Moment: TypeAlias = float
"""A head, as an `int`, or the tentative world of a rejected head, which lies half a step before that head."""

FOREVER: Final = math.inf
_FAN = 16
_START = attrgetter("start")


def tentative(head: int) -> Moment:
    return head - 0.5


def head_of(moment: Moment) -> int:
    return math.ceil(moment)


class Lifetime(msgspec.Struct, eq=False, gc=False):
    """One stay of a row, or of an atom's fields: from `start` until just before `end`."""

    row: Row
    start: Moment
    end: Moment = FOREVER
    atom: int = 0
    """An atom's position among those of its observation."""
    gaps: set[Moment] | None = None
    """The tentative worlds from which it had gone."""

    def covers(self, moment: Moment) -> bool:
        return self.start <= moment < self.end and not (self.gaps and moment in self.gaps)


class Index:
    """Lifetimes by their values at some positions. Each bucket is in order of `start`."""

    def __init__(self, lifetimes: list[Lifetime], positions: tuple[int, ...]) -> None:
        self.buckets: dict[Row, list[Lifetime]] = {}
        whole = bool(lifetimes) and len(positions) == len(lifetimes[0].row)
        key_of = _picker(positions)
        for lifetime in lifetimes:
            row = lifetime.row
            alone = [lifetime]
            bucket = self.buckets.setdefault(row if whole else key_of(row), alone)
            if bucket is not alone:
                bucket.append(lifetime)
        self.spread = len(lifetimes) / (len(self.buckets) or 1)
        self._crowds: dict[Row, _Crowd] = {}

    def at(self, key: Row, moment: Moment) -> Iterable[Lifetime]:
        bucket = self.buckets.get(key, ())
        if len(bucket) == 1:
            return bucket if bucket[0].covers(moment) else ()
        if len(bucket) <= _FAN:
            return [lifetime for lifetime in bucket if lifetime.covers(moment)]
        return self._crowd(key).at(moment)

    def changed(self, key: Row, after: Moment, until: Moment) -> list[Lifetime]:
        """Those that started or ended after one moment, up to another."""
        if key not in self.buckets:
            return []
        crowd = self._crowd(key)
        return crowd.changers[bisect_right(crowd.changes, after) : bisect_right(crowd.changes, until)]

    def _crowd(self, key: Row) -> "_Crowd":
        if key not in self._crowds:
            self._crowds[key] = _Crowd(self.buckets[key])
        return self._crowds[key]


def _picker(positions: tuple[int, ...]) -> Callable[[Row], Row]:
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


class _Crowd:
    """A large bucket. A tree of latest ends leads to what holds at a moment, past all that has left."""

    def __init__(self, bucket: list[Lifetime]) -> None:
        self._bucket = bucket
        self._ends = [[lifetime.end for lifetime in bucket]]
        while len(ends := self._ends[-1]) > 1:
            self._ends.append([max(ends[at : at + _FAN]) for at in range(0, len(ends), _FAN)])
        turns = [(turn, one) for one in bucket for turn in (one.start, one.end) if turn != FOREVER]
        turns.sort(key=lambda pair: pair[0])
        self.changes, self.changers = [turn for turn, _ in turns], [one for _, one in turns]

    def at(self, moment: Moment) -> Iterator[Lifetime]:
        waiting = [(len(self._ends) - 1, 0)]
        while waiting:
            level, at = waiting.pop()
            if self._bucket[at * _FAN**level].start > moment:
                return
            if level <= 1:
                yield from [one for one in self._bucket[at * _FAN : (at + 1) * _FAN] if one.covers(moment)]
            else:
                ends = self._ends[level - 1]
                below = range(at * _FAN, min((at + 1) * _FAN, len(ends)))
                waiting += [(level - 1, child) for child in reversed(below) if ends[child] > moment]


class Lifetimes:
    def __init__(self, lifetimes: list[Lifetime]) -> None:
        self.lifetimes = lifetimes
        """In order of `start`, and then in canonical order."""
        self._indexes: dict[tuple[int, ...], Index] = {}

    def index(self, positions: tuple[int, ...]) -> Index:
        if positions not in self._indexes:
            self._indexes[positions] = Index(self.lifetimes, positions)
        return self._indexes[positions]

    def started(self, moment: Moment) -> list[Lifetime]:
        first = bisect_left(self.lifetimes, moment, key=_START)
        return self.lifetimes[first : bisect_right(self.lifetimes, moment, first, key=_START)]
