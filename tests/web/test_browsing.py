"""`isplay serve`, and the import of a HAR."""

import json
import signal

import httpx
import pytest

from tests.support.fake_secrets import noise
from tests.support.serving import lines_of, serving

TIMELINE = "fixtures/new.jsonl"
SHOP = """
    import secrets, smtplib, urllib.error, urllib.request
    from flask import Flask, abort, redirect, request, session

    def app():
        app, orders, codes = Flask(__name__), [], {}
        app.secret_key = "for tests"

        @app.post("/join")
        def join():
            codes[code := secrets.token_urlsafe(24)] = request.form["email"]
            with smtplib.SMTP("mail.invalid") as smtp:
                text = f"Subject: Welcome\\n\\nOpen {request.host_url}confirm/{code}/ now."
                smtp.sendmail("shop@example.com", [request.form["email"]], text)
            session["joined"] = request.form["email"]
            return ""

        @app.get("/confirm/<code>/")
        def confirm(code):
            session["user"] = codes.get(code) or abort(404)
            return redirect(request.host_url)

        @app.post("/orders/")
        def place():
            orders.append(session.get("user") or abort(401))
            return {"id": len(orders)}, 201

        @app.post("/orders/<int:n>/pay")
        def pay(n):
            orders[n - 1:n] or abort(404)
            try:
                urllib.request.urlopen("https://pay.invalid/charges", b"1").close()
            except urllib.error.HTTPError as error:
                error.close()
                return "", 503
            return ""

        @app.post("/upload")
        def upload(): return {"size": len(request.files["file"].read())}

        @app.get("/crash")
        def crash(): raise KeyError("planted")

        return app
"""


@pytest.fixture
def shop(box):
    return box.write({"shop.py": SHOP, "isplay.toml": 'app = "shop:app"'})


@pytest.mark.slow
def test_a_session_becomes_what_a_person_would_write_and_blesses(shop):
    password = noise(12)
    with serving(shop, "-o", TIMELINE) as server, server.client() as ada, server.client() as stranger:
        ada.post("/join", data={"email": "ada@example.com", "password": password})
        assert ada.get(server.wait_for(r"Open (\S+) now")).headers["location"] == f"{server.url}/"
        ada.get("/favicon.ico")
        ada.post("/orders/", json={"seats": 1, "note": "{{name}}"})
        stranger.post("/orders/")
        assert ada.post("/orders/1/pay").status_code == 503
        ada.post("/upload", files={"file": ("a.png", b"\x89PNG\0", "image/png")})
        assert ada.get("/", headers={"host": "shop.example"}).status_code == 421
    assert (server.status, "`POST pay.invalid/charges` has no stub" in server.out) == (0, True), server.out
    lines = lines_of(shop, TIMELINE)
    assert lines[0].pop("at")
    upload = {"name": "a.png", "type": "image/png", "path": "fixtures/new-files/1-a.png.bin"}
    assert lines == [
        {
            "kind": "POST /join",
            "as": "ada",
            "form": {"email": "ada@example.com", "password": "{{fake.ada}}"},
            "$save": {"confirm": {"from": "mail.0.body", "match": r"/confirm/([\w-]+)"}},
        },
        {"kind": "GET /confirm/{{confirm}}/", "as": "ada"},
        {
            "kind": "POST /orders/",
            "as": "ada",
            "json": {"seats": 1, "note": "{{literal.name}}"},
            "$save": {"order": "body.id"},
        },
        {"kind": "POST /orders/", "$expect": {"status": 401}},
        {
            "kind": "POST /orders/{{order}}/pay",
            "as": "ada",
            "$answers": {"POST pay.invalid/charges": {"status_code": 502}},
        },
        {"kind": "POST /upload", "as": "ada", "files": {"file": upload}},
    ]
    assert password not in server.out
    shop.pytest("--bless", changes=["fixtures/new.expected.json"])


def test_a_killed_session_keeps_what_was_answered_and_goes_on_from_an_include(shop):
    start = {"kind": "POST /join", "as": "ada", "form": {"email": "ada@example.com", "password": "{{fake.ada}}"}}
    shop.write({"start/ada.jsonl": [start]})
    with (
        serving(shop, "-o", TIMELINE, "--from", "start/ada.jsonl", end=signal.SIGKILL) as server,
        server.client() as ada,
    ):
        assert ada.get("/crash").status_code == 500
        ada.post("/join", data={"email": "ada@example.com", "password": server.wait_for(r"fake.ada}} is (\S+)")})
    assert "KeyError: 'planted'" in server.out
    assert shop.read(TIMELINE).startswith("#@include ../start/ada.jsonl\n")
    assert lines_of(shop, TIMELINE) == [{"kind": "GET /crash"}, {"kind": "POST /join", "form": start["form"]}]


def test_a_file_that_exists_or_would_not_run_is_refused(shop):
    shop.write({TIMELINE: [{"kind": "GET /"}]})
    shop.isplay("serve", "-o", TIMELINE, exits=2, says="exists already")
    shop.isplay("serve", "-o", "other.jsonl", exits=2, says="fixtures/other.jsonl")
    shop.write({"isplay.toml": ""}).isplay("serve", "-o", "fixtures/b.jsonl", exits=2, says="Set `app`")


def entry(line, status=200, *, minute=0, sent=None, body=None, **headers):
    method, url = line.split()
    given = [{"name": "Set-Cookie", "value": headers.pop("gives")}] if "gives" in headers else []
    request = {"method": method, "url": str(httpx.URL("http://localhost:5000").join(url))}
    request["headers"] = [{"name": name.replace("_", "-"), "value": value} for name, value in headers.items()]
    if sent:
        request["postData"] = {"mimeType": "application/x-www-form-urlencoded", "text": sent}
    content = {"mimeType": "application/json", "text": json.dumps(body)} if body else {}
    response = {"status": status, "headers": given, "content": content}
    return {"startedDateTime": f"2026-03-02T10:{minute:02}:00.5+01:00", "request": request, "response": response}


def test_a_har_is_tied_to_the_replays_own_mail_and_ids(shop):
    first, second, password = f"session={noise(30)}", f"session={noise(31)}", noise(12)
    entries = [
        entry("POST /join", sent=f"email=ada%40example.com&password={password}", gives=first),
        entry("GET /static/a.css", cookie=first),
        entry("POST https://analytics.example/hit"),
        entry("OPTIONS /orders/", access_control_request_method="POST"),
        entry(f"GET /confirm/{noise(32)}/", 302, cookie=first, gives=second),
        entry("POST /orders/", 201, minute=20, body={"id": 417}, cookie=second),
        entry("POST /orders/417/pay", minute=20, cookie=second),
    ]
    shop.write({"new.har": {"log": {"entries": entries}}})
    shop.write({"isplay.toml": 'app = "shop:app"\n[tools."POST pay.invalid/charges"]\nstub = {}'})
    says = ["static files (1)", "preflights (1)", "requests to analytics.example (1)"]
    shop.isplay("import", "new.har", "-o", "fixtures", says=says, changes=[TIMELINE])
    assert [(line["kind"], line["as"], line.get("at")) for line in lines_of(shop, TIMELINE)] == [
        ("POST /join", "ada", "2026-03-02T09:00:00Z"),
        ("GET /confirm/{{confirm}}/", "ada", None),
        ("POST /orders/", "ada", "2026-03-02T09:20:00Z"),
        ("POST /orders/{{order}}/pay", "ada", None),
    ]
    assert not any(secret in shop.read(TIMELINE) for secret in (first, second, password))
    shop.isplay("import", "new.har", "-o", "fixtures", exits=2, says="exists already")


def test_a_status_that_differs_is_named_and_the_file_stays_without_its_credential(shop):
    token = noise(40)
    shop.write({"new.har": {"log": {"entries": [entry("POST /orders/", 201, authorization=f"Bearer {token}")]}}})
    says = "new.jsonl:1: this request was answered with 201, and its replay with 401"
    shop.isplay("import", "new.har", "-o", "fixtures", exits=1, says=says, never_says=token, changes=[TIMELINE])
    assert lines_of(shop, TIMELINE)[0]["headers"] == {"Authorization": "Bearer {{fake.secret}}"}


@pytest.mark.parametrize(
    ("content", "says"), [({"log": {}}, "isn't a HAR"), ("{", "new.har:1"), ({"log": {"entries": []}}, "no request")]
)
def test_a_file_that_is_no_har_is_refused(shop, content, says):
    shop.write({"new.har": content}).isplay("import", "new.har", "-o", "fixtures", exits=1, says=says)
