"""Verify finds an application's bugs from its fixtures."""

import json
import shlex

import pytest

from pytest_isplay.corpus.generate.slips import Source, in_time_order, slips_of
from pytest_isplay.corpus.surroundings import Surroundings
from pytest_isplay.project.project import find_project
from pytest_isplay.web.routes import routes_of

SHOP = """
    import json, urllib.error, urllib.request

    def app():
        orders = {}

        def handle(path, body):
            if path == "/orders":
                orders[id := len(orders) + 1] = "held"
                return 201, {"id": id}
            id = int(path.split("/")[2])
            if path.endswith("/cancel"):
                orders.pop(id, None)
                return 200, {}
            if orders.get(id) != "held":
                return 409, {}
            try:
                urllib.request.urlopen("https://pay.invalid/charges", b"{}")
            except OSError:
                return 503, {}
            orders[id] = "paid"
            return 200, {"paid": True}

        def wsgi(environ, start):
            status, answer = handle(environ["PATH_INFO"], json.loads(environ["wsgi.input"].read() or "{}"))
            start(f"{status} Status", [("Content-Type", "application/json")])
            return [json.dumps(answer).encode()]

        return wsgi
"""
ORDER = {"kind": "POST /orders", "json": {"seats": 2}, "$save": {"order": "body.id"}}
PAY = {"kind": "POST /orders/{{order}}/pay", "$expect": {"status": 200}}
CANCEL = "POST /orders/{{order}}/cancel"
SETTINGS = "[generate]\nscenarios = 14\n[tools.'POST pay.invalid/charges']\nstub = {}"
CRASH = "orders.pop(id, None)", "del orders[id]"


@pytest.fixture
def shop(site):
    return site(SHOP, ORDER, PAY, CANCEL, settings=SETTINGS)


def generate(box, **expected):
    return box.pytest("--isplay-verify", "isplay.toml::generated", changes=..., **expected)


def keep(box, run):
    """Run each printed command, and give the new fixtures."""
    commands = [shlex.split(text)[1:] for text in run.out.splitlines() if "isplay promote" in text]
    for command in commands:
        box.isplay(*command, changes=[command[-1]])
    return [command[-1] for command in commands]


def saved(box, name="counterexample"):
    return [json.loads(text) for text in box.read(f".isplay/{name}.jsonl").splitlines() if text.startswith("{")]


def test_a_sound_application_passes_and_the_reach_is_said(shop):
    says = ["tried 14 scenarios: 14 slips and 0 at random, with 2 slips left", "3 routes", "200, 201, 409, 503"]
    generate(shop, passed=1, says=says)


def test_a_crash_is_reported_once_and_not_after_it_is_accepted(shop):
    says = ["fixtures/a.jsonl:3 sent twice", "shop.py:12: del orders[id]", "KeyError: 1", "1 finding"]
    generate(shop.edit("shop.py", *CRASH), exits=1, says=says)
    *opening, last = lines = saved(shop)
    assert [line["kind"] for line in lines] == [ORDER["kind"], CANCEL, CANCEL]
    generate(shop.write({"fixtures/b.jsonl": [*opening, last | {"$expect": {"status": 500}}]}), passed=1)
    shop.write({"fixtures/b.jsonl": "#@mark xfail known\n" + shop.read(".isplay/counterexample.jsonl")})
    generate(shop, passed=1, never_says="left out")


def test_a_crash_and_a_broken_policy_are_both_reported(shop):
    policy = "invariant answered() never evaluator.output{value.status: 503}."
    shop.write({"p.rules": policy, "isplay.toml": f"app = 'shop:app'\npolicies = ['p.rules']\n{SETTINGS}"})
    says = ["raised KeyError", "breaks the policy `answered`", "timing out", "fixtures/answered.jsonl", "2 findings"]
    generate(shop.edit("shop.py", *CRASH), exits=1, says=says)
    assert saved(shop, "counterexample_2")[1]["$answers"] == {"POST pay.invalid/charges": "timeout"}


@pytest.mark.slow
def test_a_crash_and_each_way_to_break_an_invariant_are_reported_and_kept(site):
    source = """
        from flask import Flask, request
        from sqlalchemy import create_engine

        app, engine = Flask(__name__), None

        def add(cents):
            with engine.begin() as connection:
                connection.exec_driver_sql("insert into entry (cents) values (?)", (cents,))
            return {}

        app.add_url_rule("/in", "in", lambda: add(request.json["cents"]), methods=["POST"])
        app.add_url_rule("/out", "out", lambda: add(-5), methods=["POST"])
        app.add_url_rule("/fee", "fee", lambda: add(-1), methods=["POST"])

        def solvent(state):
            assert sum(row["cents"] for row in state.get("entry", [])) >= 0
    """
    conftest = """
        import pytest, shop, sqlalchemy
        @pytest.fixture
        def engine():
            shop.engine = sqlalchemy.create_engine("sqlite://")
            with shop.engine.begin() as connection:
                connection.exec_driver_sql("create table entry (id integer primary key, cents integer)")
            yield shop.engine
            shop.engine.dispose()
    """
    settings = "database = 'engine'\ninvariants = ['shop:solvent']\n[generate]\nscenarios = 12"
    lines = {"kind": "POST /in", "json": {"cents": 6}}, "POST /out", "POST /fee"
    box = site(source, *lines, settings=settings, conftest=conftest)
    run = generate(
        box,
        exits=1,
        says=["breaks the invariant `shop:solvent`", "raised KeyError", "3 findings"],
        never_says="Captured log",
    )
    assert keep(box, run) == [f"fixtures/{name}.jsonl" for name in ("solvent", "solvent_2", "generated_crash")]
    box.pytest("fixtures/generated_crash.jsonl", exits=1, says="KeyError: 'cents'")


def test_a_500_is_found_although_its_line_saves_and_is_kept_under_its_conftest_and_marks(site):
    source = SHOP.replace(
        'if path == "/orders":',
        'if path == "/orders" and LIMITS["seats"] not in body: return 500, {}\n            if path == "/orders":',
    )
    conftest = """
        import pytest, shop
        @pytest.fixture
        def limits(monkeypatch):
            monkeypatch.setattr(shop, "LIMITS", {"seats": "seats"}, raising=False)
    """
    box = site(source, "POST /orders/1/cancel", settings=SETTINGS)
    box.write(
        {
            "fixtures/z/conftest.py": conftest,
            "pytest.ini": "[pytest]\npythonpath = .\naddopts = --import-mode=importlib",
        }
    )
    box.write({"fixtures/z/b.jsonl": f"#@mark usefixtures limits\n{json.dumps(ORDER)}\n"})
    run = generate(box, exits=1, says=["`POST /orders` answered 500", "`json.seats` missing", "1 finding"])
    assert keep(box, run) == ["fixtures/z/generated_status.jsonl"]
    box.pytest("fixtures/z/generated_status.jsonl", exits=1, says="`status` is 500, but the line expects 400")


def test_each_sort_of_slip_comes_in_order_and_an_include_slips_once(site):
    start = [{"kind": "POST /in", "as": "bob", "at": "2026-03-02T09:00:00Z"}]
    own = {"kind": "POST /a", "as": "ada", "headers": {"Authorization": "x"}, "json": {"n": 2}}
    box = site(SHOP).write({"start.jsonl": start})
    box.write({f"fixtures/{name}.jsonl": f"#@include ../start.jsonl\n{json.dumps(own)}" for name in "ab"})
    project, calls = find_project(box.path), {2: [{"tool": "GET x.invalid/", "status": 200}]}
    sources = [
        Source(project.read_timeline(each.path, each.name), Surroundings(), calls) for each in project.fixtures()
    ]
    slips = {slip.what: slip.lines for slip in slips_of(project, sources)}
    assert [what.removeprefix("fixtures/a.jsonl:2 ") for what in slips if "b.jsonl" not in what] == [
        "start.jsonl:1 sent twice",
        "sent twice",
        "start.jsonl:1 dropped",
        "start.jsonl:1 swapped with fixtures/a.jsonl:2",
        *(f"sent {how}" for how in ("by bob", "by a stranger", "a day later", "a year later")),
        *(f"with `GET x.invalid/` {how}" for how in ("timing out", "answering 500")),
        *(f"with `json.n` {how}" for how in ("missing", "null", "empty", "negative", "of another type")),
    ]
    last = {what.removeprefix("fixtures/a.jsonl:2 "): lines[-1].observation for what, lines in slips.items()}
    assert last["sent by a stranger"] == {"kind": "POST /a", "headers": {}, "json": {"n": 2}}
    assert last["sent a day later"]["at"] == "2026-03-03T09:00:00Z"
    assert [line["json"].get("n", ...) for what, line in last.items() if what.startswith("with `json")] == [
        ...,
        None,
        0,
        -2,
        "text",
    ]
    backwards = slips["fixtures/a.jsonl:2 sent a day later"][::-1]
    assert ["at" in line.observation for line in in_time_order(backwards, "at")] == [True, False]


def test_routes_that_no_fixture_calls_are_named(site):
    source = """
        from flask import Flask
        app = Flask(__name__)
        app.add_url_rule("/a/<int:id>", "a", lambda id: "", methods=["GET", "DELETE"])
    """
    box = site(source, "GET /a/1", "GET /a/2?x=1", settings="[generate]\nscenarios = 1")
    generate(box, passed=1, says=["reached 1 route,", "not called by the 1 fixture: DELETE /a/<int:id>"])
    assert routes_of(lambda environ, start: []) == []
