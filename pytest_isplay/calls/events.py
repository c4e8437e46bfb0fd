"""A replay as a list of events, with each result paired with its call."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Final

from pytest_isplay.calls.tools import Call, Tools
from pytest_isplay.model.canonical import canonical, comparison_key
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.world.base import Effect, kind_of, payload_of

CALL: Final = "tool.call"
RESULT: Final = "tool.result"
HINTS: Final[tuple[str, ...]] = ("floats", "unset")
"""The fields of a result that say what the JSON of its output leaves out."""
_UNCOMPARED: Final = frozenset(("id", "at", "call_id"))


@dataclass(slots=True)
class Line:
    """An observation of a replay, and where it came from."""

    observation: JsonObject
    base_head: int | None = None
    interventions: tuple[str, ...] = ()
    fixture: ToolFixtureFile | None = None


@dataclass(slots=True)
class Event:
    name: str
    head: int
    key: str
    """Equal for events that count as the same. It means nothing outside this process."""
    effect: Call | None = None
    """None for the observation at `head`."""


@dataclass(slots=True, eq=False)
class Exchange:
    """One call and the heads of what followed from it."""

    call: Call
    head: int
    made_by: str | None
    """`effect` or `tool.call`; None for a result that had no call."""
    results: list[int] = field(default_factory=list)
    echo: int | None = None
    """The `tool.call` that repeats the effect."""
    settled: bool = False


class Trace:
    def __init__(self, tools: Tools, kind_field: str) -> None:
        self.tools, self.kind_field = tools, kind_field
        self.lines: list[Line] = []
        self.events: list[Event] = []
        self.exchanges: list[Exchange] = []
        self._open: dict[tuple[str, str], list[Exchange]] = {}
        self._halves: dict[tuple[str, str, str], list[Exchange]] = {}
        self._latest: dict[tuple[str, str], Exchange] = {}
        self._by_id: dict[str, Exchange] = {}

    @property
    def observations(self) -> list[JsonObject]:
        return [line.observation for line in self.lines]

    def payload(self, head: int) -> Json:
        return payload_of(self.lines[head - 1].observation, self.kind_field)

    def calls(self, after: int = 0) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.made_by and exchange.head > after]

    def add(self, line: Line, effects: Iterable[Effect] = (), accepted: bool = True) -> list[Call]:
        """Append an observation and the effects that it opened. Returns the calls that this newly makes."""
        self.lines.append(line)
        head, observation, made = len(self.lines), line.observation, []
        name = kind = kind_of(observation, self.kind_field)
        if kind in (CALL, RESULT) and (call := self.tools.call_in(payload := self.payload(head))):
            name, observation = f"{kind}:{call.tool}", self._comparable(observation, kind, call)
            if kind == RESULT:
                self._answer(call, payload, accepted)
            elif self._make(call, CALL):
                made.append(call)
        elif "payload" in observation and not _UNCOMPARED.isdisjoint(observation):  # A flat event is all payload.
            observation = _without_uncompared(observation)
        self.events.append(Event(name, head, comparison_key(observation)))
        for effect in effects:
            call = self.tools.call(effect.tool, effect.args)
            self.events.append(Event(f"effect:{call.tool}", head, comparison_key(call.key), call))
            if self._make(call, "effect"):
                made.append(call)
        return made

    def _comparable(self, observation: JsonObject, kind: str, call: Call) -> JsonObject:
        content = _without_uncompared(observation)
        if "payload" in content:
            content["payload"] = {key: value for key, value in content["payload"].items() if key != "call_id"}
        payload = content.get("payload", content)
        payload["args"] = call.args_hash
        if kind == RESULT:
            payload.setdefault("status", "ok")
        return content

    def _make(self, call: Call, made_by: str) -> bool:
        """Whether the call is new, rather than the other half of one that is open."""
        head, others = len(self.lines), self._halves.get((*call.key, "effect" if made_by == CALL else CALL))
        while others and others[0].settled:
            others.pop(0)
        twin = others.pop(0) if others else None
        exchange = twin or Exchange(call, head, made_by)
        if twin:
            twin.echo = head if made_by == CALL else None
        else:
            self._open.setdefault(call.key, []).append(exchange)
            self._halves.setdefault((*call.key, made_by), []).append(exchange)
            self.exchanges.append(exchange)
            self._latest[call.key] = exchange
        if call.call_id is not None:
            self._by_id[canonical([call.tool, call.call_id])] = exchange
        return not twin

    def _answer(self, repeated: Call, payload: JsonObject, accepted: bool) -> None:
        exchange = self._caller(repeated, "args" in payload)
        if exchange is None:
            exchange = Exchange(repeated, len(self.lines), None, settled=True)
            self.exchanges.append(exchange)
        exchange.results.append(len(self.lines))
        # A rejected result leaves an effect open, but an agent that made the call has had its answer.
        if not exchange.settled and payload.get("status") != "unknown" and (accepted or exchange.made_by == CALL):
            exchange.settled = True
            self._open[exchange.call.key].remove(exchange)

    def _caller(self, repeated: Call, has_args: bool) -> Exchange | None:
        named = None if repeated.call_id is None else self._by_id.get(canonical([repeated.tool, repeated.call_id]))
        if named and has_args and named.call.key != repeated.key:  # Ids repeat in real logs.
            named = None
        waiting = self._open.get(named.call.key if named else repeated.key)
        if waiting:
            return next((other for other in waiting if other.call.call_id == repeated.call_id), None) or (
                named if named and not named.settled else waiting[0]
            )
        return named or self._latest.get(repeated.key)


def _without_uncompared(observation: JsonObject) -> JsonObject:
    return {key: value for key, value in observation.items() if key not in _UNCOMPARED}


def recorded_trace(observations: Iterable[JsonObject], tools: Tools, kind_field: str) -> Trace:
    """The trace of a timeline that no rules see, and that therefore opens no effects."""
    trace = Trace(tools, kind_field)
    for head, observation in enumerate(observations, 1):
        trace.add(Line(observation, head))
    return trace


def with_payload(observation: JsonObject, payload: Json, kind_field: str) -> JsonObject:
    """A copy with another payload. A flat event stays flat, if it can."""
    if "payload" in observation:
        return {**observation, "payload": payload}
    fields = payload if type(payload) is dict else {"payload": payload}
    return {kind_field: kind_of(observation, kind_field), **{key: fields[key] for key in fields if key != kind_field}}
