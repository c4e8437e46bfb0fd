"""Langfuse's traces and observations: downloaded, exported as rows, or as pages of its API."""

from collections.abc import Iterator

from pytest_isplay.calls.messages.bodies import history_in, reply_in
from pytest_isplay.calls.messages.entries import (
    LoggedCall,
    ModelCall,
    Omitted,
    as_list,
    as_object,
    as_text,
    decoded,
    member,
    type_of,
)
from pytest_isplay.calls.replies import Usage
from pytest_isplay.importers.hook import Format, Run, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import count_of
from pytest_isplay.importers.spans import Meaning, Request, TraceSpan, nanoseconds, traced_agent, traced_tool
from pytest_isplay.importers.traces import trace_runs
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject


@hookimpl
def isplay_log_format() -> Format:
    return Format("langfuse", lambda value: any(_is_observation(row) or _is_trace(row) for row in _rows(value)), _runs)


def _is_observation(row: JsonObject) -> bool:
    return type_of(row).isupper() and all(member(row, name) is not None for name in ("id", "traceId", "startTime"))


def _is_trace(row: JsonObject) -> bool:
    return row.keys() & {"id", "timestamp", "messages"} == {"id", "timestamp"} and not row.keys().isdisjoint(
        ("observations", "htmlPath", "bookmarked")
    )


def _rows(value: Json) -> Iterator[JsonObject]:
    """A download lists the observations twice, and only the second time with their content."""
    outer = as_object(value)
    for row in map(as_object, as_list(outer.get("data", outer.get("trace", outer)))):
        yield row
        yield from (each for each in as_list(row.get("observations")) if isinstance(each, dict) and row is not outer)
    yield from (each for each in as_list(outer.get("observations")) if isinstance(each, dict))


def _runs(records: Iterator[Record]) -> Iterator[Run | Omitted]:
    return trace_runs(
        (span for value, where in records for row in _rows(value) for span in _spans(row, where)), _meaning
    )


def _spans(row: JsonObject, where: Location) -> Iterator[TraceSpan | Omitted]:
    if _is_observation(row):
        trace = as_text(member(row, "traceId"))
        yield TraceSpan(
            trace=trace,
            id=as_text(row["id"]),
            where=where,
            parent=as_text(member(row, "parentObservationId")) or f"trace {trace}",
            name=as_text(row.get("name")),
            start=nanoseconds(member(row, "startTime")),
            end=nanoseconds(member(row, "endTime")),
            attributes=row,
            failed=row.get("level") == "ERROR",
            status_message=as_text(member(row, "statusMessage")),
        )
    elif _is_trace(row):
        trace, content = as_text(row["id"]), {half: row.get(half) for half in ("input", "output")}
        # It has no end of its own, and its output comes last.
        yield TraceSpan(
            trace, f"trace {trace}", where, start=nanoseconds(row["timestamp"]), end=2**63, attributes=content
        )
        yield from (Omitted("score") for _ in as_list(row.get("scores")))
        yield from (
            Omitted("observation given only by its id") for each in as_list(row.get("observations")) if as_text(each)
        )
    elif row.keys() - {"observations"}:
        yield Omitted("unknown row")


def _meaning(span: TraceSpan) -> Meaning:
    row, kind = span.attributes, type_of(span.attributes)
    sent, received = _content(row.get("input")), _content(row.get("output"))
    if kind == "TOOL":
        return traced_tool(span, LoggedCall(span.name, _arguments(sent)), received)
    if kind == "GENERATION":
        call = ModelCall(as_text(row.get("model") or member(row, "providedModelName")), _usage(row), failed=span.failed)
        return Request(history_in(_as_chat(sent)), reply_in(_as_chat(received)), call)
    if not member(row, "parentObservationId") and kind in ("", "SPAN", "AGENT", "CHAIN"):
        return traced_agent(sent, received)
    return Omitted(f"{kind} observation")


def _content(value: Json) -> Json:
    """An export may hold it as the JSON of its JSON."""
    return once if isinstance(once := decoded(value), str) else value


def _arguments(sent: Json) -> Json:
    """`@observe` records a Python call."""
    given = as_object(decoded(sent))
    return given["kwargs"] if given.keys() == {"args", "kwargs"} and not given["args"] else sent


def _as_chat(content: Json) -> Json:
    """Its LangChain handler keeps calls in `additional_kwargs`, and sends tools' definitions as messages."""
    value = decoded(content)
    if not any("role" in as_object(item) for item in as_list(value)):
        return content
    messages = [
        as_object(item.get("additional_kwargs")) | item if isinstance(item, dict) else item for item in as_list(value)
    ]
    return [message for message in messages if not _is_definition(as_object(message))]


def _is_definition(message: JsonObject) -> bool:
    return (
        message.get("role") == "tool"
        and "tool_call_id" not in message
        and type_of(message.get("content")) == "function"
    )


def _usage(row: JsonObject) -> Usage:
    """Langfuse counts each token under one name, such as `input` or `input_cached_tokens`."""
    details = as_object(decoded(member(row, "usageDetails"))) or as_object(row.get("usage"))
    counts = {name: count_of(count) for name, count in details.items() if "cost" not in name.lower()}
    return Usage(*(sum(count for name, count in counts.items() if half in name) for half in ("input", "output")))
