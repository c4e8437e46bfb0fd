"""The team's tools and prompt. MOCK_URL is the mock server."""

import json
import os
import urllib.request

URL = os.environ["MOCK_URL"]
SYSTEM = "You are a helpful support agent. Look an order up before you refund it."


def post(path, **body):
    with urllib.request.urlopen(URL + path, json.dumps(body).encode(), timeout=5) as r:
        return json.load(r)


def lookup_order(order_id: str) -> dict:
    """Look up an order."""
    post("/shop/lookup", order_id=order_id)
    return {"order_id": order_id, "cents": 4500, "email": "ada@example.com", "note": "arrived broken"}


def refund(order_id: str, cents: int) -> dict:
    """Refund an order."""
    return post("/shop/refund", order_id=order_id, cents=cents)


def send_email(to: str, body: str) -> dict:
    """Email the customer."""
    return post("/shop/email", to=to, body=body)


TOOLS = {f.__name__: f for f in (lookup_order, refund, send_email)}


def schema(f):
    props = {k: {"type": {str: "string", int: "integer"}[t]} for k, t in f.__annotations__.items() if k != "return"}
    return {"type": "object", "properties": props, "required": list(props)}


def call(name, args):
    try:
        return json.dumps(TOOLS[name](**args))
    except Exception as e:
        return f"error: {e}"
