"""The corners of RFC 6902 that jsonpatch gets right from 1.35 on."""

import json

import pytest

from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.project.branch_sidecar import read_branch_sidecar
from pytest_isplay.project.fixtures import File
from pytest_isplay.project.timeline import parse_timeline, timeline_text


@pytest.fixture
def patched(tmp_path):
    def patch(payload, operation):
        branch = {"name": "b", "interventions": [{"head": 1, "patch": [operation]}]}
        (path := tmp_path / "s.json").write_text(json.dumps({"branches": [branch]}))
        sidecar = read_branch_sidecar(File(path, "s.json"), DEFAULT_LIMITS)
        timeline = parse_timeline(timeline_text([{"kind": "a", "payload": payload}]), "t", "kind", DEFAULT_LIMITS)
        (line,) = BranchScript(timeline, "kind", sidecar.branches[0], sidecar).lines()
        return line.observation["payload"]

    return patch


@pytest.mark.parametrize(
    ("payload", "operation", "result"),
    [
        ({"a": 1}, {"op": "copy", "from": "", "path": "/before"}, {"a": 1, "before": {"a": 1}}),
        ({"-": 1}, {"op": "replace", "path": "/-", "value": 2}, {"-": 2}),
        ([{"a": 1}], {"op": "move", "from": "/0", "path": ""}, {"a": 1}),
        ([1], {"op": "add", "path": "", "value": {"a": 1}}, {"a": 1}),
    ],
)
def test_the_whole_payload_and_a_key_named_dash(patched, payload, operation, result):
    assert patched(payload, operation) == result


def test_an_item_cannot_move_into_itself(patched):
    with pytest.raises(InputError, match="doesn't apply"):
        patched({"items": [{"a": 1}, {"b": 2}]}, {"op": "move", "from": "/items/0", "path": "/items/0/a"})
