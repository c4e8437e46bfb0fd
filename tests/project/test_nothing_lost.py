"""What someone saves while a command works is kept, and a command that is cut short does no harm."""

import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_isplay.corpus.review.lifeline import held_in, is_cut
from pytest_isplay.project import writer
from pytest_isplay.project.fixtures import staging_prefix
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.writer import WriteError, remove_file, write_files
from tests.support.harness import line
from tests.support.live import live

TIMELINE, EXPECTED, QUERIES = "fixtures/a.jsonl", "fixtures/a.expected.json", "fixtures/a.queries.json"
CHANGED = "has changed since this command began work on it"
COUNTER = """
    class It:
        n = 0
        def append(self, o): self.n += 1
        def snapshot(self): return self.n
        def query(self, name, params, caller): return [self.n]
"""
AGENT = """
    import pytest_isplay as isplay

    @isplay.tool(effect="read")
    def lookup(): return "fine"

    @isplay.tool(effect="model")
    def model(found): return found

    def handle(run): run.emit("said", {"text": model(lookup())})
"""


@pytest.fixture
def saves_meanwhile(monkeypatch):
    """Someone adds a blank line to a file, or creates it, just as the writer gets to work."""

    def arrange(name):
        def stage(*arguments):
            with Path(name).open("a", encoding="utf-8") as file:
                file.write("\n")
            monkeypatch.setattr(writer, "_stage", original)
            original(*arguments)

        original = writer._stage
        monkeypatch.setattr(writer, "_stage", stage)

    return arrange


@pytest.fixture
def counter(box):
    return box.write({"isplay.toml": "evaluator = 'app:It'", "app.py": COUNTER, TIMELINE: [line("a")]})


@pytest.mark.parametrize(("before", "meanwhile"), [("old", "odd"), (None, "mine"), ("old", None)])
def test_one_changed_file_keeps_all_from_being_written(tmp_path, before, meanwhile):
    other, path = tmp_path / "a", tmp_path / "b"
    if before:
        path.write_text(before)
    originals = Originals([path])
    path.write_text(meanwhile) if meanwhile else path.unlink()
    with pytest.raises(WriteError, match=f"b: {CHANGED}"):
        write_files({other: "new", path: "new"}, tmp_path, None, originals=originals)
    assert [each.read_text() for each in tmp_path.iterdir()] == ([meanwhile] if meanwhile else [])


def test_a_touch_or_the_very_same_edit_is_no_change(tmp_path):
    touched, edited = tmp_path / "a", tmp_path / "b"
    touched.write_text("old")
    originals = Originals([touched, edited])
    os.utime(touched, (0, 0))
    edited.write_text("new")
    write_files({touched: "new", edited: "new"}, tmp_path, None, originals=originals)
    assert touched.read_text() == "new"


def test_a_changed_file_is_not_deleted(tmp_path):
    originals = Originals([path := tmp_path / "a"])
    path.write_text("mine")
    with pytest.raises(WriteError, match="wasn't deleted"):
        remove_file(path, "a", originals)
    remove_file(path, "a", Originals([path]))
    assert not path.exists()


def test_a_file_that_must_be_new_is_kept_if_it_appears(box, saves_meanwhile):
    saves_meanwhile("orders.rules")
    box.isplay("init", exits=2, says="orders.rules: exists already", changes=["orders.rules"])


@pytest.mark.parametrize("name", [TIMELINE, EXPECTED, QUERIES])
def test_bless_keeps_an_edit_to_any_file_that_it_would_replace(counter, saves_meanwhile, name):
    counter.pytest("--bless", changes=[EXPECTED])
    result = line("query.result", request_id="q", head=0, rows=[0], query_digest="", result_digest="")
    counter.write({TIMELINE: [line("query.request", request_id="q", query="n"), result]})
    counter.write({QUERIES: {"checks": [{"name": "n", "query": "n"}]}})
    words = "--bless", "--refresh-recorded-digests", TIMELINE
    saves_meanwhile(name)
    counter.pytest(*words, exits=1, says=f"{name}: {CHANGED}", changes=[name])
    counter.pytest(*words, changes=[TIMELINE, EXPECTED, QUERIES])


def test_bless_keeps_a_check_that_was_added_after_collection(counter):
    conftest = f"""
        import pathlib
        def pytest_collection_finish():
            pathlib.Path("{QUERIES}").write_text('{{"checks": []}}')
    """
    counter.write({QUERIES: {"checks": [{"name": "n", "query": "n"}]}, "conftest.py": conftest})
    counter.pytest("--bless", exits=1, says=CHANGED, changes=[QUERIES])
    assert counter.json(QUERIES) == {"checks": []}


def test_record_and_whatif_keep_an_edit(box, saves_meanwhile):
    box.write({"isplay.toml": "name = 'x'\nagent = 'bot:handle'", "bot.py": AGENT, TIMELINE: [line("user")]})
    saves_meanwhile(TIMELINE)
    live(box, "record", exits=1, says=CHANGED, changes=[TIMELINE])
    assert "said" not in box.read(TIMELINE)
    live(box, "record", changes=[TIMELINE])
    whatif, sidecar = ("whatif", "--tool", "lookup", "--save", "odd", "--append"), "fixtures/a.branches.json"
    live(box, *whatif, "one", changes=...)
    saves_meanwhile(sidecar)
    live(box, *whatif, "two", exits=1, says=CHANGED, changes=[sidecar])


@pytest.fixture
def log(box):
    return box.write({"log.jsonl": [{"messages": [{"role": "user", "content": f"hello {n}"}]} for n in range(3)]})


IMPORT, IMPORTED = ("import", "log.jsonl", "-o", "out"), [f"out/log-00{n}.jsonl" for n in (1, 2, 3)]


def test_a_forced_import_keeps_an_edit(log, saves_meanwhile):
    log.write({IMPORTED[1]: "old"})
    saves_meanwhile(IMPORTED[1])
    log.isplay(*IMPORT, "--force", exits=1, says=CHANGED, changes=IMPORTED[1:2])


def test_an_import_that_was_killed_runs_again_and_sweeps_only_its_own_leftovers(log):
    log.isplay(*IMPORT, changes=IMPORTED)
    own, others = (f"out/{staging_prefix(name)}0123.tmp" for name in ("log-003.jsonl", "other.jsonl"))
    log.write({IMPORTED[2]: None, own: "", others: ""}).isplay(*IMPORT, changes=[IMPORTED[2], own])


def test_an_import_that_is_terminated_leaves_nothing(log, monkeypatch):
    def terminated(*_):
        assert any(Path("out").iterdir())
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Originals, "has_changed", terminated)
    log.isplay(*IMPORT, exits=1, says="Aborted")


def test_a_lifeline_holds_for_as_long_as_its_block(tmp_path):
    with held_in(tmp_path) as lifeline:
        assert not is_cut(lifeline)
    assert is_cut(lifeline)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it sends signals, and polls a pipe")
@pytest.mark.parametrize(("how", "addopts"), [("SIGKILL", ""), ("SIGTERM", ""), ("SIGKILL", "-n1")])
def test_a_review_that_is_killed_within_the_gate_writes_nothing(counter, tmp_path, how, addopts):
    conftest = f"""
        import os, pathlib, signal, time

        def pytest_isplay_checks():
            def kill(world):
                if (pid := pathlib.Path("pid")).exists():
                    os.kill(int(pid.read_text()), signal.{how})
                    pid.unlink()
                    time.sleep(0.5)
            return {{"kill": kill}}
    """
    counter.write({"conftest.py": conftest, "pytest.ini": f"[pytest]\naddopts = {addopts}"})
    (change,) = counter.isplay("review", "--json", exits=1, process=True).json["changes"]
    command = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", sys.executable, "-m", "pytest_isplay", "review"]
    # Its pytest inherits stdin, so that pipe breaks once both have ended.
    scratch = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*command, "--accept", change["id"]], stdin=subprocess.PIPE, env=scratch) as review:
        (ended := select.poll()).register(review.stdin, select.POLLERR)
        assert ended.poll(120_000)
    assert review.returncode != 0
    assert not {"pid", EXPECTED} & counter.files().keys()
