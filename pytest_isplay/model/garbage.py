"""Keeping the cycle collector out of the way of bulk work."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM = 50_000
_has_spared = False
_waking_threshold = 0


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, while making many objects that all stay in use.

    Searching them for garbage would double the time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def rest_collector() -> None:
    """Keep the collector from running until it is woken. Unlike a pause, this leaves `gc.disable` to users' code."""
    global _waking_threshold
    _waking_threshold = _waking_threshold or gc.get_threshold()[0]
    gc.set_threshold(0)


def wake_collector() -> None:
    """End the rest, unless someone has set a threshold of their own meanwhile."""
    global _waking_threshold
    gc.set_threshold(gc.get_threshold()[0] or _waking_threshold)
    _waking_threshold = 0


@contextmanager
def collector_spared() -> Iterator[None]:
    """Have the collector pass over what exists now, run seldom in the block, and then pass over what is left of that.

    It lasts until the process exits, so only the first block in a process does it. Later ones would pile up garbage.
    """
    global _has_spared
    if _has_spared:
        yield
        return
    atexit.register(_leave_to_the_last_collection)
    gc.freeze()
    wake_collector()
    _has_spared, thresholds = True, gc.get_threshold()
    gc.set_threshold(max(thresholds[0], _SELDOM) if thresholds[0] else 0)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.collect()
        gc.freeze()


def _leave_to_the_last_collection() -> None:
    """Have finalizers run at the exit. Python always collects as it drops its modules, so spare the pass before."""
    gc.unfreeze()
    gc.disable()
