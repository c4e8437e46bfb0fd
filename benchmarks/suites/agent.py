"""A hundred tests of an agent on OpenAI's client. Each asks the model, looks an order up, and asks again."""

import json
import os

import httpx
import openai
import pytest

SERVER = os.environ["BENCHMARK_SERVER"]
LOOK_UP = {"name": "look_up", "parameters": {"type": "object", "properties": {"order": {"type": "string"}}}}
model, shop = openai.OpenAI(base_url=f"{SERVER}/v1", api_key="unused"), httpx.Client(base_url=SERVER)


def answer(question):
    messages = [{"role": "system", "content": "You help a shop's customers."}, {"role": "user", "content": question}]
    while True:
        tools = [{"type": "function", "function": LOOK_UP}]
        reply = model.chat.completions.create(model="scripted", messages=messages, tools=tools).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            order = shop.get(f"/orders/{json.loads(call.function.arguments)['order']}")
            messages.append({"role": "tool", "tool_call_id": call.id, "content": order.text})


@getattr(pytest.mark, os.environ["BENCHMARK_MARK"])
@pytest.mark.parametrize("order", range(100))
def test_it_says_where_the_order_is(order):
    assert answer(f"Where is order o-{order}") == f"Order o-{order} has shipped."
