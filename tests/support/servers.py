"""Servers on loopback that stand for the real world. A replay may reach its own process's, so each has another."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

_COUNTER = r"""
import socket, sys, threading
server, hits = socket.create_server(("127.0.0.1", 0)), []

def answer(connection):
    try:
        with connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            connection.shutdown(socket.SHUT_WR)
            while data := connection.recv(4096):
                hits.append(len(data))
    except OSError:
        pass

def serve():
    while True:
        connection, _ = server.accept()
        hits.append(0)
        threading.Thread(target=answer, args=[connection], daemon=True).start()

threading.Thread(target=serve, daemon=True).start()
print(server.getsockname()[1], flush=True)
for _ in sys.stdin:
    print(hits.count(0), sum(hits), flush=True)
"""


class CountingServer:
    def __init__(self, process):
        self._process, self.port = process, int(process.stdout.readline())

    def _counts(self):
        print(file=self._process.stdin, flush=True)
        return list(map(int, self._process.stdout.readline().split()))

    @property
    def hits(self):
        return self._counts()[0]

    @property
    def bytes_received(self):
        return self._counts()[1]


@contextmanager
def counting_server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-ISc", _COUNTER], text=True, **pipes) as process:
        yield CountingServer(process)


@contextmanager
def postgres_server():
    """Gives its port. Its user is `shop`. It won't run as root."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("needs PostgreSQL's server")
    pytest.importorskip("psycopg")
    programs, user = Path(found[0]).parent, "postgres" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *words):
            subprocess.run([programs / program, "-D", "data", *words], cwd=folder, user=user, check=True)

        run("initdb", "--auth=trust", "--username=shop", "--no-sync")
        run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F")
        try:
            yield port
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
