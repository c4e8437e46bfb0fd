import json

from openai import OpenAI
from shop_tools import SYSTEM, TOOLS, URL, call, schema

client = OpenAI(base_url=URL + "/v1", api_key="dummy")
MODEL = "gpt-5"


def specs():
    return [
        {"type": "function", "function": {"name": n, "description": f.__doc__, "parameters": schema(f)}}
        for n, f in TOOLS.items()
    ]


def answer(text):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
    while True:
        message = client.chat.completions.create(model=MODEL, messages=messages, tools=specs()).choices[0].message
        messages.append(message)
        if not message.tool_calls:
            return message.content
        for c in message.tool_calls:
            messages.append(
                {
                    "role": "tool",
                    "tool_call_id": c.id,
                    "content": call(c.function.name, json.loads(c.function.arguments)),
                }
            )


def answer_streaming(text, on_token=lambda token: None):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
    while True:
        content, calls = "", {}
        with client.chat.completions.create(model=MODEL, messages=messages, tools=specs(), stream=True) as stream:
            for chunk in stream:
                delta = chunk.choices[0].delta
                if delta.content:
                    content += delta.content
                    on_token(delta.content)
                for d in delta.tool_calls or []:
                    c = calls.setdefault(
                        d.index,
                        {"id": d.id, "type": "function", "function": {"name": d.function.name, "arguments": ""}},
                    )
                    c["function"]["arguments"] += d.function.arguments
        if not calls:
            return content
        messages.append({"role": "assistant", "tool_calls": list(calls.values())})
        for c in calls.values():
            messages.append(
                {
                    "role": "tool",
                    "tool_call_id": c["id"],
                    "content": call(c["function"]["name"], json.loads(c["function"]["arguments"])),
                }
            )
