import pytest

from tests.support.harness import line
from tests.support.proofs import BRANCHES, EVALUATOR, TOOL_FIXTURE, checks_of, order

pytestmark = [pytest.mark.slow, pytest.mark.stand_in]

pytest.importorskip("xdist")
GOLDEN = "fixtures/review.jsonl::golden"


def workers_in(*folders):
    return ["--dist=load", *(f"--tx=popen//chdir={folder}" for folder in folders)]


def test_the_bundle_is_the_same_however_and_wherever_it_runs(mixed, checkout, elsewhere, tmp_path):
    def run(name, *arguments):
        file = tmp_path / f"{name}.json"
        mixed.pytest("--isplay-verify", f"--isplay-bundle={file}", *arguments, exits=1, process=True)
        return file

    plain = run("plain").read_bytes()
    assert run("local", "-n2").read_bytes() == plain
    assert run("remote", *workers_in(checkout("one"), checkout("two/deeper"))).read_bytes() == plain
    first = run("first", "-k", "review or raises")
    with elsewhere():
        second = run("second", "-k", "not (review or raises)")
    assert mixed.isplay("export", "bundle", "--merge", first, second, exits=1).stdout.encode() == plain


def test_the_bundle_depends_on_neither_the_folders_name_nor_the_rootdir(refunds, checkout, tmp_path):
    refunds.write({"fixtures/review.branches.json": BRANCHES})
    bundles = []
    for arguments in ([], [checkout("renamed"), f"--rootdir={tmp_path}"]):
        refunds.pytest(f"--isplay-bundle={tmp_path / 'bundle.json'}", *arguments, exits=1)
        bundles.append((tmp_path / "bundle.json").read_bytes())
    assert bundles[0] == bundles[1]


def test_the_controller_needs_none_of_the_files(mixed, checkout, tmp_path, monkeypatch):
    evidence = ["--isplay-bundle=bundle.json", "--isplay-report=report.html", "--isplay-cov"]
    workers = workers_in(checkout("one"), checkout("two"))
    mixed.pytest(*evidence, exits=1, changes=...)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    mixed.pytest(*evidence, *workers, exits=1, process=True, says="never fired")
    for name in ("bundle.json", "report.html"):
        assert (tmp_path / "empty" / name).read_text(encoding="utf-8") == mixed.read(name)


def test_workers_with_different_rules_fail_the_run(refunds, checkout):
    one, two = checkout("one"), checkout("two")
    (two / "more.rules").write_text("relation extra(n: int)", encoding="utf-8")
    says = ["the workers don't have the same files", "whose rules differ"]
    refunds.pytest(
        "--isplay-bundle=b.json", *workers_in(one, two), exits=1, process=True, says=says, changes=["b.json"]
    )
    assert refunds.json("b.json")["status"] == "failed"


def test_a_crashed_worker_fails_its_check_and_leaves_the_rest_skipped(refunds):
    refunds.write({"conftest.py": "import os\ndef pytest_isplay_result():\n    os._exit(1)"})
    refunds.pytest("-n1", "--max-worker-restart=0", "--isplay-bundle=b.json", exits=1, process=True, changes=["b.json"])
    bundle = refunds.json("b.json")
    assert checks_of(bundle)[GOLDEN]["code"] == "crashed"
    assert (bundle["totals"]["passed"], bundle["skipped"]["not_reached"]) == (0, 4)


def test_with_nothing_selected_the_controller_lists_the_corpus(refunds):
    refunds.pytest("-n1", "-k", "nothing_at_all", "--isplay-bundle=b.json", exits=5, process=True, changes=["b.json"])
    assert checks_of(refunds.json("b.json"))[GOLDEN]["reason"] == "not_selected"


def test_odd_text_survives_the_way_to_the_controller(box):
    box.write({"isplay.toml": 'evaluator = "counter:Counter"', "counter.py": EVALUATOR})
    box.write({"helpers.py": r"def check(line, *_): raise OSError(line['kind'] + '\udcff')"})
    box.write({"fixtures/odd.jsonl": [line("\u2028 \x00 \U0001f600")]})
    evidence = ["--isplay-bundle=b.json", "--isplay-report=r.html"]
    box.pytest("-n1", *evidence, exits=1, process=True, changes=["b.json", "r.html"], failed=1)
    [problem] = checks_of(box.json("b.json"))["fixtures/odd.jsonl::golden"]["problems"]
    assert problem["details"][-1] == "OSError: \u2028 \x00 \U0001f600?"


def test_bless_writes_through_workers_that_share_the_disk(refunds):
    expected = refunds.read("fixtures/review.expected.json")
    refunds.write(
        {
            "isplay.toml": 'name = "refunds"',
            "fixtures/review.expected.json": None,
            "fixtures/review.branches.json": {"branches": BRANCHES["branches"][:1]},
            "fixtures/review.queries.json": {
                "checks": [{"name": "open", "query": "refundable", "params": {"customer": "ada"}, "caller": "support"}]
            },
            "tool-fixtures/pay.json": TOOL_FIXTURE,
        }
    )
    written = [f"fixtures/review{end}.json" for end in (".expected", ".queries", "@smaller.expected")]
    refunds.pytest("-n2", "--bless", process=True, says="bless: 3 files written", changes=written)
    assert refunds.read("fixtures/review.expected.json") == expected
    refunds.pytest(passed=3)


def test_a_named_sidecar_is_run_and_rewritten_by_workers(refunds):
    refunds.edit("fixtures/review.expected.json", '"ada"', '"bob"').write({"fixtures/other.jsonl": [order("o-1")]})
    refunds.pytest("-n2", "fixtures/review.queries.json", process=True, exits=1, passed=4, failed=1)
    named = "fixtures/review.expected.json"
    refunds.pytest("-n2", "--bless", named, process=True, passed=5, changes=[named])


def test_a_worker_with_a_copy_says_so_and_writes_nothing(refunds, checkout):
    refunds.write({"fixtures/review.expected.json": None})
    copy = checkout("copy")
    message = "nothing was written: this worker can't reach the controller's files"
    refunds.pytest("--bless", *workers_in(copy), process=True, exits=1, says=[message, "0 files written"])
    assert not list(copy.rglob("*.expected.json"))


def test_a_copy_at_the_controllers_own_path_is_told_apart(refunds):
    """As on another machine, the path is the same and the token isn't there."""
    hook = """
        import pathlib

        def pytest_sessionstart(session):
            if hasattr(session.config, "workerinput"):
                [token] = pathlib.Path().glob(".isplay-*")
                token.unlink()
    """
    refunds.write({"conftest.py": hook, "fixtures/review.expected.json": None})
    refunds.pytest("--bless", "-n1", process=True, exits=1, says="can't reach the controller's files")


def test_a_worker_that_reaches_the_files_by_another_path_blesses(refunds, tmp_path):
    try:
        (tmp_path / "mount").symlink_to(refunds.path, target_is_directory=True)
    except OSError:
        pytest.skip("links can't be made here")
    refunds.write({"fixtures/review.expected.json": None, ".gitignore": ""})
    refunds.pytest("--bless", *workers_in(tmp_path / "mount"), process=True, changes=...)
    assert (refunds.path / "fixtures/review.expected.json").exists()


def test_the_command_runs_each_workers_own_copy(refunds, checkout):
    copy = checkout("copy")
    refunds.write({"fixtures/review.expected.json": None}).isplay("test", *workers_in(copy), says="5 passed")
