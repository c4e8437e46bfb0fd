"""One transaction around a whole replay, for a database that others may use.

Every SQLAlchemy connection to that database becomes the same one, and its commits become savepoints. So nobody else
sees the replay's rows, their own rows aren't touched, and a replay that is killed leaves nothing.
"""

import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Final

import sqlalchemy as sa

from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.sandbox.patches import Patch, Patches

_READS: Final = re.compile(r"(?i)[\s(]*(SELECT|SHOW|PRAGMA|EXPLAIN)\b")
_CONTROLS: Final = re.compile(r"(?i)\s*(BEGIN|START|COMMIT|END|ROLLBACK)\b(?![^;]*\bTO\b)[\w ,]*;?\s*")
_LOCK: Final = 0x6973706C6179
_WAIT_MILLISECONDS: Final = 600_000


class OneTransaction:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._undo = engine, ExitStack()
        self._writers: set[object] = set()
        """The checkouts that have written since the last commit."""
        self._dialects: set[sa.Dialect] = set()

    def begin(self, held: sa.Connection | None) -> None:
        """Open the one transaction. `held` is a connection on which the fixture has a transaction of its own."""
        owner = held or self._undo.enter_context(self._engine.connect())
        self._driver: Any = owner.connection.dbapi_connection
        self._info, theirs = owner.info, held.get_transaction() if held else None
        self._undo.callback(self._roll_back, theirs)
        self._lock()
        self._execute("SAVEPOINT isplay_start", "SAVEPOINT isplay_commit")
        self._undo.callback(self._execute, "ROLLBACK TO SAVEPOINT isplay_start", "RELEASE SAVEPOINT isplay_start")
        self._take_over(self._engine.dialect)
        self._undo.enter_context(Patches(Patch("sqlalchemy.engine.base", "Engine.raw_connection", self._sharing)))

    def end(self) -> None:
        self._undo.close()

    def _lock(self) -> None:
        """Begin, and have the replays of other processes wait their turn."""
        if self._engine.dialect.name == "postgresql":
            if getattr(self._driver, "autocommit", False):
                self._undo.callback(self._execute, "ROLLBACK")
                self._execute("BEGIN")
            self._execute(f"SELECT pg_advisory_xact_lock({_LOCK})")
        elif self._engine.dialect.name == "sqlite":
            self._execute(f"PRAGMA busy_timeout = {_WAIT_MILLISECONDS}")
            if not getattr(self._driver, "_connection", self._driver).in_transaction:
                self._execute("BEGIN IMMEDIATE")

    def _roll_back(self, theirs: sa.RootTransaction | None) -> None:
        if not (theirs and theirs.is_active):
            self._driver.rollback()

    def _execute(self, *statements: str) -> None:
        cursor = self._driver.cursor()
        for statement in statements:
            cursor.execute(statement)
        cursor.close()

    def _sharing(self, plain: Callable[[sa.Engine], Any]) -> Callable[[sa.Engine], Any]:
        def raw_connection(engine: sa.Engine) -> Any:
            if _place(engine.url) != _place(self._engine.url):
                return plain(engine)
            if (driver := type(engine.dialect)) is not type(self._engine.dialect):
                cause = f"the application uses the database through `{driver.driver}`, and `database` another driver"
                raise LoadError.of(cause, "Its writes couldn't be rolled back. Have the fixture give its own engine.")
            if engine.dialect not in self._dialects:
                vars(engine.dialect).update(vars(self._engine.dialect) | {"loaded_dbapi": engine.dialect.loaded_dbapi})
                self._take_over(engine.dialect)
            checkout = sa.NullPool(lambda: self._driver, dialect=engine.dialect).connect()
            checkout.info.update(self._info)
            return checkout

        return raw_connection

    def _take_over(self, dialect: Any) -> None:
        self._dialects.add(dialect)
        ours = {"do_commit": self._commit, "do_rollback": self._rollback}
        ours |= dict.fromkeys(("do_close", "do_terminate", "set_isolation_level"), lambda *_: None)
        for name, action in ours.items():
            setattr(dialect, name, self._for_ours(action, getattr(type(dialect), name).__get__(dialect)))
            self._undo.callback(delattr, dialect, name)
        for name in ("do_execute", "do_executemany", "do_execute_no_params"):
            setattr(dialect, name, self._watching(getattr(type(dialect), name).__get__(dialect)))
            self._undo.callback(delattr, dialect, name)

    def _is_ours(self, connection: Any) -> bool:
        return getattr(connection, "dbapi_connection", connection) is self._driver

    def _for_ours(self, action: Callable[..., None], plain: Callable[..., None]) -> Callable[..., None]:
        return lambda connection, *rest: (action if self._is_ours(connection) else plain)(connection, *rest)

    def _watching(self, plain: Callable[..., None]) -> Callable[..., None]:
        def execute(cursor: Any, statement: str, *rest: Any, **named: Any) -> None:
            checkout = getattr(named.get("context") or rest[-1], "_dbapi_connection", None)
            if not self._is_ours(checkout):
                plain(cursor, statement, *rest, **named)
            elif control := _CONTROLS.fullmatch(statement):
                actions = {"COMMIT": self._commit, "END": self._commit, "ROLLBACK": self._rollback}
                actions.get(control[1].upper(), id)(checkout)
            else:
                if not _READS.match(statement):
                    self._writers.add(checkout)
                plain(cursor, statement, *rest, **named)

        return execute

    def _commit(self, checkout: object) -> None:
        if checkout in self._writers or not self._writers:
            self._execute("RELEASE SAVEPOINT isplay_commit", "SAVEPOINT isplay_commit")
            self._writers.clear()

    def _rollback(self, checkout: object) -> None:
        """One that has only read mustn't take back what another is writing."""
        if checkout in self._writers or not self._writers:
            self._execute("ROLLBACK TO SAVEPOINT isplay_commit")
            self._writers.clear()


def _place(url: sa.URL) -> tuple[object, ...]:
    if url.get_backend_name() == "sqlite":
        return (Path(url.database or "").resolve(),)
    return "127.0.0.1" if url.host in ("localhost", "::1") else url.host, url.port or 5432, url.database
