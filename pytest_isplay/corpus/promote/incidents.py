"""What can be promoted from a log: a fact that came to hold, or a violation."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.values import Row, freeze
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.proof import Proof
from pytest_isplay.proofs.prover import Prover
from pytest_isplay.rules.fact_pattern import FactPattern
from pytest_isplay.rules.tree import Package, Read, Rule, Term, Var
from pytest_isplay.runner.asking import FactWatch
from pytest_isplay.world.base import Step, World

_HEAD = (True, ("head",))


@dataclass(frozen=True)
class Sighting:
    head: int
    name: str
    row: Row

    def __str__(self) -> str:
        return fact_id(self.name, self.row) if self.row else self.name


@dataclass(frozen=True)
class FactIncident:
    pattern: FactPattern
    rejections = ()

    def sighted(self, world: World, step: Step | None) -> Sighting | None:
        """Whether it has just happened. Head 0 has no step."""
        watch = FactWatch([self.pattern])
        watch(world)
        for head, row in watch.sightings.values():
            return Sighting(head, self.pattern.relation, row)
        return None

    def proof(self, history: History, sighting: Sighting) -> Proof:
        return Prover(history).prove(sighting.name, sighting.row, sighting.head)

    def anywhere(self, package: Package) -> "FactIncident":
        """Put `_` for each value that is a `$head`, since no shorter timeline could give that one."""
        moving, relation = _position_columns(package), self.pattern.relation
        terms = (None if (relation, at) in moving else term for at, term in enumerate(self.pattern.terms))
        return FactIncident(replace(self.pattern, terms=tuple(terms)))

    def __str__(self) -> str:
        return str(self.pattern)


@dataclass(frozen=True)
class ViolationIncident:
    name: str

    @property
    def rejections(self) -> tuple[str, ...]:
        """The exception names to take for rejections, since a log has no `rejected_by` to say so."""
        return (self.name,)

    def sighted(self, world: World, step: Step | None) -> Sighting | None:
        for violation in step.violations if step else ():
            if violation.name == self.name:
                return Sighting(world.head, self.name, freeze([*violation.row.values()]))
        return None

    def proof(self, history: History, sighting: Sighting) -> Proof:
        return Prover(history).prove_violation(sighting.head, sighting.name, sighting.row)

    def __str__(self) -> str:
        return f"a violation of `{self.name}`"


Incident: TypeAlias = FactIncident | ViolationIncident


def _position_columns(package: Package) -> set[tuple[str, int]]:
    """The columns into which some rule copies a `$head`."""
    columns: set[tuple[str, int]] = set()
    while True:
        found = {
            (rule.name, at)
            for rule in package.of_kind("derive", "assert")
            for at, term in enumerate(rule.head)
            if isinstance(term, Var) and term in _position_terms(rule, columns)
        }
        if found == columns:
            return columns
        columns = found


def _position_terms(rule: Rule, columns: set[tuple[str, int]]) -> list[Term]:
    return [
        term
        for source, _ in rule.all_sources()
        for at, term in enumerate(source.terms)
        if ((source.relation, at) in columns if isinstance(source, Read) else source.paths[at] == _HEAD)
    ]
