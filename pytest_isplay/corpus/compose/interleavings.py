"""Whether the order among some agents' observations matters.

Two timelines are compared only if they differ by one swap of neighbours from two such agents. Any interleaving is
a chain of those. Whatever changes as a line passes someone else's, a tool's result say, isn't the agents' doing.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from pytest_isplay.corpus.shrinking import excerpt, shrink
from pytest_isplay.harness.loop import play
from pytest_isplay.harness.worlds import open_rules
from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline

Order: TypeAlias = tuple[int, ...]
"""Heads of the fixture."""
_MOST_SHRUNK = 5
_ERROR = "an error: "


@dataclass(frozen=True)
class Race:
    """Two timelines that differ by one swap, and end differently."""

    agents: tuple[str, str]
    timelines: tuple[Timeline, Timeline]
    only: tuple[list[str], list[str]]
    """What each ends with that the other doesn't."""

    def __len__(self) -> int:
        return len(self.timelines[0].observations)


class Interleavings:
    """The other orders of one timeline. `agent_of` gives the agent for each `source` that is to commute."""

    def __init__(self, project: Project, timeline: Timeline, agent_of: Mapping[str, str]) -> None:
        self._project, self._timeline = project, timeline
        sources = ((head, observation.get("source")) for head, observation in enumerate(timeline.observations, 1))
        self._agent = {head: agent_of[source] for head, source in sources if type(source) is str and source in agent_of}
        self._endings: dict[Order, frozenset[str]] = {}
        self.cut_short = False

    @property
    def has_rivals(self) -> bool:
        return len(set(self._agent.values())) > 1

    @property
    def replays(self) -> bool:
        """Whether the timeline replays as it stands.

        If it doesn't, other orders fail too, and that says nothing about the agents.
        """
        return not _is_error(self._ending(tuple(range(1, len(self._timeline.observations) + 1))))

    @property
    def tried(self) -> int:
        return len(self._endings)

    def shortest_race(self, most_tried: int) -> Race | None:
        races: dict[frozenset[int], Race] = {}
        for order, first, second in self._swaps():
            if self.tried >= most_tried or len(races) == _MOST_SHRUNK:
                self.cut_short = True
                break
            pair = frozenset((first, second))
            if pair not in races and _differ(self._ending(order), self._ending(_swapped(order, first, second))):
                races[pair] = self._shrunk(order, first, second)
        return min(races.values(), key=len, default=None)

    def _are_rivals(self, first: int, second: int) -> bool:
        return first in self._agent and second in self._agent and self._agent[first] != self._agent[second]

    def _swaps(self) -> Iterator[tuple[Order, int, int]]:
        """Yield each swap to try, as an order and two rivals in it.

        First comes one for each pair of rivals, so that a search which is cut short has looked everywhere.
        """
        seen: set[Order] = set()
        waiting: deque[Order] = deque()
        for order, first, second in self._meetings():
            if order not in seen:
                seen.add(order)
                waiting.append(order)
            yield order, first, second
        while waiting:
            order = waiting.popleft()
            for first, second in pairwise(order):
                if self._are_rivals(first, second):
                    yield order, first, second
                    if (other := _swapped(order, first, second)) not in seen:
                        seen.add(other)
                        waiting.append(other)

    def _meetings(self) -> Iterator[tuple[Order, int, int]]:
        """Yield orders that put each pair of rivals side by side, nearest first.

        The pair comes before the others' lines between them, and after.
        """
        heads, last = list(self._agent), len(self._timeline.observations)
        for distance in range(1, len(heads)):
            for first, second in zip(heads, heads[distance:], strict=False):
                if self._are_rivals(first, second):
                    between = range(first + 1, second)
                    ahead = {head for head in between if self._agent.get(head) == self._agent[second]}
                    behind = {head for head in between if self._agent.get(head) == self._agent[first]}
                    for before in (ahead, set(between) - behind):
                        middle = (*sorted(before), first, second, *sorted(set(between) - before))
                        yield (*range(1, first), *middle, *range(second + 1, last + 1)), first, second

    def _ending(self, order: Order) -> frozenset[str]:
        if order not in self._endings:
            self._endings[order] = _ending(self._project, excerpt(self._timeline, order))
        return self._endings[order]

    def _shrunk(self, order: Order, first: int, second: int) -> Race:
        def pair(others: list[int]) -> tuple[Timeline, Timeline]:
            kept = tuple(filter({*others, first, second}.__contains__, order))
            return excerpt(self._timeline, kept), excerpt(self._timeline, _swapped(kept, first, second))

        def differ(others: list[int]) -> bool:
            return _differ(*(_ending(self._project, timeline) for timeline in pair(others)))

        timelines = pair(shrink([head for head in order if head not in (first, second)], differ))
        one, other = (_ending(self._project, timeline) for timeline in timelines)
        return Race((self._agent[first], self._agent[second]), timelines, (sorted(one - other), sorted(other - one)))


def _swapped(order: Order, first: int, second: int) -> Order:
    at = order.index(first)
    return (*order[:at], second, first, *order[at + 2 :])


def _differ(one: frozenset[str], other: frozenset[str]) -> bool:
    """Whether two endings differ. Two orders that both err differ only in which error comes first."""
    return one != other and not (_is_error(one) and _is_error(other))


def _is_error(ending: frozenset[str]) -> bool:
    return len(ending) == 1 and min(ending).startswith(_ERROR)


def _ending(project: Project, timeline: Timeline) -> frozenset[str]:
    """The final facts, and the mutating effects whenever they were opened."""
    world = open_rules(project)
    relations = world.rulebook.package.relations
    try:
        with world:
            play(world, timeline)
    except IsplayError as error:
        return frozenset([_ERROR + error.diagnostics[0].cause])
    facts = [name for name, relation in relations.items() if not (relation.private or name.startswith("effect."))]
    effects = [f"effect.{relation.tool}" for relation in relations.values() if relation.tool and not relation.harmless]
    return frozenset(fact_id(name, row) for name in (*facts, *effects) for row in world.evaluator.rows(name))
