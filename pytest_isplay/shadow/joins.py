"""The positive conditions of a body, as SQL."""

from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from typing import Final, NamedTuple

from pytest_isplay.rules.tree import Const, Term, Var
from pytest_isplay.shadow.store import SqlTable

MAX_TABLES: Final = 8
"""With MAX_CELLS, this keeps a statement within SQLite's limits on tables, parameters and depth."""


class Scan(NamedTuple):
    """A table, with a term for each value of its rows."""

    table: SqlTable
    terms: Sequence[Term]

    def variables(self) -> set[Var]:
        return {term for term in self.terms if isinstance(term, Var)}


class Join:
    """One statement, which selects a row from each scan. Making it asks the tables for the indexes that it needs."""

    def __init__(self, scans: Sequence[Scan], bound: AbstractSet[Var]) -> None:
        self.inputs: list[Term] = []
        """What to bind to the statement's parameters."""
        self.outputs: dict[str, tuple[int, int]] = {}
        """For each new variable, the scan and the position that hold its value."""
        self.unchecked: list[tuple[Term, int, int]] = []
        """The equalities that SQL can't test, since they involve a value with no column of its own."""
        self._bound = bound
        self._columns: dict[Term, str] = {}
        self._conditions: list[str] = []
        for number, scan in enumerate(scans):
            self._add(number, scan)
        selected = ", ".join(f"s{number}.whole" for number in range(len(scans)))
        # SQLite keeps the order of a CROSS JOIN, which is the order that the indexes suit.
        tables = " CROSS JOIN ".join(f"{scan.table.name} s{number}" for number, scan in enumerate(scans))
        self.sql = f"SELECT {selected} FROM {tables} WHERE {' AND '.join(self._conditions) or 1}"

    def _add(self, number: int, scan: Scan) -> None:
        known = [self._given(term) or term in self._columns for term in scan.terms[: scan.table.cells]]
        if any(known):
            scan.table.indexes.add(tuple(position for position, is_known in enumerate(known) if is_known))
        for position, term in enumerate(scan.terms):
            if position < scan.table.cells and self._equate(f"s{number}.c{position}", term):
                continue
            if isinstance(term, Var) and term not in self._bound and term.name not in self.outputs:
                self.outputs[term.name] = (number, position)
            else:
                self.unchecked.append((term, number, position))

    def _equate(self, column: str, term: Term) -> bool:
        """Have SQL test that the column holds the term, if SQL has that term's value yet."""
        if self._given(term):
            self._conditions.append(f"{column} = ?")
            self.inputs.append(term)
        elif term in self._columns:
            self._conditions.append(f"{column} = {self._columns[term]}")
        else:
            self._columns[term] = column
            return False
        return True

    def _given(self, term: Term) -> bool:
        return isinstance(term, Const) or term in self._bound


def plan_joins(scans: Sequence[Scan], bound: AbstractSet[Var]) -> list[Join]:
    """Statements to run one inside the other."""
    ordered = _connected_first(scans, bound)
    joins = []
    for start in range(0, len(ordered), MAX_TABLES):
        group = ordered[start : start + MAX_TABLES]
        joins.append(Join(group, bound))
        bound = set(bound).union(*(scan.variables() for scan in group))
    return joins


def _connected_first(scans: Sequence[Scan], bound: AbstractSet[Var]) -> list[Scan]:
    """Each next scan shares the most variables with what came before it. Ties keep their order."""
    waiting, ordered, known = list(scans), [], set(bound)
    while waiting:
        best = max(waiting, key=lambda scan: len(scan.variables() & known))
        waiting.remove(best)
        ordered.append(best)
        known |= best.variables()
    return ordered
