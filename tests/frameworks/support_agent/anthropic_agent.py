from anthropic import Anthropic
from shop_tools import SYSTEM, TOOLS, URL, call, schema

client = Anthropic(base_url=URL, api_key="dummy")
MODEL = "claude-mock"


def answer(text, stream=False):
    messages = [{"role": "user", "content": text}]
    tools = [{"name": n, "description": f.__doc__, "input_schema": schema(f)} for n, f in TOOLS.items()]
    while True:
        request = {"model": MODEL, "max_tokens": 1024, "system": SYSTEM, "messages": messages, "tools": tools}
        if stream:
            with client.messages.stream(**request) as s:
                reply = s.get_final_message()
        else:
            reply = client.messages.create(**request)
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        messages.append({"role": "assistant", "content": reply.content})
        messages.append(
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": b.id, "content": call(b.name, b.input)}
                    for b in reply.content
                    if b.type == "tool_use"
                ],
            }
        )


def answer_streaming(text):
    return answer(text, stream=True)
