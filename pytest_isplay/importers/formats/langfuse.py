"""Reads Langfuse's traces and observations: downloaded, exported as rows, or as pages of its API."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pytest_isplay.calls.messages.bodies import (
    entries_of,
    is_known,
    prompt_in,
    reply_in,
    system_entries,
)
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
from pytest_isplay.importers.conventions.combined import meaning_of
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import count_of
from pytest_isplay.importers.spans import (
    WHOLE_TRACE,
    Meaning,
    ToolRun,
    TracedRequest,
    TraceSpan,
    nanoseconds,
    tool_message,
    traced_agent,
    traced_tool,
)
from pytest_isplay.importers.traces import trace_runs
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject

_TOOL_PREFIX = re.compile("^(execute_tool|running tool:) ")
_TIER = re.compile("_(priority|flex)(_|$)")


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
    """Yield the traces and observations. A download lists these twice, and only the second time with their content."""
    outer = as_object(value)
    for row in map(as_object, as_list(outer.get("data", outer.get("trace", outer)))):
        yield row
        yield from (each for each in as_list(row.get("observations")) if isinstance(each, dict) and row is not outer)
    yield from (each for each in as_list(outer.get("observations")) if isinstance(each, dict))


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    return trace_runs(
        (span for value, where in records for row in _rows(value) for span in _spans(row, where)), _meaning
    )


def _spans(row: JsonObject, where: Location) -> Iterator[TraceSpan | Omitted]:
    if _is_observation(row):
        yield TraceSpan(
            trace=as_text(member(row, "traceId")),
            id=as_text(row["id"]),
            where=where,
            parent=as_text(member(row, "parentObservationId")),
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
        yield TraceSpan(trace, WHOLE_TRACE, where, start=nanoseconds(row["timestamp"]), end=2**63, attributes=content)
        yield from (Omitted("score") for _ in as_list(row.get("scores")))
        yield from (
            Omitted("observation given only by its id") for each in as_list(row.get("observations")) if as_text(each)
        )
    elif row.keys() - {"observations"}:
        yield Omitted("unknown row")


def _meaning(span: TraceSpan) -> Meaning:
    row, kind = span.attributes, type_of(span.attributes)
    sent, received = _content(row.get("input")), _content(row.get("output"))
    if kind == "GENERATION":
        call = ModelCall(as_text(row.get("model") or member(row, "providedModelName")), _usage(row), failed=span.failed)
        history, response = prompt_in(_as_chat(sent)), as_object(decoded(received))
        # Of the Responses API it may keep only the input, but the response repeats the instructions.
        prompt = system_entries(response if response.get("object") == "response" else {})
        return TracedRequest(
            [*(entry for entry in prompt if entry not in history), *history], reply_in(_as_chat(received)), call
        )
    # It keeps the attributes of an OpenTelemetry span. They name a tool better, and mark those that it took for spans.
    attributes = as_object(decoded(as_object(decoded(row.get("metadata"))).get("attributes")))
    traced = meaning_of(replace(span, attributes=attributes)) if attributes else None
    if isinstance(traced, ToolRun):
        name = _TOOL_PREFIX.sub("", traced.call.tool)
        own = LoggedCall(name, sent if traced.call.args is None else traced.call.args, traced.call.id)
        run = traced_tool(span, own, received)
        return run if traced.result.output is None or traced.result.failed else ToolRun(own, traced.result)
    is_merged = span.name.startswith("execute_tool (merged")
    if (kind == "TOOL" and not is_merged) or (tool_message(received) and not _holds_a_message(sent)):
        return traced_tool(span, LoggedCall(_TOOL_PREFIX.sub("", span.name), sent), received)
    if not member(row, "parentObservationId") and kind in ("", "SPAN", "AGENT", "CHAIN"):
        return traced_agent(sent, received)
    return Omitted(f"{kind} observation")


def _holds_a_message(sent: Json) -> bool:
    """Whether a span is a step of a graph, which passes a tool's message on. The tool's own gets only arguments."""
    value = decoded(sent)
    return value is None or any(map(is_known, as_list(as_object(value).get("messages", value))))


def _content(value: Json) -> Json:
    """Give an input or an output, which an export may hold as the JSON of its JSON."""
    return once if isinstance(once := decoded(value), str) else value


def _as_chat(content: Json) -> Json:
    """Mend what its LangChain handler does to messages.

    It keeps calls in `additional_kwargs`, sends tools' definitions as messages, and may give a result its tool's name
    for a role.
    """
    value = decoded(content)
    if not any("role" in as_object(item) for item in as_list(value)):
        return content
    messages: list[Json] = []
    tools: set[str] = set()
    for item in as_list(value):
        if isinstance(item, dict):
            item = as_object(item.get("additional_kwargs")) | item
            if _is_definition(item):
                continue
            if as_text(item.get("role")) in tools:
                item |= {"role": "tool", "name": item["role"]}
            tools.update(entry.tool for entry in entries_of([item]) if isinstance(entry, LoggedCall) and entry.tool)
        messages.append(item)
    return messages


def _is_definition(message: JsonObject) -> bool:
    return (
        message.get("role") == "tool"
        and "tool_call_id" not in message
        and type_of(message.get("content")) == "function"
    )


def _usage(row: JsonObject) -> Usage:
    """Add up the tokens, which Langfuse counts each under one name, such as `input` or `input_cached_tokens`."""
    details = as_object(decoded(member(row, "usageDetails"))) or as_object(row.get("usage"))
    counts = {name: count_of(count) for name, count in details.items() if "cost" not in name.lower()}
    halves = []
    for half in ("input", "output"):
        every = sum(count for name, count in counts.items() if half in name)
        tier = sum(count for name, count in counts.items() if half in name and _TIER.search(name))
        # A service tier's counts repeat the others, unless the SDK has taken them out of those.
        halves.append(every - tier if every - tier >= tier else every)
    return Usage(*halves)
