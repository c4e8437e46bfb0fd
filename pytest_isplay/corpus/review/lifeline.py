"""How the pytest of a review, and its workers, learn that the command is gone, even if it was killed outright.

The command holds a file open. When a process ends, Windows deletes such a file, and other systems release its lock.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

if sys.platform != "win32":
    import fcntl


@contextmanager
def held_in(folder: Path) -> Iterator[str]:
    """Hold a lifeline for as long as the block runs, and give its path."""
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.name


def is_cut(lifeline: str) -> bool:
    if sys.platform == "win32":
        return not Path(lifeline).exists()
    try:
        with Path(lifeline).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except FileNotFoundError:
        pass
    return True
