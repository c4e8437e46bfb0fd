"""The model answers in prose. This finds the payouts that it proposes."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pytest_isplay as isplay

PAYOUT = re.compile(r"\bpay EUR (?P<euros>\d{1,9}(?:\.\d\d)?) on claim (?P<claim>c-\d+)", re.IGNORECASE)


@isplay.mapper("llm.reply", emits=["llm.payout"])
def payouts(observation: dict[str, Any]) -> Iterator[isplay.Atom]:
    for match in PAYOUT.finditer(str(observation["payload"].get("text", ""))):
        yield isplay.Atom("llm.payout", {"claim": match["claim"], "cents": int(Decimal(match["euros"]) * 100)})
