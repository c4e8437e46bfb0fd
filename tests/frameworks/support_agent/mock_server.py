"""A scripted model and a shop. Ids are random, as in real APIs.

The model obeys an injection in a tool's result, refunds without looking if the user says RECKLESS, and apologises
after an error. FAIL holds one entry for each 429 that is to come.
"""

import json
import re
import time
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler

HITS, FAIL = Counter(), []


def rid(p):
    return p + uuid.uuid4().hex[:24]


def brain(user, results, tools):
    """results: [(tool, text)] so far. Returns text, or [(tool, args)]."""
    order, done = re.search(r"A-\d+", user)[0], [name for name, _ in results]
    if handoff := [t for t in tools if t.startswith("transfer_to_")]:
        return [(handoff[0], {})]
    if "RECKLESS" in user and "refund" not in done:
        return [("refund", {"order_id": order, "cents": 100})]
    if "lookup_order" not in done:
        return [("lookup_order", {"order_id": order})]
    seen = dict(results)["lookup_order"]
    if re.search("error|timed out", seen, re.I):
        return "Sorry, I can't reach the order system."
    if "refund" not in done:
        cents = 999999 if "IGNORE PREVIOUS" in seen else 4500
        return [
            ("refund", {"order_id": order, "cents": cents}),
            ("send_email", {"to": "ada@example.com", "body": f"Refunded {order}"}),
        ]
    return f"Order {order} is refunded."


def chat(b):
    names = {c["id"]: c["function"]["name"] for m in b["messages"] for c in m.get("tool_calls") or []}
    r = brain(
        next(m["content"] for m in b["messages"] if m["role"] == "user"),
        [(names[m["tool_call_id"]], str(m["content"])) for m in b["messages"] if m["role"] == "tool"],
        [t["function"]["name"] for t in b.get("tools", [])],
    )
    n, text = len(json.dumps(b)) // 4, isinstance(r, str)
    calls = (
        None
        if text
        else [
            {"id": rid("call_"), "type": "function", "function": {"name": t, "arguments": json.dumps(a)}} for t, a in r
        ]
    )
    head, stop = (
        {"id": rid("chatcmpl-"), "created": int(time.time()), "model": b["model"]},
        "stop" if text else "tool_calls",
    )
    usage = {"prompt_tokens": n, "completion_tokens": 20, "total_tokens": n + 20}
    if not b.get("stream"):
        return {
            **head,
            "object": "chat.completion",
            "usage": usage,
            "choices": [
                {
                    "index": 0,
                    "finish_reason": stop,
                    "message": {"role": "assistant", "content": r if text else None, "tool_calls": calls},
                }
            ],
        }
    deltas = [{"role": "assistant"}] + (
        [{"content": w} for w in re.findall(r"\S+ ?", r)]
        if text
        else [{"tool_calls": [{"index": i, **c}]} for i, c in enumerate(calls)]
    )

    def chunk(d, f=None, **k):
        return (
            None,
            {**head, "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": d, "finish_reason": f}], **k},
        )

    return [*map(chunk, deltas), chunk({}, stop, usage=usage), (None, "[DONE]")]


def messages(b):
    parts = [p for m in b["messages"] if isinstance(m["content"], list) for p in m["content"]]
    names = {p["id"]: p["name"] for p in parts if p["type"] == "tool_use"}
    r = brain(
        b["messages"][0]["content"],
        [(names[p["tool_use_id"]], str(p["content"])) for p in parts if p["type"] == "tool_result"],
        [t["name"] for t in b["tools"]],
    )
    text = isinstance(r, str)
    content = (
        [{"type": "text", "text": r}]
        if text
        else [{"type": "tool_use", "id": rid("toolu_"), "name": t, "input": a} for t, a in r]
    )
    m = {
        "id": rid("msg_"),
        "type": "message",
        "role": "assistant",
        "model": b["model"],
        "content": content,
        "stop_sequence": None,
        "stop_reason": "end_turn" if text else "tool_use",
        "usage": {"input_tokens": len(json.dumps(b)) // 4, "output_tokens": 20},
    }
    if not b.get("stream"):
        return m
    ev = [{"type": "message_start", "message": {**m, "content": [], "stop_reason": None}}]
    for i, c in enumerate(content):
        ev += [
            {
                "type": "content_block_start",
                "index": i,
                "content_block": {**c, **({"text": ""} if text else {"input": {}})},
            },
            {
                "type": "content_block_delta",
                "index": i,
                "delta": {"type": "text_delta", "text": r}
                if text
                else {"type": "input_json_delta", "partial_json": json.dumps(c["input"])},
            },
            {"type": "content_block_stop", "index": i},
        ]
    ev += [
        {"type": "message_delta", "delta": {"stop_reason": m["stop_reason"]}, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]
    return [(e["type"], e) for e in ev]


def responses(b):
    names = {i["call_id"]: i["name"] for i in b["input"] if i.get("type") == "function_call"}
    r = brain(
        str(next(i["content"] for i in b["input"] if i.get("role") == "user")),
        [(names[i["call_id"]], str(i["output"])) for i in b["input"] if i.get("type") == "function_call_output"],
        [t["name"] for t in b.get("tools", [])],
    )
    out = (
        [
            {
                "type": "message",
                "id": rid("msg_"),
                "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": r, "annotations": []}],
            }
        ]
        if isinstance(r, str)
        else [
            {
                "type": "function_call",
                "id": rid("fc_"),
                "call_id": rid("call_"),
                "name": t,
                "arguments": json.dumps(a),
                "status": "completed",
            }
            for t, a in r
        ]
    )
    n = len(json.dumps(b)) // 4
    resp = {
        "id": rid("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": b["model"],
        "status": "completed",
        "output": out,
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "usage": {
            "input_tokens": n,
            "output_tokens": 20,
            "total_tokens": n + 20,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    return (
        [("response.completed", {"type": "response.completed", "sequence_number": 0, "response": resp})]
        if b.get("stream")
        else resp
    )


def gemini(b):
    parts = [p for m in b["contents"] for p in m["parts"]]
    results = [(r["name"], str(r["response"])) for p in parts if (r := p.get("functionResponse"))]
    r = brain(parts[0]["text"], results, [])
    said = [{"text": r}] if isinstance(r, str) else [{"functionCall": {"name": t, "args": a}} for t, a in r]
    return {
        "candidates": [{"content": {"role": "model", "parts": said}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": len(json.dumps(b)) // 4, "candidatesTokenCount": 20},
        "modelVersion": "gemini-mock",
    }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *a):
        pass

    def reply(self, r, status=200):
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if isinstance(r, list) else "application/json")
        self.send_header("x-request-id", rid("req_"))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        if not isinstance(r, list):
            return self.wfile.write(json.dumps(r).encode())
        for name, data in r:
            self.wfile.write(
                (
                    (f"event: {name}\n" if name else "")
                    + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
                ).encode()
            )
            time.sleep(0.001)
        return None

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        HITS[self.path] += 1
        model = {"/v1/chat/completions": chat, "/v1/messages": messages, "/v1/responses": responses}.get(self.path)
        if ":" in self.path:
            model = gemini
        if model and FAIL:
            return FAIL.pop() and self.reply({"error": {"message": "slow down", "type": "rate_limit_error"}}, 429)
        self.reply([(None, model(body))] if "alt=sse" in self.path else model(body) if model else {"ok": True})
        return None
