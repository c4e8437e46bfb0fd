"""What one span says under the GenAI conventions, and under the names that frameworks use in their place."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_isplay.importers.content import content_entries
from pytest_isplay.importers.entries import (
    Entry,
    LoggedCall,
    LoggedResult,
    Omitted,
    as_list,
    as_object,
    as_text,
    first_of,
)
from pytest_isplay.importers.logfile import decoded
from pytest_isplay.importers.messages import message_entries
from pytest_isplay.importers.spans import TraceSpan
from pytest_isplay.model.values import Json, JsonObject

_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments")
_OUTPUTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_DETAILS_EVENT = "gen_ai.client.inference.operation.details"


@dataclass
class Request:
    """One call of a model or an agent."""

    history: list[Entry] = field(default_factory=list)
    reply: list[Entry] = field(default_factory=list)


def is_tool(span: TraceSpan) -> bool:
    operation = span.attributes.get("gen_ai.operation.name")
    return operation == "execute_tool" or (operation is None and "gen_ai.tool.name" in span.attributes)


def tool_call(span: TraceSpan) -> LoggedCall:
    tool = as_text(span.attributes.get("gen_ai.tool.name")) or span.name.removeprefix("execute_tool").strip()
    return LoggedCall(tool, first_of(span.attributes, *_ARGUMENTS), as_text(span.attributes.get("gen_ai.tool.call.id")))


def tool_result(span: TraceSpan) -> LoggedResult:
    """Its output is None if the span doesn't record one."""
    output, failed = first_of(span.attributes, *_OUTPUTS), span.failed or "error.type" in span.attributes
    if output is None and failed:
        raised = as_object(dict(span.events).get("exception"))
        output = span.status_message or first_of(span.attributes | raised, "exception.message", "error.type")
    return LoggedResult(output, failed=failed)


def request_of(span: TraceSpan) -> Request:
    attributes = span.attributes | as_object(dict(span.events).get(_DETAILS_EVENT))
    request = _from_attributes(attributes)
    for fallback in (_from_events(span.events), _from_adk(attributes)):
        request = Request(request.history or fallback.history, request.reply or fallback.reply)
    if not (request.history or request.reply) and any(key.startswith("gen_ai.prompt") for key in attributes):
        request.reply.append(Omitted("span with the deprecated gen_ai.prompt"))
    return request


def _from_attributes(attributes: JsonObject) -> Request:
    history = list(_messages(decoded(attributes.get("gen_ai.input.messages")), "user"))
    instructions = attributes.get("gen_ai.system_instructions")
    parts = decoded(instructions)
    system = content_entries("system", parts if isinstance(parts, list) else instructions)
    reply = _messages(decoded(attributes.get("gen_ai.output.messages")), "assistant")
    return Request([*(entry for entry in system if entry not in history), *history], list(reply))


def _from_events(events: list[tuple[str, JsonObject]]) -> Request:
    """Before version 1.37 of the conventions, each message was an event."""
    request = Request()
    for name, attributes in events:
        body = attributes | as_object(decoded(attributes.get("gen_ai.event.content")))
        if role := _MESSAGE_EVENTS.get(name):
            message = {"tool_call_id": body.get("id")} | body | {"tool_calls": decoded(body.get("tool_calls"))}
            request.history += _messages(message, role)
        elif name == "gen_ai.choice" and body.get("index"):
            request.reply.append(Omitted("alternative reply"))
        elif name == "gen_ai.choice":
            message = as_object(decoded(body.get("message"))) or {"content": body.get("message")}
            request.reply += _messages({"tool_calls": decoded(body.get("tool_calls"))} | message, "assistant")
    return request


def _from_adk(attributes: JsonObject) -> Request:
    """Google's Agent Development Kit records Gemini's request and response whole."""
    sent, received = (decoded(attributes.get(f"gcp.vertex.agent.llm_{half}")) for half in ("request", "response"))
    system = content_entries("system", as_object(as_object(sent).get("config")).get("system_instruction"))
    history = _messages(sent.get("contents") if isinstance(sent, dict) else sent, "user")
    reply = _messages(received.get("content") if isinstance(received, dict) else received, "assistant")
    return Request([*system, *history], list(reply))


def _messages(messages: Json, default_role: str) -> Iterator[Entry]:
    for message in map(decoded, as_list(messages)):
        if isinstance(message, dict):
            yield from message_entries(message | {"role": message.get("role") or default_role})
        else:
            yield Omitted("cut-off or unreadable messages attribute")
