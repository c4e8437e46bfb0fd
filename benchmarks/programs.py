"""Users' code for the benchmarks: an evaluator whose state grows, and an agent that has changed every answer."""

import uuid
from typing import Any

import pytest_isplay as isplay

Json = dict[str, Any]


class Ledger:
    def __init__(self) -> None:
        self.accounts: dict[str, Json] = {}

    def append(self, observation: Json) -> Json | None:
        payload = observation["payload"]
        if payload["cents"] < 0:
            raise isplay.Rejected("negative")
        self.accounts[payload["account"]] = {"cents": payload["cents"]}
        return None

    def snapshot(self) -> Json:
        return {"accounts": self.accounts}


class SecondLedger(Ledger):
    pass


class NumberedLedger(Ledger):
    def append(self, observation: Json) -> Json:
        super().append(observation)
        account = self.accounts[observation["payload"]["account"]]
        account["id"] = str(uuid.uuid4())
        return {"url": f"/accounts/{account['id']}"}


def is_solvent(state: Json) -> bool:
    return all(account["cents"] >= 0 for account in state["accounts"].values())


def deposits(length: int) -> list[Json]:
    """Each opens an account, but every tenth is rejected."""
    return [
        {"kind": "deposit", "payload": {"account": f"a-{number}", "cents": number if number % 10 else -1}}
        | ({} if number % 10 else {"rejected_by": "negative"})
        for number in range(length)
    ]


def chat(run: Any) -> None:
    for message in run.inputs:
        run.emit("assistant.message", {"text": f"now {message['payload']['text']}"})


def turns(length: int) -> list[Json]:
    return [
        {"kind": kind, "payload": {"text": f"turn {number}"}}
        for number in range(length)
        for kind in ("user.message", "assistant.message")
    ]
