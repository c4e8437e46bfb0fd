"""The clock that a timeline drives."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta

from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import MISSING, JsonObject
from pytest_isplay.world.base import kind_of

START = datetime(2000, 1, 1, tzinfo=UTC)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def time_of(observation: JsonObject, field: str) -> datetime | None:
    stated = kind_of(observation, field)
    if stated is MISSING or stated is None:
        return None
    try:
        if type(stated) in (int, float):
            return _EPOCH + timedelta(seconds=stated)
        moment = datetime.fromisoformat(stated)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, TypeError, OverflowError):
        cause = f"`{field}` sets the clock, but {show(stated)} isn't a time"
        remedy = 'Write ISO 8601, as in "2026-03-02T09:30:00Z", or a number of seconds (not milliseconds) since 1970.'
        raise InputError.of(cause, remedy) from None


def standing_at(moment: datetime) -> AbstractContextManager[object]:
    """In UTC, whatever is frozen already. The monotonic clock goes on, so timeouts still end."""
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
