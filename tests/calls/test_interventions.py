import json

import pytest

from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.model.canonical import digest
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.project.branch_sidecar import read_branch_sidecar
from pytest_isplay.project.fixtures import File
from pytest_isplay.project.timeline import parse_timeline, timeline_text

BASE = [
    {"kind": "a", "payload": {"n": 1, "deep": {"x": True, "y": 2}}},
    {"kind": "a", "source": "bot", "payload": {"n": 2}},
    {"kind": "flat", "n": 3},
]
DROP = {"drop": True}


@pytest.fixture
def applied(tmp_path):
    def apply(*interventions, others=(), **settings):
        rows = ",\n".join(map(json.dumps, interventions))
        own = json.dumps({"name": "b", **settings})[:-1] + f', "interventions": [\n{rows}]}}'
        (path := tmp_path / "s.json").write_text(f'{{"branches": [{", ".join([own, *map(json.dumps, others)])}]}}')
        sidecar = read_branch_sidecar(File(path, "s.json"), DEFAULT_LIMITS)
        timeline = parse_timeline(timeline_text(BASE), "t", "kind", DEFAULT_LIMITS)
        lines = [line.observation for line in BranchScript(timeline, "kind", sidecar.branches[0], sidecar).lines()]
        assert timeline.observations == BASE
        return lines

    return apply


@pytest.mark.parametrize(
    ("selector", "head"),
    [
        ({"head": 2}, 2),
        ({"head": 2, "base_digest": digest(BASE[1])}, 2),
        ({"kind": "flat"}, 3),
        ({"kind": "a", "nth": 2}, 2),
        ({"kind": "a", "where": {"n": 1.0}}, 1),
        ({"kind": "a", "where": {"deep.y": 2}}, 1),
        ({"kind": "a", "where": {"deep": {"x": True}}}, 1),
        ({"kind": "a", "where": {"$source": "bot"}}, 2),
    ],
)
def test_picking(applied, selector, head):
    assert applied(selector | DROP) == BASE[: head - 1] + BASE[head:]


def test_patches_add_up_and_insertions_come_before(applied):
    first, second = ({"head": 3, "patch": [{"op": "add", "path": f"/{key}", "value": 0}]} for key in "nm")
    assert applied(first, {"head": 3, "insert": [{"kind": "new"}]}, second)[2:] == [
        {"kind": "new"},
        {"kind": "flat", "n": 0, "m": 0},
    ]


def patch(**operation):
    return {"head": 1, "patch": [operation]}


@pytest.mark.parametrize(
    ("intervention", "cause"),
    [
        ({"head": 4} | DROP, "the timeline ends at head 3"),
        ({"kind": "flot"} | DROP, "Did you mean `flat`?"),
        ({"kind": "a"} | DROP, "matches 2 observations (heads: 1, 2)"),
        ({"kind": "a", "nth": 3} | DROP, "`nth` can be 2 at most"),
        ({"kind": "a", "where": {"deep.x": 1}} | DROP, "matches nothing"),
        ({"head": 1, "base_digest": "sha256:0"} | DROP, digest(BASE[0])),
        ({"head": 3} | DROP, "an earlier intervention changes"),
        ({"head": 1}, "does nothing"),
        ({"head": 1, "substitute": True} | DROP, "has both `drop` and `substitute`"),
        ({"head": 1, "kind": "a"} | DROP, "in one way"),
        ({"head": 1, "nth": 1} | DROP, "mean nothing"),
        ({"head": 1, "rules": ["x"]}, "takes no `head`"),
        ({"id": "first", "head": 1} | DROP, "shares its id"),
        ({"head": 1, "substitute": True}, "Pick a `tool.result`"),
        ({"head": 1, "insert": [{"payload": {}}]}, "has no `kind`"),
        (patch(op="replace", path="/none", value=1), "doesn't apply"),
        (patch(op="replace", path="n", value=1), "doesn't apply"),
        (patch(op="add", path="/n/x/y", value=1), "doesn't apply"),
        (patch(op="test", path="/n", value=True), "doesn't apply"),
        (patch(op="move", path="/n", **{"from": 5}), "doesn't apply"),
        (patch(op="add", path=None, value=1), "doesn't apply"),
        (patch(op="Replace", path="/n"), "Did you mean `replace`?"),
        (patch(), "unknown `op`"),
    ],
)
def test_a_faulty_intervention_is_named_with_its_line(applied, intervention, cause):
    with pytest.raises(InputError) as caught:
        applied({"id": "first", "head": 3} | DROP, intervention)
    assert str(caught.value).startswith("s.json:3: ")
    assert cause in str(caught.value)


def test_the_checkpoint(applied):
    assert applied({"head": 3} | DROP, **{"from": 2}) == BASE[:2]
    with pytest.raises(InputError, match="Set `from` to 1 or less"):
        applied({"head": 2} | DROP, **{"from": 2})
    with pytest.raises(InputError, match="`from` is 4"):
        applied(**{"from": 4})


@pytest.mark.parametrize("name", ["../x", "a/b", "a\\b", "a@b", "a#2", "a::b", ".hidden", "a b", "a\n", "x" * 65, "B"])
def test_a_name_must_suit_a_file_and_be_its_own(applied, name):
    with pytest.raises(InputError, match=r"can't name a branch|two branches"):
        applied(others=[{"name": name}])
