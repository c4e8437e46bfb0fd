"""A message's content: text, or a list of parts.

LangChain and tracing libraries pass each provider's parts through, so one reader knows them all.
"""

from collections.abc import Iterator
from itertools import groupby

from pytest_isplay.importers.entries import (
    Entry,
    LoggedCall,
    Omitted,
    Text,
    as_list,
    as_object,
    as_text,
    first_of,
    member,
    scope_of,
    type_of,
)
from pytest_isplay.importers.responses import is_item, item_entries
from pytest_isplay.importers.results import TEXT_PARTS, result_entries, text_of
from pytest_isplay.model.values import Json, JsonObject

_ANTHROPIC_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_CALLS = (
    *_ANTHROPIC_CALLS,
    "tool_call",
    "server_tool_call",
    "invalid_tool_call",
    "function_call",
    "mcp_server_tool_call",
)
_RESULTS = ("tool_result", "tool_call_response", "function_response", "function_result")
"""Endings, as in `web_search_tool_result`."""
_UNTYPED_PARTS = {
    "functionCall": "function_call",
    "functionResponse": "function_response",
    "inlineData": "inline_data",
    "fileData": "file_data",
    "toolUse": "tool_use",
    "toolResult": "tool_result",
}


def is_anthropic_part(part: Json) -> bool:
    return type_of(part) in (*_ANTHROPIC_CALLS, "thinking", "redacted_thinking") or "tool_use_id" in as_object(part)


def content_entries(role: str, content: Json) -> Iterator[Entry]:
    """Text parts in a row are one message, even with an image between them."""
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
        tool, call_id = as_text(call.get("name")), as_text(first_of(call, "call_id", "toolUseId", "id"))
        yield LoggedCall(tool, arguments, call_id, scope=scope_of(call), is_hosted=kind.startswith(("server_", "mcp_")))
    elif kind.endswith(_RESULTS):
        output = first_of(members, "content", "response", "result", "output", kind)
        if "toolUseId" in members:  # Converse's blocks each hold a text or a value.
            blocks = [first_of(as_object(block), "text", "json") for block in as_list(output)]
            output = blocks[0] if len(blocks) == 1 else blocks
        # A server tool has no flag: it fails with content such as a `web_search_tool_result_error`.
        failed = members.get("is_error") is True or members.get("status") == "error"
        failed = failed or type_of(output).endswith("_tool_result_error")
        call_id = first_of(members, "tool_use_id", "tool_call_id", "toolUseId", "call_id", "id")
        yield from result_entries(output, call_id, members.get("name"), failed=failed)
    elif is_item(members):
        yield from item_entries(members)
    else:
        yield Omitted(kind or "unknown part")


def _typed(part: Json) -> tuple[str, JsonObject]:
    """The parts of Gemini and of Bedrock's Converse have no `type`: the name of their one member says it."""
    members = as_object(part)
    if "type" in members:
        return type_of(part), members
    for name, kind in _UNTYPED_PARTS.items():
        if found := member(members, name):
            return kind, as_object(found)
    return "thinking" if members.get("thought") else "text" if "text" in members else "", members
