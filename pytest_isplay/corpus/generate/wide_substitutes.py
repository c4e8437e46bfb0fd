"""Substitutes for a search that may throw a scenario away: values inside prose, new ids, and more boundaries."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress

from pytest_isplay.corpus.generate.fields import Field, around, fresh_id, respelt, sort_of, times_around
from pytest_isplay.corpus.generate.substitutes import Slot, Substitutes
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import INT_MAX, INT_MIN, Json, JsonObject, follow, leaves, thaw
from pytest_isplay.project.project import Project
from pytest_isplay.world.base import kind_of
from pytest_isplay.world.rules_world import RulesWorld


class WideSubstitutes(Substitutes):
    def __init__(self, corpus: Iterable[JsonObject], project: Project, distances: Collection[float]) -> None:
        """Gather the corpus's values. `distances` are how far apart two numbers or times are worth trying."""
        assert project.rulebook is not None
        self._project, self._mapped, self._distances = project, project.rulebook.mappers, distances
        self._known: dict[str, list[Slot]] = {}
        self.computed: list[int] = []
        """Numbers that the rules worked out in the scenario being changed, such as a total."""
        super().__init__(corpus, project.rulebook.package, project.kind_field)

    def slots(self, observation: JsonObject) -> list[Slot]:
        if (key := one_line(observation)) not in self._known:
            plain = super().slots(observation)
            self._known[key] = list(self._in_prose(observation, plain)) or plain
        return self._known[key]

    def _in_prose(self, observation: JsonObject, plain: list[Slot]) -> Iterator[Slot]:
        """Yield each field of a mapper's atoms, at the place in the observation that it seems to come from."""
        for name, fields in self._atoms(observation):
            for path, value in leaves(fields):
                field: Field = (name, False, path)
                for slot in plain:
                    if slot.value == value or (type(slot.value) is str and respelt(slot.value, value, value)):
                        yield Slot(slot.path, field, value, self._families.of(field), sort_of(value))

    def _atoms(self, observation: JsonObject) -> list[tuple[str, Json]]:
        if kind_of(observation, self._kind_field) in self._mapped:
            with suppress(IsplayError), open_world(self._project) as world:
                assert isinstance(world, RulesWorld)
                world.append(observation)
                return [(name, thaw(fields)) for name, fields in world.last_event.atoms] if world.last_event else []
        return []

    def put(self, observation: JsonObject, slot: Slot, value: Json) -> JsonObject:
        if type(leaf := follow(observation, slot.path)) is str and leaf != slot.value:
            value = respelt(leaf, slot.value, value) or leaf
        return super().put(observation, slot, value)

    def _pools(self, slot: Slot, nearby: list[Slot]) -> Iterator[Iterable[Json]]:
        yield from super()._pools(slot, nearby)
        kin = {other.value: None for other in nearby if (other.family, other.sort) == (slot.family, slot.sort)}
        if slot.sort in ("int", "float"):
            yield (value for other in kin for value in around(other))
            yield (value for other in self.computed for value in around(other))
            apart = (other + sign * far for other in kin for far in self._distances for sign in (1, -1))
            yield (value for value in apart if INT_MIN <= value <= INT_MAX)
        elif slot.sort == "time":
            others = {other.value: None for other in nearby if other.sort == "time" and other.field != slot.field}
            yield (moment for other in others or kin for moment in times_around(other, (0, *self._distances)))
        elif slot.sort == "bool":
            yield [not slot.value]
        elif type(slot.value) is str:
            yield [fresh_id(slot.value, kin)]

    def of_family(self, member: Hashable, scenario: Iterable[JsonObject]) -> list[Json]:
        """The values that a field or a rule's variable could share with these lines, or else with the corpus."""
        family = self._families.of(member)
        near = [slot.value for line in scenario for slot in self.slots(line) if slot.family == family]
        known = (values for pool in (self._seen, self._boundaries) for key, values in pool.items() if key[0] == family)
        return list(dict.fromkeys(near or (value for values in known for value in values)))
