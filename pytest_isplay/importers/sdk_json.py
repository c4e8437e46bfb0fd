"""Spans and log records as OpenTelemetry's Python SDK prints them. any-agent saves its spans much the same."""

from dataclasses import replace

from pytest_isplay.importers.entries import Omitted, as_list, as_object, as_text, first_of
from pytest_isplay.importers.spans import TraceSpan, hex_id, nanoseconds
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject


def is_sdk_span(value: Json) -> bool:
    return "trace_id" in as_object(as_object(value).get("context")) and "start_time" in value


def is_sdk_log(value: Json) -> bool:
    return {"body", "severity_number", "trace_id", "span_id"} <= as_object(value).keys()


def sdk_span(raw: JsonObject, where: Location) -> TraceSpan:
    status, events = as_object(raw.get("status")), map(as_object, as_list(raw.get("events")))
    return TraceSpan(
        trace=hex_id(raw["context"]["trace_id"]),
        id=hex_id(raw["context"].get("span_id")),
        where=where,
        parent=hex_id(raw.get("parent_id") or as_object(raw.get("parent")).get("span_id")),
        name=as_text(raw.get("name")),
        start=nanoseconds(raw["start_time"]),
        end=nanoseconds(raw.get("end_time")),
        attributes=as_object(raw.get("attributes")),
        events=[(as_text(event.get("name")), as_object(event.get("attributes"))) for event in events],
        failed=status.get("status_code") in ("ERROR", "error"),
        status_message=as_text(status.get("description")),
    )


def sdk_log(raw: JsonObject, where: Location) -> TraceSpan | Omitted:
    owner = TraceSpan(
        hex_id(raw["trace_id"]), hex_id(raw["span_id"]), where, attributes=as_object(raw.get("attributes"))
    )
    owner.start = nanoseconds(first_of(raw, "timestamp", "observed_timestamp"))
    return log_record(owner, raw.get("event_name"), raw["body"])


def log_record(owner: TraceSpan, event_name: Json, body: Json) -> TraceSpan | Omitted:
    """A span's events may be exported as log records that name it."""
    name = as_text(event_name or owner.attributes.get("event.name"))
    if not name.startswith(("gen_ai.", "exception")):
        return Omitted(f"log record {name}".rstrip())
    return replace(owner, end=owner.start, events=[(name, owner.attributes | as_object(body))], is_log_record=True)
