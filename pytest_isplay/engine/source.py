"""Writing Python: names, constants, and nested loops as statements or as a comprehension."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from pytest_isplay.engine.plan import TablePlan

# Python refuses about 20 nested loops and 100 indents. A comprehension has neither limit.
_MOST_LOOPS = 12
_MOST_INDENTS = 80


class Clause(NamedTuple):
    kind: Literal["for", "let", "if"]
    value: str
    target: str = ""


class Module:
    """What the generated functions share. Nothing that a user wrote becomes source: it is passed as a value."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.indexes: dict[TablePlan, dict[tuple[int, ...], str]] = {}
        self._numbers = itertools.count()
        self._ids: dict[object, int] = {}

    def name(self, prefix: str, owner: object) -> str:
        """The same name each time for one prefix and owner."""
        return f"{prefix}{self._ids.setdefault(owner, len(self._ids))}"

    def fresh(self, prefix: str) -> str:
        return f"{prefix}_{next(self._numbers)}"

    def constant(self, value: object) -> str:
        name = self.fresh("K")
        self.namespace[name] = value
        return name

    def index(self, table: TablePlan, columns: tuple[int, ...]) -> str:
        return self.indexes.setdefault(table, {}).setdefault(columns, self.fresh("index"))


def tuple_of(items: Iterable[str]) -> str:
    return "(" + "".join(f"{item}, " for item in items) + ")"


def key_of(items: Sequence[str]) -> str:
    """An index's key. One column needs no tuple."""
    return items[0] if len(items) == 1 else tuple_of(items)


def indent(lines: Iterable[str], levels: int = 1) -> list[str]:
    return [" " * levels + line for line in lines]


def function(name: str, params: str, body: Sequence[str]) -> list[str]:
    return [f"def {name}({params}):", *indent(body or ["pass"])]


def comprehension(item: str, clauses: Sequence[Clause]) -> str:
    """Without its brackets."""
    forms = {"for": "for {1} in {0}", "let": "for {1} in [{0}]", "if": "if {0}"}
    start = [] if clauses and clauses[0].kind != "if" else ["for _ in (0,)"]
    return " ".join([item, *start, *(forms[kind].format(value, target) for kind, value, target in clauses)])


def loops(clauses: Sequence[Clause]) -> int:
    return sum(clause.kind == "for" for clause in clauses)


def statements(clauses: Sequence[Clause], item: str, action: Sequence[str]) -> list[str]:
    """Run the action, which finds the item in `found`, for each way through the clauses."""
    if loops(clauses) > _MOST_LOOPS or len(clauses) > _MOST_INDENTS:
        return [f"for found in ({comprehension(item, clauses)}):", *indent(action)]
    forms = {"for": "for {1} in {0}:", "let": "{1} = {0}", "if": "if {0}:"}
    lines, depth = [], 0
    for kind, value, target in clauses:
        lines += indent([forms[kind].format(value, target)], depth)
        depth += kind != "let"
    return lines + indent([f"found = {item}", *action], depth)
