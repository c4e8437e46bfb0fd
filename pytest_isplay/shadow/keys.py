"""Applying one step's asserts and retracts to a stored relation, together."""

from collections import Counter
from collections.abc import Set as AbstractSet

from pytest_isplay.model.values import Row
from pytest_isplay.rules.tree import Relation


def apply_together(
    relation: Relation, rows: AbstractSet[Row], asserted: AbstractSet[Row], retracted: AbstractSet[Row]
) -> tuple[set[Row], set[Row]]:
    """The relation's new rows, and the asserted rows that were contradicted."""

    def key(row: Row) -> Row:
        return row if relation.key is None else tuple([row[position] for position in relation.key])

    disputed = {claimed for claimed, claims in Counter(map(key, asserted)).items() if claims > 1}
    contradicted = {row for row in asserted if key(row) in disputed or row in retracted}
    added = {row for row in asserted if row not in contradicted}
    removed = {row for row in retracted if key(row) not in disputed and row not in asserted}
    replaced = set(map(key, added))
    return {row for row in rows if row not in removed and key(row) not in replaced} | added, contradicted
