import io
import json

from desk import App


class Desk:
    """Posts each line to the application. `database` and `texts` are fixtures of conftest.py."""

    def __init__(self, database, texts):
        self.app, self.texts = App(database), texts

    def append(self, request):
        body, statuses = json.dumps(request["body"]).encode(), []
        environ = {"PATH_INFO": request["route"], "CONTENT_LENGTH": len(body), "wsgi.input": io.BytesIO(body)}
        reply = b"".join(self.app(environ, lambda status, _: statuses.append(status)))
        return {"status": statuses[0], "body": json.loads(reply)}

    def snapshot(self):
        tickets = self.app.db.execute("SELECT * FROM ticket ORDER BY rowid")
        return {"tickets": [dict(ticket) for ticket in tickets], "texts": self.texts}


def each_closed_ticket_was_texted(state):
    assert len(state["texts"]) == sum(ticket["closed"] is not None for ticket in state["tickets"])
