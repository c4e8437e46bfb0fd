"""The first ledger, in memory. It stays as the shadow: the new one must agree with it at every head."""

from datetime import UTC, datetime
from typing import Any

from pytest_isplay import Rejected


class Ledger:
    def __init__(self) -> None:
        self.accounts: dict[str, dict[str, Any]] = {}

    def append(self, observation: dict[str, Any]) -> dict[str, Any] | None:
        payload, now = observation["payload"], datetime.now(UTC)
        if observation["kind"] == "account.opened":
            self.accounts[payload["name"]] = {"cents": payload["cents"], "updated_at": now}
        elif observation["kind"] == "transfer.requested":
            moves = (payload["from"], -payload["cents"]), (payload["to"], payload["cents"])
            if any(name in self.accounts and self.accounts[name]["cents"] + cents < 0 for name, cents in moves):
                raise Rejected("overdraft")
            if not {payload["from"], payload["to"]} <= self.accounts.keys():
                raise Rejected("unknown_account")
            for name, cents in moves:
                self.accounts[name] = {"cents": self.accounts[name]["cents"] + cents, "updated_at": now}
            return {"email": payload["to"], "received": payload["cents"]}
        return None

    def snapshot(self) -> dict[str, Any]:
        return {"accounts": self.accounts}
