import os
import sys
import time

import pytest

from tests.support.harness import line

pytestmark = pytest.mark.fresh_processes

PRELUDE = "import datetime, itertools, os, random, sys, time, uuid\nimport pytest_isplay as isplay\n"
SOURCES = {
    "random": "random.random()",
    "coin": "random.random() < 0.5",
    "uuid": "uuid.uuid4()",
    "clock": "time.time() // 86400",
    "year": "datetime.date.today().year",
    "set_order": "list({'a', 'b', 'c', 'd'})",
    "id": "id(object())",
    "module_state": "next(COUNTER)",
    "process_id": "os.getpid()",
    "folder": "os.getcwd()",
    "time_zone": "datetime.datetime.fromtimestamp(0).isoformat()",
}
HONEST = (
    "[{'a', 'b', 'c', 'd'}, {key: 1 for key in {'e', 'f', 'g'}}, random.Random(1).random(), datetime.date(2020, 1, 1)]"
)


def project(box, kind, expressions, settings=""):
    """One fixture for each expression, whose value reaches the output."""
    table = ", ".join(f"{name!r}: lambda: {code}" for name, code in expressions.items())
    common = f"{PRELUDE}COUNTER = itertools.count()\nVALUES = {{{table}}}\n"
    value = "VALUES[o['payload']['name']]()"
    if kind == "mapper":
        code = f"@isplay.mapper('go', emits=['v'])\ndef m(o): yield isplay.Atom('v', {{'v': {value}}})"
        box.write(
            {"isplay.toml": "mappers = ['app.py']\n" + settings, "x.rules": "relation r(v: json) rule r(v) :- v{v: v}."}
        )
    else:
        code = f"class It:\n    def append(self, o): self.v = {value}\n    def snapshot(self): return {{'v': self.v}}"
        box.write({"isplay.toml": "evaluator = 'app:It'\n" + settings})
    return box.write(
        {"app.py": common + code, **{f"fixtures/{name}.jsonl": [line("go", name=name)] for name in expressions}}
    )


@pytest.mark.parametrize(
    ("kind", "place"), [pytest.param("mapper", "/atoms/0/fields/v", marks=pytest.mark.slow), ("evaluator", "/state/v")]
)
def test_each_source_of_nondeterminism_is_refused_and_honest_code_is_not(box, kind, place):
    project(box, kind, {**SOURCES, "honest": HONEST})
    says = [
        f"repeated replays differ at {place}",
        "first: ",
        "later: ",
        "varied: a fresh process",
        "varied: a second replay",
    ]
    run = box.pytest(
        "--bless", "-rN", exits=1, says=says, changes=["fixtures/honest.expected.json"], failed=len(SOURCES), passed=1
    )
    assert run.out.count("refused: nondeterministic") == len(SOURCES)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["mapper", "evaluator"])
def test_honest_code_is_blessed_every_time_in_20_tries_to_the_same_bytes(box, kind):
    project(box, kind, {f"try{number}": HONEST for number in range(20)}).pytest("--bless", changes=..., passed=20)
    assert len({content for name, content in box.files().items() if name.endswith(".expected.json")}) == 1


@pytest.mark.slow
def test_verify_has_an_item_for_it_and_volatile_values_are_exempt(box):
    project(box, "evaluator", {"a": SOURCES["uuid"]})
    box.pytest(
        "--isplay-verify", "-k", "determinism and a.jsonl", exits=1, says='/state/v: generated_ids = ["uuid"]', failed=1
    )
    project(box, "evaluator", {"a": SOURCES["uuid"]}, "volatile = ['/state/v']").pytest("--bless", changes=...)
    assert box.json("fixtures/a.expected.json")["state"] == {"v": "[VOLATILE]"}


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:  # noqa: PTH123
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.slow
def test_misbehaving_code_is_refused_and_no_process_is_left(box, tmp_path):
    log = str(tmp_path / "pids")
    child = "__import__('subprocess').Popen([sys.executable, '-c', 'import time; time.sleep(600)']).pid"
    note = f"__import__('pathlib').Path({log!r} + str({{}})).touch()"
    expressions = {
        "crashes": "1 / 0",
        "crashes_there": f"1 / (os.getpid() == {os.getpid()})",
        "exits": "sys.exit(3)",
        "exits_hard": "os._exit(7)",
        "hangs": f"[{note.format(child)}, {note.format('os.getpid()')}, time.sleep(600)]",
        "prints": "print('debugging', 'output')",
        "reads": "os.read(0, 100).decode() if os.getpid() != " + str(os.getpid()) + " else ''",
        "survives": note.format("os.getpid()"),
    }
    project(box, "evaluator", expressions, "programs = ['python']\n[limits]\nhang_seconds = 3")
    says = [
        "crashes.jsonl:1: `app:It.append` raised ZeroDivisionError",
        'app.py", line 6, in append',
        "the first replay succeeded, but in a later one `app:It.append` raised ZeroDivisionError",
        "tried to exit the process",
        "made its process exit, with status 7",
        "the replay hung",
        'app.py", line 6 in append',
    ]
    blessed = ["fixtures/prints.expected.json", "fixtures/reads.expected.json", "fixtures/survives.expected.json"]
    box.pytest("--bless", exits=1, says=says, changes=blessed, failed=5, passed=3)
    pids = {int(path.name.removeprefix("pids")) for path in tmp_path.glob("pids*")} - {os.getpid()}
    assert len(pids) == 2 + 5
    if sys.platform == "linux":
        assert list(filter(is_running, pids)) == []


@pytest.mark.slow
def test_the_fresh_processes_start_once_for_a_run(box, tmp_path):
    note = f"__import__('pathlib').Path({str(tmp_path / 'pid')!r} + str(os.getpid())).touch()"
    project(box, "evaluator", dict.fromkeys("abc", note)).pytest("--bless", changes=..., passed=3)
    assert len(list(tmp_path.glob("pid*"))) == 1 + 5


@pytest.mark.slow
def test_state_that_outlives_its_evaluator_is_refused_even_if_replaying_again_gives_the_same(box):
    code = """
        class It:
            users = {}
            def append(self, o): self.users[o["kind"]] = True
            def snapshot(self): return self.users
    """
    box.write({"isplay.toml": "evaluator = 'app:It'", "app.py": code})
    box.write({"fixtures/a.jsonl": [line("ada")], "fixtures/b.jsonl": [line("ada")]})
    box.pytest("--bless", exits=1, says=["differ at /state/ada", "One replay leaves something for the next"], failed=2)
    box.write({"isplay.toml": "evaluator = 'app:It'\nsteps = false"})
    box.pytest("--bless", exits=1, says="doesn't start clean: earlier replays have changed /state/ada", failed=2)


@pytest.mark.slow
def test_each_project_gets_its_own_modules_even_inside_a_function(box):
    code = """
        import pickle
        class It:
            def append(self, o): pickle.dumps(self)
            def snapshot(self):
                import rates
                return rates.RATE
    """
    for name in "ab":
        files = {"isplay.toml": "evaluator = 'app:It'", "app.py": code, "rates.py": f"RATE = {name!r}"}
        box.write({f"{name}/{file}": content for file, content in {**files, "fixtures/x.jsonl": [line("x")]}.items()})
    box.pytest("--bless", changes=..., passed=2)
    assert [box.json(f"{name}/fixtures/x.expected.json")["state"] for name in "ab"] == ["a", "b"]


@pytest.mark.slow
def test_replays_may_share_one_test_database(box):
    code = """
        import contextlib, pathlib, time
        class It:
            def append(self, o): time.sleep(0.05)
            def snapshot(self): return {}
        @contextlib.contextmanager
        def make():
            database = pathlib.Path(__file__).with_name("test.db")
            database.touch(exist_ok=False)
            yield It()
            database.unlink()
    """
    settings = "evaluator = 'app:make'\nwrites = ['test.db']"
    box.write({"isplay.toml": settings, "app.py": code, "fixtures/a.jsonl": [line("x")] * 3})
    box.pytest("--bless", "--isplay-verify", "fixtures", changes=["fixtures/a.expected.json"])


def test_a_query_that_changes_the_state_is_refused(box):
    code = """
        class It:
            def __init__(self): self.d = {}
            def append(self, o): ...
            def snapshot(self): return self.d
            def query(self, name, *_): return self.d.setdefault(name, 0)
    """
    box.write({"isplay.toml": "evaluator = 'app:It'", "app.py": code, "fixtures/a.jsonl": [line("x")]})
    box.write({"fixtures/a.queries.json": {"checks": [{"name": "n", "query": "ghost", "rows": 0}]}})
    box.pytest("--bless", exits=1, says=["differ at /state/ghost", "no query was asked"])


@pytest.mark.slow
def test_an_exit_with_status_0_is_no_pass(box):
    project(box, "evaluator", {"a": "os._exit(0)"})
    box.isplay("test", exits=1, says="pytest ended before it had finished")
    box.isplay("verify", "-x", "fixtures", exits=1, says="made its process exit, with status 0")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_the_helpers_end_when_pytest_is_killed(box, tmp_path):
    note = f"__import__('pathlib').Path({str(tmp_path / 'pid')!r} + str(os.getpid())).touch()"
    project(box, "evaluator", {"a": f"[{note}, os.kill(os.getppid(), 9), time.sleep(600)]"})
    box.pytest("--bless", process=True, exits=-9)
    (pid,) = (int(path.name.removeprefix("pid")) for path in tmp_path.glob("pid*"))
    for _ in range(200):
        if is_running(pid):
            time.sleep(0.1)
    assert not is_running(pid)


def test_a_refusal_lists_every_varying_place_with_its_cure(box):
    parts = {
        "rows": "[{'at': datetime.datetime.now(), 'id': next(COUNTER), 'ref': 'ord_' + os.urandom(8).hex()}] * 2",
        "by_id": "{uuid.uuid4(): time.time()}",
        "tags": "list({'a', 'b', 'c', 'd', 'e'})",
        "sum": "0.3 + random.random() * 1e-12",
        "pid": "[os.getpid()]",
    }
    project(box, "evaluator", {"a": f"{{{', '.join(f'{key!r}: {code}' for key, code in parts.items())}}}"})
    says = [
        '/state/v/rows/*/at: clock = "at"',
        "/state/v/rows/*/id: a database's sequence survives a rollback",
        '/state/v/rows/*/ref: generated_ids = ["ord_[0-9a-f]{16}"]',
        '/state/v/by_id (its keys): generated_ids = ["uuid"]',
        '/state/v/by_id/*: clock = "at"',
        '/state/v/tags: unordered = ["/state/v/tags"]',
        "/state/v/sum: tolerance = 1e-9",
        '/state/v/pid/*: if it may vary, volatile = ["/state/v/pid/*"]',
    ]
    box.pytest("--bless", exits=1, says=says)
