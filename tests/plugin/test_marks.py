import pytest

TIMELINE, EXPECTED = "fixtures/review.jsonl", "fixtures/review.expected.json"


def marked(box, text):
    settings = "[pytest]\nmarkers = slow\nxfail_strict = true\naddopts = --strict-markers"
    return box.write({"pytest.ini": settings, TIMELINE: f"#@mark {text}\n{box.read(TIMELINE)}".encode()})


def test_a_mark_selects_all_of_a_timelines_items(refunds):
    marked(refunds, "slow").pytest("-m", "slow", passed=5)
    refunds.pytest("-m", "not slow", exits=5)


def test_a_skipped_timeline_gives_its_reason(refunds):
    marked(refunds, "skip waits for the new API").pytest("-rs", says="waits for the new API", skipped=5)


@pytest.mark.parametrize("name", [EXPECTED, "fixtures/review.queries.json"])
def test_a_strict_xfail_needs_one_failing_check_and_lets_the_others_pass(refunds, name):
    marked(refunds, "xfail rounding bug").pytest(exits=1, says="[XPASS(strict)] rounding bug", failed=1, passed=4)
    refunds.edit(name, *(("5000", "1") if name == EXPECTED else ('"forbidden"', '"unknown_query"')))
    refunds.pytest("--isplay-verify", TIMELINE, "-rx", says="rounding bug", xfailed=1, passed=8)
    refunds.pytest("--bless", TIMELINE, xfailed=1, passed=4)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("slwo", "pytest knows no mark `slwo`"),
        ("slow(open('x'))", "can't be read"),
        ("xfail('1 / 0')", "can't be read"),
        ("skipif 1 / 0", "can't mark a timeline"),
    ],
)
def test_a_bad_mark_names_its_line_and_runs_nothing(refunds, text, says):
    marked(refunds, text).pytest(exits=1, says=[f"{TIMELINE}:1: ", says], failed=1)
