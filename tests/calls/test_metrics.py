from dataclasses import astuple

import pytest

from pytest_isplay.calls.events import recorded_trace
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.metrics import comparability_of, metrics_of
from pytest_isplay.calls.pool import fits_masks
from pytest_isplay.calls.tools import Tools
from pytest_isplay.project.branch_sidecar import Branch


def trace(observations):
    return recorded_trace(observations, Tools({}), "kind")


def calls(text):
    """`a1` is a call of the tool `a` with the argument 1."""
    return trace({"kind": "tool.call", "payload": {"tool": word[0], "args": word[1:]}} for word in text.split())


@pytest.mark.parametrize(
    ("base", "branch", "metrics", "comparability"),
    [
        ("", "", (-1, 0, 0, 0), "exact"),
        ("a b", "a b1", (1, 0, 0, 1), "aligned"),
        ("a b c", "a c1", (1, 0.3333, 0, 0), "diverged_but_comparable"),
        ("a", "a b", (1, 0.5, 0, 0), "diverged_but_comparable"),
        ("a a a a", "", (0, 1, 0, 0), "diverged_but_comparable"),
        ("a a a a a", "", (0, 1, 0, 0), "non_comparable"),
        ("a " * 10, "a " * 5, (5, 0.5, 0, 0), "diverged_but_comparable"),
        ("a " * 11, "a " * 5, (5, 0.5455, 0, 0), "non_comparable"),
    ],
)
def test_metrics_and_comparability(base, branch, metrics, comparability):
    assert astuple(metrics_of(calls(base), calls(branch))) == metrics
    assert comparability_of(calls(base), calls(branch), Branch(name="b")) == comparability


def test_max_drift_and_the_checkpoint_move_the_line():
    base, branch = calls("a " * 10), calls("a " * 5)
    assert comparability_of(base, branch, Branch(name="b", max_drift=0.4)) == "non_comparable"
    assert astuple(metrics_of(base, branch, checkpoint=5)) == (5, 1, 0, 0)


def test_ids_times_and_a_default_status_are_no_difference():
    result = {"tool": "a", "args": {"x": 1, "y": 2}}
    base = [{"kind": "tool.result", "id": 1, "payload": result | {"call_id": 1}}, {"kind": "k", "at": 1, "payload": {}}]
    branch = [{"kind": "tool.result", "payload": result | {"status": "ok"}}, {"kind": "k", "at": 2, "payload": {}}]
    assert metrics_of(trace(base), trace(branch)).first_divergence_step == -1


@pytest.mark.parametrize(("old", "new"), [({"payload": {"n": 1}}, {"payload": {"n": True}}), ({"id": 1}, {"id": 2})])
def test_a_boolean_and_a_flat_events_id_are_a_difference(old, new):
    assert metrics_of(trace([{"kind": "k", **old}]), trace([{"kind": "k", **new}])).first_divergence_step == 0


@pytest.mark.parametrize(
    ("recorded", "actual", "fits"),
    [
        ({"a": ["[REDACTED:1]"]}, {"a": [{"any": "thing"}]}, True),
        ("x [REDACTED:1] y [REDACTED:2].", "x 1 y 2.", True),
        ("x [REDACTED:1] y", "x 1 z", False),
        ("ab[REDACTED:1]ba", "aba", False),
        ({"a": "[REDACTED:1]"}, {"b": 1}, False),
        ("plain", "[REDACTED:1]", False),
    ],
)
def test_masks(recorded, actual, fits):
    assert fits_masks(recorded, actual) is fits


@pytest.mark.parametrize("text", ["a#b/x.jsonl::b", "x.jsonl::b#2", "x.jsonl::b#low", "C:/x.jsonl::b#3#low#late"])
def test_a_replay_id_reads_back(text):
    assert str(ReplayId.parse(text)) == text
