import secrets
import uuid

PLAN = "6f1c2a9e-3b7d-4c58-9a41-0e5d8b2f7c63"


class Stock:
    def __init__(self):
        self.items = []

    def append(self, event):
        self.items.append(event["n"])
        if event["n"] == 1:
            return {"plan": PLAN, "order": str(uuid.uuid4()), "ticket": 10**9 + secrets.randbelow(10**9)}

    def snapshot(self):
        return {"items": self.items}
