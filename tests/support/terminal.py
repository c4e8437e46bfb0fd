"""The `isplay` command on a real terminal."""

import os
import pty
import re
import select
import sys
import termios
import time

_PATIENCE = 240
_STYLE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")


class Terminal:
    def __init__(self, folder, *words):
        environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
        environment.pop("NO_COLOR", None)
        self._pid, self._fd = pty.fork()
        if self._pid == 0:
            os.chdir(folder)
            os.execve(sys.executable, [sys.executable, "-m", "pytest_isplay", *words], environment)
        self.raw, self._read_up_to = b"", 0

    @property
    def text(self):
        return _STYLE.sub("", self.raw.decode(errors="replace")).replace("\r\n", "\n")

    def _read(self):
        assert select.select([self._fd], [], [], _PATIENCE)[0], self.text
        try:
            chunk = os.read(self._fd, 65536)
        except OSError:  # Linux's way to say that it has ended.
            return False
        self.raw += chunk
        return bool(chunk)

    def until(self, text):
        """What it prints up to there."""
        while (found := self.text.find(text, self._read_up_to)) < 0:
            assert self._read(), self.text
        start, self._read_up_to = self._read_up_to, found + len(text)
        return self.text[start : self._read_up_to]

    def skim(self):
        """So that it isn't held up by a full buffer."""
        if select.select([self._fd], [], [], 0.01)[0]:
            self._read()

    def question(self):
        return self.until("q quit")

    def press(self, key):
        """Once it waits for a key: what is typed ahead is dropped."""
        deadline = time.monotonic() + _PATIENCE
        while termios.tcgetattr(self._fd)[3] & termios.ICANON:
            assert time.monotonic() < deadline, self.text
            time.sleep(0.01)
        self.type(key)

    def type(self, key):
        os.write(self._fd, key.encode())

    def exit_status(self):
        while self._read():
            pass
        os.close(self._fd)
        assert "Traceback" not in self.text, self.text
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
