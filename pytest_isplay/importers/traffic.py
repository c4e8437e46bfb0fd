"""Reads the conversation in a recording's calls of the model, as a log's is read.

It shows what was said, and the tools that nobody wrapped. It isn't stored: the model's calls hold all of it.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from pytest_isplay.calls.events import CALL, RESULT, recorded_trace
from pytest_isplay.calls.http.responses import is_response, parts_of
from pytest_isplay.calls.made import MadeCall, repeated_replies
from pytest_isplay.calls.messages.bodies import entries_of, history_in, sent_items
from pytest_isplay.calls.messages.entries import (
    Entry,
    LoggedCall,
    LoggedResult,
    Text,
    arguments_of,
    as_list,
    as_object,
    first_of,
    from_python,
    member,
    output_of,
)
from pytest_isplay.calls.messages.responses import assembled_by_shape
from pytest_isplay.calls.messages.shapes import content_entries, is_item
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.calls.tools import Tools
from pytest_isplay.importers.dialogue import Dialogue
from pytest_isplay.importers.spans import TracedRequest
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject, follow, thaw
from pytest_isplay.world.base import kind_of

READ: Final = "read"
"""The envelope's mark of a line that comes from the model's traffic."""
_RESULT_KEYS: Final = ("content", "output", "response", "result", "text", "json")


def with_conversation(
    observations: Sequence[JsonObject], kind_field: str, limits: Limits
) -> Iterator[tuple[int, JsonObject]]:
    """Yield the observations with their heads. What is read from a line has that line's head, and stands beside it.

    Nothing is told twice: a kind of message, or a tool, that has lines of its own isn't read.
    """
    trace = recorded_trace(observations, Tools({}), kind_field)
    asked = {
        exchange.head: exchange
        for exchange in trace.calls()
        if exchange.call.tool == MODEL
        and any(is_response(follow(trace.payload(head), ("output", "response"))) for head in exchange.results)
    }
    replies = ((each.call.args, follow(trace.payload(each.results[-1]), ("output",))) for each in asked.values())
    repeated = repeated_replies([MadeCall(MODEL, args, output=output) for args, output in replies])
    answered = {exchange.results[-1] for at, exchange in enumerate(asked.values()) if at not in repeated}
    own = {kind_of(seen, kind_field) for seen in observations}
    reader = _Reader(kind_field, limits, own, {exchange.call.tool for exchange in trace.calls()})
    for head, observation in enumerate(observations, 1):
        if head in asked:
            yield from ((head, line) for line in reader.request(asked[head].call.args))
        yield head, observation
        if head in answered and follow(trace.payload(head), ("status",)) != "error":
            yield from ((head, line) for line in reader.reply(trace.payload(head)["output"]))


def places_of_results(body: JsonObject, tool: str, tools: Mapping[Json, Json]) -> Iterator[tuple[JsonObject, str]]:
    """Find a tool's results in a request's body, as an object and a key. `tools` has earlier calls' tools by id."""
    by_id = {**tools, **{entry.id: entry.tool for entry in history_in(body) if isinstance(entry, LoggedCall)}}
    for item in map(as_object, sent_items(body) or ()):
        is_result = item.get("role") in ("tool", "function") and "parts" not in item
        is_result = is_result or item.get("type") == "function_result"
        for holder in [item] if is_result or is_item(item) else as_list(first_of(item, "content", "parts")):
            for entry in entries_of([item]) if holder is item else content_entries("user", [holder]):
                if isinstance(entry, LoggedResult) and (entry.tool or by_id.get(entry.id)) == tool:
                    blocks = as_list(as_object(holder.get("toolResult")).get("content"))  # Converse's.
                    inner = as_object(blocks[0]) if blocks else member(holder, "functionResponse") or holder
                    yield from [(inner, key) for key in _RESULT_KEYS if key in inner][:1]


class _Reader:
    def __init__(self, kind_field: str, limits: Limits, own_kinds: set[str], own_tools: set[str]) -> None:
        self._kind_field, self._limits, self._own_kinds, self._own_tools = kind_field, limits, own_kinds, own_tools
        self._news: list[Entry] = []
        self._dialogue = Dialogue(self._news)
        self._open: dict[LoggedCall, JsonObject] = {}
        self._latest: Text | None = None
        self._told_the_latest: set[tuple[Entry, ...]] = set()
        self._calls = 0

    def request(self, body: Json) -> Iterator[JsonObject]:
        history = history_in(thaw(body))
        if not any(isinstance(entry, LoggedCall) for entry in history):
            # The provider keeps the history, and the request's numbered ids name no call in it.
            waiting = deque(self._open)
            for entry in history:
                if isinstance(entry, LoggedResult) and waiting:
                    entry.id = waiting.popleft().id
        self._dialogue.send(history)
        # A guardrail or a router, with a prompt of its own, is told the user's turn too. That is no second turn.
        prompt = tuple(entry for entry in history if isinstance(entry, Text) and entry.role == "system")
        if history.count(self._latest) == 1 and prompt not in self._told_the_latest:  # type: ignore[arg-type]
            self._news[:] = [entry for entry in self._news if entry != self._latest]
        for entry in self._news:
            if isinstance(entry, Text) and entry.role == "user":
                self._latest, self._told_the_latest = entry, set()
        self._told_the_latest.add(prompt)
        return self._lines()

    def reply(self, output: JsonObject) -> Iterator[JsonObject]:
        """Yield what a model's reply adds."""
        whole = assembled_by_shape(parts_of(thaw(output["response"])))
        summary = {"role": "assistant", "content": output.get("text"), "tool_calls": thaw(output.get("tool_calls"))}
        said = whole.entries() if whole else list(entries_of([summary]))
        self._dialogue.receive(TracedRequest([], said))
        return self._lines()

    def _lines(self) -> Iterator[JsonObject]:
        news, self._news[:] = list(self._news), []
        for entry in news:
            if told := self._told(entry):
                yield {self._kind_field: told[0], "payload": told[1], READ: True}

    def _told(self, entry: Entry) -> tuple[str, JsonObject] | None:
        match entry:
            case Text(role, text) if text and role != "system" and f"{role}.message" not in self._own_kinds:
                return f"{role}.message", {"text": text}
            case LoggedCall() if entry.tool:
                self._calls += 1
                args, call_id = arguments_of(entry, self._limits), entry.id or f"read-{self._calls}"
                self._open[entry] = {"tool": entry.tool, "args": args, "call_id": call_id, **entry.scope}
                return None if entry.tool in self._own_tools else (CALL, self._open[entry])
            case LoggedResult(call=LoggedCall() as call) if call in self._open:
                entry.output = from_python(entry.output)
                outcome = {"status": "error" if entry.failed else "ok", "output": output_of(entry, self._limits)}
                payload = self._open.pop(call) | outcome
                return None if call.tool in self._own_tools else (RESULT, payload)
        return None
