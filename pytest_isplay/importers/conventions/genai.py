"""Reads a span under the GenAI conventions, and under the names that frameworks use in their place."""

from collections.abc import Iterator

from pytest_isplay.calls.messages.bodies import history_in, reply_in, reply_of
from pytest_isplay.calls.messages.entries import (
    Alternative,
    Entry,
    LoggedCall,
    ModelCall,
    Omitted,
    Text,
    as_list,
    as_object,
    as_text,
    decoded,
    first_of,
)
from pytest_isplay.calls.messages.shapes import content_entries, message_entries
from pytest_isplay.calls.replies import Usage
from pytest_isplay.importers.models import count_of
from pytest_isplay.importers.spans import Meaning, TracedRequest, TraceSpan, traced_tool
from pytest_isplay.model.values import Json, JsonObject

_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments", "gen_ai.tool.args")
_OUTPUTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response", "gen_ai.output")
_INFERENCES = ("chat", "text_completion", "generate_content", "call_llm")
_MODELS = ("gen_ai.response.model", "gen_ai.request.model")
_COUNTS = (("input", "prompt"), ("output", "completion"))
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"


def read(span: TraceSpan) -> Meaning:
    operation = span.attributes.get("gen_ai.operation.name")
    if operation == "execute_tool" or (operation is None and "gen_ai.tool.name" in span.attributes):
        return _tool_run(span)
    attributes = span.attributes | as_object(dict(span.events).get(_DETAILS_EVENT))
    request = _from_attributes(attributes)
    for fallback in (_from_events(span.events), _from_adk(attributes)):
        request = TracedRequest(request.history or fallback.history, request.reply or fallback.reply)
    if operation == "call_llm":
        request.reply = request.reply or _from_any_agent(attributes.get("gen_ai.output"))
    if operation in _INFERENCES or (operation is None and any(key in attributes for key in _MODELS)):
        counts = (
            count_of(first_of(attributes, *(f"gen_ai.usage.{name}_tokens" for name in names))) for names in _COUNTS
        )
        request.call = ModelCall(as_text(first_of(attributes, *_MODELS)), Usage(*counts), failed=span.failed)
    return request


def _tool_run(span: TraceSpan) -> Meaning:
    attributes = span.attributes
    tool = as_text(attributes.get("gen_ai.tool.name")) or span.name.removeprefix("execute_tool").strip()
    call = LoggedCall(tool, first_of(attributes, *_ARGUMENTS), as_text(attributes.get("gen_ai.tool.call.id")))
    if tool.startswith("(merged"):  # ADK repeats the results of parallel calls so.
        return Omitted(f"{tool} span")
    return traced_tool(span, call, first_of(attributes, *_OUTPUTS))


def _from_attributes(attributes: JsonObject) -> TracedRequest:
    history = list(span_messages(decoded(attributes.get("gen_ai.input.messages")), "user"))
    instructions = attributes.get("gen_ai.system_instructions")
    parts = decoded(instructions)
    system = content_entries("system", parts if isinstance(parts, list) else instructions)
    return TracedRequest([*(entry for entry in system if entry not in history), *history], _output(attributes))


def _output(attributes: JsonObject) -> list[Entry]:
    """Read the output. Each of a model's messages is a choice, with its reason to finish. An agent's are in a row."""
    messages = list(map(decoded, as_list(decoded(attributes.get("gen_ai.output.messages")))))
    reasons = as_list(decoded(attributes.get("gen_ai.response.finish_reasons"))) or messages
    asked_for = count_of(attributes.get("gen_ai.request.choice.count"))
    are_choices = asked_for > 1 or (
        not asked_for
        and len(reasons) == len(messages)
        and attributes.get("gen_ai.operation.name") in (None, *_INFERENCES)
        and all(each.get("finish_reason") and each.get("role") != "tool" for each in map(as_object, messages))
    )
    choices = [[message] for message in messages] if are_choices else [messages]
    return reply_of(span_messages(choice, "assistant") for choice in choices)


def _from_any_agent(output: Json) -> list[Entry]:
    """Read any-agent's output of a model: the text, or else the calls."""
    calls = list(map(as_object, as_list(decoded(output))))
    if calls and all("tool.name" in call for call in calls):
        return [LoggedCall(as_text(call["tool.name"]), call.get("tool.args")) for call in calls]
    return [Text("assistant", as_text(output))] if as_text(output) else []


def _from_events(events: list[tuple[str, JsonObject]]) -> TracedRequest:
    """Read the events that held a message each, before version 1.37 of the conventions."""
    request = TracedRequest()
    for name, attributes in events:
        body = attributes | as_object(decoded(attributes.get("gen_ai.event.content")))
        if role := _MESSAGE_EVENTS.get(name):
            message = {"tool_call_id": body.get("id")} | body | {"tool_calls": decoded(body.get("tool_calls"))}
            request.history += span_messages(message, role)
        elif name == "gen_ai.choice":
            message = as_object(decoded(body.get("message"))) or {"content": body.get("message")}
            said = list(span_messages({"tool_calls": decoded(body.get("tool_calls"))} | message, "assistant"))
            request.reply += [Alternative(entries=said)] if body.get("index") else said
    return request


def _from_adk(attributes: JsonObject) -> TracedRequest:
    """Read Gemini's request and response, which Google's Agent Development Kit records whole."""
    sent, received = (decoded(attributes.get(f"gcp.vertex.agent.llm_{half}")) for half in ("request", "response"))
    return TracedRequest(history_in(sent), reply_in(received))


def span_messages(messages: Json, default_role: str) -> Iterator[Entry]:
    for message in map(decoded, as_list(messages)):
        if isinstance(message, dict):
            yield from message_entries(message | {"role": message.get("role") or default_role})
        else:
            yield Omitted("cut-off or unreadable messages attribute")
