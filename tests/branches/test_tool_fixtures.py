"""Matching tool fixtures, and adding them."""

import pytest

from pytest_isplay.model.canonical import hex_digest
from tests.support.harness import line

HASH = hex_digest({"id": "z"})
ELSEWHERE = [line("tool.result", tool="lookup", args={"id": "z"}, output={"units": 0, "from": "the record"})]
RECORDED = {"provenance": "recorded", "output": ELSEWHERE[0]["payload"]["output"], "metadata": {"source": "old.jsonl"}}


@pytest.fixture
def shop(shop):
    shop.box.write({"old.jsonl": ELSEWHERE})
    return shop.branch(shop.other_item)


def used(shop):
    record = shop.record()
    return [[fixture["file"][14:-5] for fixture in own["tool_fixtures"]] for own in (record, *record["others"])]


def test_a_requirement(shop):
    (needed,) = shop.box.isplay("fixture", "required", shop.id, "--json", exits=1).json["requirements"]
    assert needed == {
        "toolName": "lookup",
        "replayId": shop.id,
        "branchId": "b",
        "argsHash": HASH,
        "argsArtifactId": f"sha256:{HASH}",
        "args": {"id": "z"},
        "reason": "this call of `lookup` diverges, and no tool fixture matches",
        "status": "open",
        "metadata": {"sideEffectClass": "read"},
        "nearest": [
            {
                "candidate": "recorded call",
                "where": "fixtures/t.jsonl:1",
                "missed": {"arguments": 'it has {"id": "a"}, and the call has {"id": "z"}'},
            }
        ],
        "sampleOutput": {"units": 2},
    }


@pytest.mark.parametrize("matcher", [{"argsHash": HASH}, {"exact": {"id": "z"}}, {"id": "z"}])
def test_each_matcher(shop, matcher):
    assert shop.fixture(matcher=matcher, **{"$schema": "x"}).results() == [{"units": 0}]


@pytest.mark.parametrize(
    ("keys", "miss"),
    [
        ({"toolName": "look_up"}, "name: it is for `look_up`"),
        ({"matcher": {"id": "z", "n": 1}}, 'arguments: only it has {"n": 1}'),
        ({"matcher": {"argsHash": "0" * 64}}, "arguments: its argsHash is 000"),
        ({"matcher": {"id": "y", "n": 1}}, 'arguments: it has {"id": "y"}, and the call has {"id": "z"}; only it has'),
        ({"matcher": {"argsHash": hex_digest({"id": "y"})}, "metadata": {"args": {"id": "y"}}}, "arguments: it has"),
        ({"matcher": {"argsHash": "0" * 64}, "metadata": {"args": {"id": "z"}}}, "arguments: its argsHash is 000"),
        ({"replayId": "fixtures/t.jsonl::c", "metadata": {"scope": "branch"}}, "branch: it is for `c`, not `b`"),
        ({"projectId": "bank"}, "project: it is for `bank`, not `shop`"),
        ({"replayId": "fixtures/t.jsonl::b#2"}, "replay: it is for `fixtures/t.jsonl::b#2`"),
        ({"branchId": "c", "metadata": {"scope": "branch"}}, "branch: it is for `c`, not `b`"),
        ({"branchId": "b", "replayId": "u.jsonl::b", "metadata": {"scope": "branch"}}, "branch: it is for a branch of"),
    ],
)
def test_a_near_miss_says_what_missed(shop, keys, miss):
    run = shop.fixture(**keys).get(exits=1, says=f"nearest tool fixture: tool-fixtures/f.json:1\n    missed on {miss}")
    assert run.out.count("missed on") == 2


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"matchr": 1}, "Did you mean `matcher`?"),
        ({"matcher": {"argsHash": "sha256:" + HASH}}, "64 hex digits"),
        ({"variant": "../x"}, "can't name a variant"),
        ({"variant": "2"}, "names a trial"),
        ({"metadata": {"scope": "world"}}, "isn't a scope"),
        ({"metadata": {"scope": "branch"}}, "needs `branchId`"),
        ({"metadata": {"scope": "project"}, "branchId": "b"}, "takes neither"),
        ({"metadata": {"source": 5}}, "must be text"),
        ({"provenance": "live_explicit"}, "needs `metadata.approvedBy`"),
        ({"provenance": "recorded"}, "must cite the timeline"),
        (RECORDED | {"metadata": {"source": "../old.jsonl"}}, "isn't a timeline in the project"),
        (RECORDED | {"output": {"units": 1}}, "holds no result"),
        (RECORDED | {"matcher": {"id": "y"}}, "holds no result"),
    ],
)
def test_a_faulty_tool_fixture_is_an_error(shop, keys, cause):
    shop.fixture(**keys).get(exits=1, says=["b: error", "tool-fixtures/f.json:", cause])


def test_the_narrowest_wins_and_then_the_strongest(shop):
    audit = {"approvedBy": "ada", "source": "by hand", "approvedAt": "2026-01-01"}
    ladder = {
        "risky": {"provenance": "live_explicit", "metadata": audit},
        "weak": {"provenance": "ai_fixture"},
        "simulated": {"provenance": "simulator"},
        "recorded": RECORDED,
        "branch": {"provenance": "ai_fixture", "branchId": "b", "metadata": {"scope": "branch"}},
        "replay": {"provenance": "ai_fixture", "replayId": shop.id},
    }
    for name, keys in ladder.items():
        assert used(shop.fixture(name, **{"output": {"units": 0, "from": name}} | keys)) == [[name]]


def test_a_tie_is_an_error_unless_outputs_agree_or_are_variants(shop):
    assert used(shop.fixture("a").fixture("b")) == [["a"]]
    shop.fixture("b", output=None, variant="nothing").get(exits=1, says=["different outputs tie", "b.json: ok, null"])
    assert used(shop.fixture("a", variant="empty")) == [["a"], ["b"]]
    shop.box.isplay(
        "replay", "events", f"{shop.id}#nothing", says="[tool fixture: analyst_fixture]", never_says="#empty"
    )
    shop.box.isplay("replay", "events", f"{shop.id}#other", exits=2, says=f"{shop.id}#empty")


def test_a_variant_can_pause_again_and_split_again(shop):
    shop.add("lookup", {"units": 0}, "--variant", "none")
    shop.add("lookup", {"units": 1}, "--variant", "some")
    shop.get(exits=1, says=["b#none: ok", "b#some: paused", "b#some", "--tool ship"])
    shop.add("ship", "sent", "--variant", "sent")
    shop.add("ship", "lost", "--variant", "lost", "--status", "error", id=f"{shop.id}#some")
    shop.get(says=["b#none: ok", "b#some#lost: ok", "b#some#sent: ok"])


def test_a_mistyped_variant_does_not_just_vanish(shop):
    shop.fixture("a", replayId=shop.id, variant="a").fixture("b", replayId=shop.id, variant="b", toolName="Lookup")
    shop.get(says="note: tool-fixtures/b.json is for this branch, but answered no call", never_says="a.json is for")


def test_a_later_trial_is_another_replay(shop):
    shop.branch(shop.other_item, trials=3)
    assert shop.get(exits=1, says="--scope branch").out.count("is paused") == 1
    shop.add("lookup", {"units": 0})
    shop.get(exits=1, says=["b: ok", "b#2: paused", "missed on replay"])
    shop.add("lookup", {"units": 0}, "--scope", "branch")
    shop.get(says="b#3: ok")


def test_policies(shop):
    shop.fixture().branch(shop.other_item, policy="recorded-only").get(exits=1, says=["b: error", "on provenance"])
    shop.box.isplay("fixtures", "add", shop.id, "--tool", "lookup", "--from", "old.jsonl", changes=...)
    assert shop.results() == [RECORDED["output"]]
    shop.branch(shop.other_item, policy="blocked").get(exits=1, says="`blocked` forbids", never_says="fixtures add")
    shop.branch(policy="blocked").get()


def test_a_mask_matches_only_within_its_own_timeline(shop):
    args = {"id": "[REDACTED:1]"}
    shop.branch({"head": 1, "patch": [{"op": "replace", "path": "/id", "value": args["id"]}]})
    shop.box.write({"old.jsonl": [line("tool.result", tool="lookup", args=args, output={"units": 0})]})
    shop.fixture(matcher=args).get(exits=1, says="they hold a mask")
    shop.box.isplay("fixtures", "add", shop.id, "--tool", "lookup", "--from", "old.jsonl", exits=2, says="hold a mask")
    shop.add("lookup", {"units": 0})
    shop.get()


def test_a_real_call_keeps_its_audit_trail(shop):
    options = ["--provenance", "live_explicit", "--source", "ticket 7", "--author", "bo"]
    shop.add("lookup", {"units": 0}, *options, exits=2, says="needs --approved-by")
    metadata = shop.add("lookup", {"units": 0}, *options, "--approved-by", "ada", "--json").json["tool_fixture"][
        "metadata"
    ]
    assert metadata["approvedAt"].endswith("+00:00")
    finding = shop.record()["analysis"]["conclusion"]
    assert "(live_explicit; author: bo; source: ticket 7; approved by: ada)" in finding


def test_two_calls_of_one_tool_need_a_hash(shop):
    shop.box.edit("shop.rules", "guard", "rule assert intent.lookup(i) :- on orders{ids: all}, i in all.\nguard")
    shop.branch({"head": 4, "insert": [line("orders", ids=["y", "z"])]}).get(exits=1, says=f"--args-hash {HASH}")
    shop.add("lookup", {"units": 0}, exits=2, says="several calls")
    shop.add("lookup", {"units": 0}, "--args-hash", HASH)
    shop.add("lookup", {"units": 0})
    shop.get()


def test_what_add_refuses(shop):
    shop.add("lokup", 1, exits=2, says="Did you mean `lookup`?")
    shop.add("lookup", 1, "--variant", "../../x", exits=2, says="can't name a variant")
    shop.add("lookup", 1, "--args-hash", "../x", exits=2, says="64 hex digits")
    shop.add("lookup", 1, "--provenance", "recorded", "--source", "old.jsonl", exits=2, says="holds no result")
    shop.add("lookup", {"password": "hunter" + "2-Zq81xw"}, exits=1, says="a secret", never_says="Zq81xw")
    shop.box.isplay("fixtures", "add", shop.id, "--tool", "lookup", exits=2, says="either --file or --from")
    shop.box.isplay(
        "fixtures", "add", shop.id, "--tool", "lookup", "--from", "fixtures/t.jsonl", exits=1, says='{"id": "a"}'
    )
    shop.add("lookup", {"units": 0})
    shop.add("lookup", {"units": 1}, exits=1, says="answers that call already")


def test_a_tools_name_stays_out_of_the_path(shop):
    shop.branch({"head": 4, "insert": [line("tool.call", tool="../../up")]})
    assert shop.add("../../up", 1, "--json").json["file"].startswith("tool-fixtures/_up-")
    shop.get()


def test_a_replay_id_alone_names_the_branch_of_its_scope(shop):
    shop.branch(shop.other_item, trials=2).fixture(replayId=shop.id, metadata={"scope": "branch"}).get(says="b#2: ok")


@pytest.mark.parametrize(
    ("keys", "hint"),
    [({"provenance": "human"}, "analyst_fixture"), ({"replayId": ""}, "null"), ({"source": "me"}, "under `metadata`")],
)
def test_a_mistaken_key_is_told_what_to_write(shop, keys, hint):
    shop.branch().fixture(**keys).get(exits=1, says=hint)
