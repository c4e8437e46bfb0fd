"""Reads OpenLLMetry's numbered `gen_ai.prompt.N` and `gen_ai.completion.N`, and the tools that its decorator traces."""

from pytest_isplay.calls.messages.bodies import reply_of
from pytest_isplay.calls.messages.entries import (
    Entry,
    LoggedCall,
    Omitted,
    as_object,
    as_text,
    decoded,
    type_of,
)
from pytest_isplay.importers.conventions.flattened import items_under
from pytest_isplay.importers.conventions.genai import span_messages
from pytest_isplay.importers.spans import Meaning, ToolRun, TracedRequest, TraceSpan, traced_tool
from pytest_isplay.model.values import Json

_PARTS = ("text", "input_text", "output_text", "image", "image_url", "input_image", "tool_use", "tool_result")


def read(span: TraceSpan) -> Meaning:
    if span.attributes.get("traceloop.span.kind") == "tool":
        return _tool_run(span)
    history = span_messages(list(map(_message, items_under(span.attributes, "gen_ai.prompt"))), "user")
    completions = list(map(_message, items_under(span.attributes, "gen_ai.completion")))
    thoughts: list[Entry] = [Omitted("thinking") for each in completions if as_object(each).get("role") == "thinking"]
    choices = (span_messages([each], "assistant") for each in completions if as_object(each).get("role") != "thinking")
    return TracedRequest(list(history), thoughts + reply_of(choices))


def _message(flat: Json) -> Json:
    if not isinstance(flat, dict):
        return {"content": flat} if isinstance(flat, str) and not flat.startswith(("[", "{")) else flat
    parts = decoded(flat.get("content"))
    has_parts = isinstance(parts, list) and any(type_of(part) in _PARTS for part in parts)
    calls = items_under(flat, "tool_calls")
    return flat | {"tool_calls": calls} | ({"content": parts} if has_parts else {})


def _tool_run(span: TraceSpan) -> ToolRun:
    given, output = (decoded(span.attributes.get(f"traceloop.entity.{half}")) for half in ("input", "output"))
    return traced_tool(span, LoggedCall(as_text(span.attributes.get("traceloop.entity.name")), given), output)
