"""Reads OpenTelemetry's spans and log records: OTLP JSON from a collector or Tempo, and the Python SDK's own JSON."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_isplay.calls.messages.entries import Omitted, as_list, as_object, as_text, decoded, first_of, member
from pytest_isplay.importers.conventions.combined import meaning_of
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import count_of
from pytest_isplay.importers.spans import TraceSpan, hex_id, nanoseconds
from pytest_isplay.importers.traces import trace_runs
from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.model.values import Json, JsonObject

_SPANS = (("resourceSpans", "batches"), ("scopeSpans", "instrumentationLibrarySpans"), ("spans",))
_LOGS = (("resourceLogs",), ("scopeLogs",), ("logRecords",))


@hookimpl
def isplay_log_format() -> Format:
    return Format("otlp", _recognises, _runs)


def _recognises(value: Json) -> bool:
    export = _export(value)
    has_signal = any(member(export, f"resource{signal}") is not None for signal in ("Spans", "Logs", "Metrics"))
    return has_signal or any(_nested(export, *_SPANS[:2])) or is_sdk_span(value) or is_sdk_log(value)


def _export(value: Json) -> Json:
    """Unwrap an export, as the newest query APIs of Tempo and Jaeger give it."""
    inner = first_of(as_object(value), "trace", "result")
    return value if member(inner, "resourceSpans") is None else inner


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    return trace_runs((span for record in records for span in _spans(*record)), meaning_of)


def _spans(value: Json, where: Location) -> Iterator[TraceSpan | Omitted]:
    if as_object(value).get("status") in ("PARTIAL", 1) and _export(value) is not value:
        remedy = "Raise Tempo's `max_bytes_per_trace`, and export it again. To import what is there, remove `status`."
        raise InputError.of("Tempo marks this trace as partial, so calls may be missing", remedy, where)
    if is_sdk_span(value):
        yield sdk_span(value, where)
    elif is_sdk_log(value):
        yield sdk_log(value, where)
    yield from (_span(raw, where) for raw in _nested(_export(value), *_SPANS))
    for raw in _nested(value, *_LOGS):
        owner = _span(raw, where)
        owner.start = count_of(member(raw, "timeUnixNano") or member(raw, "observedTimeUnixNano"))
        yield log_record(owner, member(raw, "eventName"), _any_value(raw.get("body")))
    yield from (Omitted("metrics") for _ in as_list(member(value, "resourceMetrics")))


def _nested(value: Json, *levels: tuple[str, ...]) -> Iterator[JsonObject]:
    """Yield the objects some levels down. Each level has had several names."""
    for item in (item for name in levels[0] for item in as_list(member(value, name))):
        yield from _nested(item, *levels[1:]) if levels[1:] else [as_object(item)]


def _span(raw: JsonObject, where: Location) -> TraceSpan:
    status, events = as_object(raw.get("status")), _nested(raw, ("events",))
    return TraceSpan(
        trace=hex_id(member(raw, "traceId")),
        id=hex_id(member(raw, "spanId")),
        where=where,
        parent=hex_id(member(raw, "parentSpanId")),
        name=as_text(raw.get("name")),
        start=count_of(member(raw, "startTimeUnixNano")),
        end=count_of(member(raw, "endTimeUnixNano")),
        attributes=_attributes(raw.get("attributes")),
        events=[(as_text(event.get("name")), _attributes(event.get("attributes"))) for event in events],
        failed=status.get("code") in (2, "STATUS_CODE_ERROR"),
        status_message=as_text(status.get("message")),
    )


def _attributes(pairs: Json) -> JsonObject:
    if isinstance(pairs, dict):  # Tools that show traces export them unwrapped.
        return pairs
    return {as_text(pair.get("key")): _any_value(pair.get("value")) for pair in map(as_object, as_list(pairs))}


def _any_value(wrapped: Json) -> Json:
    if not isinstance(wrapped, dict):
        return wrapped
    kind, value = next(((key, value) for key, value in wrapped.items() if value is not None), ("", None))
    if kind.startswith("array"):
        return list(map(_any_value, as_list(first_of(as_object(value), "values"))))
    if kind.startswith("kvlist"):
        return _attributes(as_object(value).get("values"))
    return decoded(value) if kind.startswith(("int", "double")) else value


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
    """Read a log record as an event of the span that it names."""
    name = as_text(event_name or owner.attributes.get("event.name"))
    if not name.startswith(("gen_ai.", "exception")):
        return Omitted(f"log record {name}".rstrip())
    return replace(owner, end=owner.start, events=[(name, owner.attributes | as_object(body))], is_log_record=True)
