"""A help desk for claimants: a Flask application that knows nothing of its tests."""

import smtplib
import uuid
from datetime import UTC, datetime

from flask import Flask, abort, request
from sqlalchemy import Column, MetaData, Table, Text, create_engine

app = Flask(__name__)
engine = create_engine("sqlite:///desk.db")
columns = (Column(name, Text) for name in ("email", "opened", "closed"))
ticket = Table("ticket", MetaData(), Column("id", Text, primary_key=True), *columns)


@app.post("/tickets")
def open_ticket():
    if not isinstance(email := request.json.get("email"), str) or "@" not in email:
        abort(400)
    row = {"id": str(uuid.uuid4()), "email": email, "opened": datetime.now(UTC).isoformat()}
    with engine.begin() as database:
        database.execute(ticket.insert().values(row))
    return {"id": row["id"]}, 201


@app.post("/tickets/<key>/close")
def close_ticket(key):
    closing = ticket.update().filter_by(id=key, closed=None).values(closed=datetime.now(UTC).isoformat())
    with engine.begin() as database:
        email = database.scalar(closing.returning(ticket.c.email)) or abort(404)
    with smtplib.SMTP("mail.invalid") as server:
        server.sendmail("desk@example.com", email, f"To: {email}\nSubject: Closed\n\nTicket {key} is closed.")
    return {"closed": True}


def each_ticket_has_an_address(state):
    assert all(row["email"] for row in state.get("ticket", []))
