from app.db import Payment
from sqlalchemy import select


class Webhooks:
    def __init__(self, client, session, fulfilment):  # the team's fixtures, by name
        self.client, self.session, self.fulfilment = client, session, fulfilment

    def append(self, event):
        response = self.client.post("/webhook", json=event)
        return {"status": response.status_code, "body": response.json()}

    def snapshot(self):
        return {
            "payments": self.session.scalars(select(Payment)).all(),
            "fulfilled": [call.request.content.decode() for call in self.fulfilment.calls],
        }
