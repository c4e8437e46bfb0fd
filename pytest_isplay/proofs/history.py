"""What a replay did at each head, so that the world at any of them can be read afterwards."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_isplay.engine.evaluator import Engine
from pytest_isplay.harness.loop import play, until
from pytest_isplay.model.diagnostics import EvaluationError
from pytest_isplay.model.evaluator import Event, Transition
from pytest_isplay.model.values import MISSING, Fact, FieldPath, Json, Row, Value, follow, freeze
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.proofs.lifetimes import FOREVER, Lifetime, Lifetimes, Moment, tentative
from pytest_isplay.rules.fact_pattern import FactPattern
from pytest_isplay.rules.tree import Read, Source
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.rulebook import Rulebook
from pytest_isplay.world.rules_world import RulesWorld


@dataclass(frozen=True, slots=True)
class Rejection:
    violations: Sequence[Fact]
    attempted: Mapping[Fact, bool]
    """What the observation would have changed."""
    fault: EvaluationError | None
    """Why it was `malformed`, if it was."""


class History:
    """A `Watcher`. Recording keeps only what the world has made anyway; tables are built when first read."""

    def __init__(self, rulebook: Rulebook, timeline: Timeline) -> None:
        self.rulebook, self.package, self.timeline = rulebook, rulebook.package, timeline
        self.events: list[Event | None] = []
        """By head, rejected ones too. None at head 0, and where an observation was malformed before it had atoms."""
        self.transitions: list[Transition] = []
        """By head. At head 0, the rows that constant rules give come."""
        self.rejections: dict[int, Rejection] = {}
        self._tables: _Tables | None = None

    def __call__(self, world: World, step: Step | None = None) -> None:
        assert isinstance(world, RulesWorld)
        assert world.head == len(self.events), "a history must see every head"
        transition, evaluator = world.last_transition, world.evaluator
        if world.head == 0:
            rows = {(name, row): True for name in self.package.relations for row in evaluator.rows(name)}
            transition = Transition((), rows, (), ())
        elif transition.violations:
            malformed = transition.violations[0][0] not in self.package.constraints
            attempted = evaluator.attempted if isinstance(evaluator, Engine) and not malformed else {}
            fault = world.last_fault if malformed else None
            self.rejections[world.head] = Rejection(transition.violations, attempted, fault)
        self.events.append(world.last_event)
        self.transitions.append(transition)
        self._tables = None

    @property
    def head(self) -> int:
        """The last one recorded."""
        return len(self.events) - 1

    def _built(self) -> "_Tables":
        self._tables = self._tables or _Tables(self)
        return self._tables

    def relation(self, name: str) -> Lifetimes:
        return self._built().relations[name]

    def table(self, source: Source) -> Lifetimes:
        """What a condition ranges over. For a pattern, a row is the values at its paths, each perhaps MISSING."""
        if isinstance(source, Read):
            return self.relation(source.relation)
        return self._built().fields(source.kind, source.paths)

    @property
    def atom_kinds(self) -> list[str]:
        return list(self._built().atoms)

    def lifetime(self, relation: str, row: Row, moment: Moment) -> Lifetime | None:
        """The stay of the row that covers the moment, if it holds then."""
        for lifetime in self.relation(relation).index(tuple(range(len(row)))).at(row, moment):
            return lifetime
        return None

    def lifetimes(self, pattern: FactPattern) -> list[Lifetime]:
        """Every stay of every row that fits, in the order in which they came, tentative ones too."""
        known = {at: term.value for at, term in enumerate(pattern.terms) if term is not None}
        return self.relation(pattern.relation).index(tuple(known)).buckets.get(tuple(known.values()), [])

    def effect(self, relation: str, args: Row, moment: Moment) -> Lifetime | None:
        """The row of an `effect.*` for these arguments, whatever its status."""
        return next(iter(self.relation(relation).index(tuple(range(len(args)))).at(args, moment)), None)

    def holds(self, relation: str, row: Row, moment: Moment) -> bool:
        return self.lifetime(relation, row, moment) is not None

    def rows(self, relation: str, moment: Moment) -> list[Row]:
        """In the order in which they came."""
        return [lifetime.row for lifetime in self.relation(relation).index(()).at((), moment)]


def record_history(world: RulesWorld, timeline: Timeline, up_to: int | None = None) -> History:
    """Replay the timeline, or its first `up_to` observations, and close the world."""
    with world:
        play(world, timeline, [history := History(world.rulebook, timeline), until(up_to)])
    return history


class _Tables:
    def __init__(self, history: History) -> None:
        self._history = history
        self._fields: dict[object, Lifetimes] = {}

    @cached_property
    def relations(self) -> dict[str, Lifetimes]:
        history = self._history
        stays: dict[str, list[Lifetime]] = {name: [] for name in history.package.relations}
        present: dict[Fact, Lifetime] = {}
        for head, transition in enumerate(history.transitions):
            for fact, came in transition.changes.items():
                if came:
                    present[fact] = lifetime = Lifetime(fact[1], head)
                    stays[fact[0]].append(lifetime)
                else:
                    present.pop(fact).end = head
            for fact, came in history.rejections[head].attempted.items() if transition.violations else ():
                if came:
                    stays[fact[0]].append(Lifetime(fact[1], tentative(head), head))
                else:
                    gaps = present[fact].gaps = present[fact].gaps or set()
                    gaps.add(tentative(head))
        return {name: Lifetimes(self._ordered(name, lifetimes)) for name, lifetimes in stays.items()}

    def _ordered(self, name: str, lifetimes: list[Lifetime]) -> list[Lifetime]:
        # An evaluator promises no order within a step, and proofs mustn't depend on one.
        order = self._history.rulebook.shapes[name].order
        return sorted(lifetimes, key=lambda lifetime: (lifetime.start, order(lifetime.row)))

    @cached_property
    def atoms(self) -> dict[str, list[tuple[Event, int]]]:
        atoms: dict[str, list[tuple[Event, int]]] = {}
        for event in filter(None, self._history.events):
            for position, (kind, _) in enumerate(event.atoms):
                atoms.setdefault(kind, []).append((event, position))
        return atoms

    def fields(self, kind: str, paths: tuple[tuple[bool, FieldPath], ...]) -> Lifetimes:
        if (kind, paths) not in self._fields:
            self._fields[kind, paths] = Lifetimes(list(self._read(kind, paths)))
        return self._fields[kind, paths]

    def _read(self, kind: str, paths: tuple[tuple[bool, FieldPath], ...]) -> Iterator[Lifetime]:
        for event, position in self.atoms.get(kind, ()):
            fields, head = event.atoms[position][1], event.head
            row = tuple([_field(event, fields, in_envelope, path) for in_envelope, path in paths])
            if head in self._history.rejections:
                yield Lifetime(row, tentative(head), head, position)
            else:
                yield Lifetime(row, head, FOREVER, position)


def _field(event: Event, fields: Json, in_envelope: bool, path: FieldPath) -> Value:
    if in_envelope:
        fields = {"head": event.head} if path[0] == "head" else event.envelope
    return freeze(follow(fields, path)) if type(fields) is dict else MISSING
