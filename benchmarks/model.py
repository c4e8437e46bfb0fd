"""A scripted model and a shop on loopback, for recording suites/agent.py."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._send({"id": self.path.rpartition("/")[2], "status": "shipped"})

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        if last["role"] == "tool":
            message = {"content": "Order {id} has {status}.".format(**json.loads(last["content"]))}
        else:
            function = {"name": "look_up", "arguments": json.dumps({"order": last["content"].split()[-1]})}
            message = {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
        usage = {"prompt_tokens": 40, "completion_tokens": 10, "total_tokens": 50}
        self._send({"id": "c-1", "object": "chat.completion", "model": "scripted", "choices": [choice], "usage": usage})

    def _send(self, value: Any) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body := json.dumps(value).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def serving() -> Iterator[str]:
    """Yield its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
