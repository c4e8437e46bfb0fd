"""The one spelling of a value, and what rests on it: digests, order and the text of a fact.

The form is RFC 8785, except that integers keep all their digits. Every function takes plain and
frozen values alike.
"""

import hashlib
from collections.abc import Callable, Iterable
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

import orjson

from pytest_isplay.model.values import Bag, Json, Row, Truth


def _writer(comma: str, colon: str) -> Callable[[Json], str]:
    def write(value: Json) -> str:
        kind = type(value)
        if kind is str:
            return encode_basestring(value)
        if kind is int:
            return str(value)
        if isinstance(value, dict):
            keys = sorted(value, key=None if all(map(str.isascii, value)) else _utf16)
            members = [encode_basestring(key) + colon + write(value[key]) for key in keys]
            return "{" + comma.join(members) + "}"
        if kind is list or kind is tuple or kind is Bag:
            return "[" + comma.join(map(write, value)) + "]"
        if kind is float:
            return _ecmascript(value)
        return _WORDS[value.value if kind is Truth else value]

    return write


_WORDS = {None: "null", True: "true", False: "false"}

canonical = _writer(",", ":")
show = _writer(", ", ": ")  # For messages. Never abridged, or masking could miss half a secret.


def _utf16(key: str) -> bytes:
    return key.encode("utf-16-be", "surrogatepass")


def _ecmascript(number: float) -> str:
    if number == 0:
        return "0"
    shortest = Decimal(repr(number))
    if 1e-6 <= abs(number) < 1e21:
        return format(shortest, "f").removesuffix(".0")
    return format(shortest, "e")


def comparison_key(value: Json) -> str:
    """Return a key that is equal for equal plain values, and far cheaper than their canonical form. Never store it."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()  # Its bytes would keep kilobytes each.
    except TypeError:  # Nested deeper than orjson goes.
        return canonical(value)


def hex_digest(value: Json) -> str:
    return hashlib.sha256(canonical(value).encode("utf-8", "surrogatepass")).hexdigest()


def digest(value: Json) -> str:
    return "sha256:" + hex_digest(value)


def order(value: Json) -> tuple[int, Any]:
    """The sort key: null, booleans, numbers, texts, then lists and objects by canonical form."""
    kind = type(value)
    if kind is str:
        return 3, value
    if kind is int or kind is float:
        return 2, value
    if value is None:
        return 0, 0
    if kind is bool or kind is Truth:
        return 1, canonical(value)
    return 4, canonical(value)


def row_order(row: Iterable[Json]) -> list[tuple[int, Any]]:
    return list(map(order, row))


def fact_id(relation: str, row: Row) -> str:
    """A fact as a rule would write it: `order("o-1", "ada", 12000)`."""
    return f"{relation}({', '.join(map(show, row))})"
