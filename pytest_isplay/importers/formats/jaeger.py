"""Reads traces as Jaeger's query API and its "Download JSON" give them."""

from collections.abc import Iterator

from pytest_isplay.calls.messages.entries import Omitted, as_list, as_object, as_text
from pytest_isplay.importers.conventions.combined import meaning_of
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import count_of
from pytest_isplay.importers.spans import TraceSpan, hex_id
from pytest_isplay.importers.traces import trace_runs
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject


@hookimpl
def isplay_log_format() -> Format:
    return Format("jaeger", lambda value: any("spanID" in span for span in _raw_spans(value)), _runs)


def _raw_spans(value: Json) -> Iterator[JsonObject]:
    for trace in as_list(as_object(value).get("data", value)):
        yield from map(as_object, as_list(as_object(trace).get("spans")))


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    return trace_runs((_span(raw, where) for value, where in records for raw in _raw_spans(value)), meaning_of)


def _span(raw: JsonObject, where: Location) -> TraceSpan:
    tags, start = _pairs(raw.get("tags")), count_of(raw.get("startTime"))
    parents = [
        each.get("spanID")
        for each in map(as_object, as_list(raw.get("references")))
        if each.get("refType") == "CHILD_OF"
    ]
    logs = [_pairs(as_object(log).get("fields")) for log in as_list(raw.get("logs"))]
    return TraceSpan(
        trace=hex_id(raw.get("traceID")),
        id=hex_id(raw.get("spanID")),
        where=where,
        parent=hex_id(parents[0] if parents else raw.get("parentSpanID")),
        name=as_text(raw.get("operationName")),
        start=start * 1000,
        end=(start + count_of(raw.get("duration"))) * 1000,
        attributes=tags,
        events=[(as_text(fields.get("event")), fields) for fields in logs],
        failed=tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR",
        status_message=as_text(tags.get("otel.status_description")),
    )


def _pairs(pairs: Json) -> JsonObject:
    return {as_text(pair.get("key")): pair.get("value") for pair in map(as_object, as_list(pairs))}
