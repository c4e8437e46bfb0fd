"""Laying what an agent did over the base timeline.

The order of parallel calls is chance, so each call keeps its recorded place unless it is known to have come later:
after another of the same task, or after a step that the whole agent waited for and that the base doesn't have.
Nor does it stand on the wrong side of an input.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, groupby, takewhile
from math import inf
from typing import Final

from pytest_isplay.agents.parts import Parts
from pytest_isplay.calls.events import Line
from pytest_isplay.calls.made import MadeCall
from pytest_isplay.calls.tools import Call
from pytest_isplay.model.canonical import canonical

_INSERTED: Final = -1
_AT_HEAD: Final = 0


@dataclass(eq=False)
class Action:
    """One call with its results, or one output."""

    name: str
    """As its first event is named."""
    lines: list[Line]
    heads: list[int] = field(default_factory=list)
    """The base's place for each line. Empty if the base doesn't have this action."""
    lane: object = None
    """The task or thread that did it, if that does things in an order of its own, as a pool's worker doesn't."""
    leads: bool = False
    """Whether it is a step that the whole agent waits for."""
    call: Call | None = None
    computes: MadeCall | None = None
    """Its entry in `run.calls`, if its body runs and gives the result."""
    after: int = 0
    """The head of an input that is known to have come before it."""
    before: float = inf
    """And of one that is known to have come after it."""


class Earlier:
    """Actions that have been taken, and so come before each input that is read from now on."""

    def __init__(self) -> None:
        self._actions: list[Action] = []
        """In the order of their bounds, so that a new input touches only those that it moves."""

    def add(self, action: Action) -> None:
        self._actions.append(action)

    def come_before(self, head: int) -> None:
        for action in takewhile(lambda action: action.before > head, reversed(self._actions)):
            action.before = head


def arranged(actions: list[Action], parts: Parts, *, stopped: bool, keep_orphans: bool) -> list[Line]:
    """The recomputed timeline. `keep_orphans` keeps the results that had no `tool.call`, for effects to claim."""
    layout = _Layout(parts, actions)
    for action in _settled(actions):
        layout.add(action)
    script, claimed = parts.script, {head for action in actions for head in action.heads}
    placed = layout.placed
    for head in range(1, len(parts.base.lines) + 1):
        if stopped and head > layout.end:
            break
        placed += (((head, _INSERTED), line) for line in script.inserted.get(head, ()))
        orphan = keep_orphans and parts.is_orphan(head) and head not in claimed
        if (head <= script.branch.checkpoint or parts.is_input(head) or orphan) and (line := script.line(head)):
            placed.append(((head, _AT_HEAD), line))
    return _with_call_ids([line for _, line in sorted(placed, key=lambda entry: entry[0])], actions)


def _settled(actions: list[Action]) -> Iterator[Action]:
    """Yield the actions, with each burst from worker threads in an order that is the same in every replay."""
    for by_chance, burst in groupby(actions, lambda action: action.lane is None and not action.leads):
        yield from sorted(burst, key=_rank if by_chance else lambda _: ())


def _rank(action: Action) -> tuple[bool, list[int], str]:
    return not action.heads, action.heads, "" if action.heads else canonical(action.lines[0].observation)


class _Layout:
    def __init__(self, parts: Parts, actions: Iterable[Action]) -> None:
        self._parts, self._checkpoint = parts, parts.script.branch.checkpoint
        self.placed: list[tuple[tuple[int, int], Line]] = []
        self.end = self._barrier = self._checkpoint
        self._reached: dict[object, int] = {}
        self._later = count(1)
        claimed = {head for action in actions for head in action.heads}
        recorded = [[exchange.head, *exchange.results] for exchange in parts.base.calls()]
        self._vacant: defaultdict[str, deque[list[int]]] = defaultdict(deque)
        for heads in sorted([*recorded, *([head] for head in parts.outputs)]):
            if heads[0] not in claimed:
                self._vacant[parts.base.events[heads[0] - 1].name].append(heads)

    def add(self, action: Action) -> None:
        floor = max(self._barrier, self._reached.get(action.lane, 0), action.after)
        heads = action.heads or self._vacancy(action, self.end if action.leads else floor)
        if heads and heads[-1] <= self._checkpoint:
            return
        if in_place := bool(heads) and heads[-1] > floor and heads[0] < action.before:
            heads = heads + heads[-1:] * len(action.lines)
            places = [(head, _AT_HEAD) for head in heads[: len(action.lines)]]
        else:
            self.end = self._past_inputs(max(self.end, action.after), action.before)
            places = [(self.end, next(self._later)) for _ in action.lines]
        pairs = zip(places, action.lines, strict=True)
        self.placed += (pair for pair in pairs if not in_place or pair[0][0] > self._checkpoint)
        start, self.end = max(floor, places[0][0]), max(self.end, places[-1][0])
        if action.lane is not None:
            self._reached[action.lane] = start
        if action.leads and not action.heads:
            self._barrier = start

    def _vacancy(self, action: Action, floor: int) -> list[int]:
        """The place of a recorded action of the same name that wasn't repeated: this one is its changed form."""
        vacant = self._vacant[action.name]
        while vacant and vacant[0][-1] <= floor:
            passed = vacant.popleft()
            if passed[-1] <= self._checkpoint and self.end == self._checkpoint and not action.call:
                return passed  # An output before the checkpoint, where nothing is compared.
        return vacant.popleft() if vacant else []

    def _past_inputs(self, head: int, unread: float) -> int:
        while head < min(len(self._parts.base.lines), unread - 1) and self._parts.is_input(head + 1):
            head += 1
        return head


def _with_call_ids(lines: list[Line], actions: list[Action]) -> list[Line]:
    """Number the new calls in the timeline's order, not in the order in which threads happened to make them."""
    new = {id(line): action for action in actions if not action.heads and action.call for line in action.lines}
    numbers: dict[Action, int] = {}

    def numbered(line: Line) -> Line:
        call_id = f"new-{numbers.setdefault(new[id(line)], len(numbers) + 1)}"
        payload = line.observation["payload"] | {"call_id": call_id}
        return replace(line, observation=line.observation | {"payload": payload})

    return [numbered(line) if id(line) in new else line for line in lines]
