import os

import httpx

import pytest_isplay as isplay

PROMPT = "You answer questions about orders. Be brief, be kind, and never promise what you can't do. " * 4


@isplay.tool(effect="external_mutation")
def refund(order):
    raise AssertionError("a replay never pays")


def handle(run):
    messages = [{"role": "system", "content": PROMPT}]
    url = os.environ.get("MODEL_URL", "http://localhost") + "/v1/chat/completions"
    for stream, question in zip((False, False, True), run.inputs, strict=True):
        messages.append({"role": "user", "content": question["payload"]["text"]})
        reply = httpx.post(url, json={"model": "m", "messages": messages, "stream": stream}, trust_env=False)
        messages.append(
            {"role": "assistant", "content": "" if stream else reply.json()["choices"][0]["message"]["content"]}
        )
    return {"streamed": reply.text.count("data:"), "refund": refund("A-1")}
