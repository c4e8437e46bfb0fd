import uuid
from datetime import UTC, datetime, timedelta


class Overdue(Exception):
    pass


class Library:
    def __init__(self):
        self.loans, self.requests = {}, 0

    def append(self, line):
        now, event = datetime.now(UTC), line["event"]
        self.requests += 1
        if event["type"] == "borrow":
            self.loans[loan := str(uuid.uuid4())] = {"book": event["book"], "due": now + timedelta(days=14)}
            return {"url": f"/loans/{loan}", "card": f"card_{uuid.uuid4().hex[:8]}"}
        if self.loans[event["loan"]]["due"] < now:
            raise Overdue
        del self.loans[event["loan"]]
        return None

    def snapshot(self):
        titles = list({loan["book"] for loan in self.loans.values()})
        return {"loans": self.loans, "titles": titles, "requests": self.requests, "share": 1 / 3, "shelf": 2**70}


def at_most_two_loans(state):
    return len(state["loans"]) <= 2
