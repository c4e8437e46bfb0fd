"""The clock and the dice of a run that must repeat exactly. A live run and its replays get the same."""

import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from types import FrameType
from typing import Any

from pytest_isplay.sandbox.clock import running_from
from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.sandbox.scope import current_guard, own_scope
from pytest_isplay.sandbox.user_code import owner_of


@contextmanager
def steady(at: datetime, seed: int) -> Iterator[None]:
    """Seed `random`, and stop the clock. Only the user's own sleeps move it on, so that a wait for a deadline ends."""
    state = random.getstate()
    with running_from(at, ticks=False) as shift:
        sleeps = Patch("time", "sleep", partial(_sleep, shift)), Patch("asyncio", "sleep", partial(_async_sleep, shift))
        random.seed(seed)
        try:
            with Patches(*sleeps):
                yield
        finally:
            random.setstate(state)


def _sleep(shift: Callable[[float], None], plain: Callable[[float], None]) -> Callable[[float], None]:
    def sleep(seconds: float, /) -> None:
        plain(seconds)
        if _is_repeated(sys._getframe(1)):
            shift(float(seconds))

    return sleep


def _async_sleep(shift: Callable[[float], None], plain: Callable[..., Any]) -> Callable[..., Any]:
    async def sleep(delay: float, result: Any = None) -> Any:
        counts = delay > 0 and _is_repeated(sys._getframe(1))
        await plain(delay)
        if counts:
            shift(float(delay))
        return result

    return sleep


def _is_repeated(caller: FrameType) -> bool:
    """Whether a replay sleeps here too. It doesn't in a library's retries, a live call or a mock server's thread."""
    is_of_the_run = own_scope.get() or threading.current_thread() is threading.main_thread()
    return bool(is_of_the_run and current_guard()) and owner_of(caller.f_code.co_filename) == "user"
