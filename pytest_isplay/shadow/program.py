"""A package, prepared once for all of its shadows: the tables, and the statements for each body."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from pytest_isplay.rules import tree
from pytest_isplay.shadow.joins import Join, Scan, plan_joins
from pytest_isplay.shadow.store import Databases, SqlTable


@dataclass(frozen=True, slots=True)
class Nested:
    step: tree.Not | tree.Aggregate
    body: Plan
    outer: Sequence[str]
    """The outer variables that it reads."""


@dataclass(frozen=True, slots=True)
class Plan:
    joins: Sequence[Join]
    steps: Sequence[tree.Test | tree.Bind | tree.Lookup | tree.Each | Nested]


@dataclass(frozen=True, slots=True)
class Watch:
    """A pattern of a rule. Each atom that fits it gives one row: the values of `names`."""

    rule: tree.Rule
    pattern: tree.Pattern
    names: Sequence[str]
    table: SqlTable | None
    """Where those rows are kept. An `on` pattern keeps none."""


class Program:
    def __init__(self, package: tree.Package) -> None:
        self.tables: list[SqlTable] = []
        self.relations = {name: self._table(len(relation.columns)) for name, relation in package.relations.items()}
        self.watches: dict[str, list[Watch]] = {}
        """By the kind of atom."""
        self._atoms: dict[tree.Pattern, Scan] = {}
        for rule in package.rules:
            for source, _ in rule.all_sources():
                if isinstance(source, tree.Pattern):
                    self._watch(rule, source)
        self.plans = {rule: self._plan(rule.body, _given(rule)) for rule in package.rules}
        self.reads = {rule: self._tables_read(rule) for rule in package.rules}
        self.strata = [(stratum, self._tables_used(stratum, package)) for stratum in package.strata]
        """Each with the tables that it reads or writes."""

        self.newest: dict[str, SqlTable] = {}
        """For each recursive relation, the rows that the last round of its fixed point found."""
        self.later_rounds: dict[tree.Rule, list[Plan]] = {}
        """For each rule of such a relation, plans for the matches that use at least one of those rows."""
        for names in (stratum.relations for stratum in package.strata if stratum.recursive):
            self.newest |= {name: self._table(len(package.relations[name].columns)) for name in names}
            for rule in (rule for name in names for rule in package.writers[name]):
                self.later_rounds[rule] = list(self._from_newest(rule.body, names))
        self.databases = Databases(self.tables)

    def _table(self, width: int) -> SqlTable:
        self.tables.append(SqlTable(len(self.tables), width))
        return self.tables[-1]

    def _watch(self, rule: tree.Rule, pattern: tree.Pattern) -> None:
        variables, table = tree.variables(*pattern.terms), None
        if pattern is not rule.on:
            table = self._table(len(variables))
            self._atoms[pattern] = Scan(table, variables)
        watch = Watch(rule, pattern, [variable.name for variable in variables], table)
        self.watches.setdefault(pattern.kind, []).append(watch)

    def _scan(self, source: tree.Source) -> Scan:
        if isinstance(source, tree.Pattern):
            return self._atoms[source]
        return Scan(self.relations[source.relation], source.terms)

    def _tables_read(self, rule: tree.Rule) -> list[SqlTable]:
        return [self._scan(source).table for source, _ in rule.body.all_sources()]

    def _tables_used(self, stratum: tree.Stratum, package: tree.Package) -> set[SqlTable]:
        read = {table for name in stratum.relations for rule in package.writers[name] for table in self.reads[rule]}
        return read | {self.relations[name] for name in stratum.relations}

    def _from_newest(self, body: tree.Body, relations: Sequence[str]) -> Iterator[Plan]:
        for position, source in enumerate(body.sources):
            if isinstance(source, tree.Read) and source.relation in relations:
                others = map(self._scan, body.sources[:position] + body.sources[position + 1 :])
                yield self._plan(body, set(), [Scan(self.newest[source.relation], source.terms), *others])

    def _plan(self, body: tree.Body, given: AbstractSet[tree.Var], scans: Sequence[Scan] = ()) -> Plan:
        scans = scans or [self._scan(source) for source in body.sources]
        bound = set(given).union(*(scan.variables() for scan in scans))
        steps = []
        for step in body.steps:
            steps.append(self._nested(step, bound) if isinstance(step, tree.Not | tree.Aggregate) else step)
            if not isinstance(step, tree.Test | tree.Not):
                bound.add(step.target)
        return Plan(plan_joins(scans, given), steps)

    def _nested(self, step: tree.Not | tree.Aggregate, bound: AbstractSet[tree.Var]) -> Nested:
        outer = [variable for variable in _read_by(step) if variable in bound]
        return Nested(step, self._plan(step.body, set(outer)), [variable.name for variable in outer])


def _given(rule: tree.Rule) -> set[tree.Var]:
    """The variables that are bound before the body runs."""
    return {*tree.variables(*rule.on.terms if rule.on else ()), *(tree.Var(param.name) for param in rule.params)}


def _read_by(step: tree.Step) -> list[tree.Var]:
    match step:
        case tree.Test():
            return tree.variables(step.call)
        case tree.Bind() | tree.Each():
            return tree.variables(step.expr)
        case tree.Lookup():
            return [step.base]
    terms = [term for source in step.body.sources for term in source.terms]
    terms += [variable for inner in step.body.steps for variable in _read_by(inner)]
    return tree.variables(*terms, *([step.term] if isinstance(step, tree.Aggregate) else []))


_PROGRAMS: WeakKeyDictionary[tree.Package, Program] = WeakKeyDictionary()


def prepare(package: tree.Package) -> Program:
    if package not in _PROGRAMS:
        _PROGRAMS[package] = Program(package)
    return _PROGRAMS[package]
