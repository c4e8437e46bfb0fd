import xml.etree.ElementTree as ET

import pytest

from tests.support.harness import line

TIMELINE, EXPECTED = "fixtures/review.jsonl", "fixtures/review.expected.json"
BOTH_WAYS = pytest.mark.parametrize(
    "workers", [[], pytest.param(["-n", "2"], marks=pytest.mark.slow)], ids=["plain", "xdist"]
)


def test_items_are_named_after_their_checks(refunds):
    says = [f"{TIMELINE}::golden", f"{TIMELINE}::query[the rest afterwards]", "5 tests collected"]
    refunds.pytest("--collect-only", "-q", says=says)
    checks = [f"{TIMELINE}::{name}" for name in ("shadow", "determinism", "redaction", "provenance")]
    refunds.pytest("--collect-only", "-q", "--isplay-verify", says=checks)


@pytest.mark.parametrize(
    ("args", "count"),
    [
        ([], 5),
        (["-k", "golden"], 1),
        (["-m", "isplay"], 5),
        (["fixtures"], 5),
        ([f"{TIMELINE}::golden"], 1),
        ([f"{TIMELINE}::query[the rest afterwards]"], 1),
        ([EXPECTED], 5),
        (["fixtures/review.queries.json", TIMELINE], 5),
        (["-W", "error", "--strict-markers", "-p", "no:cacheprovider"], 5),
    ],
)
def test_selection_works_as_for_any_test(refunds, args, count):
    refunds.pytest(*args, passed=count)


def test_naming_some_timelines_leaves_their_siblings_alone(refunds):
    refunds.write({"fixtures/other.jsonl": "broken", "fixtures/copy.jsonl": refunds.read(TIMELINE)})
    refunds.write({"fixtures/copy.expected.json": refunds.read(EXPECTED), "fixtures/test_it.py": "def test_it(): pass"})
    refunds.pytest(TIMELINE, "fixtures/copy.jsonl", "fixtures/test_it.py", passed=7)
    if pytest.version_tuple >= (9,):  # Before that, pytest itself drops a folder named after a file in it.
        refunds.pytest(TIMELINE, "fixtures", exits=1, passed=7, failed=1)
    refunds.pytest("--ignore", "fixtures/other.jsonl", passed=7)
    refunds.write({"fixtures/__init__.py": ""}).pytest(exits=1, passed=7, failed=1)


def test_last_failed_stop_early_and_junit(refunds):
    refunds.edit(EXPECTED, "5000", "6000")
    refunds.pytest("--junitxml=out.xml", exits=1, passed=4, failed=1, changes=["out.xml"])
    assert "auto_limit" in ET.parse(refunds.path / "out.xml").find(".//testcase[@name='golden']/failure").text
    refunds.pytest("--lf", exits=1, failed=1)
    refunds.pytest("-x", exits=1, failed=1)


def test_a_mismatch_shows_rows_and_then_the_actual_output(refunds):
    refunds.edit(TIMELINE, '"ada"', '"bo"').edit(TIMELINE, '"r-3", "order": "o-9"', '"r-4", "order": "o-9"')
    says = [
        'changed    {"id": "o-1", "customer": "ada", "cents": 12000}',
        '/customer: expected "ada", got "bo"',
        'missing    {"request": "r-3"}',
        'unexpected {"request": "r-4"}',
        f"pytest --bless {TIMELINE}",
        'actual output:\n{\n  "format": 1,',
    ]
    refunds.pytest("-k", "golden", exits=1, says=says, failed=1)


def test_layout_and_the_order_of_rows_do_not_matter_but_true_is_not_one(refunds):
    expected = refunds.json(EXPECTED)
    expected["retracted"].reverse()
    expected["facts"]["auto_limit"] = [{"cents": 5000.0}]
    refunds.write({EXPECTED: expected}).pytest(passed=5)
    refunds.edit(TIMELINE, '"cents": 100}', '"cents": 1}').edit(EXPECTED, '"cents": 100\n', '"cents": true\n')
    refunds.pytest(exits=1, says="/cents: expected true, got 1")


def test_long_output_goes_to_a_file(refunds):
    refunds.write({"fixtures/long.jsonl": [line("shop.order", id=f"o-{n}", customer="c", cents=n) for n in range(200)]})
    run = refunds.pytest("fixtures/long.jsonl", exits=1, says="actual output (2", never_says="o-150")
    path = run.out.partition(" lines): ")[2].splitlines()[0]
    assert len(refunds.json(path)["facts"]["order"]) == 200


def test_a_missing_expected_file_prints_a_command_that_works_from_here(box):
    box.copy("tests/refunds", "my app").write({f"my app/{EXPECTED}": None})
    box.pytest(exits=1, says=["is missing", "pytest --bless 'my app/fixtures/review.jsonl'"], passed=4, failed=1)


@pytest.mark.parametrize(
    "name", ["gone.expected.json", "gone.queries.json", "gone.branches.json", "gone@b.expected.json"]
)
def test_an_orphaned_sidecar_fails(refunds, name):
    refunds.write({f"fixtures/{name}": "{}"}).pytest(exits=1, says=f"{name}::orphan", passed=5, failed=1)


def test_a_project_with_no_fixtures_or_nothing_to_run_them_fails(box):
    box.write({"isplay.toml": ""}).pytest(exits=1, says="has no fixtures", failed=1)
    box.write({"fixtures/a.jsonl": [line("x")]}).pytest(
        "--bless", exits=1, says="no rules, evaluator or agent", failed=1
    )


@BOTH_WAYS
def test_a_package_that_does_not_load_is_reported_once_and_others_go_on(box, workers):
    box.copy("tests/refunds", "good").copy("tests/refunds", "bad")
    box.write({"bad/fixtures/more.jsonl": [line("x")]}).edit(
        "bad/refunds.rules", ":- decision.accepted.receipt", ":- decision.acepted.receipt"
    )
    says = ["bad/refunds.rules:23:30: the relation `decision.acepted.receipt` isn't declared", "   ^\n", "Did you mean"]
    box.pytest(*workers, process=bool(workers), exits=1, says=says, passed=5, failed=1, skipped=5)
    box.pytest("-k", "afterwards", exits=1, passed=1, failed=1)


def test_a_wrong_type_names_the_line_the_rule_and_the_value(refunds):
    refunds.edit(TIMELINE, '"ada", "cents": 12000', '"ada", "cents": "12000"')
    says = [
        f'{TIMELINE}:2: "12000" (text) doesn\'t fit `cents: int` of `order`',
        "in refunds.rules:8:1: rule assert order",
    ]
    refunds.pytest("-k", "golden", exits=1, says=says)


def test_a_failure_lists_unread_kinds_and_absent_fields(refunds):
    refunds.edit(TIMELINE, "vision.receipt", "vision.reciept").edit(TIMELINE, '"customer"', '"custmer"')
    says = ["no rule reads the kind `vision.reciept`. Did you mean `vision.receipt`?", "had the field `customer`"]
    refunds.pytest("-k", "golden", exits=1, says=says)


def test_a_file_belongs_to_the_nearest_project(refunds):
    refunds.isplay("init", "fixtures/inner", changes=...)
    refunds.pytest(passed=6)


def test_naming_a_stray_timeline_says_why_it_is_not_collected(box):
    box.copy("tests/refunds", "app").write({"app/data/x.jsonl": "{}", "y.jsonl": "{}"}).pytest(passed=5)
    box.pytest("app/data/x.jsonl", exits=4, says="outside its project's fixture folders (fixtures)")
    box.pytest("y.jsonl", exits=4, says="in no isplay project")


def test_control_characters_in_a_payload_do_not_reach_the_terminal(refunds):
    refunds.write(
        {"fixtures/x.jsonl": [line("\x1b[2Jkind"), line("shop.order", id="\x9b1m\u202e", customer="c", cents=1)]}
    )
    refunds.pytest("fixtures/x.jsonl", exits=1, says="\\u001b[2Jkind", never_says=["\x1b[2J", "\x9b", "\u202e"])


def test_a_fixture_folder_that_does_not_exist_fails(refunds):
    refunds.write({"isplay.toml": "fixtures = ['fixtures', 'incidnets']"})
    refunds.pytest(exits=1, says="the fixture folder incidnets/ doesn't exist", passed=5, failed=1)


def test_a_run_says_when_testpaths_leaves_the_fixtures_out(refunds):
    refunds.write({"pytest.ini": "[pytest]\ntestpaths = tests", "tests/test_it.py": "def test_it(): pass"})
    refunds.pytest("-q", says="the fixtures in fixtures/ didn't run", passed=1)
    refunds.pytest("--bless", passed=6)
    refunds.edit("pytest.ini", "= tests", "= tests fixtures").pytest(never_says="didn't run", passed=6)


def test_with_only_an_agent_an_expected_file_is_not_passed_over(refunds):
    refunds.write({"refunds.rules": None, "isplay.toml": "agent = 'app:handle'", "app.py": "def handle(run): pass"})
    refunds.pytest("-k", "golden", exits=1, says=[f"{EXPECTED}: the project has no rules", "review.queries.json: "])


def test_norecursedirs_hides_no_fixture_but_ignore_does(refunds):
    refunds.write({"fixtures/build/x.jsonl": [line("x")]}).pytest(exits=1, passed=5, failed=1)
    refunds.pytest("--ignore", "fixtures/build", passed=5)


@pytest.mark.parametrize("name", ["review.query.json", "review.queries.yaml", "review.branch.json"])
def test_a_misnamed_sidecar_fails(refunds, name):
    refunds.write({f"fixtures/{name}": "{}", "fixtures/unrelated.query.json": "{}"})
    refunds.pytest(exits=1, says="named almost like a sidecar", passed=5, failed=1)


def test_notes_point_at_braces_for_a_relation_and_at_a_result_that_settles_nothing(refunds):
    refunds.edit(
        "refunds.rules", "proof_of_purchase(o), order", "proof_of_purchase(o), not refunded{}, not vip(o), order"
    )
    refunds.write({"more.rules": "relation vip(order: text)"})
    refunds.edit(TIMELINE, '"cents": 9000}, "status"', '"cents": 9000, "note": ""}, "status"')
    says = [
        "no rule writes `vip`",
        "For the relation, write `refunded(...)`",
        f"{TIMELINE}:6: this result settles nothing",
    ]
    refunds.pytest("-k", "golden", exits=1, says=says)
