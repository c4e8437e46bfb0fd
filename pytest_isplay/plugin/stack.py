"""Room on Python's stack of frames, for the deep calls of a replay."""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def with_room(work: Callable[[], Result]) -> Result:
    """Run work at the start of one large chunk of the stack.

    CPython maps a small chunk for each call that crosses the end of the last, and unmaps it on return (gh-142183).
    That took a tenth of a Django service's replay. A large frame gets a chunk of twice its size.
    """
    return work()


with_room.__code__ = with_room.__code__.replace(co_stacksize=2**14)
