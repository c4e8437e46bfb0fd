"""A message's content: text, or a list of parts.

LangChain and tracing libraries pass each provider's parts through, so one reader knows them all.
"""

from collections.abc import Iterator
from itertools import groupby

from pytest_isplay.importers.entries import (
    Entry,
    LoggedCall,
    LoggedResult,
    Omitted,
    Text,
    as_list,
    as_object,
    as_text,
    first_of,
)
from pytest_isplay.model.values import Json, JsonObject

_TEXT = ("text", "input_text", "output_text", "refusal")
_MEDIA = (
    *("image", "image_url", "input_image", "computer_screenshot"),
    *("audio", "input_audio", "video", "file", "input_file", "document"),
)
_ANTHROPIC_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_CALLS = (*_ANTHROPIC_CALLS, "tool_call", "server_tool_call", "invalid_tool_call", "function_call")
_RESULTS = ("tool_result", "tool_call_response", "function_response")
"""Endings, as in `web_search_tool_result`."""


def type_of(part: Json) -> str:
    return as_text(as_object(part).get("type"))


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


def result_entries(content: Json, call_id: Json, tool: Json = None, *, failed: bool = False) -> Iterator[Entry]:
    """A tool's result, whose content is its output or else parts that hold it."""
    output = content
    if isinstance(content, list) and content:
        yield from (Omitted(type_of(part)) for part in content if type_of(part) in _MEDIA)
        output = [part for part in content if type_of(part) not in _MEDIA]
        texts = [_text_of(part) for part in output if type_of(part) in _TEXT]
        if len(texts) == len(output) and None not in texts:
            output = "\n".join(filter(None, texts))
    yield LoggedResult(output, as_text(call_id), as_text(tool), failed)


def _text_of(part: JsonObject) -> str | None:
    text = first_of(part, "text", "refusal", "content")
    return text if isinstance(text, str) else None


def _part_entries(role: str, part: Json) -> Iterator[Entry]:
    kind, members = _typed(part)
    if as_text(part) or part == "":
        yield Text(role, as_text(part))
    elif kind in _TEXT and (text := _text_of(members)) is not None:
        yield Text(role, text)
    elif kind in _CALLS:
        call = members | as_object(members.get(kind))
        arguments = first_of(call, "input", "arguments", "args", kind)
        yield LoggedCall(as_text(call.get("name")), arguments, as_text(first_of(call, "call_id", "id")))
    elif kind.endswith(_RESULTS):
        output = first_of(members, "content", "response", "result", "output", kind)
        # A server tool has no flag: it fails with content such as a `web_search_tool_result_error`.
        failed = members.get("is_error") is True or members.get("status") == "error"
        failed = failed or type_of(output).endswith("_tool_result_error")
        call_id = first_of(members, "tool_use_id", "tool_call_id", "id")
        yield from result_entries(output, call_id, members.get("name"), failed=failed)
    else:
        yield Omitted(kind or "unknown part")


def _typed(part: Json) -> tuple[str, JsonObject]:
    """Gemini's parts, which its traces hold, have no `type`: the name of their one member says it."""
    members = as_object(part)
    if "type" in members:
        return type_of(part), members
    for kind in ("function_call", "function_response", "inline_data", "file_data"):
        if members.get(kind):
            return kind, as_object(members[kind])
    return "thinking" if members.get("thought") else "text" if "text" in members else "", members
