"""Reads one message, part or item as entries, whichever provider's shape it has.

LangChain and tracing libraries pass each provider's parts through, so one reader knows them all.
"""

from collections.abc import Iterator
from itertools import groupby

from pytest_isplay.calls.messages.entries import (
    Entry,
    LoggedCall,
    LoggedResult,
    Omitted,
    Text,
    as_list,
    as_object,
    as_text,
    decoded,
    first_of,
    member,
    scope_of,
    type_of,
)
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
_BODIES = ("content", "parts", "tool_calls", "function_call", "refusal", "audio")
_ASIDES = ("audio", "reasoning", "reasoning_content", "thinking_blocks", "artifact")
_TYPES = ("system", "human", "ai", "tool", "function", "chat", "generic", "remove")
_ANTHROPIC_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_CALLS = (
    *_ANTHROPIC_CALLS,
    "tool_call",
    "server_tool_call",
    "invalid_tool_call",
    "function_call",
    "mcp_server_tool_call",
)
_CALL_IDS = ("tool_use_id", "tool_call_id", "toolUseId", "toolCallId", "call_id", "id")
_RESULTS = ("tool_result", "tool_call_response", "function_response", "function_result")
"""Endings, as in `web_search_tool_result`."""
_UNTYPED_PARTS = {
    "functionCall": "function_call",
    "functionResponse": "function_response",
    "inlineData": "inline_data",
    "fileData": "file_data",
    "toolUse": "tool_use",
    "toolResult": "tool_result",
    "reasoningContent": "reasoning",
    **{name: name for name in ("image", "video", "document", "cachePoint")},
}
_OUTPUTS = ("_call_output", "tool_search_output")
_HOSTED = {
    "mcp_call": "output",
    "web_search_call": "results",
    "file_search_call": "results",
    "code_interpreter_call": "outputs",
    "image_generation_call": "revised_prompt",
}
"""Tools that the provider runs, each with the member of the same item that holds its output."""
_FINISHED = (None, "completed", "failed")
TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_MEDIA = (
    *("image", "image_url", "input_image", "computer_screenshot"),
    *("audio", "input_audio", "video", "file", "input_file", "document"),
)
_CARRIERS = {
    "source",
    "source_type",
    "image_url",
    "input_audio",
    "file",
    "file_id",
    "file_data",
    "file_url",
    "data",
    "base64",
}
_DESCRIPTIONS = {"type", "id", "url", "mime_type", "detail", "extras"}


def is_message(value: Json) -> bool:
    members = as_object(value)
    return isinstance(members.get("role"), str) and any(key in members for key in _BODIES)


def uses_chat_tools(message: JsonObject) -> bool:
    return message.get("role") in _TOOL_ROLES or bool(message.get("tool_calls") or message.get("function_call"))


def message_entries(message: JsonObject) -> Iterator[Entry]:
    """Read a message that has a `role`."""
    role, content = as_text(message.get("role")).lower(), message.get("content")
    yield from (Omitted(key) for key in _ASIDES if message.get(key))
    if calls := _calls_as_content(role, message):
        yield from calls
    elif role in _TOOL_ROLES and "parts" not in message and not _holds_results(content):
        error = as_object(message.get("error"))  # Inspect's.
        failed = message.get("status") == "error" or message.get("is_error") is True or bool(error)
        call_id = message.get("tool_call_id") or (message.get("id") if "event.name" in message else None)
        tool = first_of(message, "name", "tool_name", "function")
        yield from result_entries(content or error.get("message", content), call_id, tool, failed=failed)
    elif role in _SPEAKERS or role in _TOOL_ROLES:
        yield from _spoken(_SPEAKERS.get(role, "user"), message)
    else:
        yield Omitted(f"message with the role `{role}`")


def _calls_as_content(role: str, message: JsonObject) -> list[LoggedCall]:
    """Read the calls that Koog writes as a message's text. A model's own text may look the same, but not end so."""
    is_marked = message.get("finish_reason") == "tool_calls" or (role == "tool" and "tool_call_id" not in message)
    if not is_marked or message.get("tool_calls"):
        return []
    items = as_list(decoded(message.get("content")))
    are_calls = all(type_of(item) == "function" and "arguments" in as_object(item.get("function")) for item in items)
    return list(map(_call, items)) if are_calls else []


def _holds_results(content: Json) -> bool:
    """Whether a tool's message has a part for each result, as those of Vercel's AI SDK do."""
    return isinstance(content, list) and any(type_of(part) == "tool-result" for part in content)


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
    tool = as_text(first_of(call, "name", "function"))  # Inspect's `function` is the name.
    return LoggedCall(tool, arguments, as_text(outer.get("id")), bool(outer.get("custom")), scope_of(call))


def as_chat_message(value: Json) -> JsonObject | None:
    """Give one of LangChain's messages a `role`, or give None for anything else.

    It may be flat (`model_dump`), a constructor (`dumpd`, `toJSON`), or from `messages_to_dict`.
    """
    outer, kind = as_object(value), type_of(value)
    if kind == "constructor" and outer.get("lc") == 1 and outer.get("id"):
        kind, fields = as_text(as_list(outer["id"])[-1]), as_object(outer.get("kwargs"))
    else:
        fields = as_object(outer.get("data")) or outer
    kind = kind.removesuffix("Chunk").removesuffix("Message").lower()
    if kind not in _TYPES or not ("content" in fields or "tool_calls" in fields):
        return None
    # The provider's own form of a call is kept in `additional_kwargs`, and old versions have only that.
    provided = as_object(fields.get("additional_kwargs"))
    calls = as_list(fields.get("tool_calls")) + as_list(fields.get("invalid_tool_calls"))
    role = fields.get("role") if kind in ("chat", "generic") else kind
    return provided | fields | {"role": role, "tool_calls": calls or provided.get("tool_calls")}


def is_anthropic_part(part: Json) -> bool:
    return type_of(part) in (*_ANTHROPIC_CALLS, "thinking", "redacted_thinking") or "tool_use_id" in as_object(part)


def content_entries(role: str, content: Json) -> Iterator[Entry]:
    """Read a text or a list of parts. Text parts in a row are one message, even with an image between them."""
    entries = [entry for part in as_list(content) for entry in _part_entries(role, part)]
    yield from (entry for entry in entries if isinstance(entry, Omitted))
    kept = (entry for entry in entries if not isinstance(entry, Omitted))
    for is_text, group in groupby(kept, lambda entry: isinstance(entry, Text)):
        if is_text:
            # A model's reply is split mid-sentence at each citation; a prompt's parts are paragraphs.
            texts = [entry.text for entry in group if isinstance(entry, Text) and entry.text]
            yield Text(role, ("" if role == "assistant" else "\n").join(texts))
        else:
            yield from group


def _part_entries(role: str, part: Json) -> Iterator[Entry]:
    kind, members = _typed(part)
    if as_text(part) or part == "":
        yield Text(role, as_text(part))
    elif kind in TEXT_PARTS and (text := text_of(members)) is not None:
        yield Text(role, text)
    elif kind in _CALLS:
        call = members | as_object(members.get(kind))
        arguments = first_of(call, "input", "arguments", "args", kind)
        tool, call_id = as_text(first_of(call, "name", "toolName")), as_text(first_of(call, *_CALL_IDS))
        yield LoggedCall(tool, arguments, call_id, scope=scope_of(call), is_hosted=kind.startswith(("server_", "mcp_")))
    elif kind.endswith(_RESULTS):
        output = first_of(members, "content", "response", "result", "output", kind)
        if "toolUseId" in members:  # Converse's blocks each hold a text or a value.
            blocks = [first_of(as_object(block), "text", "json") for block in as_list(output)]
            output = blocks[0] if len(blocks) == 1 else blocks
        # A server tool has no flag: it fails with content such as a `web_search_tool_result_error`.
        failed = members.get("is_error") is True or members.get("status") == "error"
        failed = failed or type_of(output).endswith("_tool_result_error")
        if "toolCallId" in members and as_object(output).keys() == {"type", "value"}:  # Vercel's says its type.
            output, failed = output["value"], type_of(output).startswith("error")
        yield from result_entries(
            output, first_of(members, *_CALL_IDS), first_of(members, "name", "toolName"), failed=failed
        )
    elif is_item(members):
        yield from item_entries(members)
    else:
        yield Omitted(kind or "unknown part")


def _typed(part: Json) -> tuple[str, JsonObject]:
    """Give a part's type and members. Gemini's and Bedrock's have no `type`: the name of their one member says it."""
    members = as_object(part)
    if "toolCallId" in members:  # Vercel's, whose traces leave out the type of a call.
        return type_of(part).replace("-", "_") or "tool_call", members
    if "type" in members:
        return type_of(part), members
    if guarded := as_object(as_object(members.get("guardContent")).get("text")):
        return "text", guarded
    if cited := as_object(members.get("citationsContent")):
        return "text", {"text": "".join(as_text(as_object(each).get("text")) for each in as_list(cited.get("content")))}
    for name, kind in _UNTYPED_PARTS.items():
        if found := member(members, name):
            return kind, as_object(found)
    return "thinking" if members.get("thought") else "text" if "text" in members else "", members


def is_item(value: Json) -> bool:
    kind = type_of(value)
    if kind.endswith(("_call", *_OUTPUTS)):
        return "call_id" in value or "id" in value
    return kind in ("reasoning", "item_reference", "compaction") or kind.startswith("mcp_")


def item_entries(item: JsonObject) -> Iterator[Entry]:
    kind, call_id = type_of(item), as_text(first_of(item, "call_id", "id"))
    failed = item.get("status") == "failed" or bool(item.get("error"))
    if kind.endswith(_OUTPUTS):
        output = first_of(item, "output", "tools")
        parts = [output] if type_of(output) == "computer_screenshot" else output
        yield from result_entries(parts, call_id, item.get("name"), failed=failed)
    elif kind.endswith("_call"):
        is_named = kind in ("function_call", "custom_tool_call", "mcp_call")
        tool = as_text(item.get("name")) if is_named else kind.removesuffix("_call")
        free_text = kind == "custom_tool_call"
        yield (call := LoggedCall(tool, _arguments(item), call_id, free_text, scope_of(item), kind in _HOSTED))
        if kind == "image_generation_call" and item.get("result"):
            yield Omitted("image")
        if kind in _HOSTED and item.get("status") in _FINISHED:
            yield LoggedResult(first_of(item, "error", _HOSTED[kind]), call_id, tool, failed=failed, call=call)
    else:
        yield Omitted(kind)


def _arguments(item: JsonObject) -> Json:
    if type_of(item) == "image_generation_call":
        return {}
    listed = {key: item[key] for key in ("queries", "code", "actions") if item.get(key) is not None}
    return listed or first_of(item, "arguments", "input", "action", "operation")


def result_entries(content: Json, call_id: Json, tool: Json = None, *, failed: bool = False) -> Iterator[Entry]:
    output = content
    if isinstance(content, list) and content:
        yield from (Omitted(type_of(part)) for part in content if _is_media(part))
        output = [part for part in content if not _is_media(part)]
        texts = [text_of(part) for part in output if type_of(part) in TEXT_PARTS]
        if len(texts) == len(output) and None not in texts:
            output = "\n".join(filter(None, texts))
    yield LoggedResult(output, as_text(call_id), as_text(tool), failed)


def text_of(part: JsonObject) -> str | None:
    text = first_of(part, "text", "refusal", "content")
    return text if isinstance(text, str) else None


def _is_media(part: Json) -> bool:
    """Whether a part is an image or the like. A tool's own rows may have a `type` such as `file` too."""
    return type_of(part) in _MEDIA and (not _CARRIERS.isdisjoint(part) or part.keys() <= _DESCRIPTIONS)
