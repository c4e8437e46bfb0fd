"""Which MCP server a client speaks to, by a name that holds on any machine. A replay starts none."""

import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any, Final
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from pytest_isplay.calls.http.credentials import may_be_credential
from pytest_isplay.calls.session import FIRST_FORMAT, Session, current, unguarded
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.sandbox.addresses import Address
from pytest_isplay.sandbox.patches import Patch

UNCAPTURED: Final = Diagnostic(
    "the agent asks an MCP server, whose calls aren't captured", remedy='Add "mcp" to `capture`, and record again.'
)
_SERVER: Final = "_isplay_server"
_PYTHON: Final = re.compile(r"(python|pypy)[\d.]*(\.exe)?", re.IGNORECASE)
_VARIABLE: Final = re.compile(r"\d{4,5}|tmp\w{8}|(?=.*\d)[\w=+-]{20,}")
"""A port, a temporary folder, or what may be a key."""

_unclaimed = ContextVar[tuple[str, ...]]("isplay_mcp_transports", default=())
"""The servers of the transports that were opened here, and that no `ClientSession` has yet."""
_connected: WeakKeyDictionary[Session, set[str]] = WeakKeyDictionary()


def server_of(client: Any) -> str | None:
    return getattr(client, _SERVER, None)


def has_several(session: Session) -> bool:
    return len(_connected.get(session, ())) > 1


def _name_of_url(url: str) -> str:
    """Keep the host and the path. A server on this machine gets another port in each run."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    port = f":{parts.port}" if parts.port and not Address(host, 1).is_local else ""
    return host + port + "/".join("*" if _VARIABLE.fullmatch(part) else part for part in parts.path.split("/"))


def _name_of_command(command: str, args: Sequence[str]) -> str:
    """Keep the words of a command, each path by its last part. An option's value goes if it may be a credential."""
    words = [command, *args]
    kept = []
    for before, word in zip(["", *words], words, strict=False):
        option, equals, value = word.partition("=") if re.match(r"[\w-]+=", word) else ("", "", word)
        last = re.split(r"[/\\]", value.rstrip("/\\"))[-1]
        label = option or (before if before.startswith("-") and "=" not in before else "")
        if may_be_credential(label.lstrip("-")) or label in ("-H", "--header"):
            value = "*"
        elif "://" in value:
            value = _name_of_url(value)
        else:
            value = "*" if _VARIABLE.fullmatch(last) else last
        kept.append(option + equals + value)
    return " ".join(["python", *kept[1:]] if _PYTHON.fullmatch(kept[0]) else kept)


def _opened(name: Callable[[], str]) -> None:
    session = current()
    if session and "mcp" in session.captures and FIRST_FORMAT not in session.captures:
        try:
            server = name()
        except ValueError:  # The transport will say what is wrong with its URL.
            return
        _connected.setdefault(session, set()).add(server)
        _unclaimed.set((*_unclaimed.get(), server))


def _client(plain: Callable[..., None]) -> Callable[..., None]:
    def initialise(client: Any, *args: Any, **kwargs: Any) -> None:
        plain(client, *args, **kwargs)
        if servers := _unclaimed.get():
            vars(client)[_SERVER] = servers[-1]
            _unclaimed.set(servers[:-1])

    return initialise


def _http_transport(plain: Callable[..., None]) -> Callable[..., None]:
    def initialise(transport: Any, url: Any, *args: Any, **kwargs: Any) -> None:
        plain(transport, url, *args, **kwargs)
        _opened(lambda: _name_of_url(str(url)))

    return initialise


class _NoServer:
    """A stand-in for a server's process, and for both of its pipes."""

    returncode = 0

    def __init__(self) -> None:
        self.stdin = self.stdout = self
        self._closed = sys.modules["anyio"].Event()

    async def send(self, data: bytes) -> None:
        pass

    async def receive(self, *_: object) -> bytes:
        await self._closed.wait()
        raise sys.modules["anyio"].EndOfStream

    async def aclose(self, *_: object) -> None:
        self._closed.set()

    async def wait(self) -> int:
        return 0

    async def __aenter__(self) -> "_NoServer":
        return self

    __aexit__ = aclose


def _start_server(plain: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    async def start(command: str, args: Sequence[str], *more: Any, **kwargs: Any) -> Any:
        session = current()
        if session is None or "mcp" not in session.captures:
            if session:
                session.escapes(UNCAPTURED)
            return await plain(command, args, *more, **kwargs)
        _opened(lambda: _name_of_command(command, args))
        if not session.is_live:
            return _NoServer()
        with unguarded(session.inside):
            return await plain(command, args, *more, **kwargs)

    return start


PATCHES = [
    Patch("mcp.client.session", "ClientSession.__init__", _client),
    Patch("mcp.client.streamable_http", "StreamableHTTPTransport.__init__", _http_transport),
    Patch("mcp.client.stdio", "_create_platform_compatible_process", _start_server),
]
