"""Puts values aside on disk, so that a long log needn't fit in memory."""

import os
import pickle
import tempfile
from contextlib import suppress
from typing import Generic, TypeVar

from pytest_isplay.project.writer import WriteError

_IN_MEMORY = 2**20
Value = TypeVar("Value")


class Spool(Generic[Value]):
    """A store whose file has no name, and is gone once this is closed."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 - see `close`

    def put(self, value: Value) -> int:
        """Store a value, and give the ticket to `get` it with."""
        try:
            ticket = self._file.seek(0, os.SEEK_END)
            self._file.write(pickle.dumps(value))
            self._file.flush()
        except OSError as error:
            cause = f"the folder for temporary files can't be written: {error.strerror or error}"
            raise WriteError.of(cause, "Nothing was written. Free some space there, or set TMPDIR.") from None
        return ticket

    def get(self, ticket: int) -> Value:
        self._file.seek(ticket)
        value: Value = pickle.load(self._file)
        return value

    def close(self) -> None:
        with suppress(OSError):  # After a failed write, which has been reported.
            self._file.close()
