"""Three services as their teams wrote them, each run in real processes. `box` sees any file that escapes into them."""

import pytest

from tests.support.plugins import STAND_IN

for library in ("pytest_django", "fastapi", "sqlalchemy", "respx", "structlog", "eventsourcing"):
    pytest.importorskip(library)


@pytest.fixture
def service(box, server, monkeypatch):
    monkeypatch.setenv("FULFIL_URL", f"http://127.0.0.1:{server.port}/fulfil")

    def copy(name):
        box.copy(f"tests/services/{name}")
        box.expected = [f"fixtures/{path.stem}.expected.json" for path in box.path.glob("fixtures/*.jsonl")]
        return box

    yield copy
    assert server.hits == 0, "a call escaped the mock"


BUGS = {
    "django_shop": ("shop/services.py", "product.stock += order.qty", "product.stock += 1", "cancel.jsonl:4"),
    "webhooks": (
        "app/main.py",
        'else "partial"',
        'else "paid"',
        "the first line that differs is fixtures/refund.jsonl:2",
    ),
    "bank": ("bank_eval.py", 'credit_account(self.ids[e["name"]]', 'credit_account(self.ids["Alice"]', "/balance"),
}


@pytest.mark.parametrize("name", BUGS)
def test_it_blesses_passes_and_verifies_and_its_bug_fails(service, name):
    box, (file, old, new, says) = service(name), BUGS[name]
    box.pytest("--bless", process=True, never_says="note:", changes=box.expected)
    box.pytest("-n2", "--isplay-verify", *STAND_IN, process=True, never_says="skipped")  # Bless had the real ones.
    box.edit(file, old, new).pytest(process=True, exits=1, says=says)


def test_a_refused_bless_a_command_and_a_snapshot_touch_no_real_database_or_mail(service):
    box = service("django_shop").edit("pyproject.toml", 'clock = "at"', "")
    box.pytest("--bless", "-k", "order.jsonl", process=True, exits=1, says='/state/orders/*/created_at: clock = "at"')
    box.edit("pyproject.toml", "steps = true", 'clock = "at"')
    box.isplay("replay", "fixtures/order.jsonl", process=True, says='"public_id": "[ID:1]"')
    test = (
        "def test_it(isplay_replay, isplay_snapshot): assert isplay_replay('fixtures/order.jsonl') == isplay_snapshot"
    )
    snapshot = "tests/__snapshots__/test_it/test_it.json"
    box.write({"tests/test_it.py": test}).pytest(
        "tests/test_it.py", "--snapshot-update", process=True, changes=[snapshot]
    )


def test_on_postgresql_the_ids_repeat_and_nothing_is_left(service, postgres):
    import psycopg

    box = service("django_shop")
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "shop", "HOST": "127.0.0.1"}
    settings = f"{box.read('mysite/settings.py')}DATABASES = {{'default': {database | {'PORT': postgres}!r}}}\n"
    box.write({"mysite/settings.py": settings})
    box.edit("tests/evaluator.py", "Order.objects.values()", "Order.objects.order_by('id').values()")
    box.pytest("--bless", "--isplay-verify", "-n2", "--dist=loadfile", process=True, changes=box.expected)
    box.pytest(process=True, passed=4)
    with psycopg.connect(host="127.0.0.1", port=postgres, user="shop", dbname="postgres") as connection:
        assert connection.execute("select datname from pg_database where datname like 'test%'").fetchall() == []
        assert connection.execute("select tablename from pg_tables where schemaname = 'public'").fetchall() == []


@pytest.mark.stand_in
def test_an_invariant_finds_an_overdraft_that_no_fixture_shows(service):
    planted = """

def solvent(state):
    assert all(Decimal(account["balance"]) >= 0 for account in state["accounts"].values())


def check_has_sufficient_funds(account, amount):
    if account.balance + amount < 0 and account.balance != 0:
        raise InsufficientFundsError
"""
    imports = "from eventsourcing.tests.domain import BankAccount, InsufficientFundsError\n"
    box = service("bank").write({"checks.py": f"from decimal import Decimal\n{imports}{planted}"})
    box.write({"isplay.toml": box.read("isplay.toml") + 'invariants = ["checks:solvent"]'})
    box.pytest("--bless", process=True, changes=box.expected)
    box.pytest("--isplay-verify", "-k", "generated", process=True, passed=1)
    box.write(
        {"checks.py": box.read("checks.py") + "BankAccount.check_has_sufficient_funds = check_has_sufficient_funds"}
    )
    box.pytest(process=True, passed=3)
    says = ["breaks the invariant `checks:solvent`", "shrunk to 2 lines"]
    box.pytest("--isplay-verify", "-k", "generated", process=True, exits=1, says=says, changes=...)
