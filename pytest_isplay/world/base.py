"""The public face of a world, whichever evaluator is behind it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Final, Self

from pytest_isplay.model.canonical import digest, hex_digest
from pytest_isplay.model.conversion import is_plain, to_json
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, nearest
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import MISSING, Json, JsonObject, Row, follow, type_name
from pytest_isplay.world.precedent import Precedent

FORMAT: Final = 1
DENIALS: Final = ("unknown_query", "forbidden", "bad_parameter", "unknown_head")


@dataclass(frozen=True, slots=True)
class Violation:
    name: str
    row: JsonObject


@dataclass(slots=True)
class Effect:
    """A call that the rules ask for. Making it is up to you."""

    tool: str
    args: JsonObject
    _asked: tuple[tuple[str, ...], Row, int] = field(repr=False)
    """Column names, row and occurrence, so that editing `args` before the call can't change its id."""

    @property
    def id(self) -> str:
        """An id that is the same in every replay, so it serves as an idempotency key."""
        names, row, occurrence = self._asked
        return hex_digest([self.tool, dict(zip(names, row, strict=True)), occurrence])[:32]


@dataclass(slots=True)
class Step:
    """What one observation did."""

    head: int
    violations: list[Violation]
    effects: list[Effect]
    """Newly opened ones only."""
    output: Json = None
    """What your own evaluator's `append` returned."""

    @property
    def accepted(self) -> bool:
        return not self.violations


class Rejected(Exception):  # noqa: N818 - an outcome, not an error
    """Raise this from your evaluator's `append`, before changing anything, to reject the observation."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


class QueryDenied(IsplayError):  # noqa: N818 - an outcome, not an error
    """A query was refused before anything was read. `reason` says why, as one of four words."""

    def __init__(self, reason: str, message: str = "") -> None:
        if reason not in DENIALS:
            raise ValueError(f"{reason!r} isn't a denial. {nearest(reason, DENIALS)}")
        super().__init__(Diagnostic(f"denied: {reason}" + (f": {message}" if message else "")))
        self.args, self.reason = (reason, message), reason


class World(ABC):
    """The state after some observations. It is for one thread at a time."""

    head: int
    """How many observations it has seen, rejected ones included."""

    def __init__(self, kind_field: str, limits: Limits, cleanup: ExitStack | None = None) -> None:
        self.head, self._kind_field, self._limits, self._cleanup = 0, kind_field, limits, cleanup or ExitStack()

    def append(self, observation: Mapping[str, Any]) -> Step:
        """Apply one observation: a timeline's line, as a dict."""
        plain: Json = observation
        if not is_plain(plain, self._limits.nesting):
            plain = to_json(observation, "the observation", self._limits)
        if type(plain) is not dict or type(kind_of(plain, self._kind_field)) is not str:
            raise not_an_observation(plain, self._kind_field)
        if "rejected_by" in plain:
            names = plain["rejected_by"] if type(plain["rejected_by"]) is list else [plain["rejected_by"]]
            self._expect(name for name in names if type(name) is str)
            plain = {key: value for key, value in plain.items() if key != "rejected_by"}
        return self._advance(plain)

    def _expect(self, rejections: Iterable[str]) -> None:  # noqa: B027 - rules raise nothing
        """Take an exception whose class has one of these names for a rejection, from now on."""

    def _follow(self, precedent: Precedent, last_head: int | None = None) -> None:  # noqa: B027 - rules need none
        """Keep to what the expected file has settled. This comes before anything is appended or read."""

    def _foresee(self, observations: Iterable[JsonObject]) -> None:  # noqa: B027
        """Learn which names these lines will save."""

    @abstractmethod
    def _advance(self, observation: JsonObject) -> Step:
        """Apply an observation that is known to be plain and valid, as `append` does. The observation isn't changed."""

    @abstractmethod
    def facts(self, relation: str) -> list[JsonObject]:
        """A relation's rows, in canonical order."""

    @abstractmethod
    def query(self, name: str, params: Mapping[str, Any] | None = None, *, caller: str | None = None) -> Json:
        """A query's rows. Raises QueryDenied."""

    @abstractmethod
    def snapshot(self) -> JsonObject:
        """What the expected file would hold."""

    def query_observations(
        self, name: str, params: Mapping[str, Any] | None = None, *, caller: str | None = None, request_id: str = ""
    ) -> list[JsonObject]:
        """Run a query, and return the `query.request` and `query.result` that record it, for you to append."""
        identity = {"request_id": request_id or f"q-{self.head + 1}"}
        request = {**identity, "query": name, "params": to_json(params or {}, "params", self._limits)}
        if caller is not None:
            request["caller"] = caller
        result: JsonObject = {**identity, "head": self.head}
        try:
            rows = self.query(name, params, caller=caller)
            result |= {"rows": rows, "query_digest": self._query_digest(name), "result_digest": digest(rows)}
        except QueryDenied as denial:
            result["denied"] = denial.reason
        halves = {"query.request": request, "query.result": result}
        return [{self._kind_field: kind, "payload": payload} for kind, payload in halves.items()]

    def _query_digest(self, name: str) -> str:
        return digest({"form": 1, "query": name})

    def close(self) -> None:
        """Leave your evaluator's context manager, if it has one."""
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def not_an_observation(value: Json, kind_field: str) -> InputError:
    shape = f'{{"{kind_field}": "shop.order", "payload": {{...}}}}'
    if type(value) is not dict:
        return InputError.of(f"an observation is an object, not {type_name(value)}", f"Write {shape}.")
    if (kind := kind_of(value, kind_field)) is not MISSING:
        cause = f"`{kind_field}` must be text, not {type_name(kind)}"
        return InputError.of(cause, f"Write {shape}.")
    other = next((key for key in value if key.strip().lower() in ("kind", "type", "event", "event_type")), "type")
    remedy = f'Write {shape}, or set `kind_field = "{other}"` in the project file if that names the kind.'
    return InputError.of(f"the observation has no `{kind_field}`", remedy)


def kind_of(observation: JsonObject, kind_field: str) -> Any:
    """Text in a valid observation. A key with that very name comes before a dotted path."""
    return observation[kind_field] if kind_field in observation else follow(observation, tuple(kind_field.split(".")))


def payload_of(observation: JsonObject, kind_field: str) -> Json:
    """A flat event's other fields are its payload."""
    if "payload" in observation:
        return observation["payload"]
    return {key: value for key, value in observation.items() if key != kind_field}
