"""The guard that keeps a replay off the network."""

import socket
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from pytest_isplay.model.diagnostics import Diagnostic, IsplayError
from pytest_isplay.world.addresses import Address, allows
from pytest_isplay.world.connections import database_listeners, listen, listeners, users_line

_LIST = "List what it may reach under `network`, and all else is stopped"
_SCRATCH = "Give it a temporary one in a pytest fixture, or open it with `mode=ro`"


class NetworkError(IsplayError):
    """A replay tried to make a connection that it may not."""


class NetworkGuard:
    """While entered, for every thread. What it refuses fails the replay, whatever users' code makes of the error."""

    def __init__(
        self,
        allowed: Iterable[Address],
        root: Path,
        remedy: str,
        note: Callable[[str], None],
        tolerates: Callable[[Address], bool],
    ) -> None:
        """A connection that isn't allowed but tolerated is made, and told to `note`."""
        self._tolerates = tolerates
        self._allowed, self._root, self._remedy, self._note = list(allowed), root, remedy, note
        self._named = {entry for entry in self._allowed if entry.is_name and "*" not in entry.host}
        self._refused: dict[Address, Diagnostic] = {}
        self.paused = False

    def __enter__(self) -> Self:
        listen(self)
        database_listeners.append(self._opens)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        listeners.remove(self)
        database_listeners.remove(self._opens)
        if kind is not KeyboardInterrupt:
            self.check()

    def __call__(self, address: Address) -> None:
        if self.paused:
            return
        if not (allows(self._allowed, address) or self._has_an_allowed_name(address)):
            line = users_line(self._root)
            if not self._tolerates(address):
                cause = f"the replay tried to connect to {address}, and was stopped"
                remedy = (
                    f'{self._remedy} If it is there for the tests, add "{address}" to `network` in the project file.'
                )
                self._refused.setdefault(address, Diagnostic(cause, details=(line,) if line else (), remedy=remedy))
                raise PermissionError(f"a replay may not connect to {address}")
            self._note(f"a replay connected to {address}{f' at {line}' if line else ''}. {_LIST}")
        if address.is_name and address.port:
            self._named.add(address)

    def _opens(self, database: Path) -> None:
        """SQLite needs no socket, and a development database is what a replay most easily reaches by mistake."""
        is_scratch = database.is_relative_to(tempfile.gettempdir()) and not database.is_relative_to(self._root)
        if not (self.paused or is_scratch or "test" in database.name.lower()):
            line = users_line(self._root)
            self._note(f"a replay opened the database {database.name}{f' at {line}' if line else ''}. {_SCRATCH}")

    def _has_an_allowed_name(self, address: Address) -> bool:
        """A socket connects to what a name stands for."""
        for name in () if address.is_name else list(self._named):
            with suppress(OSError):
                found = socket.getaddrinfo(name.host, None) if name.port in (None, address.port) else ()
                if allows((Address(str(entry[4][0])) for entry in found), address):
                    return True
        return False

    def check(self) -> None:
        refused, self._refused = self._refused, {}
        if refused:
            raise NetworkError(*refused.values())


def check_guards() -> None:
    """Raises for what has been refused so far, so that it is put down to the right line of the timeline."""
    for listener in listeners[:]:
        if isinstance(listener, NetworkGuard):
            listener.check()
