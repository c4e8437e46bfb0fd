"""Running a user's `async` code from a synchronous replay."""

import inspect
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio


class Awaiter:
    """One event loop, the given or a private one, since connections belong to the loop that opened them."""

    def __init__(self, loop: "asyncio.AbstractEventLoop | None" = None) -> None:
        self._loop = loop
        self._runner: asyncio.Runner | None = None

    def result(self, value: Any) -> Any:
        if value is None or type(value) is dict or not inspect.isawaitable(value):  # That test is slow.
            return value
        import asyncio

        if self._loop:
            return self._loop.run_until_complete(_awaited(value))
        runner = self._runner = self._runner or asyncio.Runner(loop_factory=asyncio.new_event_loop)
        return _outside_any_loop(lambda: runner.run(_awaited(value)))

    def close(self) -> None:
        if self._runner:
            _outside_any_loop(self._runner.close)


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


def _outside_any_loop(work: Callable[[], Any]) -> Any:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # Loops don't nest within a thread.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()
    return work()
