"""Which recorded results reach a branch, and where."""

import random
import shutil

import pytest

from pytest_isplay.branches.runs import BranchRunner
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.canonical import hex_digest
from pytest_isplay.project.branch_sidecar import Branch, BranchSidecar, Intervention
from pytest_isplay.project.documents import Document
from pytest_isplay.project.project import find_project
from pytest_isplay.project.timeline import timeline_text
from tests.support.harness import line
from tests.support.public_data import DATA, needs_data


def call(tool, call_id=None, **args):
    return line("tool.call", tool=tool, args=args, **({"call_id": call_id} if call_id else {}))


def result(tool, output, call_id=None, status="ok", **args):
    return line(
        "tool.result", tool=tool, args=args, status=status, output=output, **({"call_id": call_id} if call_id else {})
    )


def names(shop):
    return [event["name"] for event in shop.record()["events"]]


def replayed(project, timeline, *interventions):
    branch = Branch(name="b", interventions=list(interventions))
    sidecar = BranchSidecar(None, Document("", "", {}), [branch])
    (replay,) = BranchRunner(project, timeline, sidecar).run(branch).replays
    return replay


def odd_observation(rng):
    tool, item, call_id = rng.choice(["lookup", "ship", "search"]), rng.choice("ab"), rng.choice([None, "1", "2"])
    output, status = {"units": rng.randint(-1, 2)}, rng.choice(["ok", "ok", "error", "unknown"])
    answer = result(tool, output, call_id, status, id=item)
    return rng.choice(
        [
            line("order", id=item),
            call(tool, call_id, id=item),
            answer,
            answer,
            {"kind": "tool.result", **answer["payload"]},
            line("tool.result", tool=tool, call_id=call_id, output=output),
            line(rng.choice(["tool.call", "tool.result", "query.result"])),
        ]
    )


def test_a_branch_with_no_interventions_is_exact_however_odd_its_base(shop):
    project = find_project(shop.box.path)
    for seed in range(400):
        rng = random.Random(seed)
        observations = [odd_observation(rng) for _ in range(rng.randint(1, 25))]
        replay = replayed(project, project.parse_timeline(timeline_text(observations), "t"))
        assert (replay.comparability, replay.trace.observations) == ("exact", observations), seed


@pytest.mark.slow
def test_whatever_is_dropped_no_recorded_result_arrives_twice(shop):
    project = find_project(shop.box.path)
    for seed in range(400):
        rng = random.Random(seed)
        timeline = project.parse_timeline(timeline_text(odd_observation(rng) for _ in range(20)), "t")
        drops = [Intervention(head=head, drop=True) for head in rng.sample(range(1, 21), 3)]
        replay = replayed(project, timeline, *drops)
        heads = [own.base_head for own in replay.trace.lines]
        assert not replay.errors, seed
        assert len(set(heads)) == len(heads), seed
        assert not {drop.head for drop in drops}.intersection(heads), seed


def test_equal_calls_get_their_own_results_in_order(shop):
    timeline = [call("search", "1"), result("search", "x", "1"), call("search", "2"), result("search", "y", "2")]
    assert shop.branch(timeline=timeline).results() == ["x", "y"]
    events = shop.branch({"head": 1, "drop": True}).record()["events"]
    assert [event["observation"] for event in events] == [call("search", "2"), result("search", "x", "2")]
    shop.branch({"head": 1, "insert": [call("search")]}).get(exits=1, says="missed on used up")


def test_a_result_arrives_where_it_did_or_at_once_if_that_has_passed(shop):
    timeline = [line("note"), line("order", id="a"), line("note"), result("lookup", {"units": 0}, id="a"), line("note")]
    shop.branch({"head": 2, "drop": True}, {"head": 1, "insert": [timeline[1]]}, timeline=timeline)
    assert names(shop) == ["order", "effect:lookup", "note", "note", "tool.result:lookup", "note"]
    shop.branch({"head": 2, "drop": True}, {"head": 5, "insert": [timeline[1]]})
    assert names(shop) == ["note", "note", "order", "effect:lookup", "tool.result:lookup", "note"]


def test_a_call_that_the_base_left_open_stays_open(shop):
    shop.branch({"head": 2, "drop": True}, timeline=[line("order", id="a"), line("note")]).fixture(matcher={"id": "a"})
    assert names(shop) == ["order", "effect:lookup"]


def test_an_effect_and_its_tool_call_are_one_call(shop):
    timeline = [line("order", id="a"), call("lookup", id="a"), result("lookup", {"units": 0}, id="a"), line("note")]
    assert names(shop.branch({"head": 1, "drop": True}, timeline=timeline)) == ["note"]
    record = shop.branch({"head": 2, "drop": True}).record()
    assert (record["metrics"]["tool_sequence_distance"], shop.results()) == (0, [{"units": 0}])


def test_ignored_and_masked_arguments_match_anything(shop):
    shop.box.write({"isplay.toml": '[tools.search]\nignore_args = ["**.at"]'})
    args = {"when": {"at": 1}, "key": "Key [REDACTED:1]"}
    shop.branch(timeline=[call("search", **args), result("search", "x", **args)])
    for path, value, comparability in (("/when/at", 2, "exact"), ("/key", "Key other", "aligned")):
        shop.branch({"head": 1, "patch": [{"op": "replace", "path": f"/args{path}", "value": value}]})
        assert (shop.record()["comparability"], shop.results()) == (comparability, ["x"])
    shop.branch({"head": 1, "patch": [{"op": "replace", "path": "/args/key", "value": "Lock other"}]}).get(exits=1)


def test_before_the_checkpoint_nothing_is_compared_or_paused(shop):
    eager = shop.box.read("shop.rules") + "rule intent.audit(i) :- order{id: i}."
    shop.box.write({"drafts/eager.rules": eager})
    shop.branch({"rules": ["drafts/eager.rules"]}).get(exits=1, says="audit (unknown)")
    assert shop.branch({"rules": ["drafts/eager.rules"]}, **{"from": 1}).record()["comparability"] == "exact"


def test_recorded_query_results_are_answered_afresh(shop):
    timeline = [line("note"), line("order", id="a"), result("lookup", {"units": 0}, id="a")]
    with open_world(find_project(shop.box.path)) as world:
        for observation in timeline:
            world.append(observation)
        timeline += world.query_observations("units", {"id": "a"})
    more = {"head": 3, "patch": [{"op": "replace", "path": "/output/units", "value": -1}]}
    fresh = shop.branch({"head": 1, "drop": True}, more, timeline=timeline).record()["events"][-1]["observation"][
        "payload"
    ]
    assert (fresh["rows"], fresh["head"], fresh["result_digest"]) == ([], 2, "sha256:" + hex_digest([]))
    assert "query.result" not in names(shop.branch({"kind": "query.request", "drop": True}))
    assert shop.branch().record()["comparability"] == "exact"


@pytest.mark.slow
@needs_data
def test_the_airline_runs(box):
    box.write({"isplay.toml": ""})
    shutil.copy(DATA / "airline.rules", box.path)
    box.isplay("import", DATA / "airline" / "runs.json", "--messages", "traj", "-o", "fixtures", changes=...)
    project, paused, repeats = find_project(box.path), 0, 0
    timelines = [project.read_timeline(fixture.path) for fixture in project.fixtures()]
    assert len(timelines) == 100
    for timeline in timelines:
        replay = replayed(project, timeline)
        assert (replay.comparability, replay.trace.observations) == ("exact", timeline.observations)
        calls = replay.base.calls()
        repeats += len(calls) - len({exchange.call.key for exchange in calls})
        for exchange in calls[-1:]:
            patch = Intervention(head=exchange.head, patch=[{"op": "add", "path": "/args/extra", "value": 1}])
            (needed,) = replayed(project, timeline, patch).requirements
            assert needed.as_json()["argsHash"] == hex_digest({**exchange.call.args, "extra": 1})
            paused += 1
    assert paused > 80
    assert repeats > 0
