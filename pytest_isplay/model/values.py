"""JSON values in their two forms.

*Plain* values are what `json.loads` gives, with whole numbers as `int`; users see only these.
*Frozen* values fill rows: they hash, and `==` on them is the language's equality.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Final, TypeAlias, final

import orjson

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]
Value: TypeAlias = Any
Row: TypeAlias = tuple[Value, ...]
Fact: TypeAlias = tuple[str, Row]
FieldPath: TypeAlias = tuple[str, ...]

INT_MIN: Final = -(2**63)
INT_MAX: Final = 2**63 - 1
MISSING: Final[Any] = object()


@final
class Truth:
    """A frozen boolean. Python's own won't do, since `(True,) == (1,)`."""

    __slots__ = ("value",)

    def __init__(self, value: bool) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "true" if self.value else "false"


TRUE: Final = Truth(True)
FALSE: Final = Truth(False)


@final
class FrozenObject(dict[str, Value]):
    """A frozen JSON object. A frozen list is a tuple."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@final
class Bag(list[Json]):
    """A list whose order means nothing, until it is sorted and made plain."""

    __slots__ = ()


_THAWED: Final = frozenset({dict, list, FrozenObject, tuple, Truth})


def freeze(value: Json) -> Value:
    kind = type(value)
    if kind is bool:
        return TRUE if value else FALSE
    if kind is list:
        return tuple(map(freeze, value))
    if kind is dict:
        return FrozenObject(zip(value, map(freeze, value.values()), strict=True))
    return value


def thaw(value: Value) -> Json:
    """The plain form of a frozen value; of a plain one, a deep copy."""
    kind = type(value)
    if kind is dict or kind is FrozenObject:
        members = dict(value)
        for key, item in value.items():
            if type(item) in _THAWED:
                members[key] = thaw(item)
        return members
    if kind is tuple or kind is list:
        return list(map(thaw, value))
    return value.value if kind is Truth else value


def same(left: Json, right: Json) -> bool:
    """Equality of plain values, under which `true` is not `1`."""
    if left is right:
        return True
    if left != right:
        return False
    try:
        is_spelt_alike = orjson.dumps(left) == orjson.dumps(right) or _sorted_dump(left) == _sorted_dump(right)
        return is_spelt_alike or _same_booleans(left, right)
    except TypeError:  # Too deep for the short cut.
        return _same_booleans(left, right)


def _sorted_dump(value: Json) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def _same_booleans(left: Json, right: Json) -> bool:
    if type(left) is dict:
        pairs: Iterable[tuple[Json, Json]] = zip(left.values(), map(right.get, left), strict=True)
    elif type(left) is list:
        pairs = zip(left, right, strict=True)
    else:
        return (type(left) is bool) == (type(right) is bool)
    return all(type(a) is str or _same_booleans(a, b) for a, b in pairs)


def whole(number: float) -> int | float:
    """The number as an `int`, if it is whole and fits."""
    return int(number) if number.is_integer() and INT_MIN <= number <= INT_MAX else number


def leaves(value: Json, path: FieldPath = (), *, with_empty: bool = False) -> Iterator[tuple[FieldPath, Json]]:
    """Yield each scalar of a value with its path, in order. `with_empty` adds the lists and objects that hold none."""
    if not isinstance(value, dict | list | tuple) or (with_empty and not value):
        yield path, value
        return
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(member, (*path, str(key)), with_empty=with_empty)


def texts_in(value: Json) -> Iterator[str]:
    """Yield each text and each key of a value, in no order. It makes no paths, and so is quicker than `leaves`."""
    pending = [value]
    while pending:
        item = pending.pop()
        if type(item) is str:
            yield item
        elif isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item


def follow(value: Json, path: FieldPath) -> Json:
    """What lies at `path` in a plain or frozen value, or MISSING."""
    for segment in path:
        if isinstance(value, dict):
            value = value.get(segment, MISSING)
        elif isinstance(value, list | tuple) and _is_index(segment, len(value)):
            value = value[int(segment)]
        else:
            return MISSING
    return value


def _is_index(segment: str, length: int) -> bool:
    return segment.isascii() and segment.isdigit() and len(segment) < 19 and int(segment) < length


def type_name(value: Json) -> str:
    """A value's type as messages name it."""
    return _TYPE_NAMES[type(value)]


_TYPE_NAMES: Final = {
    type(None): "null",
    bool: "a boolean",
    Truth: "a boolean",
    int: "an integer",
    float: "a number",
    str: "text",
    list: "a list",
    tuple: "a list",
    dict: "an object",
    FrozenObject: "an object",
}

COLUMN_TYPES: Final[dict[str, tuple[type, ...]]] = {
    "text": (str,),
    "int": (int,),
    "float": (int, float),
    "bool": (Truth,),
    "json": (type(None), Truth, int, float, str, tuple, FrozenObject),
}


def fits(value: Value, column_type: str) -> bool:
    """Whether a frozen value may stand in a column of that type."""
    return type(value) in COLUMN_TYPES[column_type]
