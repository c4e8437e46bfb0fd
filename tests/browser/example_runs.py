"""Two real runs of the example project, whose reports many tests read."""

import json
import os
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler

from tests.support.fake_secrets import fake_token
from tests.support.harness import REPOSITORY, line
from tests.support.live import Server

TOKEN = fake_token()
QUESTION = "Order <b>o-1</b> never came."
AGENT = """
import json, os
import httpx
import pytest_isplay as isplay

@isplay.tool(effect="read")
def lookup_order(order_id):
    return {"cents": 4500, "delivered": False}

def stock(sku):
    return {"left": 3}

def handle(run):
    messages = [{"role": "system", "content": "Look an order up before you refund it."}]
    messages.append({"role": "user", "content": run.inputs[0]["payload"]["text"]})
    while True:
        body = {"model": "gpt-5", "messages": messages}
        reply = httpx.post(os.environ["MODEL_URL"] + "/v1/chat/completions", json=body, trust_env=False)
        messages.append(message := reply.json()["choices"][0]["message"])
        if not message.get("tool_calls"):
            return run.emit("assistant.message", {"text": message["content"]})
        for call in message["tool_calls"]:
            output = globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(output)})

if __name__ == "__main__":
    with isplay.record("fixtures/parcel.jsonl") as run:
        run.observe("user.message", {"text": os.environ["QUESTION"]})
        handle(run)
"""
SESSIONS = """
class Sessions:
    def __init__(self):
        self.state = {"users": {}}

    def append(self, observation):
        self.state["users"][observation["payload"]["name"]] = {"password": observation["payload"]["word"]}

    def snapshot(self):
        return self.state
"""


class _Model(BaseHTTPRequestHandler):
    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        asked = {"lookup_order": {"order_id": "o-1"}, "stock": {"sku": "lamp"}} if len(messages) == 2 else {}
        calls = [
            {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for name, args in asked.items()
        ]
        said = {"content": None, "tool_calls": calls} if calls else {"content": "Sorry! A new one is on its way."}
        usage = {"prompt_tokens": 300 * len(messages), "completion_tokens": 20}
        reply = {"model": "gpt-5", "choices": [{"index": 0, "message": {"role": "assistant", **said}}], "usage": usage}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class Runs:
    """`calm` is the report of the example as it is, and `flipped` that after one comparison is turned round."""

    def __init__(self, folder):
        self.folder, self.calm, self.flipped = folder, folder / "calm.html", folder / "flipped.html"
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        self._environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "QUESTION": QUESTION}
        shutil.copytree(REPOSITORY / "example_project", folder / "shop", ignore=shutil.ignore_patterns("pinned", "tests"))
        self._write("test_other.py", "def test_other():\n    assert 1 == 2\n")
        self.pytest(f"--isplay-report={self.calm}", exits=1)
        self._record()
        self._break()
        self.pytest(f"--isplay-report={self.flipped}", "--ignore=shop/test_other.py", exits=1)

    def pytest(self, *arguments, exits=0):
        """From the folder above the projects."""
        self._python("-m", "pytest", "-p", "pytest_isplay.plugin.entry", "--tb=no", *arguments, exits=exits)

    def _python(self, *arguments, within=".", exits=0):
        command, folder = [sys.executable, *arguments], self.folder / within
        done = subprocess.run(command, cwd=folder, env=self._environment, capture_output=True, text=True, check=False)
        assert done.returncode == exits, done.stdout + done.stderr

    def _write(self, name, text):
        (path := self.folder / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def _edit(self, name, old, new):
        text = (self.folder / "shop" / name).read_text(encoding="utf-8")
        assert old in text
        self._write(name, text.replace(old, new))

    def _record(self):
        self._write("chat/isplay.toml", 'agent = "chat:handle"\ncapture = ["http"]\n')
        self._write("chat/chat.py", AGENT)
        server = Server(_Model)
        self._environment["MODEL_URL"] = server.url
        try:
            self._python("chat.py", within="shop/chat")
        finally:
            server.stop()

    def _break(self):
        self._edit("rules/payout.rules", "n <= most.", "n > most.")
        self._edit("ledger/ledger.py", '{"cents": cents, "updated_at"', '{"cents": cents, "bank": "b", "updated_at"')
        self._edit("agent/fixtures/lost_parcel@delivered.expected.json", '"format": 1', '"format": 1, "extra": 1')
        (self.folder / "shop/fixtures/stale_provider_data@newer-reference.expected.json").unlink()
        logins = [json.dumps(line("login", name=name, word=word)) for name, word in (("ada", TOKEN), ("bob", "hunter22"))]
        self._write("sessions/isplay.toml", 'evaluator = "sessions:Sessions"\n')
        self._write("sessions/sessions.py", SESSIONS)
        self._write("sessions/fixtures/logins.jsonl", "# Two users.\n\n{}\n# Then:\n{}\n".format(*logins))
        self._write("sessions/fixtures/later.jsonl", f"#@mark skip\n{logins[1]}\n")
