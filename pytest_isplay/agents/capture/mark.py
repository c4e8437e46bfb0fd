"""How a recording says that it was captured, and when: an envelope key on its first call or output."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Final, Self, get_args

from pytest_isplay.agents.run import is_output
from pytest_isplay.calls.events import CALL
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.config import Capturable, Config
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import kind_of

CAPTURED: Final = "captured"
CAPTURABLE: Final[tuple[str, ...]] = get_args(Capturable)


@dataclass(frozen=True)
class Capture:
    what: frozenset[str] = frozenset()
    at: datetime | None = None

    def __bool__(self) -> bool:
        return bool(self.what)

    @classmethod
    def of(cls, timeline: Timeline, config: Config) -> Self:
        """A timeline that holds only inputs is as the project would record it, so that nothing in it runs live."""
        deeds = (pair for pair in enumerate(timeline.observations, 1) if is_deed(pair[1], config.kind_field))
        is_empty = True
        for head, observation in deeds:
            is_empty, mark = False, observation.get(CAPTURED)
            if type(mark) is dict and "what" in mark:
                try:
                    if not set(mark["what"]) <= set(CAPTURABLE):
                        raise ValueError
                    return cls(frozenset(mark["what"]), datetime.fromisoformat(mark["at"]) if "at" in mark else None)
                except (TypeError, ValueError):
                    remedy = f'Write "{CAPTURED}": {{"what": ["http", "mcp"], "at": "2030-01-31T09:00:00+00:00"}}.'
                    raise InputError(timeline.problem(head, f"`{CAPTURED}` can't be read", remedy)) from None
        return cls(frozenset(config.capture if is_empty else ()))

    def as_json(self) -> JsonObject:
        return {"what": sorted(self.what), **({"at": self.at.isoformat(timespec="seconds")} if self.at else {})}

    @contextmanager
    def clock(self) -> Iterator[None]:
        """It runs on from the recorded time, in the recorded time zone."""
        if self.at is None:
            yield
            return
        import time_machine

        with time_machine.travel(self.at.timestamp()), _zone(self.at):
            yield


def now() -> datetime:
    return datetime.now().astimezone()


def is_deed(observation: JsonObject, kind_field: str) -> bool:
    return kind_of(observation, kind_field) == CALL or is_output(observation, kind_field)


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
