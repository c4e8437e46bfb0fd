"""Running Django's `on_commit` callbacks within a test's transaction, at the moment when production would commit."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.sandbox.scope import current_guard

_capturing: list[None] = []
"""Not empty while `captureOnCommitCallbacks` decides what runs."""


class _Due:
    """A callback that the replay registered."""

    def __init__(self, callback: Callable[[], Any]) -> None:
        self._callback = callback

    def __call__(self) -> None:
        self._callback()


def _run_if_committed(connection: Any) -> None:
    blocks = connection.atomic_blocks
    if not blocks or connection.needs_rollback or not all(block._from_testcase for block in blocks):
        return
    due = [entry for entry in connection.run_on_commit if isinstance(entry[1], _Due)]
    connection.run_on_commit = [entry for entry in connection.run_on_commit if not isinstance(entry[1], _Due)]
    for _, callback, robust in due:
        try:
            callback()
        except Exception:
            if not robust:
                raise
            sys.modules["django.db.backends.base.base"].logger.exception("Error calling a callback in on_commit().")


def _on_commit(plain: Callable[..., None]) -> Callable[..., None]:
    def on_commit(connection: Any, func: Any, robust: bool = False) -> None:
        is_ours = callable(func) and connection.in_atomic_block and current_guard() and not _capturing
        plain(connection, _Due(func) if is_ours else func, robust)
        _run_if_committed(connection)

    return on_commit


def _exit(plain: Callable[..., None]) -> Callable[..., None]:
    def leave(block: Any, *exception: Any) -> None:
        plain(block, *exception)
        _run_if_committed(sys.modules["django.db.transaction"].get_connection(block.using))

    return leave


def _capture(plain: Callable[..., Any]) -> Callable[..., Any]:
    @contextmanager
    def capture(*args: Any, **kwargs: Any) -> Iterator[Any]:
        _capturing.append(None)
        try:
            with plain(*args, **kwargs) as callbacks:
                yield callbacks
        finally:
            _capturing.pop()

    return capture


ON_COMMIT = Patches(
    Patch("django.db.backends.base.base", "BaseDatabaseWrapper.on_commit", _on_commit),
    Patch("django.db.transaction", "Atomic.__exit__", _exit),
    Patch("django.test.testcases", "TestCase.captureOnCommitCallbacks", _capture),
)
