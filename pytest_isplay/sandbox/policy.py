"""What a replay may reach. It is the same in every kind of run."""

import functools
import os
import socket
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pytest_isplay.sandbox.access import Access, Connect, Start, Write
from pytest_isplay.sandbox.addresses import Address, allows


@dataclass(frozen=True)
class Allow:
    """What the project file lets a replay reach."""

    network: tuple[Address, ...] = ()
    writes: tuple[str, ...] = ()
    """Absolute paths, with their links resolved."""
    programs: tuple[str, ...] = ()
    """Names, or absolute paths."""
    project: tuple[str, ...] = ()
    """The project's folder and its checkout's. They aren't temporary, wherever they lie."""
    all_but_network: bool = False
    """For an import, which may set its files up as it does outside a replay."""


@dataclass
class Policy:
    """What one replay may reach."""

    allow: Allow
    granted: Callable[[], Iterable[Access]] = tuple
    """What the replay's pytest fixtures have reached so far."""
    pid: int = field(default_factory=os.getpid)

    def __post_init__(self) -> None:
        self._temporary, self._logs = temporary_folders(), _log_files()
        self._servers: list[Address] = []

    def permits(self, access: Access) -> bool:
        if isinstance(access, Connect):
            return self._may_connect(access)
        if self.allow.all_but_network:
            return True
        if isinstance(access, Write):
            return self._may_write(access)
        names = (program_entry(access), Path(access.program).name, os.path.realpath(access.program))
        return any(name in self.allow.programs for name in names)

    def _may_connect(self, access: Connect) -> bool:
        address, database, network = access.address, access.database, self.allow.network
        granted = [each for each in self.granted() if isinstance(each, Connect)]
        if database:
            if allows(network, address) or allows(network, database.server):
                return True
            return database in (each.database for each in granted) or self._is_own(access)
        entries = (*network, *(each.address for each in granted if each.database or each.address.is_local))
        entries += tuple(each.database.server for each in granted if each.database)
        known = _known_by(frozenset(entries))
        if allows(entries, address) or address in known or _has_an_allowed_name(address, [*entries, *known]):
            known.add(address)
            return True
        return _is_of_multiprocessing(address) or self._is_own(access)

    def _is_own(self, access: Connect) -> bool:
        """Whether it asks a server that this process runs, or is such a server's answer."""
        ends = [end for end in (access.address, access.source) if end and end.is_local]
        if ends and not any(allows(self._servers, end) for end in ends):
            self._servers = _servers_of(self.pid)
        return any(allows(self._servers, end) for end in ends)

    def _may_write(self, access: Write) -> bool:
        path, allow = access.path, self.allow
        folders = (*allow.writes, *(each.path for each in self.granted() if isinstance(each, Write)))
        if any(lies_in(path, folder) for folder in folders) or path.startswith(self._logs):
            return True
        if access.verb == "create the folder" and any(lies_in(folder, path) for folder in folders):
            return True
        if access.verb in ("delete", "rename") and any(lies_in(folder, path) for folder in allow.project):
            return False
        # A project may lie in a temporary folder, or hold one, so the innermost decides.
        around = [folder for folder in (*allow.project, *self._temporary) if lies_in(path, folder)]
        return bool(around) and max(around, key=len) not in allow.project


def program_entry(access: Start) -> str:
    """Name a program as `programs` lists it."""
    if access.program == sys.executable:
        return "python"
    return Path(access.program).name.removesuffix(".exe")


def lies_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def temporary_folders() -> tuple[str, ...]:
    # Not `gettempdir()`: it tries a write while it holds a lock, and the audit hook may be asking about that write.
    named = (tempfile.tempdir, *map(os.environ.get, ("TMPDIR", "TEMP", "TMP")))
    return _resolved(*filter(None, named), "/tmp", "/var/tmp", "/dev/shm")


def is_scratch(path: str) -> bool:
    """Whether a path lies in a temporary folder, and in no project there. For code that has no policy to ask."""
    for folder in Path(path).parents:
        if str(folder) in temporary_folders():
            return True
        if any((folder / name).exists() for name in ("isplay.toml", "pyproject.toml", ".git")):
            return False
    return False


@functools.cache
def _resolved(*paths: str) -> tuple[str, ...]:
    return tuple(map(os.path.realpath, paths))


def _log_files() -> tuple[str, ...]:
    """List the files of logging's handlers, which may open them late, and rotate them."""
    handlers = (reference() for reference in getattr(sys.modules.get("logging"), "_handlerList", ()))
    return _resolved(*(name for each in handlers if isinstance(name := getattr(each, "baseFilename", None), str)))


@functools.cache
def _known_by(entries: frozenset[Address]) -> set[Address]:
    """Give the addresses that these entries have allowed. A connection outlives its replay, and its name's record."""
    return set()


def _has_an_allowed_name(address: Address, allowed: list[Address]) -> bool:
    """Whether a name that is allowed stands for this IP address."""
    if address.is_name:
        return False
    for name in allowed:
        if name.is_name and "*" not in name.host and name.port in (None, address.port):
            with suppress(OSError):
                if allows((Address(str(found[4][0])) for found in socket.getaddrinfo(name.host, None)), address):
                    return True
    return False


def _is_of_multiprocessing(address: Address) -> bool:
    return address.port is None and (f"{os.sep}pymp-" in address.host or address.host.startswith("\0listener-"))


def _servers_of(pid: int) -> list[Address]:
    import psutil

    servers: list[Address] = []
    with suppress(psutil.Error):
        for each in psutil.Process(pid).net_connections("all"):
            if isinstance(each.laddr, str):
                servers += [Address(each.laddr)] if each.laddr else []
            elif each.laddr and not each.raddr:
                host, port = each.laddr
                servers.append(Address("localhost" if host in ("0.0.0.0", "::") else host, port))
    return servers
