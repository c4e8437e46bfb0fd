"""A span as every format of trace is read into, and what a convention may take it for."""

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

    @property
    def started_at(self) -> datetime.datetime | None:
        with suppress(OverflowError):
            return _EPOCH + datetime.timedelta(microseconds=self.start // 1000) if self.start > 0 else None
        return None


@dataclass(eq=False)
class Request:
    """One call of a model or an agent."""

    history: list[Entry] = field(default_factory=list)
    reply: list[Entry] = field(default_factory=list)
    call: ModelCall | None = None


@dataclass(eq=False)
class ToolRun:
    call: LoggedCall
    result: LoggedResult
    """Its output is None if the span doesn't record one."""


Meaning: TypeAlias = Request | ToolRun | Omitted | None
Convention: TypeAlias = Callable[[TraceSpan], Meaning]


def outcome(span: TraceSpan, output: Json) -> LoggedResult:
    failed = span.failed or "error.type" in span.attributes
    if output is None and failed:
        raised = as_object(dict(span.events).get("exception"))
        output = span.status_message or first_of(span.attributes | raised, "exception.message", "error.type")
    return LoggedResult(output, failed=failed)


def traced_tool(span: TraceSpan, call: LoggedCall, output: Json) -> ToolRun:
    """A function that a framework traced. LangChain's return a message, which holds the output."""
    call.args, message = from_python(call.args), as_chat_message(decoded(output))
    if message is None or message["role"] != "tool" or "parts" in message:
        return ToolRun(call, outcome(span, from_python(output)))
    call.id = call.id or as_text(message.get("tool_call_id"))
    result = next(entry for entry in message_entries(message) if isinstance(entry, LoggedResult))
    return ToolRun(call, LoggedResult(result.output, failed=span.failed or result.failed))


def traced_agent(sent: Json, received: Json) -> Request:
    """A trace's outermost span, which stands in where those of the model hold no content."""
    state = as_object(decoded(received)).get("messages")
    if state and holds_messages(state):
        return Request(reply=list(entries_of(merged(sent_items(decoded(sent)) or [], state))))
    return Request(history_in(sent), reply_in(received))


def hex_id(value: Json) -> str:
    """OTLP says hex, but protobuf's own JSON writer gives base64."""
    text = as_text(value)
    if text.endswith("="):
        with suppress(ValueError):
            return base64.urlsafe_b64decode(text).hex()
    return text.removeprefix("0x").lower()


def nanoseconds(value: Json) -> int:
    """Of a time in ISO 8601. A whole number is taken to be them already."""
    if type(value) is int:
        return value
    try:
        moment = datetime.datetime.fromisoformat(as_text(value))
    except ValueError:
        return 0
    return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH) // datetime.timedelta(microseconds=1) * 1000
