"""SQLite without SQLAlchemy: the files that a replay's fixtures have opened, and SQLite's clock."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Final

from pytest_isplay.sandbox.access import Access, Write
from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.sandbox.policy import is_scratch
from pytest_isplay.web.tables import Sql, Table, Tables, as_rows

_TABLES: Final = """
    SELECT name FROM sqlite_master
    WHERE type = 'table' AND name NOT GLOB 'sqlite_stat*' AND sql NOT LIKE 'CREATE VIRTUAL%' ORDER BY name
"""


class SqliteFile(Sql):
    vendor, mark = "sqlite", "?"

    def __init__(self, path: str) -> None:
        self._path, self._connection = path, sqlite3.connect(path, timeout=1)

    def close(self) -> None:
        self._connection.close()

    def run(self, statement: str, parameters: Sequence[Any] | None = None) -> list[Sequence[Any]]:
        return self._connection.execute(statement, parameters or ()).fetchall()

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def tables(self, *, typed: bool) -> Tables:
        found = {}
        for (name,) in self.run(_TABLES):
            described = self.run("SELECT name, pk, hidden FROM pragma_table_xinfo(?)", [name])
            columns = [column for column, _, _ in described]
            key = [column for column, place, _ in sorted(described, key=lambda each: each[1]) if place]
            rows = as_rows(columns, self.run(self.selection(name, columns)))
            found[name] = Table(key, rows, [column for column, _, is_computed in described if is_computed])
        return found

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Undo the block's changes afterwards, to the sequences too."""
        start = self.tables(typed=False)
        if is_scratch(self._path):
            with self._unless_locked():
                self.restart_sequences()
        try:
            yield
        finally:
            with self._unless_locked():
                self.restore(start)

    @contextmanager
    def _unless_locked(self) -> Iterator[None]:
        """Commit the block, unless the application holds a lock. If that matters, the next replay differs."""
        with suppress(sqlite3.OperationalError), self._connection:
            yield


@contextmanager
def fixtures_files(granted: Iterable[Access]) -> Iterator[Callable[[], Tables]]:
    """Yield a function that reads their tables, and undo the changes afterwards. A second file's are `2.table`."""
    paths = {each.path for each in granted if isinstance(each, Write) and each.verb == "write to the database"}
    with ExitStack() as stack:
        files = [stack.enter_context(closing(SqliteFile(path))) for path in paths if Path(path).is_file()]
        files.sort(key=lambda file: file.run(_TABLES))  # Their paths may be random.
        for file in files:
            stack.enter_context(file.restored())
        yield lambda: {
            f"{number}.{name}" if number > 1 else name: table
            for number, file in enumerate(files, 1)
            for name, table in file.tables(typed=True).items()
        }


def follow_the_clock(connection: Any) -> None:
    """Have SQLite's `CURRENT_TIMESTAMP` and its kin ask Python for the time."""
    for name, form in (("timestamp", "%Y-%m-%d %H:%M:%S"), ("date", "%Y-%m-%d"), ("time", "%H:%M:%S")):
        connection.create_function(f"current_{name}", 0, _now_as(form))


def _now_as(form: str) -> Callable[[], str]:
    return lambda: datetime.now(UTC).strftime(form)


def _connect(plain: Callable[..., sqlite3.Connection]) -> Callable[..., sqlite3.Connection]:
    def connect(*args: Any, **kwargs: Any) -> sqlite3.Connection:
        follow_the_clock(connection := plain(*args, **kwargs))
        return connection

    return connect


ON_THE_REPLAYS_CLOCK: Final = Patches(Patch("sqlite3", "connect", _connect))
