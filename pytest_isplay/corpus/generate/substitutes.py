"""What else a field could hold. Only ever a value of the same sort, so that no error is of our own making."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from pytest_isplay.corpus.generate.fields import Families, Field, around, sort_of, with_leaf
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import FieldPath, Json, JsonObject, leaves
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.rules.tree import Package
from pytest_isplay.world.base import kind_of
from pytest_isplay.world.script import KEYS

_WEIGHT_OF_A_READ_FIELD = 3


class Slot(NamedTuple):
    """One scalar of one observation."""

    path: FieldPath
    field: Field
    value: Json
    family: Hashable
    sort: str


class Substitutes:
    def __init__(self, corpus: Iterable[JsonObject], package: Package | None, kind_field: str) -> None:
        self._kind_field, self._families = kind_field, Families(package)
        self._seen: dict[tuple[Hashable, str], dict[Json, None]] = {}
        self._boundaries: dict[tuple[Hashable, str], dict[Json, None]] = {}
        self._sorts_beside: dict[tuple[Field, str], dict[Field, set[str]]] = {}
        for family, constant in self._families.constants():
            for value in around(constant):
                self._boundaries.setdefault((family, sort_of(value)), {})[value] = None
        for observation in corpus:
            self._learn(self.slots(observation))

    def _learn(self, slots: list[Slot]) -> None:
        for slot in slots:
            self._seen.setdefault((slot.family, slot.sort), {})[slot.value] = None
            if self._is_tag(slot):
                beside = self._sorts_beside.setdefault((slot.field, canonical(slot.value)), {})
                for other in slots:
                    beside.setdefault(other.field, set()).add(other.sort)

    def slots(self, observation: JsonObject) -> list[Slot]:
        """List the slots of an observation's payload, and those of its envelope that a rule reads."""
        found = []
        kind, flat = kind_of(observation, self._kind_field), "payload" not in observation
        for path, value in leaves(observation):
            field: Field = (kind, True, path)
            if field not in self._families.read:
                field = (kind, False, path if flat else path[1:])
            if (
                ".".join(path) != self._kind_field
                and path[0] not in KEYS
                and (field[1] or flat or path[0] == "payload")
            ):
                found.append(Slot(path, field, value, self._families.of(field), sort_of(value)))
        return found

    def put(self, observation: JsonObject, slot: Slot, value: Json) -> JsonObject:
        changed: JsonObject = with_leaf(observation, slot.path, value)
        return changed

    def choices(self, observation: JsonObject, scenario: list[JsonObject]) -> list[tuple[Slot, list[list[Json]]]]:
        """List each slot that can change, with one or more lists of what to."""
        found = []
        nearby = [slot for other in scenario for slot in self.slots(other)]
        for slot in self.slots(observation):
            pools = ([value for value in pool if value != slot.value] for pool in self._pools(slot, nearby))
            if usable := list(filter(None, pools)):
                found += [(slot, usable)] * (_WEIGHT_OF_A_READ_FIELD if slot.field in self._families.read else 1)
        return found

    def _pools(self, slot: Slot, nearby: list[Slot]) -> Iterator[Iterable[Json]]:
        key = slot.family, slot.sort
        near = [other.value for other in nearby if (other.family, other.sort) == key and other.field != slot.field]
        yield from (self._seen.get(key, ()), near, self._boundaries.get(key, ()))
        if slot.sort == "float":
            yield self._boundaries.get((slot.family, "int"), ())
        elif slot.sort == "int":  # Where rules compare two fields, each is the other's boundary.
            yield (value for other in near for value in around(other))

    def _is_tag(self, slot: Slot) -> bool:
        """Whether rules test it against a word, as in `unit == "date"`: it may decide what the other fields hold."""
        return (slot.family, slot.sort) in self._boundaries and slot.sort not in ("int", "float")

    def is_guess(self, slot: Slot, value: Json, observation: JsonObject) -> bool:
        """Whether that is a tag which the corpus never shows beside fields of these sorts."""
        if not self._is_tag(slot):
            return False
        beside = self._sorts_beside.get((slot.field, canonical(value)), {})
        return not all(other.sort in beside.get(other.field, ()) for other in self.slots(observation))

    def twins(self, slot: Slot, observation: JsonObject) -> list[Slot]:
        """The slots that hold the same value in the same role."""
        return [
            other
            for other in self.slots(observation)
            if (other.value, other.family, other.sort) == (slot.value, slot.family, slot.sort)
        ]


class Introductions:
    def __init__(self, corpus: Iterable[Timeline], values: Substitutes) -> None:
        self._values = values
        self._usual = {first for timeline in corpus for first in self._first_mentions(timeline.observations)}
        self._families = {family for family, _ in self._usual}

    def strays(self, observations: Iterable[JsonObject]) -> int:
        """How many ids first turn up in a kind of line that never brings one in."""
        mentions = self._first_mentions(observations)
        return sum(family in self._families and (family, kind) not in self._usual for family, kind in mentions)

    def _first_mentions(self, observations: Iterable[JsonObject]) -> Iterator[tuple[Hashable, str]]:
        met = set()
        for slot in (slot for observation in observations for slot in self._values.slots(observation)):
            if slot.sort == "str" and (slot.family, slot.value) not in met:
                met.add((slot.family, slot.value))
                yield slot.family, slot.field[0]
