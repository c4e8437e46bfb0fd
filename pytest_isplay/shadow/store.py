"""Rows in an in-memory SQLite database.

SQL only ever tests canonical texts for equality, since its own idea of a value isn't the language's.
Statements hold nothing of the user's: tables and columns are numbered, and values are bound.
"""

import sqlite3
import weakref
from collections.abc import Collection, Iterable, Iterator
from collections.abc import Set as AbstractSet
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from typing import Final

from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import Row, Value

MAX_CELLS: Final = 64
"""How many of a row's values get a column of their own. SQLite limits a table's width."""


class SqlTable:
    """A bag of rows. Each has its number in the store in `whole`, and its first values in `c0`, `c1` and so on."""

    def __init__(self, number: int, width: int) -> None:
        self.name = f"t{number}"
        self.cells = min(width, MAX_CELLS)
        self.indexes: set[tuple[int, ...]] = set()
        self.insert = f"INSERT INTO {self.name} VALUES (?{', ?' * self.cells})"

    def definition(self) -> Iterator[str]:
        columns = "".join(f", c{position} TEXT" for position in range(self.cells))
        yield f"CREATE TABLE {self.name} (whole INTEGER{columns})"
        for number, positions in enumerate(sorted(self.indexes)):
            indexed = ", ".join(f"c{position}" for position in positions)
            yield f"CREATE INDEX {self.name}_{number} ON {self.name} ({indexed})"


def _text(value: Value) -> str:
    # Canonical form escapes NUL already, but not half of a surrogate pair, which sqlite3 refuses.
    return canonical(value).encode(errors="backslashreplace").decode()


class Databases:
    """Empty databases with some tables. Making one, and compiling its statements, costs as much as many steps."""

    def __init__(self, tables: Collection[SqlTable]) -> None:
        self.tables = tables
        self.spare: list[sqlite3.Connection] = []
        weakref.finalize(self, _close_all, self.spare)

    def take(self) -> sqlite3.Connection:
        with suppress(IndexError):
            return self.spare.pop()
        statements = 128 + 16 * len(self.tables)
        made = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False, cached_statements=statements)
        made.execute("PRAGMA temp_store = MEMORY")  # Unmasked values must not reach the disk.
        for table in self.tables:
            for statement in table.definition():
                made.execute(statement)
        return made


def _close_all(databases: Iterable[sqlite3.Connection]) -> None:
    for database in databases:
        database.close()


class Store:
    def __init__(self, databases: Databases) -> None:
        self._database, self._spare, tables = databases.take(), databases.spare, databases.tables
        self._database.execute("BEGIN")  # Never committed, so that `close` leaves it empty.
        self._text = cache(_text)
        self._records: dict[Row, tuple[int | str, ...]] = {}
        self.numbered: list[Row] = []
        self._clock = count(1)
        self._versions = dict.fromkeys(tables, 0)
        self._known = dict.fromkeys(tables, frozenset[Row]())
        """The rows of some tables, to save reading them back."""

    def close(self) -> None:
        if database := vars(self).pop("_database", None):  # It may be another store's from now on.
            database.rollback()
            self._spare.append(database)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Undo everything done inside, if it raises."""
        self._database.execute("SAVEPOINT step")
        try:
            yield
        except BaseException:
            self._database.execute("ROLLBACK TO step")
            self._versions = dict.fromkeys(self._versions, next(self._clock))
            self._known.clear()
            raise
        finally:
            self._database.execute("RELEASE step")

    def versions(self, tables: Iterable[SqlTable]) -> list[int]:
        """Equal to an earlier answer only if none of the tables has changed since."""
        return list(map(self._versions.__getitem__, tables))

    def rows(self, table: SqlTable) -> frozenset[Row]:
        if table not in self._known:
            found = self._database.execute(f"SELECT whole FROM {table.name}")
            self._known[table] = frozenset(self.numbered[whole] for (whole,) in found)
        return self._known[table]

    def add(self, table: SqlTable, rows: Collection[Row]) -> None:
        if rows:
            self._database.executemany(table.insert, map(self._record, rows))
            self._versions[table] = next(self._clock)
            self._known.pop(table, None)

    def replace(self, table: SqlTable, rows: AbstractSet[Row]) -> None:
        """For a table that holds no row twice."""
        if (present := self.rows(table)) == rows:
            return
        if present < rows:
            self.add(table, rows - present)
        else:
            self._database.execute(f"DELETE FROM {table.name}")
            self.add(table, rows)
        self._versions[table], self._known[table] = next(self._clock), frozenset(rows)

    def select(self, sql: str, values: Iterable[Value]) -> list[tuple[int, ...]]:
        """From a statement that selects `whole` columns: combinations of rows, by their places in `numbered`."""
        return self._database.execute(sql, tuple(map(self._text, values))).fetchall()

    def _record(self, row: Row) -> tuple[int | str, ...]:
        if (record := self._records.get(row)) is None:
            record = self._records[row] = (len(self.numbered), *map(self._text, row[:MAX_CELLS]))
            self.numbered.append(row)
        return record
