"""LangChain's messages: flat (`model_dump`), as constructors (`dumpd`, `toJSON`), and from `messages_to_dict`."""

from pytest_isplay.importers.entries import as_list, as_object, as_text, type_of
from pytest_isplay.model.values import Json, JsonObject

_TYPES = ("system", "human", "ai", "tool", "function", "chat", "generic", "remove")


def as_chat_message(value: Json) -> JsonObject | None:
    """The same message with a `role`, or None if it isn't one of LangChain's."""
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
