"""Messages with a `role`: OpenAI's chat messages, and those of the formats that took their shape."""

from collections.abc import Iterator

from pytest_isplay.importers.content import content_entries
from pytest_isplay.importers.entries import Entry, LoggedCall, Omitted, as_list, as_object, as_text, first_of, scope_of
from pytest_isplay.importers.results import result_entries
from pytest_isplay.model.values import Json, JsonObject

_SPEAKERS = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
}
_TOOL_ROLES = ("tool", "function")
_BODIES = ("content", "tool_calls", "function_call", "refusal", "audio")
_ASIDES = ("audio", "reasoning", "reasoning_content", "thinking_blocks", "artifact")


def is_message(value: Json) -> bool:
    members = as_object(value)
    return isinstance(members.get("role"), str) and any(key in members for key in _BODIES)


def uses_chat_tools(message: JsonObject) -> bool:
    return message.get("role") in _TOOL_ROLES or bool(message.get("tool_calls") or message.get("function_call"))


def message_entries(message: JsonObject) -> Iterator[Entry]:
    role, content = as_text(message.get("role")).lower(), message.get("content")
    yield from (Omitted(key) for key in _ASIDES if message.get(key))
    if role in _TOOL_ROLES and "parts" not in message:
        failed = message.get("status") == "error" or message.get("is_error") is True
        yield from result_entries(
            content, message.get("tool_call_id"), first_of(message, "name", "tool_name"), failed=failed
        )
    elif role in _SPEAKERS or role in _TOOL_ROLES:
        yield from _spoken(_SPEAKERS.get(role, "user"), message)
    else:
        yield Omitted(f"message with the role `{role}`")


def _spoken(speaker: str, message: JsonObject) -> Iterator[Entry]:
    entries = list(content_entries(speaker, first_of(message, "content", "parts")))
    entries += content_entries(speaker, message.get("refusal"))
    calls = list(map(_call, as_list(message.get("tool_calls") or message.get("function_call") or None)))
    # LangChain lists a call under `tool_calls` and keeps the provider's part for it too.
    listed = {call.id: call for call in reversed(calls) if call.id}
    for entry in entries:
        twin = listed.pop(entry.id, None) if isinstance(entry, LoggedCall) else None
        if twin and isinstance(entry, LoggedCall):
            calls.remove(twin)
            twin.scope = twin.scope or entry.scope
        yield twin or entry
    yield from calls


def _call(value: Json) -> LoggedCall:
    outer = as_object(value)
    call = as_object(first_of(outer, "function", "custom")) or outer
    arguments = first_of(call, "arguments", "args", "input")
    free_text = bool(outer.get("custom"))
    return LoggedCall(as_text(call.get("name")), arguments, as_text(outer.get("id")), free_text, scope_of(call))
