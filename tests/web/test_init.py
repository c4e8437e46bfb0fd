import pytest

FACTORY = """
    from flask import Flask

    from shop.db import engine

    def create_app(config=None):
        app = Flask(__name__)

        @app.get("/orders/<id>")
        def order(id): ...

        @app.route("/health")
        def health():
            with engine.begin() as connection:
                connection.exec_driver_sql("CREATE TABLE visit AS SELECT 1 AS n")
            return "up"

        return app
"""
ENGINE = "import sqlalchemy\nengine = sqlalchemy.create_engine('sqlite:///dev.db', poolclass=sqlalchemy.NullPool)"
WRITTEN = ["isplay.toml", "fixtures/first_request.jsonl"]
MANAGE = 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")'


def test_it_finds_a_factory_and_its_engine_and_the_first_bless_works(box):
    box.write({"src/shop/__init__.py": FACTORY, "src/shop/db.py": ENGINE, "dev.db": "", "tests/app.py": "a = Flask()"})
    box.isplay("init", says=["needs its tables", "pytest --bless fixtures"], changes=[*WRITTEN, "fixtures/conftest.py"])
    assert box.read("isplay.toml") == 'app = "shop:create_app"\ndatabase = "database"\n'
    box.pytest("--bless", "fixtures", changes=["fixtures/first_request.expected.json"])
    assert box.json("fixtures/first_request.expected.json")["state"] == {"visit": [{"n": 1}]}


@pytest.mark.parametrize("maker", ["FastAPI", "starlette.applications.Starlette"])
def test_it_prefers_the_engine_of_a_fixture(box, maker):
    conftest = "@pytest.fixture\ndef scratch(tmp_path):\n    return create_async_engine(tmp_path)"
    box.write(
        {"api/main.py": f"site: object = {maker}()", "db.py": ENGINE, "conftest.py": conftest, "old.py": "Flask ("}
    )
    box.isplay("init", changes=WRITTEN)
    assert box.read("isplay.toml") == 'app = "api.main:site"\ndatabase = "scratch"\n'


def test_it_tells_pytest_of_djangos_settings(box):
    box.write({"manage.py": MANAGE}).isplay("init", changes=[*WRITTEN, "pytest.ini"])
    assert "DJANGO_SETTINGS_MODULE = shop.settings" in box.read("pytest.ini")


def test_it_says_that_pytest_ignores_a_test_runner(box):
    box.write({"manage.py": MANAGE, "shop/settings.py": 'TEST_RUNNER = "shop.Runner"'})
    box.isplay("init", says="doesn't use your TEST_RUNNER", changes=...)


def test_it_leaves_pytests_own_file_to_the_user(box):
    box.write({"manage.py": MANAGE, "setup.cfg": "[tool:pytest]"})
    box.isplay("init", says="in setup.cfg, set DJANGO_SETTINGS_MODULE to shop.settings", changes=WRITTEN)


def test_rules_can_still_be_asked_for(box):
    box.write({"manage.py": MANAGE}).isplay("init", "--rules", says="wrote orders.rules", changes=...)


def test_it_finds_names_that_are_set_together_and_says_if_it_finds_none(box):
    box.write({"site/desk.py": "app, engine = Flask(__name__), create_engine('sqlite://')"})
    box.isplay("init", "site", never_says="No web application", changes=...)
    assert box.read("site/isplay.toml") == 'app = "desk:app"\ndatabase = "database"\n'
    box.isplay("init", "empty", says=["No web application was found", 'app = "module:name"'], changes=...)
