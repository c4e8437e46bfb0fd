"""The clocks of a replay: standing at a timeline's time, running on from a recording's, or shifted by the gate."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime, timedelta
from types import BuiltinFunctionType


def standing_at(moment: datetime) -> AbstractContextManager[object]:
    """Stop the clock, in UTC, whatever is frozen already. The monotonic clock goes on, so timeouts still end."""
    if getattr(sys.modules.get("freezegun.api"), "freeze_factories", None):  # It would hide time-machine's clock.
        return _within_freezegun(moment)
    import time_machine  # It imports pytest, which production must be spared.

    return time_machine.travel(moment, tick=False)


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
def running_from(moment: datetime) -> Iterator[None]:
    """Let the clock run on from a moment, in that moment's time zone."""
    import time_machine

    with time_machine.travel(moment.timestamp()), _zone(moment):
        yield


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
