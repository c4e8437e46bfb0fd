"""What an evaluator of rules takes and gives. The engine and the shadow both implement this."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, Protocol

import msgspec

from pytest_isplay.model.values import Fact, Json, JsonObject, Row

HARMLESS_CLASSES: Final = ("none", "read", "model")
EFFECT_CLASSES: Final = (*HARMLESS_CLASSES, "write", "external_mutation", "unknown")
RESULT_STATUSES: Final = {"ok": "succeeded", "error": "failed", "unknown": "reconcile_required"}
EFFECT_STATUSES: Final = ("requested", "withdrawn", *RESULT_STATUSES.values())
SETTLED: Final = ("succeeded", "failed")


class Event(msgspec.Struct, gc=False):
    """One observation, as rules see it. Its values are plain, and must not be changed."""

    head: int
    kind: str
    payload: Json
    """For a `tool.result`, its `status` is filled in, and one of RESULT_STATUSES."""
    envelope: JsonObject
    """The whole line, less `rejected_by`: what `$name` reads. `$head` is `head`."""
    atoms: Sequence[tuple[str, Json]]
    """Each atom's name and fields."""


@dataclass(slots=True)
class EffectRecord:
    """One opened effect. Its status changes as results arrive."""

    head: int
    tool: str
    row: Row
    status: str
    occurrence: int
    """1 for the first effect of this tool and row; only a harmless tool has more."""


class Transition(msgspec.Struct, gc=False):
    """What one step did. A rejected step has violations and nothing else."""

    violations: Sequence[Fact]
    """The name of each tripped guard or invariant, with a binding of its variables."""
    changes: Mapping[Fact, bool]
    """True for each row that came and False for each that left, net, `effect.*` included."""
    contradictions: Sequence[Fact]
    opened: Sequence[EffectRecord]


class Evaluator(Protocol):
    """Starts at head 0. Nothing that it returns is in any promised order."""

    def step(self, event: Event) -> Transition:
        """Apply one observation. If that is rejected, or raises EvaluationError, nothing changes."""

    def rows(self, relation: str) -> Collection[Row]:
        """The present rows of a declared relation or an `effect.*`."""

    def effects(self) -> Iterable[EffectRecord]:
        """Every effect ever opened."""

    def query(self, name: str, params: Row) -> Collection[Row]:
        """The distinct rows of a declared query, for parameters in their declared order."""
