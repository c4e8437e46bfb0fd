"""Reading and writing JSON text without rounding anything."""

import json
import math
import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal

import orjson

from pytest_isplay.model.conversion import is_plain, to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits, integer_too_big, integer_too_long
from pytest_isplay.model.values import INT_MAX, INT_MIN, Json, JsonObject, whole


class JsonSyntaxError(ValueError):
    """Text isn't JSON. Whoever read it knows the file, and turns this into a diagnostic."""

    def __init__(self, cause: str, line: int = 1, column: int = 0) -> None:
        super().__init__(cause)
        self.cause, self.line, self.column = cause, line, column


def parse(text: str, limits: Limits = DEFAULT_LIMITS) -> Json:
    """A plain value. Raises JsonSyntaxError, or an InputError without a place."""
    try:
        value = orjson.loads(text)
        if is_plain(value, limits.nesting):
            return value
    except orjson.JSONDecodeError:
        pass
    # orjson rounds long integers and leaves `12.0` a float. The standard library lets us decide.
    try:
        return to_json((_LONG if limits.long_integers else _EXACT).decode(text), "the value", limits)
    except json.JSONDecodeError as error:
        raise JsonSyntaxError(_cause(error), error.lineno, error.colno) from None
    except RecursionError:
        raise limits.exceeded("nesting", "the depth of the value") from None


def _cause(error: json.JSONDecodeError) -> str:
    if error.msg.startswith("Unterminated string") or not error.doc[error.pos :].strip():
        return "it is cut off before the value ends"
    if error.doc[error.pos] in "'\u2018\u2019\u201c\u201d":
        return 'JSON needs straight double quotes (")'
    if error.doc[error.pos] in "]}" and error.doc[: error.pos].rstrip().endswith(","):
        return "a trailing comma isn't allowed"
    return re.sub(r" at$", "", error.msg[0].lower() + error.msg[1:])


def parse_number(text: str) -> int | float:
    """A JSON number: an `int` wherever it is whole and fits, however it is written."""
    if not re.search("[.eE]", text):
        if len(text) > 20 or not INT_MIN <= int(text) <= INT_MAX:
            raise integer_too_big(text)
        return int(text)
    number = float(text)
    if not math.isfinite(number):
        raise InputError.of(f"the number {text} is too large", "Write it as text, in quotes.")
    if 2**53 <= abs(number) <= 2**63:
        exact = Decimal(text)
        if exact == exact.to_integral_value() and INT_MIN <= exact <= INT_MAX:
            return int(exact)
    return whole(number)


def _long_integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise integer_too_long() from None


def _refuse_constant(word: str) -> Json:
    raise InputError.of(f"{word} isn't a JSON value", "Write null, or text in quotes.")


_EXACT = json.JSONDecoder(parse_int=parse_number, parse_float=parse_number, parse_constant=_refuse_constant)
_LONG = json.JSONDecoder(parse_int=_long_integer, parse_float=parse_number, parse_constant=_refuse_constant)


def duplicate_key(text: str) -> str | None:
    """A key that one object of this valid JSON text holds twice; `parse` keeps only its last value."""
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        # A lost key takes its quotes with it, and only an escape could make up for them.
        if "\\u0022" not in text and orjson.dumps(orjson.loads(text)).count(b'"') == text.count('"'):
            return None
    found: list[str] = []

    def inspect(pairs: list[tuple[str, Json]]) -> JsonObject:
        members = dict(pairs)
        if len(members) < len(pairs):
            found.append(Counter(key for key, _ in pairs).most_common(1)[0][0])
        return members

    json.loads(text, object_pairs_hook=inspect)
    return found[0] if found else None


# Files are written by the standard library, whose float spelling is stable, and unlike the
# canonical form never makes a large float look like an integer that `parse` would refuse.
one_line = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode
indented = json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=2).encode
