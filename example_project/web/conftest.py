import desk
import pytest


@pytest.fixture
def app():
    app = desk.App(":memory:")
    yield app
    app.db.close()


@pytest.fixture(autouse=True)
def texts(monkeypatch):
    sent = []
    monkeypatch.setattr(desk, "send_text", lambda phone, text: sent.append({"to": phone, "text": text}))
    return sent
