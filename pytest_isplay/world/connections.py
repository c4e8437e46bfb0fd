"""Seeing each connection that Python's sockets are about to make, and whose line it is."""

import functools
import linecache
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any, TypeAlias

from pytest_isplay.world.addresses import Address

Listener: TypeAlias = Callable[[Address], None]
"""Called on the thread that connects. It stops the connection by raising."""

listeners: list[Listener] = []
database_listeners: list[Callable[[Path], None]] = []
"""Each is told of an SQLite file that is opened for writing."""
_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_OURS = str(Path(__file__).parent.parent)


def listen(listener: Listener) -> None:
    """Until it is taken out of `listeners`."""
    _install()
    listeners.append(listener)


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)  # Unlike a patch, this sees a socket however it was imported.


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if listeners and event.startswith("socket.") and (address := _address(event, args)):
        for listener in listeners[::-1]:
            listener(address)
    elif database_listeners and event == "sqlite3.connect":
        name = os.fsdecode(args[0])
        if name and not re.search(r":memory:|[?&](mode=(ro|memory)|immutable=1)", name):
            database_listeners[-1](Path(name.removeprefix("file:").partition("?")[0]).absolute())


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


def users_line(root: Path) -> str:
    """The innermost line of the user's that is running, as `file:line: source`. Empty if there is none."""
    for frame in _frames():
        file = Path(frame.f_code.co_filename)
        if file.is_relative_to(root) and not (str(file).startswith(_OURS) or "site-packages" in file.parts):
            source = linecache.getline(str(file), frame.f_lineno).strip()
            return f"{file.relative_to(root).as_posix()}:{frame.f_lineno}: {source}"
    return ""


def _frames() -> Iterator[FrameType]:
    """A library may connect on a thread or in a task of its own, for which the user's code is waiting."""
    for innermost in (sys._getframe(), *sys._current_frames().values()):
        for frame, _ in traceback.walk_stack(innermost):
            if frame.f_code.co_name == "run_forever" and "asyncio" in frame.f_code.co_filename:
                for task in sys.modules["asyncio"].all_tasks(frame.f_locals["self"]):
                    yield from reversed(list(_awaiting(task.get_coro())))
            yield frame


def _awaiting(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await
