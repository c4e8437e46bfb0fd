"""Reads the traces and spans of the OpenAI Agents SDK, as their `export()` gives them."""

from collections.abc import Iterator

from pytest_isplay.calls.messages.bodies import history_in, reply_in
from pytest_isplay.calls.messages.entries import (
    LoggedCall,
    Omitted,
    as_list,
    as_object,
    as_text,
    first_of,
    scope_of,
    type_of,
)
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import called
from pytest_isplay.importers.spans import Meaning, TracedRequest, TraceSpan, nanoseconds, traced_tool
from pytest_isplay.importers.traces import trace_runs
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject


@hookimpl
def isplay_log_format() -> Format:
    return Format(
        "openai-agents",
        lambda value: any(each.get("object") in ("trace", "trace.span") for each in _items(value)),
        _runs,
    )


def _items(value: Json) -> list[JsonObject]:
    """Give the traces and spans of a record. Its own exporter sends a batch under `data`."""
    return list(map(as_object, as_list(as_object(value).get("data", value))))


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    spans = (_span(item, where) for value, where in records for item in _items(value) if item.get("object") != "trace")
    return trace_runs(spans, _meaning)


def _span(raw: JsonObject, where: Location) -> TraceSpan:
    error = as_object(raw.get("error"))
    return TraceSpan(
        trace=as_text(raw.get("trace_id")),
        id=as_text(raw.get("id")),
        where=where,
        parent=as_text(raw.get("parent_id")),
        start=nanoseconds(raw.get("started_at")),
        end=nanoseconds(raw.get("ended_at")),
        attributes=as_object(raw.get("span_data")),
        failed=bool(error),
        status_message=as_text(as_object(error.get("data")).get("error") or error.get("message")),
    )


def _meaning(span: TraceSpan) -> Meaning:
    data, kind = span.attributes, type_of(span.attributes)
    if kind == "function":
        call = LoggedCall(as_text(data.get("name")), data.get("input"), scope=scope_of(as_object(data.get("mcp_data"))))
        return traced_tool(span, call, data.get("output"))
    if kind not in ("generation", "response"):
        return Omitted(f"{as_text(as_object(data.get('data')).get('sdk_span_type')) or kind or 'unknown'} span")
    received = first_of(data, "output", "response")
    if isinstance(received, list) and len(received) == 1:  # A streamed reply is a whole response.
        received = received[0]
    model = called(data, received)
    model.failed = span.failed
    if data.get("input") is None and received is None:
        return TracedRequest([], [Omitted(f"messages of a {kind} span, which the SDK didn't export")], model)
    sent = {"instructions": as_object(received).get("instructions"), "input": data.get("input")}
    return TracedRequest(history_in(sent), reply_in(received), model)
