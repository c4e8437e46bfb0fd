"""Masking what users' code writes to a stream such as stderr."""

import io
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

_LONGEST_LINE = 2**20


@contextmanager
def masked_stream(stream: TextIO, mask: Callable[[str], str]) -> Iterator[None]:
    """Masks what is written to the stream within the block.

    It changes the stream itself, since a logging handler or an import may have kept it from before.
    """
    target = getattr(stream, "buffer", stream)
    if not hasattr(target, "__dict__") or "write" in vars(target):  # The second: it is masked already.
        yield
        return
    _flush(stream)
    lines = _Lines(target, mask, getattr(stream, "encoding", None) or "utf-8")
    vars(target).update(write=lines.write, flush=lines.flush)
    try:
        yield
    finally:
        _flush(stream)
        del target.write, target.flush
        with suppress(OSError, ValueError):
            lines.finish()


def _flush(stream: TextIO) -> None:
    with suppress(OSError, ValueError):  # Users' code may have closed it.
        stream.flush()


class _Lines:
    """Holds text back until its line ends, since a secret may be printed a piece at a time."""

    def __init__(self, target: Any, mask: Callable[[str], str], encoding: str) -> None:
        self._write, self._flush, self._mask, self._encoding = target.write, target.flush, mask, encoding
        self._takes_bytes = isinstance(target, io.BufferedIOBase | io.RawIOBase)
        self._shown, self._held = "", ""
        self._lock = threading.RLock()

    def write(self, data: Any) -> int:
        text = bytes(data).decode(self._encoding, "surrogateescape") if self._takes_bytes else data
        with self._lock:
            self._held += text
            if "\n" in text or len(self._held) > _LONGEST_LINE:
                self._pass_on(self._held.rfind("\n") + 1 or len(self._held))
        return len(data)

    def flush(self) -> None:
        """Shows a prompt or a progress bar, but not a word that may go on."""
        with self._lock:
            word = re.split(r"\s|\x1b\[[0-9;?]*[A-Za-z]", self._held[-4096:])[-1]
            self._pass_on(len(self._held) - len(word))
            self._flush()

    def finish(self) -> None:
        with self._lock:
            self._pass_on(len(self._held))
            self._flush()

    def _pass_on(self, length: int) -> None:
        text, self._held = self._held[:length], self._held[length:]
        if not text:
            return
        # The start of the line, which was flushed before, may be what names the secret.
        shown, line = self._mask(self._shown), self._mask(self._shown + text)
        masked = line[len(shown) :] if line.startswith(shown) else self._mask(text)
        self._shown = (self._shown + text).rpartition("\n")[2][-200:]
        self._write(masked.encode(self._encoding, "surrogateescape") if self._takes_bytes else masked)
