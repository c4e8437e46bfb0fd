"""Defines the span that every format of trace is read into, and what a convention may take it for."""

import base64
import datetime
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from pytest_isplay.calls.messages.bodies import entries_of, history_in, holds_messages, merged, reply_in, sent_items
from pytest_isplay.calls.messages.entries import (
    Entry,
    LoggedCall,
    LoggedResult,
    ModelCall,
    Omitted,
    as_object,
    as_text,
    decoded,
    first_of,
    from_python,
)
from pytest_isplay.calls.messages.shapes import as_chat_message, message_entries
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject

WHOLE_TRACE = "the trace"
"""The id of a span that stands for its trace. It encloses every span whose parent isn't in the log."""
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


@dataclass(eq=False)
class TraceSpan:
    trace: str
    id: str
    where: Location
    parent: str = ""
    name: str = ""
    start: int = 0
    end: int = 0
    attributes: JsonObject = field(default_factory=dict)
    events: list[tuple[str, JsonObject]] = field(default_factory=list)
    failed: bool = False
    status_message: str = ""
    is_log_record: bool = False
    """Whether it is only an event of the span with its id, which was exported apart."""
    is_patch: bool = False
    """Whether it only updates the span with its id."""

    @property
    def started_at(self) -> datetime.datetime | None:
        with suppress(OverflowError):
            return _EPOCH + datetime.timedelta(microseconds=self.start // 1000) if self.start > 0 else None
        return None


@dataclass(eq=False)
class TracedRequest:
    """One call of a model or an agent."""

    history: list[Entry] = field(default_factory=list)
    reply: list[Entry] = field(default_factory=list)
    call: ModelCall | None = None


@dataclass(eq=False)
class ToolRun:
    call: LoggedCall
    result: LoggedResult
    """Its output is None if the span doesn't record one."""


Meaning: TypeAlias = TracedRequest | ToolRun | Omitted | None
Convention: TypeAlias = Callable[[TraceSpan], Meaning]


def outcome(span: TraceSpan, output: Json) -> LoggedResult:
    failed = span.failed or "error.type" in span.attributes
    if output is None and failed:
        raised = as_object(dict(span.events).get("exception"))
        output = span.status_message or first_of(span.attributes | raised, "exception.message", "error.type")
    return LoggedResult(output, failed=failed)


def traced_tool(span: TraceSpan, call: LoggedCall, output: Json) -> ToolRun:
    """Read a function that a framework traced, without what the tracer wrapped its arguments and its output in."""
    given = as_object(decoded(call.args))
    if given.keys() == {"args", "kwargs"} and not given["args"]:  # A decorator records a Python call.
        call.args = given["kwargs"]
    elif "input_str" in given and not given.keys().isdisjoint(("inputs", "kwargs")):  # Traceloop, for LangChain.
        call.args = first_of(given, "inputs", "input_str")
        call.id = call.id or as_text(as_object(given.get("kwargs")).get("tool_call_id"))
    if (returned := as_object(decoded(output))).keys() == {"output", "kwargs"}:
        output = returned["output"]
    call.args, message = from_python(call.args), tool_message(output)
    if message is None:
        return ToolRun(call, outcome(span, from_python(output)))
    call.id = call.id or as_text(message.get("tool_call_id"))
    result = next((each for each in message_entries(message) if isinstance(each, LoggedResult)), LoggedResult(output))
    return ToolRun(call, LoggedResult(result.output, failed=span.failed or result.failed))


def tool_message(output: Json) -> JsonObject | None:
    """Give the message in which a tool of LangChain's returns its output, if this is one."""
    message = as_chat_message(decoded(output))
    return message if message and message["role"] == "tool" and "parts" not in message else None


def traced_agent(sent: Json, received: Json) -> TracedRequest:
    """Read a trace's outermost span, which stands in where those of the model hold no content."""
    state = as_object(decoded(received)).get("messages")
    if state and holds_messages(state):
        return TracedRequest(reply=list(entries_of(merged(sent_items(decoded(sent)) or [], state))))
    return TracedRequest(history_in(sent), reply_in(received))


def hex_id(value: Json) -> str:
    """Give an id in hex, as OTLP says, though protobuf's own JSON writer gives base64."""
    text = as_text(value)
    if text.endswith("="):
        with suppress(ValueError):
            return base64.urlsafe_b64decode(text).hex()
    return text.removeprefix("0x").lower()


def nanoseconds(value: Json) -> int:
    """Count the nanoseconds of a time in ISO 8601. A whole number is taken to be them already."""
    if type(value) is int:
        return value
    try:
        moment = datetime.datetime.fromisoformat(as_text(value))
    except ValueError:
        return 0
    return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH) // datetime.timedelta(microseconds=1) * 1000
