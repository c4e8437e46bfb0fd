"""The four metrics, and how far two traces can be compared."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import zip_longest
from typing import Final

from pytest_isplay.calls.events import Event, Trace
from pytest_isplay.model.alignment import edit_distance
from pytest_isplay.project.branch_sidecar import Branch, Comparability

DECIMALS: Final = 4
_ALWAYS_COMPARABLE_EDITS: Final = 4


@dataclass(frozen=True)
class Metrics:
    first_divergence_step: int = -1
    tool_sequence_distance: float = 0
    fixture_dependency_count: int = 0
    tool_argument_changed: int = 0


def first_step_after(trace: Trace, head: int) -> int:
    return bisect_right(trace.events, head, key=lambda event: event.head)


def compared_events(trace: Trace, checkpoint: int) -> list[Event]:
    return trace.events[first_step_after(trace, checkpoint) :]


def metrics_of(base: Trace, trace: Trace, checkpoint: int = 0) -> Metrics:
    pairs = zip_longest(compared_events(base, checkpoint), compared_events(trace, checkpoint))
    differing = (at for at, (old, new) in enumerate(pairs) if not (old and new and old.key == new.key))
    offset = next(differing, None)
    old, new = ([exchange.call for exchange in side.calls(checkpoint)] for side in (base, trace))
    changed = next(((a, b) for a, b in zip(old, new, strict=False) if a.key != b.key), None)
    edits = edit_distance((call.tool for call in old), (call.tool for call in new))
    # One edit in a very long timeline must not round to none.
    distance = max(round(edits / max(len(old), len(new)), DECIMALS), 10**-DECIMALS) if edits else 0
    return Metrics(
        first_divergence_step=-1 if offset is None else first_step_after(trace, checkpoint) + offset,
        tool_sequence_distance=1 if distance == 1 else distance,
        fixture_dependency_count=sum(line.fixture is not None for line in trace.lines),
        tool_argument_changed=int(changed is not None and changed[0].tool == changed[1].tool),
    )


def comparability_of(base: Trace, trace: Trace, branch: Branch) -> Comparability:
    old, new = (compared_events(side, branch.checkpoint) for side in (base, trace))
    if [event.key for event in old] == [event.key for event in new]:
        return "exact"
    edits = edit_distance((event.name for event in old), (event.name for event in new))
    if edits == 0:
        return "aligned"
    drifted = edits > _ALWAYS_COMPARABLE_EDITS and edits / max(len(old), len(new)) > branch.max_drift
    return "non_comparable" if drifted else "diverged_but_comparable"
