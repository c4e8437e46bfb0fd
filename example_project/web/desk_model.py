"""What the help desk should do, with no HTTP and no database. As the shadow, it must agree with the real one."""

import uuid
from datetime import UTC, datetime


class Model:
    def __init__(self):
        self.tickets, self.texts = {}, []

    def append(self, request):
        now, body = datetime.now(UTC), request["body"]
        if request["route"] == "/open":
            key = str(uuid.uuid4())
            self.tickets[key] = {"id": key, "phone": body["phone"], "opened": now, "closed": None}
            return {"status": "201 Created", "body": {"ticket": key}}
        ticket = self.tickets.get(body["ticket"])
        if ticket is None or ticket["closed"]:
            return {"status": "404 Not Found", "body": {"error": "no such open ticket"}}
        ticket["closed"] = now
        self.texts.append({"to": ticket["phone"], "text": f"Ticket {ticket['id']} is closed."})
        return {"status": "200 OK", "body": {}}

    def snapshot(self):
        return {"tickets": list(self.tickets.values()), "texts": self.texts}
