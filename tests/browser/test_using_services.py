"""Sessions with the two services, through `isplay serve` and through a browser's HAR."""

import socket
import subprocess
import sys

import pytest

from tests.support.fake_secrets import noise
from tests.support.serving import lines_of, notes, serving, started

for library in ("pytest_django", "allauth", "requests", "fastapi_users", "aiosqlite"):
    pytest.importorskip(library)

TIMELINE = "fixtures/new.jsonl"
ORDER = """async () => {
    const headers = {"content-type": "application/json", "x-csrftoken": document.cookie.match(/csrftoken=(\\w+)/)[1]};
    const order = await (await fetch("/orders/", {method: "POST", headers, body: '{"seats": 2}'})).json();
    return (await (await fetch(`/orders/${order.id}/`)).json()).status;
}"""


def sign_up_and_order(browser, server, password, **options):
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.goto(f"{server.url}/accounts/signup/")
        page.fill("[name=email]", "eve@example.com")
        page.fill("[name=password1]", password)
        page.click("[type=submit]")
        page.goto(server.wait_for(r"(http://\S+/confirm-email/\S+/)"))
        page.click("[type=submit]")
        page.wait_for_url("**/login/")
        page.fill("[name=login]", "eve@example.com")
        page.fill("[name=password]", password)
        with page.expect_navigation():
            page.click("[type=submit]")
        assert page.evaluate(ORDER) == "held"


def assert_blesses(box, password):
    kinds = [line["kind"] for line in lines_of(box, TIMELINE)]
    assert {"GET /accounts/confirm-email/{{confirm_email}}/", "GET /orders/{{order}}/"} <= set(kinds)
    assert {line["as"] for line in lines_of(box, TIMELINE)} == {"eve"}
    assert password not in box.read(TIMELINE)
    assert "csrf" not in box.read(TIMELINE).lower()
    box.pytest("--bless", TIMELINE, process=True, changes=["fixtures/new.expected.json"])


def test_a_browsers_session_blesses(box, browser):
    with serving(box.copy("tests/services/tickets"), "-o", TIMELINE) as server:
        sign_up_and_order(browser, server, password := noise(14))
    assert server.status == 0, server.out
    assert not (box.path / "dev.sqlite3").exists()
    assert_blesses(box, password)


@pytest.mark.stand_in
def test_its_har_of_the_plain_server_blesses(box, browser, monkeypatch):
    box.copy("tests/services/tickets")
    # The console's own backend would fold the link.
    plain = """
        from tickets.settings import *
        from django.core.mail.backends.base import BaseEmailBackend
        class Printing(BaseEmailBackend):
            def send_messages(self, messages): print(messages[0].body)
        EMAIL_BACKEND, ALLOWED_HOSTS = "plain.Printing", ["*"]
    """
    box.write({"plain.py": plain})
    subprocess.run([sys.executable, "-m", "django", "migrate", "-v0", "--settings=plain"], cwd=box.path, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with started(box, "django", "runserver", address, "--noreload", "--settings=plain") as server:
        sign_up_and_order(browser, server, password := noise(14), record_har_path=box.path / "new.har")
    box.isplay("import", "new.har", "-o", "fixtures", process=True, changes=[TIMELINE])
    assert_blesses(box, password)


@pytest.mark.stand_in
def test_a_clients_session_with_notes_blesses(box):
    with serving(notes(box), "-o", TIMELINE) as server, server.client() as client:
        client.post("/register", json={"email": "eve@example.com", "password": (password := noise(14))})
        token = client.post("/login", data={"username": "eve@example.com", "password": password}).json()["access_token"]
        client.headers["authorization"] = f"Bearer {token}"
        note = client.post("/notes", json={"text": "milk"}).json()["id"]
        assert client.delete(f"/notes/{note}").status_code == 204
    assert server.status == 0, server.out
    assert lines_of(box, TIMELINE)[2:] == [
        {
            "kind": "POST /notes",
            "as": "eve",
            "headers": {"Authorization": "Bearer {{token}}"},
            "json": {"text": "milk"},
            "$save": {"note": "body.id"},
        },
        {"kind": "DELETE /notes/{{note}}", "as": "eve"},
    ]
    box.pytest("--bless", TIMELINE, process=True, changes=["fixtures/new.expected.json"])
