"""The guard that keeps a replay off the network."""

import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pytest_isplay.model.diagnostics import Diagnostic, IsplayError
from pytest_isplay.sandbox.addresses import Address, allows
from pytest_isplay.sandbox.user_code import users_line


class StoppedError(IsplayError):
    """A replay tried to do what it may not."""


@dataclass(frozen=True)
class Allow:
    """What the project file lets a replay reach."""

    network: tuple[Address, ...] = ()


class Guard:
    """Of one replay. What it refuses fails the replay, whatever users' code makes of the error."""

    def __init__(self, allow: Allow, root: Path, advice: str) -> None:
        self._allow, self._root, self._advice, self.is_open = allow, root, advice, True
        self._named = {entry for entry in allow.network if entry.is_name and "*" not in entry.host}
        self._refused: dict[Address, Diagnostic] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.is_open = False
        if kind is not KeyboardInterrupt:
            self.check()

    def __call__(self, address: Address) -> None:
        if not (allows(self._allow.network, address) or self._has_an_allowed_name(address)):
            cause, line = f"the replay tried to connect to {address}, and was stopped", users_line(self._root)
            remedy = f'{self._advice} If it is there for the tests, add "{address}" to `network` in the project file.'
            self._refused.setdefault(address, Diagnostic(cause, details=(line,) if line else (), remedy=remedy))
            raise PermissionError(f"a replay may not connect to {address}")
        if address.is_name and address.port:
            self._named.add(address)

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
            raise StoppedError(*refused.values())
