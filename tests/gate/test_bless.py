import errno
import os
import signal
import subprocess
import sys

import pytest

from tests.support.harness import line

TIMELINE, EXPECTED = "fixtures/review.jsonl", "fixtures/review.expected.json"


def test_blessing_anew_writes_the_model_byte_for_byte(refunds):
    model = refunds.files()[EXPECTED]
    refunds.write({EXPECTED: None}).pytest("--bless", says=f"created {EXPECTED}", changes=[EXPECTED], passed=5)
    assert refunds.files()[EXPECTED] == model


@pytest.mark.parametrize("selection", [[], ["fixtures"], ["-k", "review or new"]])
def test_unnamed_timelines_get_only_their_missing_files(refunds, selection):
    refunds.write({"fixtures/new.jsonl": [line("x")]}).edit(EXPECTED, "5000", "1")
    says = [f"differs {EXPECTED}", "--all", "no rule reads the kind `x`"]
    refunds.pytest(
        "--bless", *selection, exits=1, says=says, never_says="refused", changes=["fixtures/new.expected.json"]
    )


@pytest.mark.parametrize("selection", [[TIMELINE], [f"{TIMELINE}::golden"], [EXPECTED], ["--all"]])
def test_a_named_timeline_is_rewritten_and_the_change_printed(refunds, selection):
    refunds.edit(EXPECTED, "5000", "1")
    refunds.pytest("--bless", *selection, says=[f"updated {EXPECTED}", "/cents: 1 -> 5000"], changes=[EXPECTED])


def test_an_equal_file_is_untouched_and_an_orphan_is_never_deleted(refunds):
    refunds.write({EXPECTED: refunds.json(EXPECTED), "fixtures/gone.expected.json": "{}"})
    refunds.pytest("--bless", "--all", exits=1, says="0 files written", passed=5, failed=1)


def test_an_unreadable_file_is_replaced_only_by_name_and_a_newer_one_never(refunds):
    refunds.write({EXPECTED: "<<<<<<< HEAD\n"}).pytest("--bless", exits=1, says="merge conflict")
    refunds.pytest("--bless", TIMELINE, changes=[EXPECTED])
    refunds.edit(EXPECTED, '"format": 1', '"format": 2').pytest("--bless", TIMELINE, exits=1, says="upgrade")


@pytest.mark.parametrize(("mark", "blessed"), [("skip", False), ("xfail", False), ("xfail(False, reason='')", True)])
def test_a_skipped_or_xfail_item_is_never_blessed(refunds, mark, blessed):
    conftest = f"import pytest\ndef pytest_collection_modifyitems(items): items[0].add_marker(pytest.mark.{mark})"
    refunds.write({"conftest.py": conftest, EXPECTED: None}).pytest("--bless", "--all", changes=[EXPECTED] * blessed)


@pytest.mark.parametrize(
    ("name", "old", "new", "code", "evidence"),
    [
        ("refunds.rules", "n <= most", "n <= mots", "load_failed", "refunds.rules:41:"),
        (
            "refunds.rules",
            ":- decision.approved.refund(r, o, n).\n\n",
            ":- proposal.refund(r, o, n).\n\n",
            "load_failed",
            "authority",
        ),
        (TIMELINE, '"cents": 100}}', '"cents": 100', "replay_failed", f"{TIMELINE}:8:"),
        (TIMELINE, "5000", '"5000"', "replay_failed", f"{TIMELINE}:1:"),
        (TIMELINE, '"cents": 100', '"cents": 1, "cents": 100', "replay_failed", "`cents` appears twice"),
        (TIMELINE, ', "rejected_by": "within_price"', "", "rejection_mismatch", '"rejected_by": "within_price"'),
        (TIMELINE, '"cents": 4000', '"cents": 40', "rejection_mismatch", "needs `total > paid`, but total = 9040"),
        (TIMELINE, '"within_price"', '["within_price", "malformed"]', "rejection_mismatch", "declares `malformed` and"),
        (TIMELINE, '"within_price"', '"within_prize"', "rejection_mismatch", "Did you mean `within_price`?"),
        ("refunds.rules", "guard within", "invariant within", "rejection_mismatch", "make it a guard"),
        (TIMELINE, '"cents": 100}', '"cents": "all"}', "rejection_mismatch", '"all" (text) doesn\'t fit'),
    ],
)
def test_a_refusal_leaves_the_files_as_they_were(refunds, name, old, new, code, evidence):
    refunds.edit(EXPECTED, "5000", "1").edit(name, old, new)
    refunds.pytest("--bless", TIMELINE, exits=1, says=[f"refused: {code}", evidence])


def test_a_rejection_names_every_line_that_it_rests_on(refunds):
    refunds.edit(TIMELINE, ', "rejected_by": "within_price"', "")
    refunds.pytest(
        "-k", "golden", exits=1, says=[f"{TIMELINE}:7: this observation was rejected", f"rests on {TIMELINE}:1-7"]
    )


def test_other_fixtures_go_on_after_a_refusal(refunds):
    refunds.write({"fixtures/a.jsonl": "{", EXPECTED: None})
    refunds.pytest("--bless", exits=1, says="1 file written, 1 refused", changes=[EXPECTED], passed=5, failed=1)


@pytest.mark.parametrize(("function", "number"), [("fsync", errno.ENOSPC), ("replace", errno.EROFS)])
def test_a_full_or_read_only_disk_leaves_the_old_file_and_nothing_else(refunds, monkeypatch, function, number):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    refunds.edit(EXPECTED, "5000", "1")
    with monkeypatch.context() as patch:
        patch.setattr(os, function, refuse)
        refunds.pytest(
            "--bless", TIMELINE, "-p", "no:cacheprovider", exits=1, says=["can't be written", os.strerror(number)]
        )
    refunds.pytest("--bless", TIMELINE, changes=[EXPECTED])


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.slow
def test_a_killed_bless_leaves_the_old_file_and_the_next_run_is_clean(refunds):
    refunds.edit(EXPECTED, "5000", "1").write(
        {"conftest.py": "import os\nos.fsync = lambda _: os.kill(os.getpid(), 9)"}
    )
    before = refunds.files()
    refunds.pytest("--bless", TIMELINE, process=True, exits=-signal.SIGKILL, changes=...)
    assert refunds.files()[EXPECTED] == before[EXPECTED]
    refunds.write({"conftest.py": ""}).pytest("--bless", TIMELINE, changes=..., passed=5)
    assert refunds.files().keys() == before.keys()


@pytest.mark.stand_in
@pytest.mark.slow
def test_racing_blesses_leave_whole_files(refunds):
    model = refunds.read(EXPECTED)
    refunds.write({f"fixtures/copy{n}.jsonl": refunds.read(TIMELINE) for n in range(15)})
    command = [sys.executable, "-m", "pytest", "--bless", "--all", "-p", "no:cacheprovider"]
    racers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [racer.wait() for racer in racers] == [0, 0]
    written = [
        content.decode() for name, content in refunds.files().items() if name.endswith((".expected.json", ".tmp"))
    ]
    assert written == [model] * 16


def test_a_link_cannot_lead_a_write_out_of_the_project(box):
    box.copy("tests/refunds", "app").write({f"app/{EXPECTED}": None, "outside.json": '{"format": 1}'})
    (box.path / "app" / EXPECTED).symlink_to(box.path / "outside.json")
    box.pytest("--bless", "--all", exits=1, says="lies outside")


def test_a_glob_in_testpaths_names_no_timeline(refunds):
    refunds.write({"pytest.ini": "[pytest]\ntestpaths = fixtures/*.jsonl"}).edit(EXPECTED, "5000", "1")
    refunds.pytest("--bless", exits=1, says="add --all", passed=4, failed=1)


def test_verify_fails_on_a_duplicate_key_as_bless_does(refunds):
    refunds.edit(TIMELINE, '"cents": 100', '"cents": 1, "cents": 100').pytest(passed=5)
    refunds.pytest("--isplay-verify", "-k", "golden", exits=1, says="`cents` appears twice", failed=1)


def test_only_what_may_be_written_pays_for_the_gate(refunds):
    refusing = "def pytest_isplay_checks(): return {'no': lambda world: False}"
    refunds.write({"conftest.py": refusing}).pytest("--bless", says="skipped: the gate, where", passed=5)
    refunds.pytest("--bless", TIMELINE, exits=1, says="refused: check_failed")
    refunds.write({EXPECTED: None}).pytest("--bless", exits=1, says="refused: check_failed")


def test_a_sidecar_to_fill_in_passes_the_gate_though_the_expected_file_is_equal(refunds):
    sidecar = refunds.json("fixtures/review.queries.json")
    del next(check for check in sidecar["checks"] if "rows" in check and "support" not in check)["rows"]
    refusing = "def pytest_isplay_checks(): return {'no': lambda world: False}"
    refunds.write({"conftest.py": refusing, "fixtures/review.queries.json": sidecar})
    refunds.pytest("--bless", exits=1, says="refused: check_failed")
