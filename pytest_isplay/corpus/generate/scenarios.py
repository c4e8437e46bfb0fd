"""New timelines from old ones, the same for one seed on every machine."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pytest_isplay.corpus.generate.substitutes import Slot, Substitutes
from pytest_isplay.corpus.shrinking import excerpt
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.script import EXPECT

Item = TypeVar("Item")
MOST_FIXTURES = 100
_MOST_OBSERVATIONS = 2000
LONGEST = 40
_MOST_MUTATIONS = 5


@dataclass(frozen=True)
class GeneratedLine:
    observation: JsonObject
    origin: Location
    altered: bool = False
    guessed: bool = False
    """Whether its fields may no longer suit each other, so that an error there proves nothing."""


def opening_of(fixture: Timeline) -> Timeline:
    """Return as much of a fixture as scenarios are made from."""
    return excerpt(fixture, range(1, min(len(fixture.observations), _MOST_OBSERVATIONS) + 1))


def lines_of(fixture: Timeline) -> list[GeneratedLine]:
    return [GeneratedLine(unbound(line), fixture.where(head)) for head, line in enumerate(fixture.observations, 1)]


def unbound(observation: JsonObject) -> JsonObject:
    """Return an observation without its `$expect`, which holds only in the fixture as written."""
    return {key: value for key, value in observation.items() if key != EXPECT}


class _Dice:
    """Seeded random choices that are the same everywhere.

    Of `random`'s methods, only `random()` is promised to give the same numbers in every version of Python.
    """

    def __init__(self, seed: int) -> None:
        self._next = random.Random(str(seed)).random

    def below(self, limit: int) -> int:
        return int(self._next() * limit)

    def pick(self, items: Sequence[Item]) -> Item:
        return items[self.below(len(items))]


class Mutator:
    def __init__(self, corpus: Sequence[Timeline], values: Substitutes, seed: int) -> None:
        self._dice, self._values = _Dice(seed), values
        self._corpus = list(map(lines_of, corpus))

    def scenarios(self, count: int) -> Iterator[list[GeneratedLine]]:
        """Yield mutated scenarios. Each fixture takes its turn as the start."""
        mutations = self._mutations()
        for number in range(count):
            lines = self._window(self._corpus[number % len(self._corpus)])
            for _ in range(1 + self._dice.below(_MOST_MUTATIONS)):
                self._dice.pick(mutations)(lines)
            yield lines

    def _mutations(self) -> list[Callable[[list[GeneratedLine]], None]]:
        of_values = [self._alter, self._alter, self._repeat_altered, self._alter_throughout]
        return [self._drop, self._repeat, self._move, self._splice, *of_values]

    def _window(self, lines: list[GeneratedLine]) -> list[GeneratedLine]:
        """Cut a long fixture to its opening, which sets things up, and a stretch from anywhere after that."""
        opening = LONGEST // 4
        start = opening + self._dice.below(max(len(lines) - LONGEST, 0) + 1)
        return lines[:opening] + lines[start : start + LONGEST - opening]

    def _drop(self, lines: list[GeneratedLine]) -> None:
        if len(lines) > 1:
            del lines[self._dice.below(len(lines))]

    def _repeat(self, lines: list[GeneratedLine]) -> None:
        lines.insert(self._dice.below(len(lines) + 1), self._dice.pick(lines))

    def _move(self, lines: list[GeneratedLine]) -> None:
        line = lines.pop(self._dice.below(len(lines)))
        lines.insert(self._dice.below(len(lines) + 1), line)

    def _splice(self, lines: list[GeneratedLine]) -> None:
        other = self._window(self._dice.pick(self._corpus))
        start, at = self._dice.below(len(other)), self._dice.below(len(lines) + 1)
        lines[at:at] = other[start : start + 1 + self._dice.below(len(other))]

    def _alter(self, lines: list[GeneratedLine]) -> None:
        at = self._dice.below(len(lines))
        lines[at] = self._with(lines[at], self._choose(lines[at], lines))

    def _repeat_altered(self, lines: list[GeneratedLine]) -> None:
        """Add a later line that corrects an earlier one, after whatever rested on that."""
        line = self._dice.pick(lines)
        lines.append(self._with(line, self._choose(line, lines)))

    def _alter_throughout(self, lines: list[GeneratedLine]) -> None:
        """Put one value for another on every line, so that the lines which agreed still do."""
        if change := self._choose(self._dice.pick(lines), lines):
            slot, value = change
            for at in range(len(lines)):
                for twin in self._values.twins(slot, lines[at].observation):
                    lines[at] = self._with(lines[at], (twin, value))

    def _choose(self, line: GeneratedLine, lines: list[GeneratedLine]) -> tuple[Slot, Json] | None:
        if not (choices := self._values.choices(line.observation, [other.observation for other in lines])):
            return None
        slot, pools = self._dice.pick(choices)
        return slot, self._dice.pick(self._dice.pick(pools))

    def _with(self, line: GeneratedLine, change: tuple[Slot, Json] | None) -> GeneratedLine:
        if change is None:
            return line
        slot, value = change
        guessed = line.guessed or self._values.is_guess(slot, value, line.observation)
        return GeneratedLine(
            self._values.put(line.observation, slot, value), line.origin, altered=True, guessed=guessed
        )
