"""What is captured, and how a recording says so: by an envelope key on its first call or output."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Final, Self, get_args

from pytest_isplay.calls import mcp
from pytest_isplay.calls.events import CALL
from pytest_isplay.calls.http import httpx
from pytest_isplay.calls.run import is_output
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.config import Capturable, Config
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.sandbox.clock import running_from
from pytest_isplay.sandbox.patches import Patches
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
        actions = (pair for pair in enumerate(timeline.observations, 1) if is_action(pair[1], config.kind_field))
        is_empty = True
        for head, observation in actions:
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

    def clock(self) -> AbstractContextManager[object]:
        return running_from(self.at) if self.at else nullcontext()


def is_action(observation: JsonObject, kind_field: str) -> bool:
    return kind_of(observation, kind_field) == CALL or is_output(observation, kind_field)


CAPTURING = Patches(*httpx.PATCHES, *mcp.PATCHES)
"""They do nothing outside a session that captures."""
