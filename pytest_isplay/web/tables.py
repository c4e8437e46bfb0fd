"""A database's tables: what has changed in them, and putting them back."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Final, NamedTuple, TypeAlias

from pytest_isplay.model.canonical import order
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.web.bodies import digest_of

GONE: Final = "$gone"
BOOKKEEPING: Final = (
    "django_session",
    "django_migrations",
    "django_content_type",
    "alembic_version",
    "sqlite_sequence",
)
_OWNED_SEQUENCES: Final = """
    SELECT s.oid::regclass::text, d.refobjid::regclass::text, quote_ident(a.attname), q.seqstart
    FROM pg_class s JOIN pg_sequence q ON q.seqrelid = s.oid
    JOIN pg_depend d ON d.objid = s.oid AND d.classid = 'pg_class'::regclass AND d.deptype IN ('a', 'i')
    JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
    WHERE pg_has_role(s.relowner, 'USAGE') AND s.relpersistence <> 't' AND q.seqincrement > 0
      AND a.atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) ORDER BY 1
"""
_MOST_PASSES: Final = 5

Row: TypeAlias = dict[str, Any]


class Table(NamedTuple):
    key: Sequence[str]
    """The columns of its primary key. Without one, a row is its own key."""
    rows: list[Row]
    computed: Sequence[str] = ()
    """The columns that can't be written."""

    def keyed(self) -> dict[object, Row]:
        found: dict[object, Row] = {}
        seen: Counter[str] = Counter()
        for row in self.rows:
            seen[key := repr([row[column] for column in self.key or row])] += 1
            found[key, seen[key]] = row
        return found


Tables: TypeAlias = Mapping[str, Table]


class Difference(NamedTuple):
    new: list[Row]
    changed: list[Row]
    gone: list[Row]

    @classmethod
    def between(cls, before: Table, after: Table) -> "Difference":
        if before.rows == after.rows:
            return cls([], [], [])
        old, now = before.keyed(), after.keyed()
        # By their spelling too, since NaN equals nothing.
        changed = [row for key, row in now.items() if key in old and row != old[key] and repr(row) != repr(old[key])]
        new, gone = ([rows[key] for key in rows if key not in others] for rows, others in ((now, old), (old, now)))
        return cls(new, changed, gone)


def changes(start: Tables, now: Tables) -> JsonObject:
    """Return the state: each table's new and changed rows, and the keys of those that are gone."""
    state: JsonObject = {}
    for name, table in now.items():
        if name.rpartition(".")[2] in BOOKKEEPING:
            continue
        new, changed, gone = Difference.between(start.get(name, Table(table.key, [])), table)
        if rows := list(map(_plain_row, new + changed)):
            state[name] = sorted(rows, key=lambda row: order([row[column] for column in table.key or row]))
        if keys := [[row[column] for column in table.key or row] for row in map(_plain_row, gone)]:
            state.setdefault(GONE, {})[name] = sorted((key if key[1:] else key[0] for key in keys), key=order)
    return state


def sorted_by_key(state: JsonObject, keys: Mapping[str, Sequence[str]]) -> JsonObject:
    """Put the rows of a state in order, where `[ID:2]` comes before `[ID:10]`."""

    def rank(value: Json) -> tuple[int, Any]:
        if type(value) is list:
            return 5, list(map(rank, value))
        return order(
            re.sub(r"(?<=\[ID:)\d+", lambda digits: digits[0].zfill(9), value) if type(value) is str else value
        )

    def in_order(name: str, rows: Json) -> Json:
        if name == GONE and type(rows) is dict:
            return {table: sorted(gone, key=rank) if type(gone) is list else gone for table, gone in rows.items()}
        if type(rows) is not list or not all(type(row) is dict for row in rows):  # It is volatile.
            return rows
        return sorted(rows, key=lambda row: rank([row[column] for column in keys.get(name, ())]))

    return {name: in_order(name, rows) for name, rows in state.items()}


def _plain_row(row: Row) -> JsonObject:
    return {column: plain(value) for column, value in row.items()}


def plain(value: Any) -> Json:
    """Convert any value of a column. One that has no JSON form, such as an address or a range, is its text."""
    if isinstance(value, bytes | bytearray | memoryview):
        return digest_of(bytes(value))
    with suppress(InputError):
        return to_json(value)
    return list(map(plain, value)) if isinstance(value, list) else str(value)


class Sql(ABC):
    """One database, through its driver."""

    vendor: str
    mark: str
    """What stands for a parameter."""

    @abstractmethod
    def run(self, statement: str, parameters: Sequence[Any] | None = None) -> list[Sequence[Any]]: ...

    @abstractmethod
    def quote(self, name: str) -> str: ...

    @abstractmethod
    def tables(self, *, typed: bool) -> Tables:
        """Read every row: as the application sees its values, or as the driver does."""

    def selection(self, table: str, columns: Sequence[str]) -> str:
        return f"SELECT {', '.join(map(self.quote, columns))} FROM {self.quote(table)}"

    def restart_sequences(self) -> None:
        """Have each table's next id follow its highest. Within a transaction, a rollback takes this back too."""
        if self.vendor == "postgresql":
            for sequence, table, column, first in self.run(_OWNED_SEQUENCES):
                ((highest,),) = self.run(f"SELECT max({column}) FROM {table}")
                self.run(f"ALTER SEQUENCE {sequence} RESTART WITH {max(first, (highest or 0) + 1)}")
        elif self.vendor == "sqlite" and self.run("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'"):
            for (table,) in self.run("SELECT name FROM sqlite_sequence"):
                highest = f"SELECT coalesce(max(rowid), 0) FROM {self.quote(table)}"
                self.run(f"UPDATE sqlite_sequence SET seq = ({highest}) WHERE name = {self.mark}", [table])

    def restore(self, start: Tables) -> None:
        """Undo every change since the untyped `start`, within a transaction whose foreign keys are deferred."""
        for _ in range(_MOST_PASSES):  # A cascade or a trigger may change more.
            if not (statements := list(self._undoing(start))):
                return
            for statement, parameters in statements:
                self.run(statement, parameters)

    def _undoing(self, start: Tables) -> Iterator[tuple[str, list[Any]]]:
        """Yield the deletions while there are any, since they may cascade, and then the rest."""
        now = self.tables(typed=False)
        back = {name: Difference.between(now[name], start.get(name, Table(now[name].key, []))) for name in now}
        has_deletions = any(difference.gone for difference in back.values())
        for name, (lost, changed, added) in back.items():
            table, quoted = now[name], self.quote(name)
            for row in added:
                condition, key = self._matching(table, row)
                yield f"DELETE FROM {quoted} WHERE {condition}", key
            for row in () if has_deletions else changed:
                values, (condition, key) = _written(table, row), self._matching(table, row)
                columns = ", ".join(f"{self.quote(column)} = {self.mark}" for column in values)
                yield f"UPDATE {quoted} SET {columns} WHERE {condition}", [*values.values(), *key]
            for row in () if has_deletions else lost:
                values = _written(table, row)
                columns, marks = ", ".join(map(self.quote, values)), ", ".join([self.mark] * len(values))
                yield f"INSERT INTO {quoted} ({columns}) VALUES ({marks})", list(values.values())

    def _matching(self, table: Table, row: Row) -> tuple[str, list[Any]]:
        key = {self.quote(column): row[column] for column in table.key or row}
        terms = (f"{column} IS NULL" if value is None else f"{column} = {self.mark}" for column, value in key.items())
        return " AND ".join(terms), [value for value in key.values() if value is not None]


def as_rows(columns: Sequence[str], found: Iterable[Sequence[Any]]) -> list[Row]:
    return [dict(zip(columns, map(_comparable, row), strict=True)) for row in found]


def _written(table: Table, row: Row) -> Row:
    return {column: value for column, value in row.items() if column not in table.computed}


def _comparable(value: Any) -> Any:
    return bytes(value) if isinstance(value, memoryview) else value
