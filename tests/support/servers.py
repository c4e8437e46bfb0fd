"""A loopback server that counts what reaches it."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.hits += 1
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        self.request.shutdown(socket.SHUT_WR)
        with suppress(ConnectionError):
            self.rfile.read()


@contextmanager
def counting_server():
    with socketserver.TCPServer(("127.0.0.1", 0), _Handler) as server:
        server.hits, server.port = 0, server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
