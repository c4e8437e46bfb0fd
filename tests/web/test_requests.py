"""Lines as requests to a Flask application, and its answers as outputs."""

import pytest

APP = """
    import base64, datetime, hashlib, os, secrets, smtplib, threading, uuid
    from email.message import EmailMessage
    from urllib.parse import quote

    import httpx
    from flask import Flask, current_app, redirect, request, session
    from werkzeug.security import generate_password_hash

    app = Flask(__name__)
    app.config.update(SECRET_KEY=os.urandom(9), SESSION_COOKIE_SECURE=True, SESSION_COOKIE_DOMAIN="shop.example")

    @app.route("/echo", methods=["GET", "POST"])
    def echo():
        files = {name: [file.filename, file.mimetype, file.read().decode()] for name, file in request.files.items()}
        sent = {"query": request.args, "form": request.form.to_dict(False), "files": files}
        sent |= {"json": request.get_json(silent=True), "raw": "" if request.is_json else request.data.decode()}
        return {key: value for key, value in sent.items() if value}

    @app.post("/login/<name>")
    def login(name):
        session["name"] = name
        return redirect("/me")

    @app.get("/me")
    def me():
        return [session.get("name"), request.headers.get("Authorization", "").removeprefix("Role ")]

    @app.get("/now")
    def now():
        headers = {"X-Request-Id": uuid.uuid4(), "X-Process-Time": "0.1", "X-Total": "3", "X-Frame-Options": "DENY"}
        return datetime.datetime.now().isoformat(), {"Content-Type": "text/plain", **headers}

    @app.post("/invite")
    def invite():
        app.code = base64.b64encode(os.urandom(20)).decode()
        app.number = 100_000 + secrets.randbelow(900_000)
        message = EmailMessage()
        message["From"], message["To"], message["Bcc"], message["Subject"] = "a@x.test", "b@x.test", "c@x.test", "Olá"
        message.set_content(f"Go to https://shop.example/accept?code={quote(app.code, safe='')}")

        def send():
            with smtplib.SMTP("mail.invalid", 587) as server:
                server.starttls()
                server.login("shop", "x")
                server.send_message(message)

        threading.Thread(target=send).start()
        made = {"hash": generate_password_hash("x", "pbkdf2:sha256:1"), "key": secrets.token_urlsafe(16)}
        return made | {"code": app.code, "number": app.number, "plan": hashlib.sha1(b"gold").hexdigest()}

    @app.get("/accept")
    def accept():
        return {"ok": request.args["code"] == app.code, "note": f"No. {app.number}"}

    @app.post("/pay")
    def pay():
        try:
            return httpx.post("https://pay.invalid/charges", json={"cents": 5}, trust_env=False).json()
        except httpx.TimeoutException:
            return {}, 503

    @app.get("/crash")
    def crash():
        return 1 / 0

    def report(days):
        return [current_app.name, days]
"""


def test_each_kind_of_body_arrives(site, blessed):
    files = {"a": "notes.txt", "b": {"name": "b.csv", "text": "x,y"}}
    site(
        APP,
        "GET http://elsewhere.invalid/echo?q=é%26",
        {"kind": "POST /echo", "json": {"a": [1]}},
        {"kind": "POST /echo", "form": {"a": [1, "é"], "b": True}},
        {"kind": "POST /echo", "form": {"n": 1}, "files": files},
        {"kind": "POST /echo", "body": "<a/>", "headers": {"Content-Type": "text/xml"}},
    ).write({"notes.txt": "hello"})
    assert [output["body"] for output in blessed()[0]] == [
        {"query": {"q": "é&"}},
        {"json": {"a": [1]}},
        {"form": {"a": ["1", "é"], "b": ["true"]}},
        {"form": {"n": ["1"]}, "files": {"a": ["notes.txt", "text/plain", "hello"], "b": ["b.csv", "text/csv", "x,y"]}},
        {"raw": "<a/>"},
    ]


def test_a_client_keeps_its_cookies_and_its_authorization_and_a_stranger_has_none(site, blessed):
    me = {"kind": "GET /me", "as": "ada"}
    login = {"kind": "POST /login/ada", "as": "ada", "headers": {"Authorization": "Role admin"}}
    site(APP, login, me, me | {"as": "bob"}, "POST /login/eve", "GET /me", me | {"headers": {"authorization": None}})
    outputs, _ = blessed()
    assert (outputs[0]["status"], outputs[0]["headers"]["location"]) == (302, "/me")
    assert outputs[0]["headers"]["set-cookie"] == ["session=[ID:1]; Domain=shop.example; Secure; HttpOnly; Path=/"]
    assert [outputs[at]["body"] for at in (1, 2, 4, 5)] == [["ada", "admin"], [None, ""], [None, ""], ["ada", ""]]


def test_the_clock_moves_by_a_second_and_noisy_headers_can_only_be_expected(site, blessed):
    first = {
        "kind": "GET /now",
        "at": "2026-03-02T09:00:00Z",
        "$expect": {"headers.x-frame-options": "DENY", "mail": []},
    }
    site(APP, first, "GET /now")
    headers = {"content-type": "text/plain", "x-total": "3"}
    assert blessed()[0] == [{"status": 200, "headers": headers, "body": f"2026-03-02T09:00:0{n}"} for n in (0, 1)]


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_mail_is_kept_and_what_varies_is_named_in_every_encoding(site, blessed):
    saves = {"code": {"from": "mail.0.body", "match": r"code=(\S+)"}, "number": "body.number"}
    site(APP, {"kind": "POST /invite", "$save": saves}, "GET /accept?code={{code}}")
    (invited, accepted), _ = blessed()
    body = invited["body"]
    assert sorted(body[key] for key in ("code", "hash", "key", "number")) == [f"[ID:{n}]" for n in (1, 2, 3, 4)]
    assert len(body["plan"]) == 40
    link = f"Go to https://shop.example/accept?code={body['code']}\n"
    assert invited["mail"] == [
        {"from": "a@x.test", "to": "b@x.test", "bcc": "c@x.test", "subject": "Olá", "body": link}
    ]
    assert accepted["body"] == {"ok": True, "note": f"No. {body['number']}"}


def test_an_exception_fails_with_its_traceback_unless_the_line_expects_a_500(site, blessed):
    says = ["fixtures/a.jsonl:2: the application raised ZeroDivisionError", "return 1 / 0"]
    site(APP, "GET /me", "GET /crash").pytest("--bless", exits=1, says=says)
    site(APP, {"kind": "GET /crash", "$expect": {"status": 500}})
    assert blessed()[0] == [{"status": 500, "raised": "ZeroDivisionError"}]


def test_an_outgoing_request_pauses_until_it_has_a_stub_and_a_line_may_answer_it(site, blessed):
    tool = "POST pay.invalid/charges"
    lines = "POST /pay", {"kind": "POST /pay", "$answers": {tool: "timeout"}}, "GET /me"
    site(APP, *lines).pytest("--bless", exits=1, says=["a.jsonl:1: the replay is paused", f'[tools."{tool}"]'])
    site(APP, *lines, settings=f'[tools."{tool}"]\nstub = {{paid = true}}')
    paid, late, other = blessed()[0]
    assert (paid["body"], late["status"], "calls" in other) == ({"paid": True}, 503, False)
    calls = [(call["tool"], call["args"]["body"], call["status"]) for call in paid["calls"] + late["calls"]]
    assert calls == [(tool, {"cents": 5}, 200), (tool, {"cents": 5}, "timeout")]


def test_a_job_runs_in_the_applications_context(site, blessed):
    site(APP, {"kind": "report", "args": {"days": 3}}, settings='jobs = {report = "shop:report"}')
    assert blessed()[0] == [{"result": ["shop", 3]}]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("get /me", "is neither a request nor a job"),
        ({"kind": "GET /me", "$answers": {"GET a.invalid/b": {}}}, "which this line didn't call"),
        ("reprot", "Did you mean `report`?"),
        ("GET /orders/{{order}}", "no line saves {{order}}"),
        ({"kind": "POST /echo", "jsno": {}}, "Did you mean `json`?"),
        ({"kind": "POST /echo", "expect": {}}, "Did you mean `$expect`?"),
        ({"kind": "POST /echo", "form": "a=1"}, "`form` takes an object, not text"),
        ({"kind": "POST /echo", "form": {}, "json": {}}, "can't have both `json` and `form`"),
        ({"kind": "POST /echo", "files": {"a": "../outside.txt"}}, "has no file `../outside.txt`"),
        ({"kind": "report", "args": 3}, "`args` takes an object or a list"),
    ],
)
def test_a_line_that_makes_no_sense_is_refused(site, line, says):
    site(APP, line, settings='jobs = {report = "shop:report"}').pytest("--bless", exits=1, says=["a.jsonl:1", says])


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ('app = "shop.app"', "names no application"),
        ('app = "shop:ap"', "Did you mean `app`?"),
        ('app = "client"', "needs the pytest fixture `client`"),
        ('app = "tmp_path"', "is no WSGI or ASGI application"),
        ('app = "shop:app"\nevaluator = "a:b"', "`evaluator` has no effect beside `app`"),
        ('app = "shop:app"\ndatabase = "shop:engine"', "isn't the name of a pytest fixture"),
        ('app = "shop:app"\ndatabase = "tmp_path"', "is no SQLAlchemy engine or session"),
        ('app = "shop:app"\njobs = {a = "shop:nothing"}', "`shop` has no `nothing`"),
        ('app = "django"\ndatabase = "db"', "are found without `database`"),
        ('app = "django"', "pip install pytest-django"),
        ('jobs = {a = "shop:report"}', "`jobs` is for a web application"),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused(site, settings, says):
    site(APP, "GET /me").write({"isplay.toml": settings}).pytest("--bless", exits=1, says=["isplay.toml:", says])


def test_the_missing_extra_is_named(site):
    box = site(APP, "GET /me", conftest="import sys\nsys.modules['selectolax'] = None")
    box.pytest(process=True, exits=1, says="pip install httpx selectolax")


@pytest.mark.slow
def test_a_new_id_in_every_response_is_one_change_in_review(site):
    box = site(APP, "POST /login/ada", "GET /me", "POST /login/bob")
    box.write({"fixtures/b.jsonl": [{"kind": "GET /me"}, {"kind": "POST /login/eve"}]}).pytest("--bless", changes=...)
    marking = "\n@app.after_request\ndef mark(reply):\n    reply.headers['X-Receipt'] = uuid.uuid4()\n    return reply"
    box.write({"shop.py": box.read("shop.py") + marking})
    (change,) = box.isplay("review", "--json", process=True, exits=1).json["changes"]
    assert change["title"].startswith("/outputs/*/value/headers/x-receipt added, in 2 files")


def test_a_branch_patches_a_request_and_no_expectation_binds_it(site):
    patch = [{"op": "replace", "path": "/json/n", "value": 2}]
    branch = {"name": "two", "interventions": [{"id": "more", "kind": "POST /echo", "patch": patch}]}
    box = site(APP, {"kind": "POST /echo", "json": {"n": 1}, "$expect": {"body.json.n": 1}})
    box.write({"fixtures/a.branches.json": {"branches": [branch]}}).pytest("--bless", changes=...)
    assert '"body": {"json": {"n": 2}}' in box.read("fixtures/a@two.expected.json")
