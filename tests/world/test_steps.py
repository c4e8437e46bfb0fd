"""Steps rebuild every state, and stay small."""

import random

import pytest

from pytest_isplay.compare.snapshots import first_differing_step, tolerated
from pytest_isplay.model.values import same
from pytest_isplay.world.steps import Rebuilt, edits


def any_value(rng, depth):
    kind = rng.randrange(5) if depth else 0
    if kind == 0:
        return rng.choice([0, 1, True, None, "", "a", 1.5])
    if kind < 3:
        return [any_value(rng, depth - 1) for _ in range(rng.randrange(6))]
    return {rng.choice(["", "0", "a/b", "~1", "k"]): any_value(rng, depth - 1) for _ in range(rng.randrange(4))}


def steps_of(states):
    documents = [{}, *({"state": state} for state in states)]
    return [{"head": head, **edit} for head in range(len(states)) for edit in edits(*documents[head : head + 2])]


def test_steps_rebuild_every_state():
    rng = random.Random(1)
    for _ in range(300):
        states = [any_value(rng, 3) for _ in range(5)]
        rebuilt = Rebuilt(steps_of(states))
        assert all(same(rebuilt.advance(head), {"state": state}) for head, state in enumerate(states))


def test_a_row_that_comes_goes_or_changes_is_one_edit():
    rows = [{"n": n} for n in range(500)]
    after = [*rows[:10], *rows[11:200], {"n": "new"}, *rows[200:499], {"n": -1}]
    assert list(edits(rows, after)) == [
        {"remove": "/10"},
        {"add": "/199", "value": {"n": "new"}},
        {"set": "/499/n", "value": -1},
    ]


def test_noise_that_adds_an_edit_is_tolerated():
    old, new = (
        {"observations": 2, "state": states[-1], "steps": steps_of(states)}
        for states in ([[0.3], [0.3], [1]], [[0.3], [0.1 + 0.2], [1]])
    )
    assert tolerated(old, new, 1e-9) == old
    assert first_differing_step(old["steps"], new["steps"], 0).head == 1


@pytest.mark.parametrize(
    ("expected", "actual", "close"),
    [
        (3, 3.0000001, True),
        (1.5, 1.6, False),
        (10**9, 10**9 + 1, False),
        (True, 1.0000001, False),
        (10**400, 0.5, False),
    ],
    ids=range(5),
)
def test_tolerance_is_for_floats_alone(expected, actual, close):
    assert same(tolerated([expected], [actual], 1e-6), [expected]) is close
