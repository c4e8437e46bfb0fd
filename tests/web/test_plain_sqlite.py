"""An application on sqlite3 alone, whose database a fixture of its own tests makes."""

import pytest

SITE = """
    import sqlite3
    from contextlib import closing
    from flask import Flask, request

    def create_app(path="real.db"):
        app = Flask(__name__)

        @app.post("/notes")
        def write():
            with closing(sqlite3.connect(path)) as db, db:
                if not db.execute("select 1 from user where password = ?", [request.json["password"]]).fetchall():
                    return {}, 403
                db.execute("insert into [a note](text) values (?)", [request.json["text"]])
            return {}, 201

        return app
"""
CONFTEST = """
    import sqlite3, pytest, pytest_isplay, notes
    from contextlib import closing

    @pytest.fixture(scope="session")
    def app(tmp_path_factory):
        with closing(sqlite3.connect(path := tmp_path_factory.mktemp("db") / "test.db")) as db, db:
            db.execute("create table user(name primary key, password)")
            db.execute("insert into user values ('ada', ?), ('bob', '')", [pytest_isplay.fake("ada")])
            db.execute("create table [a note](id integer primary key autoincrement,text,at default current_timestamp)")
        return notes.create_app(path)
"""
LINE = {"kind": "POST /notes", "at": "2026-03-02T09:00:00Z", "json": {"text": "hi", "password": "{{fake.ada}}"}}
TIMELINE, EXPECTED = "tests/fixtures/first_request.jsonl", "tests/fixtures/first_request.expected.json"


@pytest.fixture
def site(box):
    box.write({"notes.py": SITE, "tests/conftest.py": CONFTEST, "pytest.ini": "[pytest]\npythonpath = ."})
    box.isplay("init", says="pytest --bless tests/fixtures", changes=["isplay.toml", TIMELINE])
    return box.write({TIMELINE: [LINE]})


def test_its_rows_are_compared_and_undone(site):
    site.pytest("--bless", changes=[EXPECTED], never_says="no row")
    assert site.json(EXPECTED)["state"] == {"a note": [{"id": 1, "text": "hi", "at": "2026-03-02 09:00:00"}]}
    site.edit("notes.py", 'db.execute("insert', 'db.execute("delete from user where rowid = 2"); db.execute("insert')
    site.pytest(exits=1, failed=1, says=["$gone", "bob"])


def test_bless_says_if_it_saw_no_database(site):
    site.write(
        {"notes.py": "import flask\napp = flask.Flask('')", "isplay.toml": "app = 'notes:app'\nfixtures = ['tests']"}
    )
    site.pytest("--bless", changes=[EXPECTED], says="no row was seen to change")


def test_a_password_is_refused_with_the_way_to_a_fake(site):
    site.edit(TIMELINE, "{{fake.ada}}", "-".join(["blue", "fox", "42"]))
    site.pytest("--bless", exits=1, says=["{{fake.ada}}", 'pytest_isplay.fake("ada")'])
