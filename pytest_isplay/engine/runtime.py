"""Everything that generated code may name."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

from pytest_isplay.engine.tallies import Raised, Tally
from pytest_isplay.engine.views import Constraint, Cycle, Table, Threshold, View
from pytest_isplay.model.evaluator import Event
from pytest_isplay.model.scalars import ScalarError, addend, aggregate, describe, items
from pytest_isplay.model.values import MISSING, Fact, FieldPath, Json, JsonObject, Row, Value, follow, freeze
from pytest_isplay.rules.tree import Column, Rule

Schedule: TypeAlias = Sequence[tuple[dict[Row, None] | list[Value], Callable[[], None]]]


@dataclass(slots=True)
class Machine:
    """One world's tables, and the functions that work on them."""

    tables: dict[str, Table]
    intakes: dict[str, Callable[[JsonObject, Event], None]]
    queries: dict[str, Callable[[Row], Collection[Row]]]
    before_effects: Schedule
    after_effects: Schedule
    asserted: list[tuple[Table, Row]]
    retracted: list[tuple[Table, Row]]
    seen: list[tuple[Table, Row]]
    violations: dict[Fact, None]


def crowd(index: dict[Any, Any], key: Any, row: Row) -> None:
    """Add a row to a bucket. Most hold one row, so a bucket starts as a tuple, and becomes a dict here."""
    if type(index[key]) is tuple:
        index[key] = dict.fromkeys(index[key])
    index[key][row] = None


def field(value: Json, path: FieldPath) -> Json:
    found = follow(value, path)
    return None if found is MISSING else found


def misfit(value: Value, rule: Rule, owner: str, column: Column) -> NoReturn:
    raise rule.failed(f"{describe(value)} doesn't fit `{column.name}: {column.type}` of `{owner}`")


_CLASSES = (Constraint, Cycle, Raised, Machine, ScalarError, Table, Tally, Threshold, View)
_FUNCTIONS = (addend, aggregate, bisect_left, crowd, field, follow, freeze, items, misfit)
NAMESPACE: dict[str, Any] = {
    **{member.__name__: member for member in (*_CLASSES, *_FUNCTIONS)},
    "insort": insort,
    "THAWED": frozenset((bool, list, dict)),
}
