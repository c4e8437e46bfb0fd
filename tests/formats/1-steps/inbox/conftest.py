import smtplib
import sqlite3
import urllib.request
from contextlib import closing
from email.message import EmailMessage

import flask
import pytest


@pytest.fixture
def app(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "test.db")) as db:
        db.execute("create table upload(name primary key, size, at default current_timestamp)")
    app = flask.Flask("inbox")

    @app.post("/uploads")
    def upload():
        content = (file := flask.request.files["file"]).read()
        try:
            urllib.request.urlopen("https://scan.invalid/files", content)
        except OSError:
            return {"error": "unscanned"}, 503
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("insert into upload(name, size) values (?, ?)", [file.filename, len(content)])
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = "inbox@example.com", "ada@example.com", "Received"
        message.set_content("Here it is.")
        message.add_attachment(content, "text", "csv", filename=file.filename)
        with smtplib.SMTP("mail.invalid") as server:
            server.send_message(message)
        return b"\x89PNG\0", 201, {"Content-Type": "image/png"}

    return app
