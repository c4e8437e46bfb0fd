"""The audit hook, which sees Python connect, change files and start programs, however that was imported."""

import functools
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from pytest_isplay.sandbox import sqlite
from pytest_isplay.sandbox.access import Access, Connect, Start, Write
from pytest_isplay.sandbox.addresses import Address
from pytest_isplay.sandbox.policy import lies_in
from pytest_isplay.sandbox.scope import attempt, is_watched

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_STREAMS = (os.devnull, "/dev/stdout", "/dev/stderr", "/dev/tty")
_PROBES = ("platform", "ctypes.util", "uuid")


@functools.cache
def install() -> None:
    """Add the hook. Python can't remove it, but it does nothing while nobody watches."""
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if _EVENTS and event in _EVENTS and is_watched():  # As Python exits, it sets our globals to None.
        for access in _EVENTS[event](*args):
            attempt(access)


def _lookup(host: Any, port: Any, *_: object) -> Iterator[Access]:
    """Looking a name up is traffic too, and only here is the name known."""
    if host and str(port).isdigit() and int(port):
        address = Address(os.fsdecode(host), int(port))
        if address.is_name and not address.is_local:
            yield Connect(address)


def _connection(sock: Any, address: Any) -> Iterator[Access]:
    if address is None:
        yield from sending(sock)
    elif target := Address.of_socket(address):
        yield Connect(target, source=_own_end(sock))


def sending(sock: Any, *_: object, **__: object) -> Iterator[Access]:
    """Yield the access that a send on a connected socket is."""
    with suppress(OSError):  # The send will fail by itself.
        if peer := Address.of_socket(sock.getpeername()):
            yield Connect(peer, source=_own_end(sock))


def _own_end(sock: Any) -> Address | None:
    with suppress(OSError):
        own = Address.of_socket(sock.getsockname())
        return own if own and own.port else None
    return None


def _changing(verb: Any, name: Any, folder: int | None = None, *, follows: bool = False) -> Iterator[Write]:
    """Yield the write to a path, unless it is bytecode or a stream. `folder` is the descriptor that it starts at."""
    if isinstance(name, int) or (path := os.fsdecode(name)) in _STREAMS:
        return
    if folder not in (None, -1) and not os.path.isabs(path):
        if not os.path.isdir("/proc/self/fd"):  # Then it can't be told, but `rmtree` has an event of its own.
            return
        path = f"/proc/self/fd/{folder}/{path}"
    parent, last = os.path.split(path.rstrip(os.sep))
    is_link_itself = not follows and last not in ("", os.curdir, os.pardir)
    path = os.path.join(os.path.realpath(parent), last) if is_link_itself else os.path.realpath(path)
    if "__pycache__" not in path.split(os.sep) and not (sys.pycache_prefix and lies_in(path, sys.pycache_prefix)):
        yield Write(path, verb)


def _open(path: Any, mode: object, flags: int) -> Iterator[Access]:
    if flags & _WRITING:
        yield from _changing("write", path, follows=True)


def _mkdir(path: Any, mode: int, folder: int | None) -> Iterator[Access]:
    return (write for write in _changing("create the folder", path, folder) if not os.path.lexists(write.path))


def _delete(path: Any, folder: int | None = None) -> Iterator[Access]:
    return (write for write in _changing("delete", path, folder) if os.path.lexists(write.path))


def _rename(source: Any, target: Any, source_folder: int | None, target_folder: int | None) -> Iterator[Access]:
    yield from _changing("rename", source, source_folder)
    yield from _changing("write", target, target_folder)


def _link(source: Any, target: Any, *folders: int | None) -> Iterator[Access]:
    return _changing("write", target, folders[-1])


def _change(path: Any, *rest: Any) -> Iterator[Access]:
    return (write for write in _changing("change", path, rest[-1], follows=True) if os.path.lexists(write.path))


def _start(program: Any, words: Any) -> Iterator[Access]:
    if any(frame.f_globals.get("__name__") in _PROBES for frame, _ in traceback.walk_stack(sys._getframe())):
        return
    if isinstance(words, str):  # Windows has made one line of them.
        yield Start(os.fsdecode(program)) if program else Start.of_shell(words)
    else:
        yield Start.of([program, *words[1:]])


_EVENTS: dict[str, Callable[..., Iterator[Access]]] = {
    "socket.getaddrinfo": _lookup,
    "socket.connect": _connection,
    "socket.sendto": _connection,
    "socket.sendmsg": _connection,
    "open": _open,
    "os.mkdir": _mkdir,
    "os.remove": _delete,
    "os.rmdir": _delete,
    "shutil.rmtree": _delete,
    "os.rename": _rename,
    "os.link": _link,
    "os.symlink": _link,
    "os.truncate": lambda path, _: _changing("write", path, follows=True),
    "os.chmod": _change,
    "os.chown": _change,
    "os.utime": _change,
    "sqlite3.connect": sqlite.unwatched_connection,
    "subprocess.Popen": lambda program, words, *_: _start(program, words),
    "os.exec": lambda program, words, _: _start(program, words),
    "os.posix_spawn": lambda program, words, _: _start(program, words),
    "os.spawn": lambda _, program, words, __: _start(program, words),
    "os.startfile": lambda path, _: _start(path, []),
    "os.system": lambda command: _start("sh", ["sh", "-c", command]),
}
