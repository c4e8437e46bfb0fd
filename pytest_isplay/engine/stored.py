"""Applying one observation's assertions and retractions together."""

from collections.abc import Sequence

from pytest_isplay.engine.views import Table
from pytest_isplay.model.values import Fact, Row

Change = tuple[Table, Row]


def apply_changes(asserted: Sequence[Change], retracted: Sequence[Change]) -> Sequence[Fact]:
    """Change the tables, and return the contradictions."""
    contradictions: Sequence[Fact] = ()
    if len(asserted) > 1 or (asserted and retracted and asserted[0] in retracted):
        asserted, retracted, contradictions = _without_contradictions(asserted, retracted)
    for table, row in retracted:
        if row in table.rows:
            table.remove(row)
    for table, row in asserted:
        if row not in table.rows:
            if table.by_key and (replaced := table.by_key.get(_key(table, row))):
                table.remove(next(iter(replaced)))
            table.add(row)
    return contradictions


def _key(table: Table, row: Row) -> object:
    if table.key is None:
        return row
    return row[table.key[0]] if len(table.key) == 1 else tuple(row[column] for column in table.key)


def _without_contradictions(
    asserted: Sequence[Change], retracted: Sequence[Change]
) -> tuple[list[Change], list[Change], list[Fact]]:
    first: dict[tuple[Table, object], Row] = {}
    contested = {slot for table, row in asserted if first.setdefault(slot := (table, _key(table, row)), row) != row}
    void = set(asserted).intersection(retracted)
    if contested:
        void.update((table, row) for table, row in (*asserted, *retracted) if (table, _key(table, row)) in contested)
    return (
        [change for change in asserted if change not in void],
        [change for change in retracted if change not in void],
        [(table.name, row) for table, row in dict.fromkeys(asserted) if (table, row) in void],
    )
