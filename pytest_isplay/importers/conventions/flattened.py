"""Reads the lists and objects that were flattened into attributes, such as `gen_ai.prompt.0.role`."""

from pytest_isplay.calls.messages.entries import as_list, as_object, decoded
from pytest_isplay.model.values import Json, JsonObject


def under(attributes: JsonObject, prefix: str) -> JsonObject:
    return {key.removeprefix(f"{prefix}."): value for key, value in attributes.items() if key.startswith(f"{prefix}.")}


def items_under(attributes: JsonObject, prefix: str) -> list[Json]:
    """Give each item's attributes, in order. None stands for those that an exporter's limit dropped."""
    if prefix in attributes:
        return [_flat(item) if isinstance(item, dict) else item for item in as_list(decoded(attributes[prefix]))]
    items: dict[int, JsonObject] = {}
    for key, value in under(attributes, prefix).items():
        index, _, name = key.partition(".")
        if index.isdecimal() and len(index) < 10:
            items.setdefault(int(index), {})[name] = value
    dropped = [None] if items and max(items) >= len(items) else []
    return [*dropped, *(items[index] for index in sorted(items))]


def _flat(members: JsonObject) -> JsonObject:
    """Flatten an item of a list that was exported whole. Its objects stay too, for the values that are objects."""
    inner = {f"{key}.{name}": item for key, value in members.items() for name, item in _flat(as_object(value)).items()}
    return members | inner
