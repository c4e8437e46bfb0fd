"""What differs between a replay and its base: in events, calls, final state, outputs and counts."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from pytest_isplay.calls.events import Exchange, Trace
from pytest_isplay.calls.metrics import compared_events, first_step_after
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.run import is_output
from pytest_isplay.compare.snapshots import Difference, RowDifference, differences, tolerated
from pytest_isplay.model.alignment import edits_between
from pytest_isplay.model.canonical import comparison_key
from pytest_isplay.model.values import MISSING, Json, JsonObject, same
from pytest_isplay.rules.tree import Relation

Item = TypeVar("Item")
Pair = tuple[Item | None, Item | None]
"""The base's and the branch's. None on the side that has nothing."""

MESSAGE = "assistant.message"
_OUTPUTS = ("effects", "outputs", "violations", "contradictions")


@dataclass(frozen=True)
class BranchChange:
    """A change in a relation or a part of the output. An absent side is MISSING."""

    section: str
    base: Json = field(default_factory=lambda: MISSING)
    branch: Json = field(default_factory=lambda: MISSING)


class Diffs:
    """The differences between a replay and its base.

    Each kind is worked out on first use. An unfinished replay has no final state or output to compare.
    """

    def __init__(
        self, replay: Replay, base_snapshot: JsonObject, relations: Mapping[str, Relation], tolerance: float = 0
    ) -> None:
        self.replay, self._relations = replay, relations
        self._sides = replay.base, replay.trace
        self.finished = replay.status == "ok" and not replay.out_of_steps
        self._snapshots = (
            (base_snapshot, tolerated(base_snapshot, replay.snapshot, tolerance))
            if self.finished and replay.snapshot
            else ({}, {})
        )

    @cached_property
    def trace(self) -> list[Pair[int]]:
        """The pairs of steps that differ."""
        checkpoint = self.replay.branch.checkpoint
        old, new = (range(first_step_after(side, checkpoint), len(side.events)) for side in self._sides)
        keys = ([event.key for event in compared_events(side, checkpoint)] for side in self._sides)
        return self._until_stop(_unequal(old, new, *keys))

    @cached_property
    def tool(self) -> list[Pair[Exchange]]:
        old, new = (side.calls(self.replay.branch.checkpoint) for side in self._sides)
        return self._until_stop(_unequal(old, new, *([exchange.call.key for exchange in side] for side in (old, new))))

    def _until_stop(self, pairs: list[Pair[Item]]) -> list[Pair[Item]]:
        """Drop the pairs that an unfinished replay hasn't come to yet, since they aren't missing from it."""
        while pairs and not self.finished and pairs[-1][1] is None:
            pairs.pop()
        return pairs

    @cached_property
    def state(self) -> list[BranchChange]:
        old, new = self._snapshots
        if "state" in old:
            return [] if same(old["state"], new["state"]) else [BranchChange("state", old["state"], new["state"])]
        before, after = old.get("facts", {}), new.get("facts", {})
        rows = {name: _without_common(before.get(name, []), after.get(name, [])) for name in {*before, *after}}
        old, new = ({"facts": {name: pair[side] for name, pair in rows.items()}} for side in (0, 1))
        return [change for found in differences(old, new, self._relations) for change in _changes(found)]

    @cached_property
    def output(self) -> list[BranchChange]:
        """The changes in the output, without heads, which any dropped or inserted line would shift."""
        changes: list[BranchChange] = []
        for section in _OUTPUTS:
            old, new = ([_headless(entry) for entry in side.get(section, ())] for side in self._snapshots)
            changes += _sequence_changes(section, old, new)
        return changes + (_sequence_changes("messages", *map(messages, self._sides)) if self.finished else [])

    @cached_property
    def metric(self) -> list[BranchChange]:
        if not self.finished:
            return []
        old, new = (_counts(side, snapshot) for side, snapshot in zip(self._sides, self._snapshots, strict=True))
        return [BranchChange(name, old[name], new[name]) for name in old if old[name] != new[name]]


def messages(trace: Trace) -> list[Json]:
    """What the agent said."""
    return [trace.payload(head) for head, seen in enumerate(trace.observations, 1) if is_output(seen, trace.kind_field)]


def _counts(trace: Trace, snapshot: JsonObject) -> dict[str, int]:
    return {
        "events": len(trace.events),
        "calls": len(trace.calls()),
        "rejections": len(snapshot.get("violations", ())),
        "fixture_dependency_count": sum(line.fixture is not None for line in trace.lines),
    }


def _headless(entry: JsonObject) -> JsonObject:
    return {key: value for key, value in entry.items() if key != "head"}


def _without_common(old: list[Json], new: list[Json]) -> tuple[list[Json], list[Json]]:
    """Drop the rows that are on both sides.

    Nearly all rows of a long timeline are, and this is the cheap way to be rid of them.
    """
    before, after = ({comparison_key(row): row for row in rows} for rows in (old, new))
    return [before[key] for key in before if key not in after], [after[key] for key in after if key not in before]


def _changes(found: Difference) -> Iterator[BranchChange]:
    assert isinstance(found, RowDifference)
    yield from (BranchChange(found.relation, old, new) for old, new in found.changed)
    yield from (BranchChange(found.relation, base=row) for row in found.missing)
    yield from (BranchChange(found.relation, branch=row) for row in found.unexpected)


def _sequence_changes(section: str, old: list[Json], new: list[Json]) -> list[BranchChange]:
    pairs = _unequal(range(len(old)), range(len(new)), map(comparison_key, old), map(comparison_key, new))
    return [BranchChange(section, MISSING if a is None else old[a], MISSING if b is None else new[b]) for a, b in pairs]


def _unequal(
    old: Sequence[Item], new: Sequence[Item], old_keys: Iterable[Hashable], new_keys: Iterable[Hashable]
) -> list[Pair[Item]]:
    """Return the items that a shortest edit script removes, adds or replaces."""
    return [
        (None if tag == "insert" else old[source], None if tag == "delete" else new[target])
        for tag, source, target in edits_between(old_keys, new_keys)
    ]
