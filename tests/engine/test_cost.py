"""A step costs what it changes. Counted in lines executed, which unlike time is the same on every run."""

import sys
import weakref

import pytest

from pytest_isplay.model.garbage import collector_paused
from tests.support.harness import line
from tests.support.worlds import world_of

STORE = """
relation item(id: int, n: int) key(id)  relation out(x: json)
rule assert item(i, n) :- on put{id: i, n: n}.
rule retract item(i, n) :- on drop{id: i}, item(i, n).
"""
LIMIT = "relation most(n: int) key() rule assert most(n) :- on limit{n: n}."


def lines_executed(world, observations):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        for observation in observations:
            world.append(observation)
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize(
    "rules",
    [
        "rule out(t) :- t = sum(n) { item(_, n) }.",
        "rule out(t) :- t = count { put{} }.",
        "rule out(t) :- t = min(n) { item(_, n), n >= 0 }.",
        "rule out(1) :- not { item(_, n), n < 0 }.",
        "rule out(i) :- item(i, n), next = n + 1, not item(next, _).",
        "rule out(i) :- item(i, _), not { item(i, n), put{id: n} }.",
        "rule assert out(n) :- on limit{args: a}, item(a.id, n).",
        f"{LIMIT} rule out(i) :- item(i, n), most(m), n <= m.",
        "relation up(i: int) rule up(0). rule up(n) :- up(i), item(i, n). rule up(i) :- item(i, _).",
        "guard g(t) never t = sum(n) { item(_, n) }, t < 0.",
    ],
)
def test_a_step_costs_the_same_in_a_world_twenty_times_as_large(rules):
    def cost(size):
        world = world_of(STORE + rules, line("limit", n=5), *(line("put", id=i, n=i + 1) for i in range(size)))
        return lines_executed(world, [line("put", id=-5, n=3), line("drop", id=0), line("limit", n=7, args={"id": 4})])

    assert cost(1000) < 1.5 * cost(50)


def test_a_world_is_freed_without_the_cycle_collector():
    world = world_of(STORE + "rule out(n) :- item(_, n). rule out(n) :- n = count { item(_, _) }.")
    world.append(line("put", id=1, n=2))
    journal = weakref.ref(world.evaluator._journal)
    with collector_paused():
        del world
        assert journal() is None
