"""The functions, operators and tests of the rule language, on frozen values."""

import datetime
import math
import operator
import re
from collections.abc import Callable, Collection
from fractions import Fraction
from typing import Final, NamedTuple

from pytest_isplay.model.canonical import order, show
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import parse_number
from pytest_isplay.model.values import INT_MAX, INT_MIN, FrozenObject, Value, type_name, whole

Number = int | float


class ScalarError(Exception):
    """A value doesn't suit an operation. The evaluator adds which rule asked for it."""


def describe(value: Value) -> str:
    return "null" if value is None else f"{show(value)} ({type_name(value)})"


def _unsuited(name: str, wanted: str, *values: Value) -> ScalarError:
    return ScalarError(f"`{name}` takes {wanted}, not {' and '.join(map(describe, values))}")


def is_number(value: Value) -> bool:
    return type(value) is int or type(value) is float


def _in_range(number: Number, name: str) -> Number:
    if isinstance(number, int):
        if INT_MIN <= number <= INT_MAX:
            return number
        raise ScalarError(f"overflow: `{name}` gives {number}, which exceeds the limit of signed 64 bits")
    if math.isfinite(number):
        return whole(number)
    raise ScalarError(f"overflow: `{name}` gives a number too large to hold")


def _arithmetic(name: str, compute: Callable[[Number, Number], Number]) -> Callable[[Value, Value], Number]:
    def apply(left: Value, right: Value) -> Number:
        if not (is_number(left) and is_number(right)):
            raise _unsuited(name, "two numbers", left, right)
        try:
            return _in_range(compute(left, right), name)
        except ZeroDivisionError:
            raise ScalarError(f"division by zero in {show(left)} {name} 0") from None

    return apply


def _divide(left: Number, right: Number) -> Number:
    # True division would round a whole quotient above 2**53.
    exact = type(left) is int and type(right) is int and left % right == 0
    return left // right if exact else left / right


def _on_number(name: str, compute: Callable[[Number], Number]) -> Callable[[Value], Number]:
    def apply(value: Value) -> Number:
        if not is_number(value):
            raise _unsuited(name, "a number", value)
        return _in_range(compute(value), name)

    return apply


def _on_texts(name: str, compute: Callable[..., Value]) -> Callable[..., Value]:
    def apply(*values: Value) -> Value:
        for value in values:
            if type(value) is not str:
                raise _unsuited(name, "text", value)
        return compute(*values)

    return apply


def _ordering(name: str, compare: Callable[[Value, Value], bool]) -> Callable[[Value, Value], bool]:
    def apply(left: Value, right: Value) -> bool:
        if not ((is_number(left) and is_number(right)) or (type(left) is str and type(right) is str)):
            raise _unsuited(name, "two numbers or two texts", left, right)
        return compare(left, right)

    return apply


def _length(value: Value) -> int:
    if not isinstance(value, str | tuple | FrozenObject):
        raise _unsuited("len", "text, a list or an object", value)
    return len(value)


def _number(text: str) -> Number:
    if not re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", text, re.ASCII):
        raise ScalarError(f"`number` can't read {show(text)} as a number")
    try:
        return parse_number(text.strip())
    except InputError as error:
        raise ScalarError(f"overflow: {error.diagnostics[0].cause}") from None


def _seconds(text: str) -> Number:
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ScalarError(f"`seconds` can't read {show(text)} as an ISO 8601 date or time") from None
    return whole((moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp())


def _matches(text: str, expression: str) -> bool:
    try:
        return re.search(expression, text) is not None
    except (re.error, OverflowError, RecursionError) as error:
        raise ScalarError(f"{show(expression)} isn't a regular expression: {error}") from None


def items(value: Value) -> tuple[Value, ...]:
    """What `x in value` ranges over."""
    if type(value) is not tuple:
        raise _unsuited("in", "a list", value)
    return value


class Builtin(NamedTuple):
    apply: Callable[..., Value]
    arity: int | None
    """None where any number of arguments will do."""


FUNCTIONS: Final = {
    "lower": Builtin(_on_texts("lower", str.lower), 1),
    "upper": Builtin(_on_texts("upper", str.upper), 1),
    "len": Builtin(_length, 1),
    "abs": Builtin(_on_number("abs", abs), 1),
    "concat": Builtin(_on_texts("concat", lambda *parts: "".join(parts)), None),
    "number": Builtin(_on_texts("number", _number), 1),
    "seconds": Builtin(_on_texts("seconds", _seconds), 1),
}
PREDICATES: Final = {
    "contains": Builtin(_on_texts("contains", operator.contains), 2),
    "starts_with": Builtin(_on_texts("starts_with", str.startswith), 2),
    "ends_with": Builtin(_on_texts("ends_with", str.endswith), 2),
    "matches": Builtin(_on_texts("matches", _matches), 2),
}
OPERATIONS: Final[dict[str, Callable[..., Value]]] = {
    **{name: builtin.apply for name, builtin in (FUNCTIONS | PREDICATES).items()},
    "+": _arithmetic("+", operator.add),
    "-": _arithmetic("-", operator.sub),
    "*": _arithmetic("*", operator.mul),
    "/": _arithmetic("/", _divide),
    "%": _arithmetic("%", operator.mod),
    "negate": _on_number("-", operator.neg),
    "list": lambda *values: values,
    "object": lambda *flat: FrozenObject(zip(flat[::2], flat[1::2], strict=True)),
    "==": operator.eq,
    "!=": operator.ne,
    "<": _ordering("<", operator.lt),
    "<=": _ordering("<=", operator.le),
    ">": _ordering(">", operator.gt),
    ">=": _ordering(">=", operator.ge),
    "in": lambda value, values: value in items(values),
}
"""Everything that an `Apply` in the syntax tree can name. Tests return Python's own booleans."""


def addend(value: Value) -> int | Fraction:
    """A term of a sum, exactly."""
    if not is_number(value):
        raise _unsuited("sum", "numbers", value)
    return value if type(value) is int else Fraction(value)


def rounded(total: int | Fraction) -> Number:
    """An exact sum after its one rounding. It is a Fraction if any term wasn't an integer."""
    if isinstance(total, int) or (total.denominator == 1 and INT_MIN <= total <= INT_MAX):
        return _in_range(int(total), "sum")
    try:
        return whole(float(total))
    except OverflowError:
        return _in_range(math.inf, "sum")


def aggregate(function: str, values: Collection[Value]) -> Value | None:
    """Return the `count`, `sum`, `min` or `max` of one value for each match, or None where that doesn't hold."""
    if function == "count":
        return len(values)
    if function == "sum":
        return rounded(sum(map(addend, values)))
    if not values:
        return None
    if not (all(map(is_number, values)) or all(type(value) is str for value in values)):
        ends = dict.fromkeys([min(values, key=order), max(values, key=order)])
        raise _unsuited(function, "all numbers or all texts", *ends)
    return min(values) if function == "min" else max(values)
