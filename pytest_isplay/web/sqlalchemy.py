"""The database that a fixture gives as an SQLAlchemy engine, connection or session, sync or async."""

import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.util import greenlet_spawn

from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.web.sqlite import follow_the_clock
from pytest_isplay.web.tables import Sql, Table, Tables, as_rows
from pytest_isplay.web.transaction import OneTransaction
from pytest_isplay.world.awaiting import Awaiter

Result = TypeVar("Result")
_OTHER_SCHEMAS = """
    SELECT nspname FROM pg_namespace
    WHERE has_schema_privilege(oid, 'CREATE') AND nspname NOT IN (current_schema(), 'information_schema')
      AND nspname !~ '^(pg)?_' ORDER BY 1
"""


class SqlAlchemyDatabase(Sql):
    """A temporary SQLite database is really written, and then restored. Any other is never committed to."""

    mark = "?"

    def __init__(self, given: Any, root: Path, awaiter: Awaiter) -> None:
        for attribute in ("sync_session", "sync_connection", "sync_engine"):
            given = getattr(given, attribute, given)
        given = given() if callable(given) and hasattr(given, "get_bind") else given  # A scoped session.
        self._session = given if hasattr(given, "get_bind") else None
        bind = given.get_bind() if self._session else given
        if not isinstance(bind, sa.Engine | sa.Connection):
            cause = f"`database` gives a `{type(given).__name__}`, which is no SQLAlchemy engine or session"
            raise LoadError.of(cause, "Name a fixture that gives the engine which the application uses.")
        self._bind, self._engine, self._awaiter = bind, bind.engine, awaiter
        self.vendor, self._root = self._engine.dialect.name, root
        self._metadata = sa.MetaData()
        self._transaction: OneTransaction | None = None
        self._connection: sa.Connection

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """Surround the application's whole life."""
        with _ON_THE_REPLAYS_CLOCK:
            try:
                self._call(self._begin)
                yield
            finally:
                self._call(self._end)

    def restored(self) -> AbstractContextManager[None]:
        """Surround the lines. What the application did as it started stays, as a migration would."""
        return nullcontext() if self._transaction else self._restored()

    def read(self) -> Tables:
        return self._connected(lambda: self.tables(typed=True))

    def is_for_tests(self) -> bool:
        return self._is_temporary() or bool(re.search("(?i)(?<![a-z])test", Path(self._engine.url.database or "").name))

    def _begin(self) -> None:
        held = self._bind if isinstance(self._bind, sa.Connection) else None
        held = self._sessions_connection() or held
        if held or not self._is_temporary():
            self._transaction = OneTransaction(self._engine)
            self._transaction.begin(held)
        with self._engine.begin() as self._connection:
            self.restart_sequences()

    def _end(self) -> None:
        if self._transaction:
            self._transaction.end()
        if self._session:
            self._session.expire_all()
        if self._engine.dialect.is_async and not self._is_in_memory():
            self._engine.dispose()  # Its connections belong to this replay's event loop.

    @contextmanager
    def _restored(self) -> Iterator[None]:
        start = self._connected(lambda: self.tables(typed=False))

        def restore() -> None:
            self.run("SAVEPOINT restoring")  # The driver would begin only at the first write, after the pragma.
            self.run("PRAGMA defer_foreign_keys = ON")
            self.restore(start)
            self._connection.commit()

        try:
            yield
        finally:
            if self._session:
                self._call(self._session.rollback)
            self._connected(restore)

    def _sessions_connection(self) -> sa.Connection | None:
        return self._session.connection() if self._session and self._session.in_transaction() else None

    def _is_in_memory(self) -> bool:
        name, mode = self._engine.url.database or ":memory:", self._engine.url.query.get("mode")
        return self.vendor == "sqlite" and (":memory:" in name or mode == "memory")

    def _is_temporary(self) -> bool:
        if self.vendor != "sqlite" or self._is_in_memory():
            return self.vendor == "sqlite"
        folders = Path(self._engine.url.database or "").resolve().parents
        return Path(tempfile.gettempdir()).resolve() in folders and self._root.resolve() not in folders

    def _call(self, work: Callable[[], Result]) -> Result:
        """Run blocking code on the engine, whichever kind it is."""
        return self._awaiter.result(greenlet_spawn(work)) if self._engine.dialect.is_async else work()

    def _connected(self, work: Callable[[], Result]) -> Result:
        def connected() -> Result:
            if not self._transaction and (held := self._sessions_connection()):
                self._connection = held  # In memory it is the only one, and closing another would roll it back.
                return work()
            with self._engine.connect() as self._connection:
                return work()

        return self._call(connected)

    def run(self, statement: str, parameters: Sequence[Any] | None = None) -> list[Sequence[Any]]:
        result = self._connection.exec_driver_sql(statement, tuple(parameters) if parameters else None)
        return list(result) if result.returns_rows else []

    def quote(self, name: str) -> str:
        return self._engine.dialect.identifier_preparer.quote(name)

    def tables(self, *, typed: bool) -> Tables:
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # Of types that it doesn't know.
            for (schema,) in [(None,), *(self.run(_OTHER_SCHEMAS) if self.vendor == "postgresql" else ())]:
                self._metadata.reflect(self._connection, schema, resolve_fks=False)
        return {name: self._table(table, typed) for name, table in self._metadata.tables.items()}

    def _table(self, table: sa.Table, typed: bool) -> Table:
        key, computed = table.primary_key.columns.keys(), [column.name for column in table.columns if column.computed]
        if typed:
            try:
                return Table(key, [dict(row) for row in self._connection.execute(table.select()).mappings()])
            except (ValueError, TypeError):  # SQLite lets a column hold what its type can't read.
                pass
        columns = table.columns.keys()
        return Table(key, as_rows(columns, self.run(self.selection(table.name, columns))), computed)


def _with_our_clock(plain: Callable[..., Any]) -> Callable[..., Any]:
    """Reach the connections that are in a pool already, since `func.now()` becomes SQLite's `CURRENT_TIMESTAMP`."""

    def connect(engine: sa.Engine) -> Any:
        connection = plain(engine)
        if engine.dialect.name == "sqlite" and not connection.info.get(__name__):
            connection.info[__name__] = True
            follow_the_clock(connection.connection)
        return connection

    return connect


_ON_THE_REPLAYS_CLOCK = Patches(Patch("sqlalchemy.engine.base", "Engine.connect", _with_our_clock))
