"""SQLite writes its files in C, so its authorizer tells the guard of each statement that would."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Final
from urllib.parse import parse_qs, urlsplit

from pytest_isplay.sandbox.access import Write
from pytest_isplay.sandbox.patches import Patch
from pytest_isplay.sandbox.policy import is_scratch
from pytest_isplay.sandbox.scope import attempt, current_guard, fixture_is_being_set_up

_OK, _DENY, _IGNORE = range(3)
_ROW_CHANGES: Final = (9, 18, 23)  # DELETE, INSERT and UPDATE, as sqlite3.h numbers them.
_SCHEMA_CHANGES: Final = (1, 2, 7, 8, 10, 11, 16, 17, 26, 27, 28, 29, 30)
_PRAGMA, _ATTACH = 19, 24
_STORED_PRAGMAS: Final = ("user_version", "application_id", "schema_version")
_CACHED_STATEMENTS, _URI = 5, 6
"""Their places among `connect`'s arguments after the first."""


def writing_to(database: Any, is_uri: bool = True) -> Write | None:
    """Give the write that a connection could make. None if it is to memory, or read-only."""
    name = os.fsdecode(database)
    if is_uri and name.startswith("file:"):
        from urllib.request import url2pathname

        parts = urlsplit(name)
        options = parse_qs(parts.query)
        if options.get("mode") in (["ro"], ["memory"]) or options.get("vfs") == ["memdb"]:
            return None
        name = url2pathname(parts.path)
    return None if name in ("", ":memory:") else Write(os.path.realpath(name), "write to the database")


def _connect(plain: Callable[..., Any]) -> Callable[..., Any]:
    def connect(database: Any, *args: Any, **kwargs: Any) -> Any:
        write = writing_to(database, args[_URI] if len(args) > _URI else kwargs.get("uri", False))
        if write is None or _needs_no_watching(write):
            return plain(database, *args, **kwargs)
        if len(args) <= _CACHED_STATEMENTS:  # The authorizer isn't asked about a cached one.
            kwargs["cached_statements"] = 0
        connection = plain(database, *args, **kwargs)
        connection.set_authorizer(partial(_authorize, write))
        return connection

    return connect


def _needs_no_watching(write: Write) -> bool:
    """Whether a connection may go without an authorizer.

    An authorizer slows a connection down, so test databases get none.
    """
    guard = current_guard()
    if fixture_is_being_set_up() or not Path(write.path).exists():  # Connecting creates it.
        attempt(write)
    return guard.policy.permits(write) if guard else fixture_is_being_set_up() or is_scratch(write.path)


def _authorize(write: Write, action: int, first: str, second: str | None, schema: str | None, _: object) -> int:
    if action == _PRAGMA and first.lower() == "journal_mode" and second:  # Readers set it too, and it is stored.
        guard = current_guard()
        return _IGNORE if guard and not guard.policy.permits(write) else _OK
    changes = (
        action in _SCHEMA_CHANGES
        or (action in _ROW_CHANGES and not first.startswith("sqlite_"))  # Reading a virtual table "updates" those.
        or (action == _PRAGMA and first.lower() in _STORED_PRAGMAS and second)
    )
    target = writing_to(first or "") if action == _ATTACH else write if changes and schema != "temp" else None
    try:
        if target:
            attempt(target)
    except PermissionError:
        return _DENY
    return _OK


def unwatched_connection(database: Any) -> Iterator[Write]:
    """Yield a write for a connection that is made around the patch. The audit hook calls this."""
    caller = sys._getframe(2)
    if caller.f_code.co_filename != __file__ and (write := writing_to(database)):
        yield write


PATCHES = [Patch(module, "connect", _connect) for module in ("sqlite3", "sqlite3.dbapi2")]
