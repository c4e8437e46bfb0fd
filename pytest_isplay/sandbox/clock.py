"""The clocks of a replay: standing at a timeline's time, running on from a recording's, or shifted by the gate."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from types import BuiltinFunctionType
from typing import Any
from zoneinfo import ZoneInfo

_standing: list["standing_at"] = []


class standing_at:  # noqa: N801 - it reads as the other clocks do
    """Stops the clock, whatever is frozen already. The monotonic clock goes on, so timeouts still end.

    The zone is UTC, or the one that Django has set. Code that goes on reading the time for `patience` seconds is
    waiting for it to pass, and is stopped.
    """

    def __init__(self, moment: datetime, patience: float | None = None) -> None:
        self._moment, self.patience = moment, patience
        self._waited, self._last_read = 0.0, time.monotonic()

    def __enter__(self) -> None:
        if getattr(sys.modules.get("freezegun.api"), "freeze_factories", None):  # It would hide time-machine's clock.
            self._frozen: AbstractContextManager[Any] = _within_freezegun(self._moment)
        else:
            import time_machine  # It imports pytest, which production must be spared.

            self._frozen = time_machine.travel(self._moment.astimezone(_djangos_zone() or UTC), tick=False)
        if (traveller := self._frozen.__enter__()) and self.patience:
            vars(traveller)["time_ns"] = partial(self._read, traveller.time_ns())
        _standing.append(self)

    def __exit__(self, *exception: object) -> None:
        _standing.remove(self)
        self._frozen.__exit__(None, None, None)

    def _read(self, nanoseconds: int) -> int:
        earlier, self._last_read = self._last_read, time.monotonic()
        self._waited += min(self._last_read - earlier, 1)  # A longer gap may be a debugger's.
        if self.patience and self._waited > self.patience:
            self._waited = 0
            raise TimeoutError("this waits for the time to pass, but `clock` has stopped it. Use time.monotonic().")
        return nanoseconds


def is_standing() -> bool:
    return bool(_standing)


def _djangos_zone() -> ZoneInfo | None:
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    return ZoneInfo(settings.TIME_ZONE) if settings is not None and settings.configured and settings.TIME_ZONE else None


@contextmanager
def _within_freezegun(moment: datetime) -> Iterator[None]:
    from unittest import mock

    api = sys.modules["freezegun.api"]
    # freezegun stops the monotonic clock too, and ignores `real_asyncio` in a nested freeze.
    with api.freeze_time(moment), mock.patch("asyncio.BaseEventLoop.time", staticmethod(api.real_monotonic)):
        yield


def shifted(days: float) -> AbstractContextManager[object]:
    """Move the clock ahead, unless a fixture has set it."""
    import time_machine

    if not isinstance(time.time, BuiltinFunctionType) or time_machine.escape_hatch.is_travelling():
        return nullcontext()
    return time_machine.travel(time.time() + timedelta(days).total_seconds())


@contextmanager
def running_from(moment: datetime, *, ticks: bool = True) -> Iterator[Callable[[float], None]]:
    """Let the clock run on from a moment, in that moment's time zone. Yields a function that moves it on by seconds."""
    import time_machine

    with time_machine.travel(moment.timestamp(), tick=ticks) as clock, _zone(moment):
        yield clock.shift


def now() -> datetime:
    return datetime.now().astimezone()


@contextmanager
def _zone(at: datetime) -> Iterator[None]:
    if at.utcoffset() in (None, now().utcoffset()) or not hasattr(time, "tzset"):
        yield
        return
    before, offset = os.environ.get("TZ"), f"{at:%z}"
    # POSIX counts hours to the west.
    os.environ["TZ"] = f"<{offset[:5]}>{'-' if offset[0] == '+' else '+'}{offset[1:3]}:{offset[3:5]}"
    time.tzset()
    try:
        yield
    finally:
        del os.environ["TZ"]
        os.environ.update({} if before is None else {"TZ": before})
        time.tzset()
