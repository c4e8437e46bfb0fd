"""The shadow: each step, as the manual tells it, with each stratum worked out afresh if any of its tables changed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet

from pytest_isplay.model.evaluator import EffectRecord, Event, Transition
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits
from pytest_isplay.model.values import Fact, Row
from pytest_isplay.rules.tree import Package, Rule, Stratum
from pytest_isplay.shadow.bodies import head_rows
from pytest_isplay.shadow.effects import Ledger
from pytest_isplay.shadow.keys import apply_together
from pytest_isplay.shadow.patterns import Binding, sightings
from pytest_isplay.shadow.program import Watch, prepare
from pytest_isplay.shadow.store import SqlTable, Store

Model = Mapping[str, AbstractSet[Row]]


class _RejectedError(Exception):
    def __init__(self, violations: list[Fact]) -> None:
        self.violations = violations


class Shadow:
    """An `Evaluator` that holds a database, so `close` it. `limits` only stops a recursion that has no end."""

    def __init__(self, package: Package, limits: Limits = DEFAULT_LIMITS) -> None:
        self._package = package
        self._limits = limits
        self._program = prepare(package)
        self._ledger = Ledger(package.relations)
        self._store = Store(self._program.databases)
        self._settled: dict[object, list[int]] = {}
        """The versions of the tables when each stratum was last derived, and when each guard last held."""
        try:
            self._derive(before={})
            self._violations()  # For the errors that they may raise.
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._store.close()

    def step(self, event: Event) -> Transition:
        try:
            with self._store.transaction():
                return self._step(event)
        except _RejectedError as rejection:
            return Transition(rejection.violations, {}, [], [])

    def rows(self, relation: str) -> AbstractSet[Row]:
        return self._store.rows(self._program.relations[relation])

    def effects(self) -> list[EffectRecord]:
        return list(self._ledger.records)

    def query(self, name: str, params: Row) -> set[Row]:
        rule = self._package.queries[name]
        return self._run(rule, {param.name: value for param, value in zip(rule.params, params, strict=True)})

    def catch_up(
        self, stored: Mapping[str, Iterable[Row]], missed: Iterable[Event], effects: Iterable[EffectRecord]
    ) -> None:
        """Take these stored rows and effects, and the atoms of the accepted events that it sat out. Derive the rest."""
        ledger = Ledger(self._package.relations, effects)
        with self._store.transaction():
            self._write({name: set(stored.get(name, ())) for name in self._package.stored})
            self._write(ledger.rows(ledger.unchanged()))
            self._keep_atoms(sightings(self._program, missed))
            self._derive(before=None)
        self._ledger = ledger

    def _step(self, event: Event) -> Transition:
        before = {name: self._store.rows(table) for name, table in self._program.relations.items()}
        seen = list(sightings(self._program, [event]))
        stored, contradictions = self._fire(seen, before)
        self._write(stored)
        self._keep_atoms(seen)
        changes = _changes(before, {**stored, **self._derive(before)})
        update = self._ledger.propose(event, changes)
        effects = self._ledger.rows(update)
        self._write(effects)
        if violations := self._violations():
            raise _RejectedError(violations)
        self._ledger.commit(update)
        return Transition([], changes | _changes(before, effects), contradictions, update.opened)

    def _fire(self, seen: Iterable[tuple[Watch, Binding]], before: Model) -> tuple[Model, list[Fact]]:
        """The new rows of each relation that an `assert` or `retract` fired for, and the contradictions."""
        wanted: dict[str, dict[str, set[Row]]] = defaultdict(lambda: {"assert": set(), "retract": set()})
        for watch, binding in seen:
            if watch.pattern is watch.rule.on:
                wanted[watch.rule.name][watch.rule.kind] |= self._run(watch.rule, binding)
        stored: dict[str, set[Row]] = {}
        contradictions: list[Fact] = []
        for name, rows in wanted.items():
            relation = self._package.relations[name]
            stored[name], contradicted = apply_together(relation, before[name], rows["assert"], rows["retract"])
            contradictions += [(name, row) for row in contradicted]
        return stored, contradictions

    def _keep_atoms(self, seen: Iterable[tuple[Watch, Binding]]) -> None:
        arrived: dict[SqlTable, list[Row]] = defaultdict(list)
        for watch, binding in seen:
            if watch.table is not None:
                arrived[watch.table].append(tuple([binding[name] for name in watch.names]))
        for table, rows in arrived.items():
            self._store.add(table, rows)

    def _derive(self, before: Model | None) -> Model:
        """The relations that were derived anew. `before` only measures growth, which has no limit without it."""
        derived: dict[str, set[Row]] = {}
        for stratum, tables in self._program.strata:
            if self._settled.get(stratum.relations) == self._store.versions(tables):
                continue
            if stratum.recursive:
                had = math.inf if before is None else sum(len(before.get(name, ())) for name in stratum.relations)
                derived |= self._fixed_point(stratum, had + self._limits.rows_per_observation)
            else:
                derived |= self._apply_once(stratum)
            self._settled[stratum.relations] = self._store.versions(tables)
        return derived

    def _apply_once(self, stratum: Stratum) -> dict[str, set[Row]]:
        found: dict[str, set[Row]] = {name: set() for name in stratum.relations}
        for name, rows in found.items():
            for rule in self._package.writers[name]:
                rows.update(self._run(rule, {}))
        self._write(found)
        return found

    def _fixed_point(self, stratum: Stratum, most_rows: float) -> dict[str, set[Row]]:
        self._write({name: set() for name in stratum.relations})
        found = self._apply_once(stratum)
        newest = found
        while any(newest.values()):
            if sum(map(len, found.values())) > most_rows:
                raise self._limits.exceeded("rows_per_observation", f"the growth of `{stratum.relations[0]}`")
            for name, rows in newest.items():
                self._store.replace(self._program.newest[name], rows)
            newest = {name: self._next_round(name) - rows for name, rows in found.items()}
            for name, rows in newest.items():
                self._store.add(self._program.relations[name], rows)
                found[name] |= rows
        return found

    def _next_round(self, relation: str) -> set[Row]:
        rows: set[Row] = set()
        for rule in self._package.writers[relation]:
            for plan in self._program.later_rounds[rule]:
                rows |= head_rows(self._store, rule, plan, {})
        return rows

    def _violations(self) -> list[Fact]:
        violations: list[Fact] = []
        for name, rule in self._package.constraints.items():
            versions = self._store.versions(self._program.reads[rule])
            if self._settled.get(rule) != versions:
                if rows := self._run(rule, {}):
                    violations += [(name, row) for row in rows]
                else:
                    self._settled[rule] = versions
        return violations

    def _run(self, rule: Rule, given: Binding) -> set[Row]:
        return head_rows(self._store, rule, self._program.plans[rule], given)

    def _write(self, model: Model) -> None:
        for name, rows in model.items():
            self._store.replace(self._program.relations[name], rows)


def _changes(before: Model, after: Model) -> dict[Fact, bool]:
    return {(name, row): row in rows for name, rows in after.items() for row in rows ^ before[name]}
