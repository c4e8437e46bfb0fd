"""Choosing, for a row, the rule and the match that account for it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from pytest_isplay.model.values import Row
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import Lifetime, Moment, head_of
from pytest_isplay.proofs.search import Match, Search
from pytest_isplay.proofs.terms import Binding, names_in, row_maker, unify
from pytest_isplay.rules.tree import Read, Rule, Var

Derivation: TypeAlias = tuple[Rule, Match]


@dataclass(slots=True)
class _Candidate:
    gives: Lifetime
    derivation: Derivation
    awaited: int


@dataclass
class _Grounding:
    """The search through one recursive stratum at one moment."""

    chosen: dict[Lifetime, Derivation] = field(default_factory=dict)
    waiting: dict[Lifetime, list[_Candidate]] = field(default_factory=dict)
    queue: deque[tuple[str, Lifetime]] = field(default_factory=deque)
    expanded: set[Lifetime] = field(default_factory=set)

    def choose(self, candidate: _Candidate) -> None:
        ready = [candidate]
        for next_one in ready:
            if next_one.gives not in self.chosen:
                self.chosen[next_one.gives] = next_one.derivation
                for other in self.waiting.pop(next_one.gives, ()):
                    other.awaited -= 1
                    if not other.awaited:
                        ready.append(other)


class Derivations:
    def __init__(self, history: History, search: Search) -> None:
        self._history, self._search, self._writers = history, search, history.package.writers
        self.cycles = {name: s.relations for s in history.package.strata if s.recursive for name in s.relations}
        """For each recursive relation, those of its stratum."""
        self._computed: dict[Rule, list[str]] = {}
        self._by_row: dict[object, dict[Row, list[Match]]] = {}
        self._groundings: dict[object, _Grounding] = {}

    def giving(self, rule: Rule, row: Row, moment: Moment, given: Binding) -> Iterable[Match]:
        """The matches of the rule's body that give the row."""
        if (binding := unify(rule.head, row, given)) is None:
            return ()
        if (computed := self._computed.get(rule)) is None:
            joined = {*given, *names_in(*rule.body.sources)}
            names = (term.name for term in rule.head if isinstance(term, Var))
            computed = self._computed[rule] = [name for name in dict.fromkeys(names) if name not in joined]
        if not computed:
            return self._search.matches(rule.body, binding, moment)
        # A computed column can't narrow the join, so the rows that differ only there share one search.
        for name in computed:
            del binding[name]
        key = (rule, moment, *binding.values())
        if key not in self._by_row:
            by_row, head = self._by_row.setdefault(key, {}), row_maker(rule.head)
            for match in self._search.matches(rule.body, binding, moment):
                by_row.setdefault(head(match[0]), []).append(match)
        return self._by_row[key].get(row, ())

    def firing(self, kind: str, relation: str, row: Row, moment: Moment) -> tuple[Rule, Lifetime, Match] | None:
        """The `assert` or `retract` of the row that the observation at this moment fired, and the atom that did it."""
        before = head_of(moment) - 1
        for rule in self._writers[relation]:
            if rule.kind == kind and rule.on:
                for atom in self._history.table(rule.on).started(moment):
                    if (given := unify(rule.on.terms, atom.row, {}, atom=True)) is not None:
                        for match in self.giving(rule, row, before, given):
                            return rule, atom, match
        return None

    def deriving(self, relation: str, lifetime: Lifetime, moment: Moment, since: Moment) -> Derivation | None:
        """One that leads round no circle. Rows that came before `since` are taken as grounded."""
        if relation not in self.cycles:
            for rule in self._writers[relation]:
                for match in self.giving(rule, lifetime.row, moment, {}):
                    return rule, match
            return None
        # Go back breadth first, and choose a match only once all of its own stratum's rows have one.
        cycle = self.cycles[relation]
        if (grounding := self._groundings.get((cycle, moment))) is None:
            grounding = self._groundings[cycle, moment] = _Grounding()
        grounding.queue.appendleft((relation, lifetime))
        while grounding.queue and lifetime not in grounding.chosen:
            name, goal = grounding.queue.popleft()
            if goal not in grounding.expanded:
                grounding.expanded.add(goal)
                self._expand(grounding, name, goal, moment, since)
        return grounding.chosen.get(lifetime)

    def _expand(self, grounding: _Grounding, relation: str, goal: Lifetime, moment: Moment, since: Moment) -> None:
        for rule, match in self._all(relation, goal.row, moment):
            awaited = {
                used: source.relation
                for source, used in zip(rule.body.sources, match[1], strict=True)
                if isinstance(source, Read) and source.relation in self.cycles[relation]
                if used.start >= since and used not in grounding.chosen
            }
            candidate = _Candidate(goal, (rule, match), len(awaited))
            if not awaited:
                grounding.choose(candidate)
                return
            for used, name in awaited.items():
                grounding.waiting.setdefault(used, []).append(candidate)
                grounding.queue.append((name, used))

    def _all(self, relation: str, row: Row, moment: Moment) -> Iterator[Derivation]:
        return ((rule, match) for rule in self._writers[relation] for match in self.giving(rule, row, moment, {}))
