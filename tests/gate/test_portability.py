"""Output that would fail on the next machine, or in another order."""

import datetime
import os

import pytest

from pytest_isplay.sandbox.machine import may_vary, other_value
from tests.support.harness import line

EXPECTED = "fixtures/a.expected.json"
REFUSED = {"exits": 1, "failed": 1}


def with_real_processes(test):
    return pytest.mark.slow(pytest.mark.fresh_processes(test))


def state_of(box, value, top=""):
    evaluator = f"""
import functools, getpass, glob, locale, os, pathlib, platform, socket, sqlite3
HERE = pathlib.Path(__file__).parent
{top}
class It:
    def append(self, event):
        self.value = {value}
    def snapshot(self):
        return {{"value": self.value}}
"""
    return box.write({"app.py": evaluator, "isplay.toml": "evaluator = 'app:It'", "fixtures/a.jsonl": [line("a")]})


@with_real_processes
def test_what_is_varied_is_named(box, monkeypatch):
    sources = {
        "region": ("[os.environ['UNUSED'] > '', REGION.upper()]", "$REGION"),
        "tax": ("100 * float(dict(os.environ)['TAX_RATE'])", "$TAX_RATE"),
        "home": ("len(os.path.expanduser('~/x'))", "the home folder"),
        "user": ("getpass.getuser()", "the user's name"),
        "host": ("platform.node()", "the host's name"),
        "language": ("locale.setlocale(locale.LC_ALL, '')", "the locale"),
        "listing": ("[path.name for path in HERE.glob('data/*')]", "the order of a folder's listing"),
    }
    for name, text in {"REGION": "eu", "TAX_RATE": "0.2", "UNUSED": "abc"}.items():
        monkeypatch.setenv(name, text)
    table = ", ".join(f"{name!r}: lambda: {value}" for name, (value, _) in sources.items())
    top = f"REGION = os.environ['REGION']\nVALUES = {{{table}}}"
    state_of(box, "{event['kind']: VALUES[event['kind']]()}", top).write({"data/1": "", "data/2": ""})
    box.write({"fixtures/a.jsonl": None} | {f"fixtures/{name}.jsonl": [line(name)] for name in sources})
    says = [f"depends on {source}, at /state/value/{name}" for name, (_, source) in sources.items()]
    run = box.pytest("--bless", "-rN", exits=1, failed=len(sources), says=says)
    assert run.out.count("refused: nondeterministic") == len(sources)


@with_real_processes
@pytest.mark.parametrize("workers", [(), ("-n", "1")])
def test_what_is_merely_needed_or_set_by_the_tests_is_no_fault(box, monkeypatch, workers):
    given = {"DATABASE_URL": "sqlite:///:memory:", "COUNTRY": "de", "PLAN": "gold", "SEND_MAIL": "0", "REGION": "eu"}
    for name, text in given.items():
        monkeypatch.setenv(name, text)
    top = """
assert os.environ["DATABASE_URL"] == "sqlite:///:memory:" and os.environ["COUNTRY"] in ("de", "fr")
if os.environ["SEND_MAIL"] != "0":
    (HERE / "mail").touch()
"""
    value = "[os.environ['REGION'], os.environ['TIER'], sorted(os.listdir(HERE / 'data')), len(os.environ['PLAN']) > 0]"
    conftest = """
        import os, pytest
        os.environ.setdefault("TIER", "basic")
        @pytest.fixture(autouse=True)
        def region(monkeypatch):
            monkeypatch.setenv("REGION", "us")
    """
    state_of(box, value, top).write({"conftest.py": conftest, "data/1": "", "data/2": ""})
    box.write({"isplay.toml": "evaluator = 'app:It'\npytest_fixtures = true"})
    box.pytest(
        "--bless",
        *workers,
        process=True,
        changes=[EXPECTED],
        says=["varying $SEND_MAIL, as it may", "varying $COUNTRY, as replays fail"],
    )
    assert box.json(EXPECTED)["state"]["value"] == ["us", "basic", ["1", "2"], True]


@pytest.mark.parametrize(
    ("value", "source"),
    [
        ("f'see {HERE}/x.log'", "the checkout's path"),
        ("{os.environ['SHOP_URL'] + '/1': 1}", "$SHOP_URL"),
        ("[(db := sqlite3.connect(':memory:')).execute('select current_date').fetchall(), db.close()]", "today's date"),
    ],
)
def test_what_cannot_be_varied_is_recognised(box, monkeypatch, value, source):
    monkeypatch.setenv("SHOP_URL", "https://shop.example")
    state_of(box, value).pytest("--bless", **REFUSED, says=f"depends on {source}, at /state/value")
    box.write({"isplay.toml": "evaluator = 'app:It'\nvolatile = ['/state/value']"})
    box.pytest("--bless", changes=[EXPECTED])


def test_a_constant_that_happens_to_be_this_machines_is_honest(box, monkeypatch):
    monkeypatch.setenv("SHOP_URL", "https://shop.example")
    today = datetime.date.today()
    value = f"['https://shop.example/1', __import__('datetime').date({today.year}, {today.month}, {today.day})]"
    state_of(box, value, "# current_date").pytest("--bless", changes=[EXPECTED])
    computed = f"__import__('datetime').date.fromordinal({today.toordinal()})"
    state_of(box, computed).write({EXPECTED: None}).pytest("--bless", changes=[EXPECTED])
    state_of(box, "event['payload']", "# current_date").write(
        {"fixtures/a.jsonl": [line("a", day=str(today), at=str(box.path))]}
    )
    box.write({EXPECTED: None}).pytest("--bless", changes=[EXPECTED])


@pytest.mark.parametrize(
    ("name", "value", "other"),
    [
        ("REGION", "eu-west-1", "eu-west-2"),
        ("CURRENCY", "JPY", "JPX"),
        ("MODEL", "small", "smaly"),
        ("LIMIT", "9", "1"),
        ("TIME_ZONE", "Europe/Berlin", "Pacific/Chatham"),
        *((name, "shop", None) for name in ("DB_NAME", "PGHOST", "APP_ENV", "EMAIL_BACKEND", "STRIPE_KEY", "PYTHONX")),
        *(("PAYMENTS", value, None) for value in ("0", "True", "sandbox", "", "/run/pay", "amqp://x")),
    ],
)
def test_a_variable_that_may_guard_something_is_never_varied(name, value, other):
    assert (other_value(value) if may_vary(name, value) else None) == other


def in_turn(box, top, value):
    timelines = {f"fixtures/{name}.jsonl": [line(name)] for name in "abc"}
    return state_of(box, value, top).write(timelines)


@with_real_processes
@pytest.mark.parametrize(
    ("top", "value", "name"),
    [
        ("IDS = {}", "IDS.setdefault(event['kind'], len(IDS))", "app.IDS"),
        (
            "class Seen: first = None",
            "setattr(Seen, 'first', Seen.first or event['kind']) or Seen.first",
            "app.Seen.first",
        ),
        (
            "@functools.cache\ndef number(kind): return number.cache_info().currsize",
            "number(event['kind'])",
            "app.number",
        ),
    ],
)
def test_fixtures_that_are_blessed_together_must_hold_alone(box, top, value, name):
    says = ["depends on which fixtures ran before", f"replays change {name}"]
    in_turn(box, top, value).pytest("--bless", exits=1, passed=1, failed=2, says=says, changes=[EXPECTED])


@with_real_processes
def test_a_fixture_that_is_blessed_alone_must_hold_after_others_even_through_a_mapper(box):
    mapper = """
        import pytest_isplay as isplay
        IDS = {}
        @isplay.mapper("a", emits=["user"])
        def user(event):
            yield isplay.Atom("user", {"id": IDS.setdefault(event["payload"]["name"], len(IDS))})
    """
    rules = "relation user_id(id: int)\nrule user_id(i) :- user{id: i}."
    box.write({"isplay.toml": "mappers = ['m']", "m.py": mapper, "a.rules": rules})
    box.write({"fixtures/a.jsonl": [line("a", name="x")]}).pytest("--bless", changes=[EXPECTED])
    box.write({"fixtures/b.jsonl": [line("a", name="y")]})
    box.pytest("--bless", "fixtures/b.jsonl", **REFUSED, says="depends on which fixtures ran before")


@with_real_processes
def test_an_honest_cache_blesses_even_if_undoing_it_does_harm(box):
    top = """
import logging
READY, SIZES = [], {}
def once():
    if not READY:
        READY.append(True)
        logging.getLogger("app").addHandler(logging.NullHandler())
    return len(logging.getLogger("app").handlers)
"""
    in_turn(box, top, "[once(), SIZES.setdefault(event['kind'], len(event['kind']))]")
    box.pytest("--bless", passed=3, changes=[f"fixtures/{name}.expected.json" for name in "abc"])


@with_real_processes
def test_what_a_library_keeps_between_replays_is_to_be_reset_and_not_masked(box):
    state_of(
        box,
        "[seen := 'X' in locale.locale_alias, locale.locale_alias.update(X='')][0]",
        "locale.locale_alias.pop('X', 0)",
    )
    box.pytest("--bless", process=True, **REFUSED, says="leaves something for the next", never_says="volatile")


@with_real_processes
@pytest.mark.parametrize(("place", "top"), [("", ""), ("lib/site-packages/", "import rates")], ids=["lazy", "library"])
def test_what_another_fixture_left_in_a_late_module_or_a_library_is_not_frozen(box, monkeypatch, place, top):
    monkeypatch.setenv("PYTHONPATH", str(box.path / "lib/site-packages"), prepend=os.pathsep)
    state_of(box, "__import__('rates').SEEN.setdefault('rate', event['kind'])", top)
    box.write({f"{place}rates.py": "SEEN = {}", "fixtures/b.jsonl": [line("b")]})
    says = ["depends on which fixtures ran before", "replays change rates.SEEN"]
    box.pytest("--bless", process=True, exits=1, says=says, changes=[EXPECTED])


@pytest.mark.parametrize(
    "seeded",
    ["str(datetime.datetime.now() + datetime.timedelta(30))", "int(time.time())", "str(datetime.date.today())"],
)
def test_a_time_that_a_fixture_seeded_is_refused_though_every_replay_has_it(box, seeded):
    conftest = f"""
        import app, datetime, time, pytest
        @pytest.fixture(scope="session", autouse=True)
        def seed(): app.SEEDED = {seeded}
    """
    state_of(box, "SEEDED").write({"conftest.py": conftest})
    box.pytest("--bless", **REFUSED, says=["refused: nondeterministic", "at /state/value", "a fixed time"])
    box.edit("conftest.py", seeded, "'2020-01-01 09:00:00.123456'").pytest("--bless", changes=[EXPECTED])


@pytest.mark.parametrize("value", ["str(soon)", "int(soon.timestamp())"])
def test_a_time_that_follows_from_the_timeline_is_no_real_one_though_it_is_now(box, value):
    state_of(box, f"[{value} for soon in [datetime.datetime.now() + datetime.timedelta(minutes=5)]]", "import datetime")
    box.write({"isplay.toml": "evaluator = 'app:It'\nclock = 'at'"})
    start = datetime.datetime.now(datetime.UTC).replace(microsecond=0) - datetime.timedelta(minutes=5)
    box.write(
        {"fixtures/a.jsonl": [{"kind": "a", "at": str(start + datetime.timedelta(seconds=n))} for n in range(20)]}
    )
    box.pytest("--bless", changes=[EXPECTED])


@with_real_processes
def test_a_variable_is_not_blamed_for_what_changes_by_itself(box, monkeypatch, tmp_path):
    monkeypatch.setenv("COLOUR", "blue1")
    conftest = f"""
        import os, pathlib, pytest
        replays = []
        @pytest.fixture(autouse=True)
        def drift():  # The other machine fails in the round, and so is asked again after it.
            if os.environ.get("PYTEST_XDIST_WORKER") == "gw4":
                replays.append(None)
                assert len(replays) > 1
                pathlib.Path({str(tmp_path / "late")!r}).touch()
    """
    state_of(box, f"[os.environ['COLOUR'] > '', os.path.exists({str(tmp_path / 'late')!r})]")
    box.write({"conftest.py": conftest}).pytest("--bless", **REFUSED, says="/state/value/1", never_says="depends on $")
