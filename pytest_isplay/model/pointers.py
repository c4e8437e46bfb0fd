"""JSON pointers (RFC 6901), and the places that they name."""

import re
from collections.abc import Iterable, Sequence

from pytest_isplay.model.values import FieldPath, Json


def pointer(path: Iterable[str | int]) -> str:
    return "".join("/" + str(segment).replace("~", "~0").replace("/", "~1") for segment in path)


def is_pointer(text: str) -> bool:
    return text[:1] in ("", "/") and not re.search("~(?![01])", text)


def segments(text: str) -> FieldPath:
    return tuple(segment.replace("~1", "/").replace("~0", "~") for segment in text.split("/")[1:])


def in_context(path: Sequence[str | int], value: Json) -> Json:
    """A value under the keys that lead to it, which may be all that marks it as a secret."""
    for key in reversed(path):
        value = {str(key): value}
    return value
