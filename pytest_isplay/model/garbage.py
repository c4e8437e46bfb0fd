"""Keeping the cycle collector out of the way of bulk work."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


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


@cache
def spare_what_exists() -> None:
    """Have the collector pass over every object there is, until the process exits. Only the first call does anything.

    A second would keep all that an earlier run in this process has left.
    """
    gc.freeze()
    atexit.register(gc.unfreeze)  # Finalizers still run.
