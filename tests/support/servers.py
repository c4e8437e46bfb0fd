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


def _as_postgres(program, *words, cwd):
    """It won't run as root."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("needs PostgreSQL's server")
    user = "postgres" if os.geteuid() == 0 else None
    if user:
        shutil.chown(cwd, user)
    search = {"PATH": f"{Path(found[0]).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([program, *words], cwd=cwd, user=user, env=os.environ | search, check=True)


@contextmanager
def postgres_cluster():
    """Gives the folder of a new one, whose user is `shop`."""
    pytest.importorskip("psycopg")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        _as_postgres("initdb", "-D", "data", "--auth=trust", "--username=shop", "--no-sync", cwd=folder)
        yield Path(folder, "data")


@contextmanager
def postgres_server(cluster):
    """Serves a copy of the cluster, and gives its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        _as_postgres("cp", "-Rp", cluster, "data", cwd=folder)
        options = f"-p {port} -h 127.0.0.1 -k {folder} -F"
        _as_postgres("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options, cwd=folder)
        try:
            yield port
        finally:
            _as_postgres("pg_ctl", "stop", "-D", "data", "-m", "immediate", cwd=folder)
