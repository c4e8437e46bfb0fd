"""Django's databases, clock and commits, under `app` and under an evaluator of one's own."""

import pytest

pytest.importorskip("pytest_django")

EXPECTED = "fixtures/a.expected.json"
SETTINGS = """
    INSTALLED_APPS, USE_TZ, TIME_ZONE, ROOT_URLCONF, SECRET_KEY = ["club"], True, "Asia/Tokyo", "club.views", "x"
    DATABASES = {{alias: {database!r} | {{"NAME": alias + ".db"}} for alias in ("default", "archive")}}
    DEFAULT_AUTO_FIELD, MEDIA_ROOT = "django.db.models.AutoField", "media"
    CACHES = {{"default": {{"BACKEND": "django.core.cache.backends.filebased.FileBasedCache", "LOCATION": "cache"}}}}
"""
FILES = {
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings\npythonpath = .",
    "club/__init__.py": "",
    "club/models.py": """
        from django.db import models

        class Member(models.Model):
            name = models.TextField(unique=True)
            tags = models.JSONField(default=list)
    """,
    "club/migrations/__init__.py": "",
    "club/migrations/0001_initial.py": """
        from django.db import migrations, models

        def found(apps, editor):
            members = apps.get_model("club", "Member").objects.using(editor.connection.alias)
            for name in ("founder", "patron"):
                members.create(name=name, tags=[{"a": 1}])

        class Migration(migrations.Migration):
            fields = [("id", models.AutoField(primary_key=True)), ("name", models.TextField(unique=True))]
            operations = [
                migrations.CreateModel("Member", [*fields, ("tags", models.JSONField(default=list))]),
                migrations.RunPython(found),
            ]
    """,
    "club/views.py": """
        import datetime, threading
        from django.core.cache import cache
        from django.core.files.storage import default_storage
        from django.core.mail import send_mail
        from django.db import IntegrityError, connections, transaction
        from django.http import JsonResponse
        from django.urls import path
        from club.models import Member

        def archive():
            Member.objects.using("archive").create(name="copy")
            connections.close_all()

        def join(request):
            with transaction.atomic():
                Member.objects.filter(name="patron").delete()
                Member.objects.filter(name="founder").update(tags=["old"])
                Member.objects.create(name="patron")
                transaction.on_commit(lambda: send_mail("Welcome", "Hello", "club@x.test", ["ada@x.test"]))
            threading.Thread(target=archive).start()
            try:
                Member.objects.create(name="founder")
            except IntegrityError:
                photo = default_storage.save("a.txt", request.FILES["photo"])
                seen = [cache.add("seen", 1), photo, datetime.date.today(), Member.objects.count()]
                return JsonResponse(seen, safe=False)

        urlpatterns = [path("join", join), path("crash", lambda request: 1 / 0)]
    """,
}
OWN = """
    import datetime
    from django.db import transaction
    from django.test import TestCase
    from club.models import Member

    class Club:
        def __init__(self, {fixture}):
            self.log = []

        def append(self, line):
            note = lambda word: transaction.on_commit(lambda: self.log.append(word))
            with transaction.atomic():
                note("committed")
                with transaction.atomic():
                    note("rolled back")
                    transaction.set_rollback(True)
                self.log.append("before")
            with TestCase.captureOnCommitCallbacks(execute=True), transaction.atomic():
                note("once")
            return [Member.objects.create(name="ada").id, datetime.date.today()]

        def snapshot(self):
            return {{"log": self.log, "names": Member.objects.order_by("id").values_list("name", flat=True)}}
"""
AT = "2020-03-02T08:00:00+09:00"


@pytest.fixture(params=["sqlite3", "postgresql"])
def club(request, box):
    database = {"ENGINE": f"django.db.backends.{request.param}"}
    if request.param == "postgresql":
        database |= {"USER": "shop", "HOST": "127.0.0.1", "PORT": request.getfixturevalue("postgres")}
    return box.write(FILES | {"settings.py": SETTINGS.format(database=database)})


def test_the_application_really_commits_and_every_replay_starts_the_same(club):
    join = {"kind": "POST /join", "at": AT, "files": {"photo": {"text": "me"}}}
    conftest = """
        import pytest

        @pytest.fixture(autouse=True)
        def guest(db):
            from club.models import Member
            Member.objects.create(name="guest")
    """
    tests = """
        from club.models import Member

        def test_the_rows_are_back(db):
            assert list(Member.objects.order_by("id").values_list("name", "tags")[:2]) == [
                ("founder", [{"a": 1}]), ("patron", [{"a": 1}])
            ]

        def test_that_flushes(transactional_db): ...
    """
    lines = [join, {"kind": "GET /crash", "$expect": {"status": 500}}]
    club.write(
        {"isplay.toml": 'app = "django"', "fixtures/a.jsonl": lines, "conftest.py": conftest, "test_z.py": tests}
    )
    club.pytest("--bless", process=True, changes=[EXPECTED])
    club.pytest(process=True, passed=3)
    joined, crashed = (output["value"] for output in club.json(EXPECTED)["outputs"])
    assert joined["body"] == [True, "a.txt", "2020-03-02", 3]
    assert joined["mail"] == [{"from": "club@x.test", "to": "ada@x.test", "subject": "Welcome", "body": "Hello\n"}]
    assert crashed == {"status": 500, "raised": "ZeroDivisionError"}
    assert club.json(EXPECTED)["state"] == {
        "club_member": [{"id": 1, "name": "founder", "tags": ["old"]}, {"id": 4, "name": "patron", "tags": []}],
        "archive.club_member": [{"id": 3, "name": "copy", "tags": []}],
        "$gone": {"club_member": [2]},
    }


@pytest.mark.parametrize("fixture", ["db", pytest.param("django_db_reset_sequences", marks=pytest.mark.stand_in)])
def test_an_evaluator_of_ones_own_gets_its_commits_its_zone_and_its_migrations_rows(club, fixture):
    files = {"own.py": OWN.format(fixture=fixture), "isplay.toml": 'evaluator = "own:Club"\nclock = "at"'}
    club.write(files | {"fixtures/a.jsonl": [{"kind": "go", "at": AT}]})
    club.pytest("--bless", process=True, changes=[EXPECTED])
    content = club.json(EXPECTED)
    assert content["outputs"][0]["value"] == [3, "2020-03-02"]
    assert content["state"] == {"log": ["before", "committed", "once"], "names": ["founder", "patron", "ada"]}


@pytest.mark.parametrize("club", ["sqlite3"], indirect=True)
@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"pytest.ini": "[pytest]"}, "pytest doesn't know Django's settings"),
        (
            {"conftest.py": "import pytest\n@pytest.fixture(scope='session')\ndef django_db_setup(): ..."},
            "isn't a test database",
        ),
    ],
)
def test_it_never_runs_without_a_test_database(club, files, says):
    club.write({"isplay.toml": 'app = "django"', "fixtures/a.jsonl": [{"kind": "GET /"}], **files})
    club.pytest("--bless", process=True, exits=1, says=says)


@pytest.mark.parametrize("club", ["sqlite3"], indirect=True)
def test_an_ordinary_test_replays_the_application(club):
    test = """
        def test_it(db, isplay_replay):
            assert isplay_replay([{"kind": "GET /nothing"}]).steps[0].output["status"] == 404
    """
    club.write({"isplay.toml": 'app = "django"', "test_it.py": test}).pytest("test_it.py", process=True, passed=1)


WATCH = """
    import pytest
    from pytest_isplay.gate.determinism.processes import FreshProcesses

    send = FreshProcesses._send

    def counted(self, *args):
        send(self, *args)
        print("at work:", len(self._sent_ahead))

    FreshProcesses._send = counted
"""
SHARED = {
    "nothing": "",
    "a file": """
    @pytest.fixture(autouse=True)
    def stamp():
        open("stdout", "a").close()
    """,
    "a database": """
    @pytest.fixture(scope="session")
    def django_db_modify_db_settings(): ...
    """,
}


@pytest.mark.parametrize(
    ("club", "shared"),
    [("sqlite3", "a file"), ("postgresql", "nothing"), ("postgresql", "a database")],
    indirect=["club"],
)
def test_fresh_processes_work_side_by_side_only_if_they_share_nothing(club, shared):
    join = {"kind": "POST /join", "at": AT, "files": {"photo": {"text": "me"}}}
    club.write({"isplay.toml": 'app = "django"', "fixtures/a.jsonl": [join], "conftest.py": WATCH + SHARED[shared]})
    club.edit("settings.py", "filebased.FileBasedCache", "locmem.LocMemCache")
    overlap = {"says": "at work: 4"} if shared == "nothing" else {"says": "at work: 1", "never_says": "at work: 2"}
    club.pytest("--bless", "-s", "--reuse-db", process=True, changes=[EXPECTED], **overlap)
