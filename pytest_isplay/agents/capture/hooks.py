"""Putting the hooks in. They stay for the life of the process, and do nothing outside a run that captures."""

import functools
import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from pytest_isplay.agents.capture import http, mcp

_installing = threading.Lock()


def install(what: Collection[str], *, seals: bool = False) -> None:
    """A run that `seals` must see MCP requests in any case: they go through a pipe, which no guard watches."""
    sees_mcp = seals or "mcp" in what or (bool(what) and "mcp" in sys.modules)
    with _installing:
        for name in filter(importlib.util.find_spec, ("httpx", "httpx2") if "http" in what else ()):
            library = importlib.import_module(name)
            _hook(library.HTTPTransport, "handle_request", functools.partial(http.handler, library))
            _hook(library.AsyncHTTPTransport, "handle_async_request", functools.partial(http.async_handler, library))
        if sees_mcp and importlib.util.find_spec("mcp"):
            with suppress(ModuleNotFoundError):  # A project may have a folder of that name.
                session = importlib.import_module("mcp.client.session").ClientSession
                for method in filter(functools.partial(hasattr, session), mcp.HOOKS):  # Version 1 has fewer.
                    _hook(session, method, mcp.HOOKS[method])


def _hook(owner: type, name: str, around: Callable[[Any], Any]) -> None:
    plain = getattr(owner, name)
    if not hasattr(plain, "_isplay_hook"):
        hooked: Any = functools.wraps(plain)(around(plain))
        hooked._isplay_hook = True
        setattr(owner, name, hooked)
