"""Handing a scope on to threads, which don't inherit context variables as tasks do."""

import threading
from collections.abc import Callable
from typing import Any

from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.sandbox.scope import Within, own_scope


def _carrying(function: Callable[..., Any]) -> Callable[..., Any]:
    scope = own_scope.get()

    def carried(*args: Any, **kwargs: Any) -> Any:
        with Within(scope):
            return function(*args, **kwargs)

    return carried


def _start(plain: Callable[..., None]) -> Callable[..., None]:
    def start(thread: threading.Thread) -> None:
        if own_scope.get():
            vars(thread)["run"] = _carrying(thread.run)
        plain(thread)

    return start


def _submit(plain: Callable[..., Any]) -> Callable[..., Any]:
    def submit(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        carried = _carrying(function)
        with Within(None):  # A worker that starts now will serve others too.
            return plain(pool, carried, *args, **kwargs)

    return submit


THREADS = Patches(
    Patch("threading", "Thread.start", _start), Patch("concurrent.futures.thread", "ThreadPoolExecutor.submit", _submit)
)
