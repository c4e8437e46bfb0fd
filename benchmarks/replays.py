"""One replay, timed in a process of its own: `python replays.py NAME LENGTH` prints its seconds."""

import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

import workload

import pytest_isplay as isplay

REFUNDS = Path(__file__).parent.parent / "tests" / "refunds"
GROWING_GROUP = """
relation total(cents: int)  relation entries(n: int)  relation largest(cents: int)
rule total(t) :- t = sum(n) { paid{cents: n} }.
rule entries(n) :- n = count { paid{} }.
rule largest(m) :- m = max(n) { paid{cents: n} }.
guard solvent(t) never t = sum(n) { paid{cents: n} }, t < 0.
"""
RECURSION = """
relation edge(a: int, b: int)  relation reached(n: int)
rule assert edge(a, b) :- on link{a: a, b: b}.
rule retract edge(a, b) :- on cut{a: a, b: b}.
rule reached(0).
rule reached(b) :- reached(a), edge(a, b).
"""


def growing_group() -> Iterator[workload.Json]:
    return ({"kind": "paid", "payload": {"cents": number % 977}} for number in count())


def changing_policy(length: int) -> Iterator[workload.Json]:
    """Every tenth line moves the limit by a cent, while the backlog of refunds grows."""
    for number, observation in enumerate(workload.timeline(length)):
        yield observation
        if number % 10 == 0:
            yield {"kind": "policy.changed", "payload": {"auto_limit_cents": workload.AUTO_LIMIT + number // 10 % 2}}


def recursion() -> Iterator[workload.Json]:
    """A growing tree with rings in it, whose recent edges are cut and mended."""
    rng, edges = random.Random(0), []
    for node in count(1):
        edges.append({"a": rng.randrange(node), "b": node})
        yield {"kind": "link", "payload": edges[-1]}
        yield {"kind": "link", "payload": {"a": node, "b": edges[-1]["a"]}}
        if node % 3 == 0:
            edge = rng.choice(edges[-50:])
            yield from ({"kind": kind, "payload": edge} for kind in ("cut", "link"))


def ours(rules: str | None, observations: list[workload.Json]) -> Callable[[], object]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "isplay.toml").touch()
        Path(folder, "x.rules").write_text(rules or "", encoding="utf-8")
        project = isplay.load(folder if rules else REFUNDS)

    def replay() -> object:
        world = project.world()
        for observation in observations:
            world.append(observation)
        return world.snapshot()

    return replay


def mismatch(name: str, length: int) -> Callable[[], object]:
    """A state that is one list of zeros and ones, explained and listed as a failure is."""
    from pytest_isplay.compare.changes import ChangeLister
    from pytest_isplay.compare.snapshots import differences
    from pytest_isplay.compare.values import Mismatch, aligned_mismatches
    from pytest_isplay.redact.redactor import Redactor

    rng = random.Random(0)
    old = rng.choices((0, 1), k=length)
    new = rng.sample(old, length) if name == "shuffled" else [2, *old[: length // 2], 2, *old[length // 2 : -5]]
    expected, actual = {"state": old}, {"state": new}
    lister = ChangeLister("", Redactor(), 0)
    explained = aligned_mismatches(Mismatch((), old, new))
    return lambda: (list(explained), lister.changes(expected, actual, differences(expected, actual, {})))


def prepare(name: str, length: int) -> Callable[[], object]:
    if name in ("shifted", "shuffled"):
        return mismatch(name, length)
    if name == "clingo":
        import peer

        observations = workload.timeline(length)
        return lambda: peer.final_head(observations)
    rules, source = {
        "refunds": (None, lambda: workload.timeline(length)),
        "policy": (None, lambda: changing_policy(length)),
        "group": (GROWING_GROUP, growing_group),
        "recursion": (RECURSION, recursion),
    }[name]
    return ours(rules, list(islice(source(), length)))


if __name__ == "__main__":
    work = prepare(sys.argv[1], int(sys.argv[2]))
    start = time.perf_counter()
    work()
    print(time.perf_counter() - start)
