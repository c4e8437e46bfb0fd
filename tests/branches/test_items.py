"""Branches as test items: their expected files, and the gate in front of those."""

import pytest

from tests.support.harness import line

SMALLER = "fixtures/review.jsonl::smaller-refund"
BRANCHES = """
{"branches": [
  {"name": "no-manager", "from": 4,
   "interventions": [{"id": "nobody-approves", "kind": "review.approved", "drop": true}, {"head": 7, "drop": true}],
   "expect": {"comparability": "diverged_but_comparable", "first_divergence_step": 4, "tool_sequence_distance": 1}},
  {"name": "smaller-refund", "policy": "pause-for-fixture",
   "interventions": [{"id": "ask-less", "head": 4, "patch": [{"op": "replace", "path": "/cents", "value": 3000}]},
                     {"head": 7, "drop": true}],
   "expect": {"first_divergence_step": 3, "tool_argument_changed": 1, "fixture_dependency_count": 1}}
]}
"""
EXPECTED = "fixtures/t@b.expected.json"
BLESS = ("--bless", "fixtures/t.jsonl", "-k", "branch")
DROP_NOTE = {"kind": "note", "drop": True}
COUNTER = """
class Counter:
    total = 0
    def append(self, observation):
        self.total += observation["payload"]["n"]
        return {SENT}
    def snapshot(self):
        return {"total": self.total}
"""


def test_from_a_pause_to_a_blessed_branch(refunds):
    refunds.write({"fixtures/review.branches.json": BRANCHES, "output.json": {"payment": "p-1"}})
    command = f"isplay fixtures add {SMALLER} --tool pay_refund --file output.json"
    says = [
        "refused: branch_incomplete",
        "pay_refund (external_mutation)",
        'sample output: {"payment": "p-77"}',
        command,
    ]
    refunds.pytest(
        "--bless", exits=1, says=says, changes=["fixtures/review@no-manager.expected.json"], passed=6, failed=1
    )
    refunds.isplay(*command.split()[1:], changes=...)
    refunds.isplay("replay", "resume", SMALLER, says=f"isplay analyze {SMALLER}")
    refunds.pytest(exits=1, says="this expected file is missing", passed=6, failed=1)
    refunds.pytest("--bless", changes=["fixtures/review@smaller-refund.expected.json"], passed=7)
    refunds.pytest(passed=7)
    frozen = refunds.json("fixtures/review@smaller-refund.expected.json")
    assert frozen["facts"]["refunded"] == [{"order": "o-1", "request": "r-1", "cents": 3000}]
    assert list(frozen["metrics"].values()) == [3, 0, 1, 1]
    assert [used["provenance"] for used in frozen["tool_fixtures"]] == ["analyst_fixture"]

    refunds.edit(
        "fixtures/review.branches.json",
        '{"head": 7, "drop": true}],\n   "expect": {"first',
        '{"head": 8, "drop": true}],\n   "expect": {"first',
    )
    refunds.isplay("replay", "resume", SMALLER, exits=1, says=["is paused", '"cents": 4000'])


def test_a_changed_outcome_fails_with_its_rows(shop):
    shop.branch(DROP_NOTE).box.pytest(*BLESS, changes=[EXPECTED])
    shop.branch({"head": 3, "drop": True}).box.pytest(
        "-k", "branch", exits=1, says=['missing    {"id": "a"}', "/metrics/"]
    )
    shop.box.pytest("--bless", "-k", "branch", exits=1, says="unless you add --all", never_says="refused:")


def test_each_variant_is_frozen(shop):
    shop.branch(shop.other_item).fixture("a", variant="none").fixture("b", variant="error", status="error")
    shop.box.pytest(*BLESS, changes=[EXPECTED])
    frozen = shop.box.json(EXPECTED)["variants"]
    assert {name: own["effects"][0]["status"] for name, own in frozen.items()} == {
        "error": "failed",
        "none": "succeeded",
    }
    shop.fixture("a", variant="none", output={"units": -1}).box.pytest("-k", "branch", exits=1, says="/variants/none/")


def test_a_missed_expectation_is_refused(shop):
    says = ["refused: branch_incomplete", "first_divergence_step: expected 1, got 5"]
    shop.branch(DROP_NOTE, expect={"first_divergence_step": 1}).box.pytest(*BLESS, exits=1, says=says)


def test_a_guard_is_part_of_the_result_and_an_invariant_fails(shop):
    shop.branch({"head": 2, "patch": [{"op": "replace", "path": "/output/units", "value": -1}]})
    shop.box.pytest(*BLESS, changes=[EXPECTED])
    assert [violation["name"] for violation in shop.box.json(EXPECTED)["violations"]] == ["no_debts"]
    shop.branch({"head": 4, "insert": [line("recall", id="a", rejected_by="never_recalled")]})
    shop.box.pytest(*BLESS, exits=1, says=["fixtures/t.jsonl:4: this breaks the invariant `never_recalled`"])


@pytest.mark.parametrize("sidecar", [None, {"branches": [{"name": "c"}]}])
def test_the_expected_file_of_a_vanished_branch_is_an_orphan(shop, sidecar):
    shop.branch().box.write({EXPECTED: {"format": 1}, "fixtures/t.branches.json": sidecar})
    shop.box.pytest("fixtures/t.jsonl::branch[b]", exits=1, says="no branch is named `b`", failed=1)


def test_a_branch_may_not_take_a_timelines_expected_file(shop):
    shop.branch().box.write({"fixtures/t@b.jsonl": [line("note")]})
    shop.box.pytest(*BLESS, exits=1, says="would share one expected file")


def test_a_malformed_sidecar_or_tool_fixture_fails_with_its_line(shop):
    shop.branch(polcy="blocked").box.pytest(
        "-k", "branch", exits=1, says=["t.branches.json:6", "Did you mean `policy`?"]
    )
    shop.branch().fixture(provenance="guess").box.pytest(*BLESS, exits=1, says="tool-fixtures/f.json:10: invalid value")


@pytest.mark.parametrize("place", ["tool fixture", "patch"])
def test_a_secret_is_refused_and_not_shown(shop, place):
    secret = "hunter" + "2-Zq81xw"
    if place == "patch":
        shop.branch({"head": 4, "patch": [{"op": "add", "path": "/password", "value": secret}]})
    else:
        shop.branch(shop.other_item).fixture(output={"units": 0, "password": secret})
    shop.box.pytest(*BLESS, exits=1, says="refused: secret_found", never_says=secret)
    for command in (["analyze"], ["replay", "events"], ["replay", "diff"], ["replay", "get", "--json"]):
        shop.box.isplay(*command, shop.id, never_says=secret, changes=...)
    assert not any(secret.encode() in content for name, content in shop.box.files().items() if ".isplay" in name)


def test_a_hook_gates_a_branch(shop):
    conftest = """
        def pytest_isplay_checks():
            def picky(world):
                raise AssertionError("not today")
            return {"picky": picky}
    """
    shop.branch(DROP_NOTE).box.write({"conftest.py": conftest})
    shop.box.pytest(*BLESS, exits=1, says=["refused: check_failed", "not today"])


def test_swapped_rules_are_what_is_frozen(shop):
    strict = shop.box.read("shop.rules").replace("n > 0", "n > 5")
    shop.branch({"id": "stricter", "rules": ["drafts/strict.rules"]}).box.write({"drafts/strict.rules": strict})
    shop.box.pytest(*BLESS, changes=[EXPECTED])
    assert "shipped" not in shop.box.json(EXPECTED)["facts"]
    assert [diff["interventions"] for diff in shop.record()["diffs"] if diff["kind"] == "causal"] == [["stricter"]] * 2
    shop.branch({"rules": ["drafts/none.rules"]}).get(exits=1, says="t.branches.json:7: `drafts/none.rules` matches no")


def own_evaluator(shop, sent):
    files = {"shop.rules": None, "isplay.toml": 'evaluator = "app:Counter"', "app.py": COUNTER.replace("{SENT}", sent)}
    shop.box.write(files)
    patch = {"head": 2, "patch": [{"op": "replace", "path": "/n", "value": 7}]}
    return shop.branch(patch, timeline=[line("add", n=1), line("add", n=2)], trials=2)


def test_a_branch_of_a_users_evaluator(shop):
    own_evaluator(shop, "self.total").box.pytest(*BLESS, changes=[EXPECTED])
    assert shop.box.json(EXPECTED)["state"] == {"total": 8}
    record = shop.record()
    assert {"kind": "state", "change": "changed", "section": "/state/total", "base": 3, "branch": 8} in record["diffs"]
    assert record["analysis"]["labels"] == ["confirmed_by_replay"]
    assert "causal" in record["diffs_skipped"]


def test_trials_that_disagree_support_nothing_and_are_not_frozen(shop):
    analysis = own_evaluator(shop, '__import__("uuid").uuid4()').record()["analysis"]
    assert analysis["labels"] == ["model_nondeterministic", "unsupported"]
    assert {effect["status"] for effect in analysis["effects"]} == {"inconclusive"}
    shop.box.pytest(*BLESS, exits=1, says="refused: nondeterministic")


@pytest.mark.parametrize("name", ["x.json", "x.JSON"])
def test_every_tool_fixture_that_is_loaded_is_searched_for_secrets(shop, name):
    secret = "hunter" + "2-Zq81xw"
    content = {"projectId": "shop", "toolName": "other", "matcher": {}, "output": {"password": secret}}
    shop.branch().box.write({f"tool-fixtures/{name}": content})
    shop.box.pytest("--isplay-verify", "-k", "redaction", exits=1, says=f"tool-fixtures/{name}", failed=1)
    shop.box.pytest("--bless", exits=1, says="refused: secret_found", never_says=secret)


@pytest.mark.parametrize(("key", "path"), [("a/b", "/a~1b"), ("a~b", "/a~0b")])
def test_a_patch_at_an_escaped_pointer_is_masked(shop, key, path):
    shop.box.write({"isplay.toml": f'name = "shop"\n[redact]\nfields = ["payload.{key}"]'})
    shop.branch({"head": 4, "patch": [{"op": "add", "path": path, "value": "abc"}]})
    shop.box.isplay("analyze", shop.id, says="[REDACTED]", never_says="abc", changes=...)
