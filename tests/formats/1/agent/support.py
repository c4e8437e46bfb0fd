"""A support agent. `python support.py NAME TEXT` serves one message and records it as fixtures/NAME.jsonl."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest_isplay as isplay

LIMIT_CENTS = 10_000


@dataclass
class Order:
    id: str
    cents: int
    delivered: bool


ORDERS = {"o-1": Order("o-1", 4500, delivered=False), "o-2": Order("o-2", 2000, delivered=True)}


@isplay.tool(effect="model")
def find_order_id(text: str) -> str | None:
    """Stands in for a model, so that the example needs no account."""
    found = re.search(r"o-\d+", text)
    return found[0] if found else None


@isplay.tool(effect="read")
def lookup_order(order_id: str) -> Order:
    return ORDERS[order_id]


@isplay.tool(effect="external_mutation")
def refund(order_id: str, cents: int) -> dict:
    print(f"paying {cents} cents back")
    return {"receipt": f"r-{order_id}"}


def answer(text: str) -> str:
    try:
        order = lookup_order(find_order_id(text))
    except KeyError:
        return "I can't find that order."
    if order.delivered or order.cents > LIMIT_CENTS:
        return "A colleague will look into this."
    return f"Refunded. Your receipt is {refund(order.id, order.cents)['receipt']}."


def handle(run):
    for message in run.inputs:
        run.emit("assistant.message", {"text": answer(message["payload"]["text"])})


if __name__ == "__main__":
    name, text = sys.argv[1:]
    with isplay.record(Path(__file__).parent / "fixtures" / f"{name}.jsonl") as run:
        run.observe("user.message", {"text": text})
        handle(run)
