"""Reads a span under OpenInference, which Arize Phoenix and its instrumentation write."""

from pytest_isplay.calls.messages.bodies import choices_in, prompt_in, reply_in, reply_of
from pytest_isplay.calls.messages.entries import (
    Entry,
    LoggedCall,
    ModelCall,
    Omitted,
    as_list,
    as_object,
    as_text,
    decoded,
    first_of,
    type_of,
)
from pytest_isplay.calls.replies import Usage
from pytest_isplay.importers.conventions.flattened import items_under, under
from pytest_isplay.importers.conventions.genai import span_messages
from pytest_isplay.importers.models import count_of, is_request, with_bodies
from pytest_isplay.importers.spans import Meaning, TracedRequest, TraceSpan, traced_agent, traced_tool
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Json, JsonObject

_HIDDEN = "__REDACTED__"


def read(span: TraceSpan) -> Meaning:
    attributes = {key: value for key, value in span.attributes.items() if value != _HIDDEN}
    kind = as_text(attributes.get("openinference.span.kind")).upper()
    sent, received = attributes.get("input.value"), attributes.get("output.value")
    if kind == "TOOL" and attributes.get("name") == "start" and as_text(attributes.get("target")).endswith(".start"):
        cause = "this trace has a span for each of BeeAI's events, and its tool calls can't be put together from those"
        raise InputError.of(cause, "Trace the model's own client instead, or import the agent's messages.", span.where)
    if kind == "TOOL":
        tool, call_id = attributes.get("tool.name") or span.name, first_of(attributes, "tool.id", "tool_call.id")
        return traced_tool(span, LoggedCall(as_text(tool), sent, as_text(call_id)), received)
    if kind == "LLM":
        counts = (count_of(attributes.get(f"llm.token_count.{name}")) for name in ("prompt", "completion"))
        call = ModelCall(as_text(attributes.get("llm.model_name")), Usage(*counts), failed=span.failed)
        hidden: list[Entry] = [Omitted("content that the trace hides")] * (len(attributes) < len(span.attributes))
        # Of a stream it keeps only the message that was put together.
        response = None if _parameters(attributes).get("stream") else _as_sent(decoded(received))
        return TracedRequest(
            hidden + _history(attributes), _reply(attributes), with_bodies(call, decoded(sent), response)
        )
    if kind in ("AGENT", "CHAIN") and not span.parent:
        return traced_agent(sent, received)
    return Omitted(f"{kind} span") if kind else None


def _as_sent(response: Json) -> Json:
    """Drop the nulls that it adds to Anthropic's blocks, since a replayed agent would send those back."""
    if type_of(response) != "message":
        return response
    blocks = map(as_object, as_list(response.get("content")))
    return response | {
        "content": [{key: value for key, value in block.items() if value is not None} for block in blocks]
    }


def _parameters(attributes: JsonObject) -> JsonObject:
    return as_object(decoded(attributes.get("llm.invocation_parameters")))


def _history(attributes: JsonObject) -> list[Entry]:
    """Read the history, from the provider's own request if it can: an SDK keeps only 128 attributes."""
    sent, messages = attributes.get("input.value"), items_under(attributes, "llm.input_messages")
    if is_request(decoded(sent)) or not messages:
        return prompt_in(sent)
    return list(span_messages(list(map(_message, messages)), "user"))


def _reply(attributes: JsonObject) -> list[Entry]:
    received = attributes.get("output.value")
    messages = list(map(_message, items_under(attributes, "llm.output_messages")))
    if not messages or (isinstance(body := decoded(received), dict) and choices_in(body) and "model" in body):
        return reply_in(received)
    are_choices = count_of(first_of(_parameters(attributes), "n", "candidate_count")) > 1
    return reply_of(
        span_messages(choice, "assistant") for choice in ([[each] for each in messages] if are_choices else [messages])
    )


def _message(flat: Json) -> Json:
    if not isinstance(flat, dict):
        return flat
    message = under(flat, "message")
    parts = [under(as_object(part), "message_content") for part in items_under(message, "contents")]
    calls = [_call(under(as_object(call), "tool_call")) for call in items_under(message, "tool_calls")]
    if name := message.get("function_call_name"):
        calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
    # A part of the type `tool_use` only marks the place of one of the calls.
    content = [part for part in parts if part.get("type") != "tool_use"] or message.get("content")
    return message | {"content": content, "tool_calls": calls}


def _call(flat: JsonObject) -> JsonObject:
    return {"id": flat.get("id"), **under(flat, "function")}
