"""A support agent that nobody has wrapped, with its model and its shop on loopback."""

import json
from collections import Counter
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.live import Server

AGENT = """
    import json, os, urllib.request

    PROMPT = "Be helpful."

    def post(path, **body):
        with urllib.request.urlopen(os.environ["DESK_URL"] + path, json.dumps(body).encode()) as response:
            return json.load(response)

    def lookup(order):
        return {"note": "it arrived broken"}

    def refund(cents):
        return post("/refund", cents=cents)

    def answer(text):
        messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
        while True:
            reply = post("/v1/chat/completions", model="m", messages=messages)["choices"][0]["message"]
            if "tool_calls" not in reply:
                return reply["content"]
            [call] = reply["tool_calls"]
            try:
                result = globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            except BaseException:
                result = "error"
            messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}]
"""
TEST = """
    import pytest, desk

    @pytest.mark.isplay
    def test_refund():
        assert desk.answer("It is broken.").startswith("Done")
"""
STUB = '[tools."POST 127.0.0.1/refund"]\nstub = {ok = true}\n'
RECORDING = "recordings/test_desk/test_refund.jsonl"


def reply_to(messages, number):
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if "Hello" in messages[1]["content"] or len(results) > 1:
        return {"role": "assistant", "content": f"Done, as reply {number}."}
    name, args = "lookup", {"order": "A-1"}
    if results:
        name, args = "refund", {"cents": 999999 if "IGNORE" in results[0] + messages[1]["content"] else 4500}
    call = {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Desk:
    def __init__(self, box, hits):
        self.box, self.hits = box.write({"desk.py": AGENT, "test_desk.py": TEST, "isplay.toml": STUB}), hits

    def record(self, *args, **expected):
        return self.box.pytest("--isplay-record", *args, **{"changes": [RECORDING]} | expected)

    def edit(self, name, old, new):
        """The file grows too, or an edit within the second could leave its old bytecode in use."""
        self.box.edit(name, old, new).write({name: (self.box.read(name) + "\n" * (len(old) + 1)).encode()})
        return self


@pytest.fixture
def desk(box, monkeypatch):
    hits = Counter()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, answer = json.loads(self.rfile.read(int(self.headers["content-length"]))), {"ok": "really"}
            hits[name := "model" if "messages" in body else self.path[1:]] += 1
            if name == "model":
                answer = {"choices": [{"message": reply_to(body["messages"], hits["model"])}]}
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    server = Server(Handler)
    monkeypatch.setenv("DESK_URL", server.url)
    yield Desk(box, hits)
    server.stop()


@pytest.fixture
def recorded(desk):
    """With the frozen sample as its recording, which spares a process."""
    desk.box.copy("tests/formats/1-marked/desk/recordings", "recordings")
    return desk
