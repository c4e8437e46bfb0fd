"""The three ways in which code reaches the world: it connects, it changes a file, or it starts a program."""

import os
import re
import shlex
from typing import Any, Literal, NamedTuple, TypeAlias

from pytest_isplay.sandbox.addresses import Address

_SHELLS = ("sh", "bash", "dash", "zsh")
_SHELL_SYNTAX = re.compile(r"[;&|<>`$()\n]|^\s*\w+=")


class DatabaseId(NamedTuple):
    server: Address
    """`localhost` however this machine is reached, so that equal databases are equal."""
    name: str


class Connect(NamedTuple):
    """A new connection, or a send on one that is open."""

    address: Address
    database: DatabaseId | None = None
    source: Address | None = None
    """This end of an open socket."""

    @classmethod
    def to_database(cls, host: str, port: int, name: str) -> "Connect":
        """Describe a connection to a database. `host` may be the path of a Unix socket."""
        address = Address(host) if host.startswith(("/", "@")) else Address(host, port)
        return cls(address, DatabaseId(Address("localhost" if address.is_local else host.lower(), port), name))


class Write(NamedTuple):
    path: str
    """Absolute, with its links resolved."""
    verb: Literal["write", "write to the database", "create the folder", "delete", "rename", "change"] = "write"


class Start(NamedTuple):
    program: str

    @classmethod
    def of(cls, words: list[Any]) -> "Start":
        """Name the program of a command, seeing through a shell that only runs one."""
        program, *rest = map(os.fsdecode, words)
        if os.path.basename(program) in _SHELLS and rest[:1] == ["-c"] and rest[1:]:  # noqa: PTH119
            return cls.of_shell(rest[1])
        return cls(program)

    @classmethod
    def of_shell(cls, command: str) -> "Start":
        try:
            return cls("sh" if _SHELL_SYNTAX.search(command) else shlex.split(command)[0])
        except (ValueError, IndexError):
            return cls("sh")


Access: TypeAlias = Connect | Write | Start
