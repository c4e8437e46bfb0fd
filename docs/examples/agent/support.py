"""A support agent that knows nothing of its tests."""

import json
from urllib.request import urlopen

from openai import OpenAI

PROMPT = "You are a helpful support agent."


def lookup_order(order_id):
    return {"cents": 4500, "note": "arrived broken"}


def refund(order_id, cents):
    with urlopen("https://shop.invalid/refund", json.dumps({"cents": cents}).encode()) as response:
        return json.load(response)


TOOLS = {"lookup_order": lookup_order, "refund": refund, "send_email": lambda to, body: "queued"}


def answer(text):
    client = OpenAI()
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    while True:
        reply = client.chat.completions.create(model="gpt-5", messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
