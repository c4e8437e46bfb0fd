"""Runs that would be green, and prove nothing."""

import os
import time

import pytest

from tests.support.harness import line

EXPECTED = "fixtures/a.expected.json"
EVALUATOR = """
    class It:
        def __init__(self):
            self.seen = []
        def append(self, event):
            self.seen.append(event["payload"])
        def snapshot(self):
            return {"seen": self.seen}
    Same = It
"""


@pytest.fixture
def app(box):
    return box.write({"app.py": EVALUATOR, "isplay.toml": "evaluator = 'app:It'", "fixtures/a.jsonl": [line("a", n=1)]})


def setting(box, text):
    return box.write({"isplay.toml": f"evaluator = 'app:It'\n{text}"})


@pytest.mark.parametrize("place", ["addopts", "PYTEST_ADDOPTS"])
def test_a_forgotten_bless_writes_only_outside_ci_and_verify(app, monkeypatch, place):
    if place == "addopts":
        app.write({"pytest.ini": "[pytest]\naddopts = --bless --all"})
    else:
        monkeypatch.setenv(place, f"{os.environ[place]} --bless --all")
    app.pytest(changes=[EXPECTED])
    app.write({"fixtures/a.jsonl": [line("a", n=2)]})
    app.pytest("--isplay-verify", exits=1, says="is ignored under verify and where CI is set")
    monkeypatch.setenv("CI", "true")
    app.pytest(exits=1, says="is ignored under verify")
    app.pytest("--bless", "--isplay-bundle=b.json", says="1 file written by bless", changes=[EXPECTED, "b.json"])
    assert app.json("b.json")["written"] == 1


def test_bless_may_be_in_a_file_of_arguments(app, monkeypatch):
    monkeypatch.setenv("CI", "true")
    app.write({"args.txt": "--bless\n-q\n"}).pytest("@args.txt", changes=[EXPECTED])


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"svc/isplay.toml": "", "pytest.ini": "[pytest]\ntestpaths = tests"}, "the project in svc/ is outside"),
        ({"svc/isplay.toml": "", "pytest.ini": "[pytest]\nnorecursedirs = svc"}, "the project in svc/ is outside"),
        ({"pyproject.toml": "[tool.pytest-isplay]\n"}, "pyproject.toml: [tool.pytest-isplay] isn't read"),
        ({"isplay.toml.txt": ""}, "isplay.toml.txt: this isn't read"),
    ],
)
def test_an_option_of_ours_with_no_fixture_fails(box, files, says):
    box.write({"tests/test_a.py": "def test(): pass", **files})
    box.pytest(passed=1)
    box.pytest("--isplay-verify", exits=1, says=["no fixture ran", says])


def test_choosing_other_tests_is_no_accident(app):
    app.pytest("--bless", changes=[EXPECTED])
    app.write({"test_a.py": "def test_other(): pass", "pytest.ini": "[pytest]\naddopts = --isplay-verify"})
    app.pytest("test_a.py", passed=1)
    app.pytest("-k", "test_other", passed=1)
    app.write({"svc/isplay.toml": "", "pytest.ini": "[pytest]\ntestpaths = test_a.py"})
    app.pytest("--isplay-verify", says="note: the project in svc/ is outside")


@pytest.mark.stand_in
@pytest.mark.slow
def test_the_controller_knows_what_its_workers_collected(app):
    app.pytest("--bless", "-n1", process=True, changes=[EXPECTED])
    app.write({"tests/test_a.py": "def test(): pass"})
    app.pytest("--isplay-verify", "-n1", "tests", process=True, exits=1, says="no fixture ran")


def test_a_file_named_almost_like_a_timeline_fails_unless_it_is_a_copy(app):
    names = ["b.jsonlines", "sub/c.JSONL.txt", "notes.txt", "a.jsonl.mine", "d.jsonl.gz"]
    app.write({f"fixtures/{name}": "" for name in names})
    says = [
        "fixtures/b.jsonlines: this is named almost",
        "fixtures/sub/c.JSONL.txt: this",
        "d.jsonl.gz isn't collected",
    ]
    app.pytest("--bless", exits=1, passed=1, failed=2, says=says, never_says="notes.txt", changes=[EXPECTED])


def test_a_merge_can_be_made_to_fail_without_a_shard(app):
    app.pytest("--bless", changes=[EXPECTED])
    for name, selection in {"1.json": "golden", "2.json": "not golden"}.items():
        app.pytest("--isplay-verify", "-k", selection, f"--isplay-bundle={name}", changes=[name])
    app.isplay("export", "bundle", "--merge", "1.json")
    app.isplay("export", "bundle", "--merge", "--require-complete", "1.json", exits=1, says="a.jsonl::determinism")
    app.isplay("export", "bundle", "--merge", "--require-complete", "1.json", "2.json")


@pytest.mark.parametrize("pointer", ["/state", "/state/*", "/state/**", "/**/*"])
def test_a_state_that_is_all_volatile_is_refused(app, pointer):
    setting(app, f"volatile = ['{pointer}']").pytest("--bless", exits=1, says="isplay.toml:2: `/")


def test_a_volatile_pointer_is_noted_if_no_fixture_matches_it(app):
    setting(app, "volatile = ['/state/seen/*/at', '/state/sen']").write({"fixtures/b.jsonl": [line("a", at=1)]})
    said = {"says": "isplay.toml:2: `/state/sen` matches nothing", "never_says": "`/state/seen/*/at`"}
    app.pytest("--bless", **said, changes=[EXPECTED, "fixtures/b.expected.json"])
    app.pytest(**said)
    app.pytest("fixtures/a.jsonl", never_says="matches nothing")


def test_a_shadow_that_is_the_evaluator_is_no_pass(app):
    setting(app, "shadow = 'app:Same'").pytest("--bless", exits=1, says="isplay.toml:2: the `shadow` is the evaluator")
    app.pytest("--isplay-verify", "-k", "shadow or generated", exits=1, failed=2)
    app.pytest("--cross-engines", "-k", "shadow", exits=1, says="isn't the evaluator")


def test_an_empty_state_is_noted(app):
    app.pytest("--bless", never_says="is empty", changes=[EXPECTED])
    app.edit("app.py", '{"seen": self.seen}', '{"seen": []}')
    app.pytest("--bless", "--all", says="the state is empty", changes=[EXPECTED])


def test_the_command_printed_for_a_name_with_brackets_runs(app):
    app.write({"fixtures/x[1].jsonl": [line("a")]}).pytest(exits=1, says="pytest --bless 'fixtures/x[1].jsonl'")
    app.pytest("--bless", "fixtures/x[1].jsonl", passed=1, changes=["fixtures/x[1].expected.json"])
    app.pytest("fixtures/x[1].jsonl::golden", passed=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": "[pytest]\nrequired_plugins = pytest-isplay"},
        {"pytest.ini": "[pytest]\naddopts = -p pytest_isplay.plugin.entry"},
        {"conftest.py": "pytest_plugins = ['pytest_isplay.plugin.entry']"},
    ],
    ids=["unnamed", "in-addopts", "in-a-conftest"],
)
def test_the_command_needs_no_autoload(app, monkeypatch, files):
    app.write(files)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    setting(app, "pytest_fixtures = true").write({"fixtures/a.jsonl": None, "fixtures/x[1].jsonl": [line("a")]})
    app.isplay("test", "--bless", "fixtures/x[1].jsonl", changes=["fixtures/x[1].expected.json"])
    app.isplay("replay", "fixtures/x[1].jsonl", process=True)


@pytest.mark.slow
def test_a_killed_bless_leaves_no_temporary_folder(app, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path_factory.mktemp("scratch")))
    app.write({"conftest.py": "import os\nos.fsync = lambda _: os.kill(os.getpid(), 9)"})
    app.pytest("--bless", process=True, exits=-9, changes=...)
    deadline = time.monotonic() + 60
    while list(scratch.glob("isplay-*")) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert list(scratch.glob("isplay-*")) == []


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_what_a_subtest_captures_is_masked(app):
    secret = "made-up-" + "Pw4711x"
    test = """
        import logging
        def test(isplay_replay, subtests):
            world = isplay_replay("t.jsonl")
            with subtests.test("one", seen=world.snapshot()["state"]):
                print("printed", world.snapshot())
                logging.warning("logged %s", world.observations[0]["payload"]["password"])
                assert 0
    """
    app.write({"t.jsonl": [line("a", password=secret)], "test_it.py": test})
    app.pytest("test_it.py", exits=1, says=["printed {", "logged [REDACTED"], never_says=secret)


SNAPSHOT = "__snapshots__/test_it/test_a.json"


def snapshot_test(box, snapshot="isplay_snapshot", payload="{}", mark=""):
    test = f"""
        import os, pytest
        from syrupy.filters import props
        from syrupy.matchers import path_type
        {mark}
        def test_a(isplay_replay, isplay_snapshot):
            assert isplay_replay([{{"kind": "a", "payload": {payload}}}]) == {snapshot}
    """
    return box.write({"test_it.py": test})


@pytest.mark.parametrize("workers", [(), pytest.param(("-n1",), marks=pytest.mark.slow)])
def test_a_failing_replay_keeps_its_snapshot(app, workers):
    snapshot_test(app).pytest("test_it.py", "--snapshot-update", changes=[SNAPSHOT])
    app.edit("app.py", 'event["payload"]', 'event["gone"]')
    app.pytest("test_it.py", "--snapshot-update", *workers, process=bool(workers), exits=1, says="KeyError")


@pytest.mark.parametrize(
    "option",
    ['exclude=props("build", "violations")', 'matcher=path_type({".*build": (str,)}, regex=True)'],
)
def test_a_snapshot_obeys_syrupys_filters_and_so_does_its_gate(app, option):
    app.edit("app.py", 'event["payload"]', '{**event["payload"], "build": str(__import__("uuid").uuid4())}')
    snapshot_test(app, f"isplay_snapshot({option})", '{"n": 1}')
    app.pytest("test_it.py", "--snapshot-update", changes=[SNAPSHOT])
    app.pytest("test_it.py", passed=1)
    app.edit("test_it.py", '"n": 1', '"n": 22').pytest("test_it.py", exits=1, says="expected 1, got 22")


def test_neither_an_xfail_test_nor_a_forgotten_update_writes_a_snapshot(app, monkeypatch):
    snapshot_test(app, mark="@pytest.mark.xfail").pytest("test_it.py", "--snapshot-update", xfailed=1)
    monkeypatch.setenv("CI", "true")
    snapshot_test(app).write({"pytest.ini": "[pytest]\naddopts = --snapshot-update"}).pytest("test_it.py", exits=1)


@pytest.mark.parametrize("folder", [".", "svc"])
def test_verify_has_the_projects_own_items_when_only_its_fixture_folder_is_searched(box, folder):
    files = {"app.py": EVALUATOR + "    never = lambda state: len(state['seen']) < 2", "fixtures/a.jsonl": [line("a")]}
    files["isplay.toml"] = "evaluator = 'app:It'\ninvariants = ['app:never']"
    box.write({f"{folder}/{name}": content for name, content in files.items()}).pytest("--bless", changes=...)
    box.write({"pytest.ini": f"[pytest]\ntestpaths = {folder}/fixtures"}).pytest(passed=1)
    box.pytest("--isplay-verify", exits=1, says="isplay.toml::generated", changes=...)
    box.pytest("--isplay-verify", f"{folder}/fixtures", exits=1, says="isplay.toml::generated", changes=...)
    box.pytest("--isplay-verify", f"{folder}/fixtures/a.jsonl", never_says="generated")
