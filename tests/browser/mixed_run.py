"""One real run of a web service, two agents, marked tests and an evaluator with a shadow."""

import json
import os
import subprocess
import sys
import textwrap

from tests.support.fake_secrets import fake_token, noise
from tests.support.harness import line

TOKEN, PASSWORD, SEEDED = fake_token(), noise(14), noise(12)
MARKUP = "<img src=x onerror=alert(1)>"
LONG = "a_name_that_goes_on_and_on_with_no_place_to_break_it_anywhere_at_all"

SITE = """
    import json, smtplib
    from urllib.request import ProxyHandler, Request, build_opener

    engine = None

    def sql(statement, *values):
        with engine.begin() as connection:
            return connection.exec_driver_sql(statement, values).lastrowid

    def app(environ, start_response):
        path, body = environ["PATH_INFO"], {}
        if path == "/orders":
            sent = json.load(environ["wsgi.input"])
            body["id"] = sql("INSERT INTO sale VALUES (NULL, ?, 'held', ?)", sent["note"], sent.get("password"))
            sql("UPDATE stock SET items = items - 1, code = NULL WHERE sku = 'lamp'")
        elif path.endswith("/pay"):
            opener = build_opener(ProxyHandler({}))
            opener.open("https://rates.invalid/today").close()
            opener.open(Request("https://pay.invalid/charges", b"5000")).close()
            sql("UPDATE sale SET status = 'paid'")
            with smtplib.SMTP("mail.invalid") as server:
                server.sendmail("a@example.com", "b@example.com", "Subject: <b>Paid</b>\\n\\nThanks.")
        elif path == "/crash":
            raise KeyError("sku")
        status = "200 OK" if path.startswith("/orders") else "404 Not Found"
        start_response(status, [("Content-Type", "application/json")])
        return [json.dumps(body).encode()]

    def purge():
        sql("DELETE FROM sale")
        sql("DELETE FROM stock WHERE sku = 'desk'")
"""
DATABASE = f"""
    import pytest, sqlalchemy

    @pytest.fixture
    def database(tmp_path, monkeypatch):
        engine = sqlalchemy.create_engine(f"sqlite:///{{tmp_path}}/site.db", poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE sale (id INTEGER PRIMARY KEY, note, status, password)")
            connection.exec_driver_sql("CREATE TABLE stock (sku TEXT PRIMARY KEY, items, code, price)")
            connection.exec_driver_sql("INSERT INTO stock VALUES ('lamp', 9, '{SEEDED}', 5), ('desk', 1, NULL, 7)")
        monkeypatch.setattr("site_app.engine", engine)
        return engine
"""
SITE_SETTINGS = """
    app = "site_app:app"
    database = "database"
    jobs = {purge = "site_app:purge"}
    tools."GET rates.invalid/today".stub = {rate = 1}
    tools."POST pay.invalid/charges" = {stub = {ok = true}, effect = "external_mutation"}
"""
DESK = """
    import pytest_isplay as isplay

    @isplay.tool(effect="read")
    def lookup(order): ...

    @isplay.tool(effect="{refund}")
    def refund(order): ...

    @isplay.tool
    def notify(text): ...

    def handle(run):
        lookup("o-1")
        refund("o-1")
        notify({markup!r})
"""
TESTS = """
    from urllib.request import urlopen
    import pytest

    @pytest.mark.isplay
    @pytest.mark.parametrize("cents", [5, 6])
    def test_refund(cents):
        urlopen("https://shop.invalid/order").close()
        urlopen("https://shop.invalid/refund", b"%d" % cents).close()
"""
PRICES = """
    class Prices:
        state = {}
        def append(self, observation):
            order = observation["payload"]
            self.state = {"cents": -1 if order["n"] == 7 else order["n"] * 110, "currency": "EUR", **order["extra"]}
        def snapshot(self):
            return self.state

    class Shadow(Prices):
        def snapshot(self):
            return {} if self.state.get("cents") == 330 else self.state
"""


def exchange(tool, args, **result):
    return [line("tool.call", tool=tool, args=args), line("tool.result", tool=tool, args=args, **result)]


def _site():
    order = {"kind": "POST /orders", "as": "ada", "json": {"note": MARKUP}, "$save": {"order": "body.id"}}
    pay = {"kind": "POST /orders/{{order}}/pay", "as": "ada"}
    answered = pay | {"$answers": {"POST pay.invalid/charges": {"status_code": 202}}}
    secret = {"kind": "POST /orders", "as": LONG, "json": {"note": TOKEN, "password": PASSWORD}}
    return {
        "isplay.toml": SITE_SETTINGS,
        "site_app.py": SITE,
        "conftest.py": DATABASE,
        "fixtures/sale.jsonl": [order, pay, answered, {"kind": f"GET /{LONG}"}, secret, {"kind": "purge"}],
        "start.jsonl": [order, {"kind": "GET /crash", "headers": {"x-note": TOKEN}}, pay],
        "fixtures/crash.jsonl": "# It never gets to pay.\n#@include ../start.jsonl\n",
    }


def _desk(refund, first_order):
    run = [
        *exchange("lookup", {"order": first_order}, output=1),
        *exchange("refund", {"order": "o-1"}, output=2, stub=True),
        *exchange("notify", {"text": MARKUP}, output=3),
    ]
    text = "# A comment, so that lines aren't heads.\n\n" + "".join(json.dumps(one) + "\n" for one in run)
    code = DESK.format(refund=refund, markup=MARKUP)
    return {"isplay.toml": 'agent = "desk:handle"', "desk.py": code, "fixtures/run.jsonl": text}


def _marked():
    ok = {"status_code": 200, "json": {}}
    run = [
        *exchange("GET shop.invalid/order", {"url": "https://shop.invalid/order"}, output=ok),
        *exchange("POST shop.invalid/refund", {"url": "https://shop.invalid/refund", "body": 5}, output=ok, stub=True),
    ]
    run[0]["captured"] = {"what": ["http"], "clients": ["urllib"]}
    return {"isplay.toml": "", "test_shop.py": TESTS} | {
        f"recordings/test_shop/test_refund[{cents}].jsonl": run for cents in (5, 6)
    }


def _logs():
    """Calls that no agent repeats, under rules."""
    reading = [*exchange("mcp.tools/list", {}, output={}), *exchange("GET shop.invalid/order", {}, output={})]
    failing = [*exchange(LONG, {"key": TOKEN}, status="error", output="no"), line("tool.call", tool="delete", args={})]
    insert = {"id": LONG, "head": 3, "insert": [line("note")]}
    return {
        "isplay.toml": 'tools.delete.effect = "write"',
        f"{LONG}.rules": f"relation {LONG}(n: int)\nrule {LONG}(n) :- tick{{n: n}}.",
        "fixtures/reads.jsonl": reading,
        "fixtures/fails.jsonl": failing,
        f"fixtures/{LONG}.jsonl": "# Three.\n" + "\n\n".join(json.dumps(line(LONG, n=n)) for n in (1, 2, 3)),
        f"fixtures/{LONG}.branches.json": {"branches": [{"name": LONG[:60], "interventions": [insert]}]},
    }


def _prices():
    """Every price rises by a tenth but one, every file gains a currency, and most have a change of their own."""
    files = {"isplay.toml": 'evaluator = "prices:Prices"\nshadow = "prices:Shadow"', "prices.py": PRICES}
    for n in range(1, 13):
        name = {1: "shadow_price", 2: "failed_payment"}.get(n, f"order{n}")
        files[f"fixtures/{name}.jsonl"] = [line("order", n=n, extra={"abcdefghijklm"[n] * 3: LONG * 2})]
        state = {"state": {"cents": n * 100}, "outputs": [], "violations": []}
        files[f"fixtures/{name}.expected.json"] = {"format": 1, "observations": 1, **state}
    return files


def mixed_report(folder):
    ruled = {"a.rules": "relation ticked(n: int)\nrule ticked(n) :- tick{n: n}."}
    projects = {"site": _site(), "marked": _marked(), "logs": _logs(), "prices": _prices()}
    projects |= {"desk": _desk("external_mutation", "o-2"), "ruled": _desk("read", "o-1") | ruled}
    for project, files in projects.items():
        for name, content in files.items():
            (path := folder / project / name).parent.mkdir(parents=True, exist_ok=True)
            lines = content if isinstance(content, list) else [content]
            text = textwrap.dedent(content) if isinstance(content, str) else "\n".join(map(json.dumps, lines))
            path.write_text(text, encoding="utf-8")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    command = [sys.executable, "-m", "pytest", "-p", "pytest_isplay.plugin.entry", "--tb=short", "--isplay-verify"]
    command += ["-k", "golden or agent or branch or test_refund or (prices and shadow and not determinism)"]
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    done = subprocess.run(
        [*command, "--isplay-report=report.html"], cwd=folder, env=environment, capture_output=True, check=False
    )
    assert done.returncode == 1, done
    return folder / "report.html"
