"""The `network` setting: which addresses a replay may connect to."""

import ipaddress
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple, Self

_ENTRY = re.compile(r"(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<name>[\w.*-]+))(?::(?P<port>[0-9]{1,5}))?")
_LOCALHOST = ("localhost", "127.0.0.1", "::1")


class Address(NamedTuple):
    host: str
    """A name, an IP address, or the path of a Unix socket."""
    port: int | None = None

    @classmethod
    def parse(cls, entry: str) -> Self | None:
        if entry.startswith("/") or _ip(entry):
            return cls(entry)
        match = _ENTRY.fullmatch(entry)
        if match is None or int(match["port"] or 0) > 65535:
            return None
        return cls(match["six"] or match["name"], int(match["port"]) if match["port"] else None)

    @classmethod
    def of_socket(cls, address: object) -> Self | None:
        """Read an address as Python's sockets give it. None for a socket pair's end, and for other families."""
        if isinstance(address, tuple):
            return (
                cls(os.fsdecode(address[0]) or "0.0.0.0", address[1]) if isinstance(address[0], str | bytes) else None
            )
        if isinstance(address, str | bytes | bytearray) and address:
            return cls(address if isinstance(address, str) else os.fsdecode(bytes(address)))
        return None

    def __str__(self) -> str:
        return self.host if self.port is None else f"{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def is_local(self) -> bool:
        ip, name = _ip(self.host), _spelt(self.host)
        if ip:
            return ip.is_loopback or ip.is_unspecified
        return self.port is None or name == "localhost" or name.endswith(".localhost")

    @property
    def is_name(self) -> bool:
        return not (_ip(self.host) or self.host.startswith("/"))


def allows(entries: Iterable[Address], address: Address) -> bool:
    """An entry without a port covers every port. `localhost` covers all of loopback, and Unix sockets."""
    return any(entry.port in (None, address.port) and _covers(_spelt(entry.host), address) for entry in entries)


def _covers(pattern: str, address: Address) -> bool:
    host = _spelt(address.host)
    if pattern in _LOCALHOST:
        return address.is_local if pattern == "localhost" else host in _LOCALHOST
    return fnmatchcase(host, pattern)


def _spelt(host: str) -> str:
    return host if host.startswith("/") else str(_ip(host) or host.lower().removesuffix("."))


@lru_cache(maxsize=1024)
def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        ip = ipaddress.ip_address(host.partition("%")[0])
        return getattr(ip, "ipv4_mapped", None) or ip
    return None
