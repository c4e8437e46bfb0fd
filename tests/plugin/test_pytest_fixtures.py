"""Replays under the user's own pytest fixtures."""

import pytest

from tests.support.harness import line
from tests.support.plugins import options_for

TIMELINE, EXPECTED = "fixtures/a.jsonl", "fixtures/a.expected.json"
CONFTEST = """
    import os, pathlib, pytest
    import app

    def log(text):
        with open(os.environ["LOG"], "a") as file:
            print(os.environ.get("PYTEST_XDIST_WORKER", "main"), text, file=file)

    @pytest.fixture(scope="session")
    def engine():
        log("engine up")
        yield
        log("engine down")

    @pytest.fixture(scope="module")
    def schema(engine): return "v1"

    @pytest.fixture
    def table(schema, tmp_path, caplog):
        log("table")
        return [schema]

    @pytest.fixture(autouse=True)
    def no_mail(monkeypatch): monkeypatch.setattr(app, "send", lambda: "mocked")
"""
APP = """
    import pathlib
    def send():
        pathlib.Path(__file__).with_name("REAL_MAIL").touch()
        return "real"
    class It:
        def __init__(self, table, unused=None): self.table = table
        def append(self, o):
            print("appending")
            self.table.append(send())
        def snapshot(self): return self.table
        def query(self, *_): return self.table
    class Twin(It): pass
"""


@pytest.fixture
def service(box, tmp_path, monkeypatch):
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    box.log = lambda: (tmp_path / "log").read_text().splitlines()
    files = {"isplay.toml": "evaluator = 'app:It'", "app.py": APP, "conftest.py": CONFTEST}
    return box.write({**files, TIMELINE: [line("x")]})


@pytest.mark.fresh_processes
def test_each_fresh_process_is_a_worker_with_its_own_fixtures_which_it_takes_down(service):
    service.write({"fixtures/b.jsonl": [line("x")]})
    changes = [EXPECTED, "fixtures/b.expected.json", "out.xml"]
    service.pytest("--bless", "--junitxml=out.xml", never_says=["appending", "note:"], changes=changes, passed=2)
    assert service.json(EXPECTED)["state"] == ["v1", "mocked"]
    assert service.read("out.xml").count("<testcase") == 2
    names = ["main", *(f"gw{number}" for number in range(1, 6))]
    lifetimes = [entry for entry in service.log() if "engine" in entry]
    assert sorted(lifetimes) == sorted(f"{name} engine {way}" for name in names for way in ("up", "down"))


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_under_xdist_no_two_processes_have_one_id(service):
    service.write({"fixtures/b.jsonl": [line("x")]})
    service.pytest("--bless", "-n2", "--dist=each", process=True, changes=[EXPECTED, "fixtures/b.expected.json"])
    started = [entry for entry in service.log() if "engine up" in entry]
    assert len(set(started)) == len(started) == 12


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_without_fixtures_hooks_options_and_plugins_still_act_in_every_process(service):
    conftest = """
        import app, pytest
        def pytest_addoption(parser): parser.addoption("--no-mail", action="store_true")
        @pytest.hookimpl(optionalhook=True)
        def pytest_configure_node(node): node.workerinput["word"] = "mocked"
        def pytest_runtest_setup(item):
            word = getattr(item.config, "workerinput", {"word": "mocked"})["word"]
            if item.config.getoption("--no-mail"): app.send = lambda: word
        @pytest.fixture(autouse=True)
        def unwanted(): raise AssertionError
    """
    service.write({"conftest.py": conftest}).edit(
        "app.py", "table, unused=None): self.table = table", "): self.table = []"
    )
    service.pytest("--bless", "--no-mail", exits=1, says="a pytest fixture of the evaluator raised AssertionError")
    service.write({"isplay.toml": "evaluator = 'app:It'\npytest_fixtures = false"})
    service.pytest("--bless", "--no-mail", changes=[EXPECTED])
    service.pytest("--no-mail", passed=1)


@pytest.mark.slow
@pytest.mark.fresh_processes
@pytest.mark.parametrize(
    ("name", "code", "says"),
    [
        ("conftest.py", "if 'PYTEST_XDIST_WORKER' in os.environ: raise OSError('port in use')", "didn't start"),
        (
            "other.py",
            "import os; os.stat(os.getenv('PYTEST_XDIST_WORKER', '.'))",
            "in a fresh process, importing `other` raised FileNotFoundError",
        ),
    ],
)
def test_a_worker_that_fails_to_start_or_import_is_not_called_nondeterministic(service, name, code, says):
    service.write({"other.py": "from app import It\n", "isplay.toml": "evaluator = 'other:It'"})
    service.write({name: f"{service.read(name)}\n{code}\n"})
    service.pytest("--bless", exits=1, says=["refused: load_failed", says], never_says="refused: nondeterministic")


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_fixtures_see_the_real_clock_and_folder_and_what_they_set_stays(service):
    conftest = """
        import datetime, os, time, pytest, time_machine
        STARTED = time.time()
        @pytest.fixture
        def table(monkeypatch):
            assert abs(time.time() - STARTED) < 3600 and os.path.exists("isplay.toml")
            monkeypatch.chdir("fixtures")
            with time_machine.travel(datetime.date(2001, 2, 3), tick=False):
                yield []
    """
    value = "[__import__('time').time() // 86400, __import__('os').path.exists('a.jsonl')]"
    service.write({"conftest.py": conftest}).edit("app.py", "append(send())", f"append({value})")
    service.pytest("--bless", changes=[EXPECTED])
    assert service.json(EXPECTED)["state"] == [[11356, True]]


@pytest.mark.slow
def test_each_replay_gets_new_fixtures_and_every_command_has_them(service):
    service.write(
        {"fixtures/a.branches.json": {"branches": [{"name": "b", "interventions": [{"head": 1, "drop": True}]}]}}
    )
    service.write({"isplay.toml": "evaluator = 'app:It'\nshadow = 'app:Twin'\n[generate]\nscenarios = 5"})
    service.pytest("--bless", changes=[EXPECTED, "fixtures/a@b.expected.json"])
    service.pytest("--isplay-verify", passed=7)
    service.write({"log.jsonl": [line("x")]})
    service.isplay("replay", "log.jsonl", says='/state/1: nothing -> "mocked"')
    assert service.isplay("query", TIMELINE, "q", "--json").json["rows"] == ["v1", "mocked"]
    assert service.isplay("export", "facts").json["timelines"][0]["state"] == ["v1", "mocked"]
    service.isplay("replay", "diff", f"{TIMELINE}::b", says="mocked")
    service.isplay(
        "promote", "log.jsonl", "--violation=x", "-o", "fixtures/p.jsonl", exits=1, says="its rejections: none"
    )


def test_a_command_says_why_pytest_does_not_start(service):
    service.write({"conftest.py": "raise OSError('no database')"})
    service.isplay("replay", TIMELINE, exits=1, says=["pytest didn't start", "no database"])


def test_fixtures_in_the_timelines_own_folder_serve_generated_scenarios_too(service):
    service.write({"fixtures/conftest.py": CONFTEST, "conftest.py": None, "pytest.ini": "[pytest]\npythonpath = ."})
    service.write({"isplay.toml": "evaluator = 'app:It'\nshadow = 'app:Twin'\n[generate]\nscenarios = 5"})
    service.pytest("--isplay-verify", "--bless", "-v", says="::generated PASSED", changes=[EXPECTED])


@pytest.mark.parametrize("role", ["mappers = ['m']", "agent = 'm:handle'"])
def test_autouse_fixtures_apply_to_mappers_and_agents(service, role):
    code = """
        import app, pytest_isplay as isplay
        @isplay.mapper("x", emits=[])
        def m(o): assert app.send() == "mocked"
        def handle(run): m(None)
    """
    rules = {"x.rules": "relation r(n: int) rule r(n) :- v{n: n}."} if "mappers" in role else {}
    service.write({"isplay.toml": role, "m.py": code, **rules})
    service.pytest("--bless", "--isplay-verify", changes=[EXPECTED] * bool(rules))


def test_an_agents_further_parameters_are_fixtures(service):
    code = "import app\ndef handle(run, table): assert (table, app.send()) == (['v1'], 'mocked')"
    service.write({"isplay.toml": "agent = 'm:handle'", "m.py": code}).pytest(passed=1)


def test_marks_on_the_factory_its_module_and_the_timeline_reach_fixtures(service):
    conftest = """
        import pytest
        @pytest.fixture
        def table(request): return sorted(str(mark.args or mark.kwargs) for mark in request.node.iter_markers("db"))
    """
    service.write(
        {"conftest.py": conftest, "pytest.ini": "[pytest]\nmarkers = db", TIMELINE: '#@mark db(n=1)\n{"kind": "x"}'}
    )
    service.edit(
        "app.py",
        "class It:",
        "import pytest\npytestmark = pytest.mark.db('module')\n@pytest.mark.db('class')\nclass It:",
    )
    service.edit("app.py", "self.table.append(send())", "").pytest("--bless", changes=[EXPECTED])
    assert service.json(EXPECTED)["state"] == ["('class',)", "('module',)", "{'n': 1}"]


def test_every_parameter_of_a_fixture_must_give_the_same(service):
    service.edit(
        "conftest.py",
        '(scope="module")\ndef schema(engine): return "v1"',
        '(params=["a", "b"])\ndef schema(request): return "v1"',
    )
    service.pytest("--bless", changes=[EXPECTED])
    service.edit("conftest.py", 'return "v1"', 'return {"a": "v1", "b": "v2"}[request.param]')
    service.pytest(exits=1, says="with the fixtures' parameters [b], the replay differs at /state/0")
    service.pytest("--bless", "--all", exits=1, says="refused: check_failed")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "def table",
            "def tables",
            {"exits": 1, "says": ["needs the pytest fixture `table`", "Did you mean `tables`?"]},
        ),
        (
            "return [schema]",
            "raise OSError('no database')",
            {"exits": 1, "says": ["a pytest fixture of the evaluator raised OSError"]},
        ),
        ("return [schema]", "yield []; raise OSError('still locked')", {"exits": 1, "says": "still locked"}),
        ("return [schema]", "pytest.skip('no database')", {"skipped": 1}),
    ],
)
def test_a_fixture_that_is_missing_fails_or_skips(service, old, new, expected):
    service.edit("conftest.py", old, new).pytest(**expected)


def test_a_conftest_that_does_not_reach_the_timelines_is_pointed_out(service):
    service.write({"tests/conftest.py": CONFTEST, "conftest.py": None, "pytest.ini": "[pytest]\npythonpath = ."})
    says = [
        "It is in tests/conftest.py",
        'fixtures = ["tests/fixtures"]',
    ]
    service.pytest(exits=1, says=says)


def test_what_a_replay_prints_is_captured_and_masked(service):
    secret = "hunter" + "2-Zq81xw"
    service.write({TIMELINE: [line("x", password=secret)]}).edit(
        "app.py", '"appending"', '"got", o["payload"]["password"]'
    )
    service.pytest(exits=1, says=["Captured stdout", "got [REDACTED]"], never_says=secret)
    service.isplay("replay", TIMELINE, says="got [REDACTED]", never_says=secret)


def test_production_says_that_it_has_no_fixtures(service):
    import pytest_isplay as isplay

    with pytest.raises(isplay.LoadError, match="takes the pytest fixture `table`"):
        isplay.load(service.path).world()


def test_what_mock_patch_passes_is_no_fixture(service):
    factory = "from unittest import mock\n@mock.patch('app.send')\ndef make(send): return It([])\n"
    service.write({"app.py": service.read("app.py") + factory, "isplay.toml": "evaluator = 'app:make'"})
    service.edit("app.py", "append(send())", "append(1)").pytest("--bless", changes=[EXPECTED])


@pytest.mark.fresh_processes
def test_the_gate_of_a_snapshot_has_the_tests_fixtures_anew_and_what_its_body_mocks(service):
    test = """
        import app
        def test_it(isplay_replay, isplay_snapshot, table, monkeypatch):
            monkeypatch.setattr(app, "send", lambda: "by the body")
            world = isplay_replay("fixtures/a.jsonl")
            world.append({"kind": "y"})
            assert table == ["v1", "by the body", "by the body"]
            assert world == isplay_snapshot
    """
    service.write({"test_it.py": test}).edit("conftest.py", "autouse=True", "")
    snapshot = "__snapshots__/test_it/test_it.json"
    service.pytest("test_it.py", "--snapshot-update", says="1 snapshot generated", changes=[snapshot], passed=1)
    service.pytest("test_it.py", passed=1)


def test_the_gate_of_a_snapshot_with_fixtures_can_refuse(service):
    test = f"def test_it(isplay_replay, isplay_snapshot): assert isplay_replay({TIMELINE!r}) == isplay_snapshot"
    service.write({"test_it.py": test}).edit("app.py", "append(send())", "append(__import__('uuid').uuid4())")
    service.pytest("test_it.py", "--snapshot-update", exits=1, says="refused: nondeterministic", failed=1)


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["pytest_asyncio", "anyio"])
def test_an_async_evaluator_shares_the_loop_of_its_async_fixtures(service, monkeypatch, runner):
    pytest.importorskip(runner)
    monkeypatch.setenv("PYTEST_ADDOPTS", options_for("anyio", "asyncio"))
    decorator = "pytest_asyncio.fixture" if runner == "pytest_asyncio" else "pytest.fixture"
    conftest = f"""
        import asyncio, pytest, {runner}
        @pytest.fixture(autouse={runner == "anyio"})
        def anyio_backend(): return "asyncio"
        @{decorator}
        async def table(): yield [asyncio.get_running_loop()]
    """
    code = """
        import asyncio
        class It:
            def __init__(self, table): self.table = table
            async def append(self, o): await asyncio.sleep(0)
            async def snapshot(self): return {"same": self.table[0] is asyncio.get_running_loop()}
    """
    service.write({"conftest.py": conftest, "app.py": code}).pytest("--bless", process=True, changes=[EXPECTED])
    assert service.json(EXPECTED)["state"] == {"same": True}
    mark = "asyncio" if runner == "pytest_asyncio" else "anyio"
    test = f"import pytest\n@pytest.mark.{mark}\nasync def test(isplay_replay): isplay_replay('fixtures/a.jsonl')"
    service.write({"test_it.py": test}).pytest("test_it.py", process=True, passed=1)
