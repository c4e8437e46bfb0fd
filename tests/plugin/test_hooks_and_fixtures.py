import pytest

from tests.support.fake_secrets import fake_token

TIMELINE, EXPECTED = "fixtures/review.jsonl", "fixtures/review.expected.json"


def with_check(box, body):
    conftest = f"""
        import pytest
        def mine(world):
            {body}
        def pytest_isplay_checks():
            return {{"mine": mine}}
    """
    return box.write({"conftest.py": conftest, EXPECTED: None})


def test_an_added_check_is_an_item_and_sees_the_replay(refunds):
    with_check(
        refunds, f"assert (world.name, len(world.observations), world.steps[6].accepted) == ({TIMELINE!r}, 8, False)"
    )
    refunds.pytest("--bless", changes=[EXPECTED], passed=5)
    refunds.pytest("--isplay-verify", "-v", "-k", "mine", says="::check[mine] PASSED", passed=1)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("assert not world.facts('refunded'), 'nothing may be paid'", "nothing may be paid"),
        ("pytest.fail('no')", "raised Failed"),
        ("return False", "returned False"),
        ("yield", "returned a `generator`"),
    ],
)
def test_an_added_check_gates_bless(refunds, body, says):
    with_check(refunds, body).pytest("--bless", exits=1, says=["refused: check_failed", says])


def test_an_added_check_that_skips_is_reported_as_skipped(refunds):
    with_check(refunds, "pytest.skip('no database')")
    refunds.pytest("--isplay-verify", "-rs", "-k", "mine", says="no database", skipped=1)
    refunds.pytest("--bless", says="skipped: mine: no database", changes=[EXPECTED])


def test_a_hook_sees_each_result(refunds):
    conftest = """
        def pytest_isplay_result(item, result):
            print("saw", result.path.name, result.check, result.status, result.code, "auto_limit" in result.message)
    """
    refunds.write({"conftest.py": conftest}).edit(EXPECTED, "5000", "1")
    says = ["saw review.jsonl golden failed mismatch True", "saw review.jsonl query[the rest afterwards] passed None"]
    refunds.pytest("-s", exits=1, says=says)


def test_isplay_replay_takes_a_file_or_a_list(refunds):
    tests = f"""
        def test_file(isplay_replay):
            assert isplay_replay({TIMELINE!r}).facts("auto_limit") == [{{"cents": 5000}}]
        def test_list(isplay_replay):
            assert isplay_replay([{{"kind": "policy.changed", "auto_limit_cents": 1}}], project="..").head == 1
        def test_bad(isplay_replay):
            isplay_replay([{{"kind": "x"}}, {{"kind": "policy.changed", "auto_limit_cents": "1"}}])
    """
    refunds.write({"tests/test_it.py": tests})
    refunds.pytest("tests", exits=1, says='<observations>:2: "1" (text) doesn\'t fit', passed=2, failed=1)


SNAPSHOT = "__snapshots__/test_it/test_it.json"
TEST = f"def test_it(isplay_replay, isplay_snapshot):\n    assert isplay_replay({TIMELINE!r}) == isplay_snapshot\n"


def test_a_syrupy_snapshot_is_an_expected_file(refunds):
    refunds.write({"test_it.py": TEST}).pytest("test_it.py", exits=1, says="does not exist")
    refunds.pytest("test_it.py", "--snapshot-update", changes=[SNAPSHOT])
    assert refunds.read(SNAPSHOT) == refunds.read(EXPECTED)
    refunds.write({SNAPSHOT: refunds.json(SNAPSHOT)}).pytest("test_it.py", passed=1)
    refunds.edit(TIMELINE, "5000", "6000").pytest("test_it.py", "-vv", exits=1, says="/cents: expected 5000, got 6000")


@pytest.mark.parametrize("stored", [False, True])
def test_snapshot_update_passes_the_gate(refunds, stored):
    refunds.write({"test_it.py": TEST, **({SNAPSHOT: refunds.read(EXPECTED)} if stored else {})})
    refunds.edit(TIMELINE, '"ada"', f'"{fake_token()}"')
    refunds.pytest(
        "test_it.py", "--snapshot-update", "-l", "-vv", exits=1, says="refused: secret_found", never_says=fake_token()
    )
    refunds.pytest("test_it.py", "-l", "-vv", exits=1, never_says=fake_token()[4:20])


def test_the_gate_sees_what_a_test_appended(refunds):
    test = """
        def test_it(isplay_replay, isplay_snapshot):
            world = isplay_replay("fixtures/review.jsonl")
            world.append({"kind": "llm.refund", "request": "r-5", "order": "o-1", "cents": 5000})
            assert world == isplay_snapshot
    """
    refunds.write({"test_it.py": test}).pytest(
        "test_it.py", "--snapshot-update", exits=1, says="refused: rejection_mismatch"
    )
    refunds.edit("test_it.py", "5000}", '5000, "rejected_by": "within_price"}')
    refunds.pytest("test_it.py", "--snapshot-update", changes=[SNAPSHOT])
    assert refunds.json(SNAPSHOT)["observations"] == 9
