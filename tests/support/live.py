"""Servers on loopback, and commands that refuse to run under pytest."""

import os
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from unittest import mock


class Server:
    def __init__(self, handler):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


@contextmanager
def outside_pytest():
    with mock.patch.dict(os.environ):
        for name in ("PYTEST_CURRENT_TEST", "PYTEST_VERSION"):
            os.environ.pop(name, None)
        yield


def live(box, *args, **expected):
    with outside_pytest():
        return box.isplay(*args, **expected)
