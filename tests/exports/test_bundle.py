import pytest

from pytest_isplay.model.canonical import digest
from tests.support.proofs import IBAN, TOKEN, checks_of, order, validator

BUNDLE = "--isplay-bundle=bundle.json"
GOLDEN = "fixtures/review.jsonl::golden"


def bundle(box, *arguments, **expected):
    box.pytest(BUNDLE, *arguments, changes=["bundle.json"], **expected)
    content = box.json("bundle.json")
    box.write({"bundle.json": None})
    validator("bundle").validate(content)
    return content


def states(content):
    return {
        name: (check["status"], check.get("reason") or check.get("code")) for name, check in checks_of(content).items()
    }


@pytest.mark.slow
def test_a_verified_corpus_passes(refunds):
    refunds.write({"isplay.toml": "[generate]\nscenarios = 5"})
    run = refunds.isplay("export", "bundle", process=True, says="passed: 10 passed, 0 failed, 0 skipped")
    assert (run.json["status"], run.json["partial"]) == ("passed", False)
    [project] = run.json["projects"]
    assert project["package"] == refunds.isplay("export", "package").json["package"]
    assert project["fixtures"][0]["output_digest"] == digest(refunds.json("fixtures/review.expected.json"))
    assert (
        checks_of(run.json)["fixtures/review.jsonl::query[the model may not look]"]["evidence"]["denied"] == "forbidden"
    )
    assert {item["covered"] for item in project["coverage"]} == {True, False}


@pytest.mark.slow
def test_it_holds_each_kind_of_evidence_and_no_secret(mixed):
    run = mixed.isplay("export", "bundle", process=True, exits=1, never_says=[TOKEN, IBAN])
    validator("bundle").validate(run.json)
    checks = checks_of(run.json)
    assert (checks["fixtures/changed.jsonl::golden"]["code"], checks["fixtures/changed.jsonl::golden"]["line"]) == (
        "mismatch",
        3,
    )
    assert "github-token" in [one["rule"] for one in checks["fixtures/leaky.jsonl::redaction"]["evidence"]["findings"]]
    [backed] = checks["fixtures/review.jsonl::branch[smaller]"]["evidence"]["replays"]
    assert [fixture["file"] for fixture in backed["tool_fixtures"]] == ["tool-fixtures/pay.json"]
    [requirement] = checks["fixtures/review.jsonl::branch[paused]"]["evidence"]["replays"][0]["requirements"]
    assert run.json["artifacts"] == {requirement["argsArtifactId"]: {"request": "r-1", "order": "o-1", "cents": 2000}}
    traceback = "\n".join(checks["nested/fixtures/raises.jsonl::golden"]["problems"][0]["details"])
    assert 'File "helpers.py", line 3' in traceback
    assert "Path('counter.py'), <object object>" in traceback
    assert checks["nested/fixtures/fine.jsonl::shadow"]["reason"] == "not_applicable"


@pytest.mark.slow
def test_a_counterexample_is_in_it(refunds):
    refunds.write({"more.rules": "invariant small(o) never order(o, _, n), n < 1000."})
    run = refunds.isplay("export", "bundle", "-k", "generated", process=True, exits=1, changes=...)
    assert checks_of(run.json)["isplay.toml::generated"]["evidence"]["counterexample"]["invariant"] == "small"


def test_a_plain_run_leaves_the_checks_of_verify_skipped(refunds):
    refunds.write({"conftest.py": "def pytest_isplay_checks():\n    return {'mine': lambda world: None}"})
    content = bundle(refunds, says="wrote bundle.json (incomplete: 5 passed, 0 failed, 6 skipped; not verified)")
    assert (content["status"], content["partial"]) == ("incomplete", False)
    unrun = [name.partition("::")[2] for name, state in states(content).items() if state == ("skipped", "verify_only")]
    assert unrun == ["generated", "check[mine]", "determinism", "provenance", "redaction", "shadow"]


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        (["-k", "not golden"], 0, "not_selected"),
        (["--deselect", GOLDEN], 0, "not_selected"),
        (["fixtures/review.jsonl::query[the rest afterwards]"], 0, "not_selected"),
        (["test_other.py"], 1, "not_selected"),
        (["-k", "nothing_at_all"], 5, "not_selected"),
        (["--collect-only"], 0, "not_reached"),
        (["--setup-only"], 0, "not_reached"),
    ],
)
def test_what_did_not_run_is_skipped(arguments, status, reason, refunds):
    refunds.write({"test_other.py": "def test_other(): pass"})
    content = bundle(refunds, *arguments, exits=status, says="only part of the corpus ran")
    assert (content["status"], content["partial"], states(content)[GOLDEN]) == ("incomplete", True, ("skipped", reason))
    assert content["projects"][0]["fixtures"][0]["output_digest"] is None


@pytest.mark.parametrize(
    ("mark", "broken", "status", "state"),
    [
        ("skip(reason='later')", False, 0, ("skipped", "marked")),
        ("xfail", True, 0, ("skipped", "expected_failure")),
        ("xfail(run=False)", False, 0, ("skipped", "expected_failure")),
        ("xfail(strict=True)", False, 1, ("failed", None)),
    ],
)
def test_a_mark_never_makes_a_pass(mark, broken, status, state, refunds):
    hook = f"import pytest\ndef pytest_collection_modifyitems(items):\n    items[0].add_marker(pytest.mark.{mark})"
    refunds.write({"conftest.py": hook} | ({"fixtures/review.expected.json": None} if broken else {}))
    content = bundle(refunds, exits=status)
    assert states(content)[GOLDEN] == state
    assert content["status"] == "failed" or content["partial"]


def test_a_run_that_stops_at_a_failure_leaves_the_rest_skipped(refunds):
    content = bundle(refunds.write({"fixtures/a.jsonl": [order("o-1")]}), "-x", exits=1)
    assert states(content)["fixtures/a.jsonl::golden"] == ("failed", "expected_missing")
    assert (states(content)[GOLDEN], content["partial"]) == (("skipped", "not_reached"), True)


def test_an_interrupted_check_is_skipped(refunds):
    refunds.write({"conftest.py": "def pytest_isplay_result():\n    raise KeyboardInterrupt"})
    assert states(bundle(refunds, exits=2, process=True))[GOLDEN] == ("skipped", "not_reached")


def test_a_failed_teardown_fails_the_check(refunds):
    refunds.write({"conftest.py": "def pytest_runtest_teardown():\n    raise RuntimeError"})
    refunds.pytest(BUNDLE, GOLDEN, exits=1, changes=["bundle.json"])
    assert states(refunds.json("bundle.json"))[GOLDEN] == ("failed", None)


def test_a_pass_that_another_plugin_fails_has_failed(refunds):
    hook = """
        import pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_logreport(report):
            if report.when == "call":
                report.outcome, report.longrepr = "failed", "too slow"
            yield
    """
    assert states(bundle(refunds.write({"conftest.py": hook}), GOLDEN, exits=1))[GOLDEN] == ("failed", None)


def test_a_run_that_dies_leaves_no_earlier_bundle_behind(refunds):
    refunds.pytest(BUNDLE, changes=["bundle.json"])
    refunds.write({"conftest.py": "import os\ndef pytest_isplay_result():\n    os._exit(7)"})
    refunds.pytest(BUNDLE, exits=7, process=True, changes=["bundle.json"])
    assert not (refunds.path / "bundle.json").exists()


def test_a_project_that_does_not_load_fails_once(refunds):
    content = bundle(refunds.write({"more.rules": "rule nope(1)."}), exits=1)
    assert (states(content)[GOLDEN], states(content)["isplay.toml::load"]) == (
        ("skipped", "load_failed"),
        ("failed", "load_failed"),
    )
    assert (content["totals"]["failed"], content["projects"][0]["package"]["digest"]) == (1, None)


def test_broken_and_stray_files_are_in_it(refunds):
    refunds.write({"fixtures/old/gone.queries.json": {"checks": []}, "fixtures/cut.jsonl": '\n\n{"kind": '})
    content = bundle(refunds, exits=1)
    orphan = "isplay.toml::orphan[fixtures/old/gone.queries.json]"
    assert states(content)[orphan] == ("failed", "orphan")
    assert states(bundle(refunds, GOLDEN))[orphan] == ("skipped", "not_selected")
    assert checks_of(content)["fixtures/cut.jsonl::golden"]["line"] == 2
    assert content["projects"][0]["fixtures"][0]["timeline_digest"] is None


def test_a_misnamed_sidecar_is_in_it_though_it_is_not_selected(refunds):
    refunds.write({"fixtures/new/x.jsonl": refunds.read("fixtures/review.jsonl"), "fixtures/new/x.query.json": {}})
    orphan = "isplay.toml::orphan[fixtures/new/x.query.json]"
    assert states(bundle(refunds, GOLDEN))[orphan] == ("skipped", "not_selected")


def test_no_corpus_is_no_pass(box):
    content = bundle(box.write({"test_other.py": "def test_other(): pass"}), exits=1)
    assert (content["status"], content["projects"]) == ("incomplete", [])


def test_bless_says_what_it_wrote(refunds):
    refunds.write({"fixtures/review.expected.json": None}).pytest("--bless", BUNDLE, changes=...)
    assert checks_of(refunds.json("bundle.json"))[GOLDEN]["written"] == ["fixtures/review.expected.json"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--isplay-bundle=fixtures/review.expected.json"], 4, "a project's own file"),
        (["--isplay-report=fixtures"], 4, "isn't a regular file"),
        (["--isplay-bundle=out", "--isplay-report=./out"], 4, "name the same file"),
        (["--isplay-bundle=isplay.toml/b.json"], 1, "can't be written"),
    ],
)
def test_a_file_that_cannot_be_written_fails_the_run(options, status, message, refunds):
    refunds.pytest(*options, exits=status, says=message)


def test_text_that_only_looks_secret_once_encoded_is_written(refunds):
    refunds.write(
        {"fixtures/prompt.jsonl": [order("Enter your password: ", "Authorization: ", rejected_by="password=")]}
    )
    refunds.pytest("--isplay-bundle=bundle.txt", "--isplay-report=r.html", exits=1, changes=["bundle.txt", "r.html"])
    assert "Enter your password: " in refunds.read("r.html")
