"""What is captured, and how a recording says so: by an envelope key on its first call or output."""

import os
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import Final, Self, get_args

import msgspec

from pytest_isplay.calls import mcp
from pytest_isplay.calls.events import CALL
from pytest_isplay.calls.http import signing, telemetry
from pytest_isplay.calls.http.call import CLIENTS
from pytest_isplay.calls.http.clients import aiohttp, httpx, urllib, urllib3
from pytest_isplay.calls.run import is_output
from pytest_isplay.calls.session import FIRST_FORMAT
from pytest_isplay.calls.steady import steady
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.config import Capturable, Config
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.sandbox.clock import now, running_from
from pytest_isplay.sandbox.patches import Patches
from pytest_isplay.world.base import kind_of

CAPTURED: Final = "captured"
CAPTURABLE: Final[tuple[str, ...]] = get_args(Capturable)


class Capture(msgspec.Struct, frozen=True):
    what: frozenset[str] = frozenset()
    at: datetime | None = None
    clients: frozenset[str] | None = CLIENTS
    """The HTTP clients that were captured. A recording without this key holds only the requests of httpx."""
    seed: int | None = None
    """That of `random`, in a recording that a live run made. Its clock stands at `at`, and that of any other runs."""

    @property
    def names(self) -> frozenset[str]:
        """What a session captures: `what`, and with "http" its clients."""
        if self.clients is None:
            return self.what | {FIRST_FORMAT} if self.what else self.what
        return self.what | self.clients if "http" in self.what else self.what

    def __bool__(self) -> bool:
        return bool(self.what) or self.seed is not None

    def renewed(self, config: Config) -> Self:
        """Give that of a live run. The recorded time stays, since the tools' recorded results are of that time."""
        seed = int.from_bytes(os.urandom(4)) if self.seed is None else self.seed
        return type(self)(self.what.union(config.capture), self.at or now().replace(microsecond=0), seed=seed)

    @classmethod
    def of(cls, timeline: Timeline, config: Config) -> Self:
        """A timeline that holds only inputs is as the project would record it, so that nothing in it runs live."""
        actions = (pair for pair in enumerate(timeline.observations, 1) if is_action(pair[1], config.kind_field))
        is_empty = True
        for head, observation in actions:
            is_empty, mark = False, observation.get(CAPTURED)
            if type(mark) is dict and "what" in mark:
                try:
                    what, clients = frozenset(mark["what"]), frozenset(mark.get("clients", ()))
                    if not (what <= set(CAPTURABLE) and clients <= CLIENTS and type(mark.get("seed", 0)) is int):
                        raise ValueError
                    at = datetime.fromisoformat(mark["at"]) if "at" in mark else None
                    return cls(what, at, clients if "clients" in mark else None, mark.get("seed"))
                except (TypeError, ValueError):
                    remedy = f'Write "{CAPTURED}": {{"what": ["http", "mcp"], "at": "2030-01-31T09:00:00+00:00"}}.'
                    raise InputError(timeline.problem(head, f"`{CAPTURED}` can't be read", remedy)) from None
        return cls(frozenset(config.capture if is_empty else ()))

    def as_json(self) -> JsonObject:
        mark: JsonObject = {"what": sorted(self.what)}
        if self.at:
            mark["at"] = self.at.isoformat(timespec="seconds")
        if self.what and self.clients is not None:
            mark["clients"] = sorted(self.clients) if "http" in self.what else []
        if self.seed is not None:
            mark["seed"] = self.seed
        return mark

    def clock(self) -> AbstractContextManager[object]:
        if self.at is None:
            return nullcontext()
        return running_from(self.at) if self.seed is None else steady(self.at, self.seed)


def is_action(observation: JsonObject, kind_field: str) -> bool:
    return kind_of(observation, kind_field) == CALL or is_output(observation, kind_field)


CAPTURING = Patches(
    *aiohttp.PATCHES,
    *httpx.PATCHES,
    *urllib.PATCHES,
    *urllib3.PATCHES,
    *signing.PATCHES,
    *telemetry.PATCHES,
    *mcp.PATCHES,
)
"""They do nothing outside a session that captures."""
