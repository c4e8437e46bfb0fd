"""A ledger on a real SQLite database: an existing service, tested without a single rule."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pytest_isplay import QueryDenied, Rejected

SCHEMA = """
CREATE TABLE account (
    name TEXT PRIMARY KEY,
    cents INTEGER NOT NULL CHECK (cents >= 0),
    updated_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%f', 'now'))
)
"""


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def append(self, observation: dict[str, Any]) -> dict[str, Any] | None:
        payload = observation["payload"]
        if observation["kind"] == "account.opened":
            with self.database:
                self.database.execute("INSERT INTO account (name, cents) VALUES (:name, :cents)", payload)
        elif observation["kind"] == "transfer.requested":
            self.transfer(payload["from"], payload["to"], payload["cents"])
            return {"email": payload["to"], "received": payload["cents"]}
        return None

    def transfer(self, source: str, target: str, cents: int) -> None:
        move = "UPDATE account SET cents = cents + ?, updated_at = strftime('%Y-%m-%dT%H:%M:%f', 'now') WHERE name = ?"
        try:
            with self.database:
                if self.database.executemany(move, [(cents, target), (-cents, source)]).rowcount != 2:
                    raise Rejected("unknown_account")
        except sqlite3.IntegrityError:
            raise Rejected("overdraft") from None

    def snapshot(self) -> dict[str, Any]:
        rows = self.database.execute("SELECT name, cents, updated_at FROM account")
        return {"accounts": {name: {"cents": cents, "updated_at": updated} for name, cents, updated in rows}}

    def query(self, name: str, params: dict[str, Any], caller: str | None) -> list[dict[str, Any]]:
        if name != "balance":
            raise QueryDenied("unknown_query")
        if caller != params["name"]:
            raise QueryDenied("forbidden")
        rows = self.database.execute("SELECT cents FROM account WHERE name = :name", params)
        return [{"cents": cents} for (cents,) in rows]


@contextmanager
def open_ledger() -> Iterator[Ledger]:
    """A clean database for each replay."""
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(Path(folder, "ledger.db"))) as database:
        database.execute("PRAGMA synchronous = OFF")  # It is thrown away, so needn't wait for the disk.
        database.execute(SCHEMA)
        yield Ledger(database)
