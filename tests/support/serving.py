"""A server in a process of its own, whose terminal a test can read."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx


class Running:
    def __init__(self, process):
        self._process, self.out = process, ""

    def wait_for(self, pattern):
        while not (found := re.search(pattern, self.out)):
            self.out += (line := self._process.stdout.readline())
            assert line, self.out
        return found[1]

    def client(self):
        return httpx.Client(base_url=self.url, trust_env=False, timeout=60)


@contextmanager
def started(box, *words, end=signal.SIGINT):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "env": os.environ | {"PYTHONUNBUFFERED": "1"}}
    # A test run in the background ignores Ctrl-C, and its children would too.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([sys.executable, "-m", *words], cwd=box.path, text=True, **options)
    signal.signal(signal.SIGINT, previous)
    with process:
        running = Running(process)
        try:
            running.url = running.wait_for(r"(http://127\.0\.0\.1:\d+)/")
            yield running
        finally:
            process.send_signal(end)
            running.out += process.stdout.read()
            print(running.out)  # For the report of a failure.
    running.status = process.returncode


def serving(box, *arguments, end=signal.SIGINT):
    return started(box, "pytest_isplay", "serve", "--port=0", *arguments, end=end)


def lines_of(box, name):
    return [json.loads(line) for line in box.read(name).splitlines() if line.startswith("{")]


def notes(box):
    """Copy that service, with Argon2 at its lowest cost. At the default, hashing is most of a replay."""
    cheap = """
from pwdlib.hashers.argon2 import Argon2Hasher
Argon2Hasher.__init__.__defaults__ = (1, 8, 1, *Argon2Hasher.__init__.__defaults__[3:])
"""
    return box.copy("tests/services/notes").write({"conftest.py": box.read("conftest.py") + cheap})
