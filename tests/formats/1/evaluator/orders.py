"""An order ships once it is paid in full. Nobody may pay more than its price."""

from pytest_isplay import Rejected


class Orders:
    def __init__(self):
        self.owed = {}

    def append(self, observation):
        payload = observation["payload"]
        if observation["kind"] == "order.placed":
            self.owed[payload["id"]] = payload["cents"]
        elif observation["kind"] == "payment.received":
            order = payload["order"]
            if payload["cents"] > self.owed[order]:
                raise Rejected("overpaid")
            self.owed[order] -= payload["cents"]
            if self.owed[order] == 0:
                return {"ship": order}
        return None

    def snapshot(self):
        return {"owed": self.owed}
