"""OpenTelemetry spans, from OTLP JSON and from the Python SDK's `to_json`."""

import base64
import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from pytest_isplay.importers.entries import as_list, as_object, as_text, first_of
from pytest_isplay.importers.logfile import Record, decoded
from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.model.values import Json, JsonObject

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_SIGNALS = ("resourceSpans", "resourceLogs", "resourceMetrics")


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


def is_telemetry(value: Json) -> bool:
    return _is_sdk_span(value) or any(_member(value, signal) is not None for signal in _SIGNALS)


def read_traces(records: list[Record]) -> list[list[TraceSpan]]:
    """Each trace's spans, all by starting time. A trace may be spread over many records, and a span sent twice."""
    spans: dict[tuple[str, str], TraceSpan] = {}
    for value, where in records:
        if not is_telemetry(value):
            raise InputError.of("this isn't OTLP JSON, as the rest is", "Remove the record.", where)
        nested = _nested(value, "resourceSpans", "scopeSpans", "spans")
        for span in [_sdk_span(value, where)] if _is_sdk_span(value) else [_span(raw, where) for raw in nested]:
            spans[span.trace, span.id or f"#{len(spans)}"] = span
    for value, where in records:
        for log in _nested(value, "resourceLogs", "scopeLogs", "logRecords"):
            # A span's events may be exported as log records that name it.
            owner, attributes = _span(log, where), _attributes(log.get("attributes"))
            owner.start = owner.end = _integer(_member(log, "timeUnixNano") or _member(log, "observedTimeUnixNano"))
            name = as_text(_member(log, "eventName") or attributes.get("event.name"))
            event = name, attributes | as_object(_any_value(log.get("body")))
            spans.setdefault((owner.trace, owner.id), owner).events.append(event)
    traces: dict[str, list[TraceSpan]] = {}
    for span in sorted(spans.values(), key=lambda span: span.start):
        traces.setdefault(span.trace, []).append(span)
    return list(traces.values())


def _member(value: Json, name: str) -> Json:
    """Protobuf's JSON allows a field's name in either spelling."""
    members = as_object(value)
    return members[name] if name in members else members.get(re.sub("([A-Z])", r"_\1", name).lower())


def _nested(value: Json, *names: str) -> Iterator[JsonObject]:
    for item in as_list(_member(value, names[0])):
        yield from _nested(item, *names[1:]) if names[1:] else [as_object(item)]


def _span(raw: JsonObject, where: Location) -> TraceSpan:
    status = as_object(raw.get("status"))
    return TraceSpan(
        trace=_hex_id(_member(raw, "traceId")),
        id=_hex_id(_member(raw, "spanId")),
        where=where,
        parent=_hex_id(_member(raw, "parentSpanId")),
        name=as_text(raw.get("name")),
        start=_integer(_member(raw, "startTimeUnixNano")),
        end=_integer(_member(raw, "endTimeUnixNano")),
        attributes=_attributes(raw.get("attributes")),
        events=[(as_text(event.get("name")), _attributes(event.get("attributes"))) for event in _nested(raw, "events")],
        failed=status.get("code") in (2, "STATUS_CODE_ERROR"),
        status_message=as_text(status.get("message")),
    )


def _is_sdk_span(value: Json) -> bool:
    return "trace_id" in as_object(as_object(value).get("context")) and "start_time" in value


def _sdk_span(raw: JsonObject, where: Location) -> TraceSpan:
    status = as_object(raw.get("status"))
    return TraceSpan(
        trace=_hex_id(raw["context"]["trace_id"]),
        id=_hex_id(raw["context"].get("span_id")),
        where=where,
        parent=_hex_id(raw.get("parent_id")),
        name=as_text(raw.get("name")),
        start=_nanoseconds(raw["start_time"]),
        end=_nanoseconds(raw.get("end_time")),
        attributes=as_object(raw.get("attributes")),
        events=[(as_text(event.get("name")), as_object(event.get("attributes"))) for event in _nested(raw, "events")],
        failed=status.get("status_code") == "ERROR",
        status_message=as_text(status.get("description")),
    )


def _hex_id(value: Json) -> str:
    """OTLP says hex, but protobuf's own JSON writer gives base64."""
    text = as_text(value)
    if text.endswith("="):
        with suppress(ValueError):
            return base64.urlsafe_b64decode(text).hex()
    return text.removeprefix("0x").lower()


def _integer(value: Json) -> int:
    number = decoded(value)
    return int(number) if type(number) in (int, float) else 0


def _nanoseconds(value: Json) -> int:
    try:
        moment = datetime.datetime.fromisoformat(as_text(value))
    except ValueError:
        return 0
    return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH) // datetime.timedelta(microseconds=1) * 1000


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
