import sqlite3
from contextlib import closing

import pytest


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield connection


@pytest.fixture(autouse=True)
def texts(monkeypatch):
    sent = []
    monkeypatch.setattr("desk.send_text", lambda phone, text: sent.append({"to": phone, "text": text}))
    return sent
