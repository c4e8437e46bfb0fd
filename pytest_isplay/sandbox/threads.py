"""Handing a scope on to threads, processes and pools' jobs, which don't inherit it as tasks do."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.sandbox import audit, drivers, sqlite
from pytest_isplay.sandbox.background import RETRIEVED, BackgroundError
from pytest_isplay.sandbox.guard import Guard
from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.sandbox.scope import Scope, Within, current_guard, in_child_process, own_scope
from pytest_isplay.sandbox.user_code import source_line, user_failure

_POOLS = ("concurrent", "multiprocessing")
_SERVANTS = (
    *_POOLS,
    *("anyio", "asyncio", "trio", "asgiref", "grpc", "tqdm", "logging"),
    *("aiosqlite", "cassandra", "psycopg_pool", "pymongo", "redis"),
)
"""The packages whose threads idle between jobs, and are never waited for."""


def _package_of(worker: Any) -> str:
    """Name the package whose code a thread or a process runs."""
    target = getattr(worker, "_target", None) or getattr(worker, "function", None) or type(worker).run
    return str(getattr(target, "__module__", "")).partition(".")[0]


def _own_guard() -> Guard | None:
    return current_guard() if own_scope.get() else None


def _run_within(scope: Scope | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    with Within(scope):
        return function(*args, **kwargs)


def _run_thread(scope: Scope, run: Callable[[], object]) -> None:
    # A guarded thread holds the patches, since it may outlive its replay.
    with Within(scope), GUARDING if scope.guard else nullcontext():
        try:
            run()
        except Exception as error:
            if not ((guard := current_guard()) and guard.is_open):
                raise
            guard.background.crashed("a thread", error)


def _start_thread(plain: Callable[..., None]) -> Callable[..., None]:
    def start(thread: threading.Thread) -> None:
        scope, guard, package = own_scope.get(), _own_guard(), _package_of(thread)
        if scope and package not in _POOLS:  # A pool's worker will serve others too.
            vars(thread)["run"] = partial(_run_thread, scope, thread.run)
        plain(thread)
        if guard and package not in _SERVANTS:
            guard.background.started(thread, thread.join)

    return start


class _Carried:
    """A function that runs under a guard, or under none, in another process."""

    def __init__(self, function: Callable[..., Any], culprit: str = "") -> None:
        """Bind a function to the current guard. With a `culprit`, nobody else hears of the function's crash."""
        self._function, self._culprit, self._guard = function, culprit, current_guard()
        if self._guard:
            self._guard.open_mailbox()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._guard:
            audit.install()
        with GUARDING if self._guard else nullcontext(), in_child_process(self._guard):
            try:
                return self._function(*args, **kwargs)
            except Exception as error:
                if not (self._guard and self._culprit):
                    raise
                self._guard.fail(BackgroundError(user_failure(self._culprit, error)))
                sys.exit(1)


def _start_process(plain: Callable[..., None]) -> Callable[..., None]:
    def start(process: Any) -> None:
        if (guard := current_guard()) is None:
            return plain(process)
        is_servant = _package_of(process) in _SERVANTS
        vars(process)["run"] = _Carried(partial(type(process).run, process), "a process")
        try:
            plain(process)
        finally:
            del vars(process)["run"]
        if not is_servant:
            guard.background.started(process, partial(_join_process, process))
        return None

    return start


def _join_process(process: Any, seconds: float) -> None:
    if not process._closed:
        process.join(seconds)


def _job(pool: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a job take its submitter's scope, whoever started the worker."""
    kinds = {kind.__name__ for kind in type(pool).__mro__}
    if "ThreadPool" in kinds:
        return partial(_run_within, own_scope.get(), _spare_the_worker, function)
    return partial(_run_within, own_scope.get(), function) if "ThreadPoolExecutor" in kinds else _Carried(function)


def _spare_the_worker(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Run a job, and turn what is no `Exception` into a RuntimeError.

    A ThreadPool's worker dies of what is no `Exception`, as a pause isn't, and the pool then waits for ever.
    """
    __tracebackhide__ = True
    try:
        return function(*args, **kwargs)
    except Exception:
        raise
    except BaseException as error:
        raise RuntimeError(f"a job of this pool raised {type(error).__name__}: {error}") from error


def _submit(plain: Callable[..., Any]) -> Callable[..., Any]:
    def submit(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        future = plain(pool, _job(pool, function), *args, **kwargs)
        if guard := _own_guard():
            guard.background.started(future, partial(sys.modules["concurrent.futures"].wait, [future]))
            guard.background.watch(future)
        return future

    return submit


def _hand_to_pool(plain: Callable[..., Any]) -> Callable[..., Any]:
    def hand(pool: Any, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = plain(pool, _job(pool, func), *args, **kwargs)
        if (guard := _own_guard()) and hasattr(result, "wait"):
            guard.background.started(result, result.wait)
        return result

    return hand


def _retrieve(plain: Callable[..., Any]) -> Callable[..., Any]:
    def retrieve(future: Any, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        setattr(future, RETRIEVED, True)
        return plain(future, *args, **kwargs)

    return retrieve


def _create_task(plain: Callable[..., Any]) -> Callable[..., Any]:
    def create_task(*args: Any, **kwargs: Any) -> Any:
        task = plain(*args, **kwargs)
        if (guard := _own_guard()) and guard.is_open:
            guard.background.watch(task)
        return task

    return create_task


def _never_awaited(plain: Callable[[Any], None]) -> Callable[[Any], None]:
    def warn(coroutine: Any) -> None:
        # Only a replay's coroutines have an origin. The garbage of other tests may be collected here too.
        if not ((guard := current_guard()) and guard.is_open and coroutine.cr_origin):
            return plain(coroutine)
        cause, (file, line, _) = f"the coroutine `{coroutine.__qualname__}` was never awaited", coroutine.cr_origin[0]
        details = (source_line(file, line, os.getcwd()),)  # noqa: PTH109
        return guard.background.complain(Diagnostic(cause, details=details, remedy="Await it, or it never runs."))

    return warn


_POOL_METHODS = ("apply_async", "_map_async", "imap", "imap_unordered")
THREADS = Patches(
    Patch("threading", "Thread.start", _start_thread),
    Patch("concurrent.futures.thread", "ThreadPoolExecutor.submit", _submit),
    *(Patch("multiprocessing.pool", f"ThreadPool.{name}", _hand_to_pool) for name in _POOL_METHODS),
)
"""All that a recording needs."""

GUARDING = Patches(
    *drivers.PATCHES,
    *sqlite.PATCHES,
    Patch("multiprocessing.process", "BaseProcess.start", _start_process),
    Patch("concurrent.futures.process", "ProcessPoolExecutor.submit", _submit),
    *(Patch("multiprocessing.pool", f"Pool.{name}", _hand_to_pool) for name in _POOL_METHODS),
    *(Patch("concurrent.futures._base", f"Future.{name}", _retrieve) for name in ("result", "exception")),
    Patch("asyncio.base_events", "BaseEventLoop.create_task", _create_task),
    Patch("uvloop", "Loop.create_task", _create_task),
    Patch("warnings", "_warn_unawaited_coroutine", _never_awaited),
    within=THREADS,
)
"""Every patch that a guard needs."""
