"""A help desk for claimants, as a WSGI application that knows nothing of its tests."""

import json
import sqlite3
import uuid
from datetime import UTC, datetime
from urllib.request import urlopen

SCHEMA = "CREATE TABLE IF NOT EXISTS ticket (id TEXT PRIMARY KEY, phone TEXT, opened TEXT, closed TEXT)"


def send_text(phone, text):
    urlopen("https://sms.invalid/send", json.dumps({"to": phone, "text": text}).encode()).close()


class App:
    def __init__(self, database):
        self.db = database
        self.db.row_factory = sqlite3.Row
        self.db.execute(SCHEMA)

    def __call__(self, environ, start_response):
        body = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
        handler = {"/open": self.open, "/close": self.close}[environ["PATH_INFO"]]
        with self.db:
            status, reply = handler(datetime.now(UTC).isoformat(), **body)
        start_response(status, [("Content-Type", "application/json")])
        return [json.dumps(reply).encode()]

    def open(self, now, phone):
        self.db.execute("INSERT INTO ticket VALUES (?, ?, ?, NULL)", [ticket := str(uuid.uuid4()), phone, now])
        return "201 Created", {"ticket": ticket}

    def close(self, now, ticket):
        row = self.db.execute("SELECT phone FROM ticket WHERE id = ? AND closed IS NULL", [ticket]).fetchone()
        if row is None:
            return "404 Not Found", {"error": "no such open ticket"}
        self.db.execute("UPDATE ticket SET closed = ? WHERE id = ?", [now, ticket])
        send_text(row["phone"], f"Ticket {ticket} is closed.")
        return "200 OK", {}
