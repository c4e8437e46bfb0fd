"""Adapters for what the audit hook doesn't see: libraries that connect in C, and sends on open sockets.

The database drivers that are written in Python have one too, since only they know the database's name.
"""

import getpass
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from pytest_isplay.sandbox.access import Access, Connect, Start
from pytest_isplay.sandbox.addresses import Address
from pytest_isplay.sandbox.audit import sending
from pytest_isplay.sandbox.patches import Patch
from pytest_isplay.sandbox.scope import attempt, is_watched
from pytest_isplay.sandbox.sqlite import writing_to

Finder: TypeAlias = Callable[..., Iterable[Access]]
"""Takes a function's arguments, and gives what that call would reach."""
_TARGET = "_isplay_target"
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "sftp": 22, "smtp": 25, "smtps": 465}
_TLS_GOODBYES = (("asyncio.sslproto", "_do_shutdown"), ("anyio.streams.tls", "unwrap"))


def _asking(find: Finder) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make the wrapper that asks the guard before each call."""

    def wrap(plain: Callable[..., Any]) -> Callable[..., Any]:
        def ask_first(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if is_watched():
                for access in find(*args, **kwargs):
                    attempt(access)
            return plain(*args, **kwargs)

        return ask_first

    return wrap


def _before(module: str, attributes: str, find: Finder) -> list[Patch]:
    return [Patch(module, attribute, _asking(find)) for attribute in attributes.split()]


def _remembering(find: Finder) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make the wrapper of a method that says where its object connects to."""

    def wrap(plain: Callable[..., Any]) -> Callable[..., Any]:
        def remember(self: Any, *args: Any, **kwargs: Any) -> Any:
            if found := list(find(*args, **kwargs)):
                setattr(self, _TARGET, found)
            return plain(self, *args, **kwargs)

        return remember

    return wrap


def _remembered(holder: Any, *_: object, **__: object) -> Iterable[Access]:
    return getattr(holder, _TARGET, ())


def _send(sock: Any, *_: object, **__: object) -> Iterable[Access]:
    """Return what a send on a socket reaches.

    Neither a debugger's traffic nor the end of a TLS session is the replay's doing.
    """
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    if hasattr(threading.current_thread(), "is_pydev_daemon_thread") or not (found := list(sending(sock))):
        return ()
    return () if any((f.f_globals.get("__name__"), f.f_code.co_name) in _TLS_GOODBYES for f in frames) else found


def postgres(given: Mapping[str, Any]) -> Iterator[Connect]:
    """Yield where libpq would connect, with these parameters."""

    def value(key: str, variable: str) -> str:
        return str(given.get(key) or os.environ.get(variable, ""))

    name = value("dbname", "PGDATABASE") or value("user", "PGUSER") or getpass.getuser()
    hosts, ports = value("host", "PGHOST") or value("hostaddr", "PGHOSTADDR"), value("port", "PGPORT").split(",")
    for place, host in enumerate(hosts.split(",")):
        port = ports[min(place, len(ports) - 1)]
        number = int(port) if port.isdigit() else 5432
        yield Connect.to_database(f"{host}/.s.PGSQL.{number}" if host[:1] == "/" else host or "localhost", number, name)


def _psycopg_connect(_: type, conninfo: str = "", **given: Any) -> Iterable[Access]:
    return postgres(sys.modules["psycopg.conninfo"].conninfo_to_dict(conninfo, **given))


def _libpq_query(connection: Any, *_: object, **__: object) -> Iterable[Access]:
    info = connection.info
    return () if connection.closed else postgres({"host": info.host, "port": info.port, "dbname": info.dbname})


def _psycopg2_connect(plain: Callable[..., Any]) -> Callable[..., Any]:
    def connect(dsn: str, connection_factory: Any = None, **kwargs: Any) -> Any:
        extensions = sys.modules["psycopg2.extensions"]
        for access in postgres(extensions.parse_dsn(dsn)):
            attempt(access)
        factory = connection_factory or extensions.connection
        return plain(dsn, _watched_psycopg2(factory) if isinstance(factory, type) else factory, **kwargs)

    return connect


@cache
def _watched_psycopg2(base: Any) -> type:
    return type(base.__name__, (base,), {"cursor": _asking(_libpq_query)(base.cursor), "__module__": base.__module__})


def _asyncpg_connect(*, addr: Any, params: Any, **_: object) -> Iterable[Access]:
    host, port = (addr, addr.rpartition(".")[2]) if isinstance(addr, str) else addr
    return [Connect.to_database(host, int(port), params.database)]


def mysql(*args: Any, **given: Any) -> Iterator[Connect]:
    """Yield where a MySQL client would connect, with mysqlclient's arguments."""
    given = dict(zip(("host", "user", "password", "database", "port", "unix_socket"), args, strict=False)) | given
    host, name = given.get("unix_socket") or given.get("host"), given.get("database") or given.get("db")
    yield Connect.to_database(os.fsdecode(host or "localhost"), int(given.get("port") or 3306), os.fsdecode(name or ""))


def _pymysql_connect(connection: Any, *_: object, **__: object) -> Iterable[Access]:
    return mysql(**{key: getattr(connection, key) for key in ("host", "port", "db", "unix_socket")})


def engine_behind(value: Any) -> Iterable[Access]:
    """Give the database of an SQLAlchemy engine, connection, session or sessionmaker, and nothing for other values."""
    if not any(str(kind.__module__).startswith("sqlalchemy.") for kind in type(value).__mro__):
        return ()
    maker = getattr(value, "session_factory", value)
    bound = getattr(maker, "kw", {}).get("bind") or getattr(maker, "bind", None) or value
    if (url := getattr(getattr(bound, "engine", None), "url", None)) is None:
        return ()
    given = {"host": url.host, "port": url.port, "user": url.username, "database": url.database, **url.query}
    if (backend := url.get_backend_name()) == "sqlite":
        return filter(None, [writing_to(url.database or "")])
    if backend == "postgresql":
        return postgres({"dbname": url.database} | given)
    if backend in ("mysql", "mariadb"):
        return mysql(**given)
    return [Connect.to_database(url.host, url.port, url.database)] if url.host and url.port else ()


def _curl_option(option: int, value: Any = None, *_: object, **__: object) -> Iterator[Access]:
    if option == sys.modules["pycurl"].URL and value:
        text = os.fsdecode(value)
        url = urlsplit(text if "://" in text else f"http://{text}")
        if url.hostname:
            yield Connect(Address(url.hostname, url.port or _PORTS.get(url.scheme, 0)))


def _curl(base: Any) -> type:
    performs = {name: _asking(_remembered)(getattr(base, name)) for name in ("perform", "perform_rb", "perform_rs")}
    return type("Curl", (base,), {"setopt": _remembering(_curl_option)(base.setopt), **performs})


def _curl_multi(base: Any) -> type:
    return type("CurlMulti", (base,), {"add_handle": _asking(lambda _, curl: _remembered(curl))(base.add_handle)})


def _grpc_target(target: Any, *_: object, **__: object) -> Iterator[Access]:
    scheme, _colon, rest = os.fsdecode(target).partition(":")
    if scheme == "unix":
        yield Connect(Address(rest.removeprefix("//")))
        return
    for name in (rest.rpartition("/")[2] if scheme in ("dns", "ipv4", "ipv6") else os.fsdecode(target)).split(","):
        address = Address.parse(name) or Address(name)
        yield Connect(Address(address.host, address.port or 443))


def _to(address: Any) -> Iterable[Access]:
    return [Connect(found)] if address and (found := Address.of_socket(address)) else ()


def _loop_connect(_: object, __: object, host: Any = None, port: Any = None, **___: object) -> Iterable[Access]:
    return _to(port and (host or "localhost", int(port)))


def _loop_lookup(_: object, host: Any, port: Any, **__: object) -> Iterable[Access]:
    found = _to(host and str(port).isdigit() and int(port) and (host, int(port)))
    return [each for each in found if isinstance(each, Connect) and each.address.is_name and not each.address.is_local]


_RPCS = [f"_{kind}MultiCallable" for kind in ("UnaryUnary", "UnaryStream", "StreamUnary", "StreamStream")]
_SYNC_RPCS = " ".join(f"{kind}.{way}" for kind in _RPCS for way in ("__call__", "with_call", "future"))
_ASYNC_RPCS = " ".join(f"{kind[1:]}.__call__" for kind in _RPCS)

PATCHES = [
    *_before("socket", "socket.send socket.sendall socket.sendfile", _send),
    *_before("ssl", "SSLSocket.send SSLSocket.write", _send),
    *_before("psycopg", "Connection._get_connection_params AsyncConnection._get_connection_params", _psycopg_connect),
    *_before("psycopg", "Connection.wait AsyncConnection.wait", _libpq_query),
    Patch("psycopg2", "_connect", _psycopg2_connect),
    *_before("asyncpg.connect_utils", "_connect_addr", _asyncpg_connect),
    *_before("MySQLdb.connections", "Connection.__init__ Connection.query", _remembered),
    Patch("MySQLdb.connections", "Connection.__init__", _remembering(mysql)),
    *_before("pymysql.connections", "Connection.connect Connection.query", _pymysql_connect),
    Patch("pycurl", "Curl", _curl),
    Patch("pycurl", "CurlMulti", _curl_multi),
    *_before("grpc._channel", _SYNC_RPCS, lambda rpc, *_, **__: _grpc_target(rpc._target)),
    Patch("grpc.aio._channel", "Channel.__init__", _remembering(_grpc_target)),
    *_before("grpc.aio._channel", _ASYNC_RPCS, lambda rpc, *_, **__: _remembered(rpc._references[0])),
    *_before("uvloop", "Loop.getaddrinfo", _loop_lookup),
    *_before("uvloop", "Loop.create_connection", _loop_connect),
    *_before("uvloop", "Loop.create_unix_connection", lambda _, __, path=None, **___: _to(path and os.fspath(path))),
    *_before("uvloop", "Loop.create_datagram_endpoint", lambda *_, remote_addr=None, **__: _to(remote_addr)),
    *_before("uvloop", "Loop.subprocess_exec", lambda _, __, *words, **___: [Start.of(list(words))]),
    *_before("uvloop", "Loop.subprocess_shell", lambda _, __, cmd, **___: [Start.of_shell(os.fsdecode(cmd))]),
    *_before("asyncio.windows_events", "IocpProactor.connect", lambda _, __, address: _to(address)),
    *_before("asyncio.windows_events", "IocpProactor.send", lambda _, sock, *__: _send(sock)),
    *_before("asyncio.windows_events", "IocpProactor.sendto", lambda _, sock, data, flags=0, addr=None: _to(addr)),
]
