"""Which kind of line brings an id in, as the corpus has it: a claim is filed before anything else mentions it."""

from collections.abc import Hashable, Iterable, Iterator

from pytest_isplay.corpus.generate.substitutes import Substitutes
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.timeline import Timeline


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
