"""The one shrinker, and the excerpts of timelines that it is tried on."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pytest_isplay.project.timeline import Timeline

Item = TypeVar("Item")


def shrink(items: Sequence[Item], reproduces: Callable[[list[Item]], bool]) -> list[Item]:
    """Return some of the items, in order, that still reproduce, and of which no single one can go.

    The whole list must reproduce. It drops ever smaller runs, so k items that matter among n take about 2k log n tries.
    """
    kept, size = list(items), len(items)
    while kept:
        size, before = (min(size, len(kept)) + 1) // 2, len(kept)
        end = before
        while end > 0:  # From the back, since a later line more often needs an earlier one than the reverse.
            start = max(end - size, 0)
            if reproduces(rest := kept[:start] + kept[end:]):
                kept = rest
            end = start
        if size == 1 and len(kept) == before:  # Under `not`, dropping one item can free another that was tried.
            break
    return kept


def excerpt(timeline: Timeline, heads: Iterable[int]) -> Timeline:
    """Those observations, in that order. Each still knows its line."""
    taken = timeline.emptied()
    for head in heads:
        taken.take(timeline, head)
    return taken
