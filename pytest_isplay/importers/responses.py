"""The items of OpenAI's Responses API, other than messages."""

from collections.abc import Iterator

from pytest_isplay.importers.entries import (
    Entry,
    LoggedCall,
    LoggedResult,
    Omitted,
    as_text,
    first_of,
    scope_of,
    type_of,
)
from pytest_isplay.importers.results import result_entries
from pytest_isplay.model.values import Json, JsonObject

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
