"""Two services that have no evaluator of their own, each blessed in real processes."""

import pytest

from tests.support.plugins import STAND_IN
from tests.support.serving import notes

for library in ("pytest_django", "allauth", "requests", "fastapi_users", "aiosqlite"):
    pytest.importorskip(library)


def blessed(box):
    expected = [f"fixtures/{path.stem}.expected.json" for path in box.path.glob("fixtures/*.jsonl")]
    box.pytest("--bless", process=True, never_says="note:", changes=expected)
    box.pytest(process=True, passed=len(expected))
    assert max(len(box.read(name).encode()) for name in expected) < 12_000
    return box


def service(box, scenarios):
    budget = f"[tool.isplay.generate]\nscenarios = {scenarios}\n"
    return blessed(box.write({"pyproject.toml": box.read("pyproject.toml") + budget}))


def test_notes_blesses_passes_and_verifies(box):
    says = "not called by the 3 fixtures: POST /logout"
    service(notes(box), 3).pytest("-n2", "--isplay-verify", *STAND_IN, process=True, says=says)


def test_tickets_does_and_each_planted_fault_fails_at_its_line(box):
    service(box.copy("tests/services/tickets"), 10)
    box.pytest("-n2", "--isplay-verify", *STAND_IN, process=True, says="reached 6 routes")
    for old, new, line in [
        ("2500 * order.seats", "2500", "paid.jsonl:3"),
        ('charge=reply.json()["id"]', 'charge=""', "paid.jsonl:3"),
        (
            "return shown(get_object_or_404(Order, id=id, user=request.user))",
            "return shown(Order.objects.get(id=id))",
            "not_yours.jsonl:4",
        ),
    ]:
        views = box.read("tickets/views.py")
        box.edit("tickets/views.py", old, new).pytest(process=True, exits=1, says=f"fixtures/{line}")
        box.write({"tickets/views.py": views})


def test_tickets_on_postgresql(box, postgres):
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "shop", "HOST": "127.0.0.1"}
    settings = box.copy("tests/services/tickets").read("tickets/settings.py")
    box.write({"tickets/settings.py": f"{settings}DATABASES = {{'default': {database | {'PORT': postgres}!r}}}\n"})
    blessed(box)


@pytest.mark.stand_in
def test_mail_through_aiosmtplib_is_kept(box):
    pytest.importorskip("aiosmtplib")
    source = """
        from email.message import EmailMessage
        import aiosmtplib, fastapi

        app = fastapi.FastAPI()

        async def greet():
            message = EmailMessage()
            message["From"], message["To"] = "a@x.test", "b@x.test"
            message.set_content("Hi")
            await aiosmtplib.send(message, hostname="mail.invalid", username="a", password="b")
            await aiosmtplib.send(message.as_bytes(), sender="a@x.test", recipients="c@x.test", hostname="mail.invalid")
    """
    line = {"kind": "greet", "$expect": {"mail.0.body": "Hi\n", "mail.1.bcc": "c@x.test"}}
    settings = 'app = "shop:app"\njobs = {greet = "shop:greet"}'
    blessed(box.write({"shop.py": source, "isplay.toml": settings, "fixtures/a.jsonl": [line]}))
