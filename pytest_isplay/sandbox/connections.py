"""Seeing each connection that Python's sockets are about to make."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from pytest_isplay.sandbox.addresses import Address
from pytest_isplay.sandbox.scope import current_guard

Listener: TypeAlias = Callable[[Address], None]
"""Called on the thread that connects. It stops the connection by raising."""

listeners: list[Listener] = []
_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")


@functools.cache
def install() -> None:
    sys.addaudithook(_audit)  # Unlike a patch, this sees a socket however it was imported.


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event.startswith("socket.") and (address := _address(event, args)):
        guard = current_guard()
        for listener in [guard] if guard else listeners[:]:
            listener(address)


def _address(event: str, args: tuple[Any, ...]) -> Address | None:
    if event == "socket.getaddrinfo" and args[0] and str(args[1]).isdigit() and int(args[1]):
        # Looking a name up is traffic too, and only here is the name known.
        address = Address(os.fsdecode(args[0]), int(args[1]))
        return address if address.is_name and not address.is_local else None
    # Windows makes the socket pair of an event loop by connecting to itself.
    if event not in _SENDS or not args[1] or sys._getframe(2).f_code.co_name.endswith("socketpair"):
        return None
    if isinstance(args[1], tuple):
        return (
            Address(os.fsdecode(args[1][0]) or "0.0.0.0", args[1][1]) if isinstance(args[1][0], str | bytes) else None
        )
    return Address(os.fsdecode(bytes(args[1]) if isinstance(args[1], bytearray) else args[1]))
