"""What a red run, or a bless, says about an application's setup."""

import sqlite3
from contextlib import closing

import pytest

from tests.web.conftest import EXPECTED

APP = """
    import sqlalchemy as sa
    from flask import Flask, request

    app, engine = Flask(__name__), sa.create_engine("sqlite:///{name}", poolclass=sa.NullPool)

    @app.post("/notes")
    def add():
        if request.form.get("csrf_token") == "stale":
            return "<p>The CSRF token is missing.", 400
        with engine.begin() as connection:
            connection.exec_driver_sql("INSERT INTO note DEFAULT VALUES")
        return ""
"""
CONFTEST = "import pytest, shop\n@pytest.fixture\ndef database(): return shop.engine"
TABLE = "CREATE TABLE note (id INTEGER PRIMARY KEY);"


@pytest.fixture
def notes(site):
    def write(line="POST /notes", script=TABLE, name="dev.db"):
        box = site(APP.format(name=name), line, settings='database = "database"', conftest=CONFTEST)
        run(box.path / name, script)
        return box

    return write


def run(file, script):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(("expected", "exits", "changes"), [({}, 0, [EXPECTED]), ({"status": 200}, 1, [])])
def test_a_refusal_for_a_csrf_token_is_pointed_out(notes, expected, exits, changes):
    box = notes({"kind": "POST /notes", "form": {"csrf_token": "stale"}, "$expect": expected})
    box.pytest("--bless", exits=exits, changes=changes, says="WTF_CSRF_ENABLED = False")


def test_a_database_with_no_tables_is_named_under_a_short_traceback(notes):
    says = ["the database has no tables", "frames of libraries left out", "in add", "no such table: note"]
    notes(script="").pytest("--bless", "--show-capture=no", exits=1, says=says, never_says="full_dispatch_request")


@pytest.mark.parametrize(("name", "told"), [("dev.db", "says"), ("test.db", "never_says")])
def test_a_row_in_the_development_database_is_named_as_a_cause(notes, name, told):
    box = notes(name=name)
    box.pytest("--bless", changes=[EXPECTED], never_says="note:")
    run(box.path / name, "INSERT INTO note DEFAULT VALUES")
    box.pytest(exits=1, changes=..., **{told: "isn't one for tests, and had 1 row at the start"})
