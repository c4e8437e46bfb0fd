"""What reports claim, each from a real replay."""

import pytest

from pytest_isplay.branches.validity import FACTORS
from tests.support.harness import REPOSITORY, line

CHAT = [line("user.message", text="hi"), line("assistant.message", text="hello"), line("assistant.message", text="bye")]
SUBSTITUTE = {"head": 2, "substitute": True}


def reword(head):
    return {"head": head, "patch": [{"op": "replace", "path": "/text", "value": "other"}]}


def verdict(record):
    analysis = record["analysis"]
    effects = [f"{effect['type']} {effect['status']}" for effect in analysis["effects"]]
    return record["comparability"], effects, analysis["labels"], analysis["score"]


def test_no_change_is_not_supported(shop):
    record = shop.branch().record()
    assert verdict(record) == ("exact", ["no_effect not_supported"], ["unsupported"], 1)
    assert record["analysis"]["conclusion"].startswith("Not supported under the policy pause-for-fixture.")
    assert record["diffs"] == []
    assert verdict(shop.branch(reword(4)).record()) == ("aligned", ["no_effect not_supported"], ["unsupported"], 1)


def test_a_changed_outcome_is_confirmed_and_traced_to_its_cause(shop):
    sold_out = {"id": "sold-out", "head": 2, "patch": [{"op": "replace", "path": "/output/units", "value": 0}]}
    record = shop.branch(sold_out, reword(4)).record()
    effects = ["output_changed supported", "early_divergence supported"]
    assert verdict(record) == (
        "diverged_but_comparable",
        effects,
        ["confirmed_by_replay", "diverged_but_comparable"],
        0.8,
    )
    assert {diff["kind"] for diff in record["diffs"]} == {"trace", "tool", "state", "output", "metric", "causal"}
    causes = {diff["fact"]: diff["interventions"] for diff in record["diffs"] if diff["kind"] == "causal"}
    assert causes == dict.fromkeys(['intent.ship("a")', 'shipped("a")', 'stock("a", 2)', 'stock("a", 0)'], ["sold-out"])  # noqa: RUF024


def test_wording(shop):
    assert verdict(shop.branch(reword(3), timeline=CHAT).record())[1] == ["wording_only inconclusive"]
    record = shop.branch(reword(1)).record()
    assert verdict(record)[1] == ["no_effect not_supported"]
    assert "Recorded agent messages after the divergence were not recomputed" in record["analysis"]["notes"][0]


def test_an_edit_is_no_evidence_for_itself(shop):
    assert verdict(shop.branch(reword(2), timeline=CHAT).record())[1] == ["output_changed inconclusive"]
    search = line("tool.call", tool="search", args={"id": "a"})
    shop.branch({"head": 1, "patch": [{"op": "replace", "path": "/args/id", "value": "z"}]}, timeline=[search])
    assert "tool_args_changed inconclusive" in verdict(shop.fixture(toolName="search").record())[1]


@pytest.mark.parametrize("settings", [{"max_steps": 3}, {}])
def test_what_cannot_be_compared_supports_nothing(shop, settings):
    noise = [{"head": 4, "insert": [line("noise")] * 9}] if not settings else []
    record = shop.branch(shop.other_item, *noise, **settings).fixture().record()
    labels = ["sensitive_to_fixture", "non_comparable", "unsupported"]
    assert verdict(record) == ("non_comparable", ["non_comparable invalid"], labels, 0)
    assert record["analysis"]["conclusion"].startswith("No causal claim")
    assert "causal" not in {diff["kind"] for diff in record["diffs"]}


def test_an_endless_exchange_runs_out_of_steps(shop):
    again = "rule assert intent.lookup(b) :- on tool.result{output.next: b}.\nguard"
    shop.box.edit("shop.rules", "guard", again)
    shop.fixture(output={"next": "y"}).fixture("g", matcher={"id": "y"}, output={"next": "z"})
    record = shop.branch(shop.other_item).record()
    assert (record["comparability"], len(record["events"])) == ("non_comparable", 160)


def test_whatever_rests_on_a_tool_fixture_says_so(shop):
    shop.branch(shop.other_item).fixture(provenance="ai_fixture", author="ada", metadata={"source": "a prompt"})
    record = shop.record()
    effects = ["tool_args_changed supported", "output_changed supported", "early_divergence supported"]
    labels = ["sensitive_to_fixture", "diverged_but_comparable"]
    assert verdict(record) == (labels[1], [*effects, "fixture_sensitive inconclusive"], labels, 0.24)
    analysis = record["analysis"]
    for text in [analysis["conclusion"], analysis["notes"][0], *(effect["finding"] for effect in analysis["effects"])]:
        assert "tool-fixtures/f.json (ai_fixture; author: ada; source: a prompt)" in text
    link = {"change": "added", "fact": 'stock("z", 0)', "interventions": ["other-item"]}
    assert {"kind": "causal", **link, "tool_fixtures": ["tool-fixtures/f.json"]} in record["diffs"]


def test_a_fact_that_never_comes_to_hold_names_the_tool_fixture_that_decided(shop):
    diffs = shop.branch(shop.other_item).fixture().record()["diffs"]
    causes = {diff["fact"]: diff["tool_fixtures"] for diff in diffs if diff["kind"] == "causal"}
    assert causes['shipped("a")'] == ["tool-fixtures/f.json"]


def test_a_substitute_needs_two_variants(shop):
    shop.branch(SUBSTITUTE).get(exits=1, says="the result of `lookup` is substituted")
    shop.add("lookup", {"units": 0}, "--variant", "none")
    _, effects, _, score = verdict(shop.record())
    assert ({effect.split()[1] for effect in effects}, score) == ({"inconclusive"}, 0.24)
    shop.add("lookup", {"units": 3}, "--variant", "some")
    record = shop.record()
    assert (verdict(record)[1][0], verdict(record)[3]) == ("fixture_sensitive supported", 0.48)
    assert record["analysis"]["conclusion"].count("the tool fixture") == 2


def test_variants_with_one_outcome(shop):
    shop.branch({"head": 3, "substitute": True})
    for name in ("by-air", "by-sea"):
        shop.add("ship", name, "--variant", name)
    assert verdict(shop.record())[1] == ["no_effect not_supported", "fixture_sensitive not_supported"]


def test_an_unfinished_replay_has_no_conclusion(shop):
    record = shop.branch(shop.other_item).record(exits=1)
    assert (record["status"], verdict(record)) == ("paused", (None, [], ["unsupported"], 0))
    assert {diff["change"] for diff in record["diffs"]} == {"changed"}
    record = shop.branch({"head": 9, "drop": True}).record(exits=1)
    assert (record["status"], record["fallback"], record["events"]) == ("error", True, record["base_events"])
    shop.box.isplay("replay", "events", shop.id, exits=1, says="fallback")


def test_the_manual_prints_the_score_table():
    manual = (REPOSITORY / "docs/branches.md").read_text(encoding="utf-8").partition("### Validity score")[2]
    rows = [row.split("|") for row in manual.partition("\n#")[0].splitlines() if row.startswith("|")][2:]
    assert [float(row[2]) for row in rows] == list(FACTORS.values())


@pytest.mark.parametrize("edit", [{"drop": True}, {"patch": [{"op": "replace", "path": "/args/q", "value": "z"}]}])
def test_the_result_that_goes_with_an_edited_call_is_no_consequence(shop, edit):
    exchange = [line("tool.call", tool="search", args={"q": "a"}), line("tool.result", tool="search", args={"q": "a"})]
    shop.branch({"head": 1, **edit}, timeline=exchange + CHAT).fixture(toolName="search", matcher={"q": "z"})
    assert "supported" not in {effect["status"] for effect in shop.record()["analysis"]["effects"]}


def test_a_variant_that_is_outranked_is_told_why(shop):
    shop.branch(shop.other_item).fixture("a", replayId=shop.id, variant="a")
    shop.fixture("b", replayId=shop.id, variant="b", provenance="ai_fixture", output={"units": 1})
    shop.get(says=["b.json is for this branch, but answered no call", "stronger provenance"])
