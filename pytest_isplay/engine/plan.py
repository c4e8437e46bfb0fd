"""A package as the engine runs it: tables, and views that keep them up to date."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pytest_isplay.rules.tree import Bind, Each, Lookup, Pattern, Rule, Term, Test, Var, variables


@dataclass(frozen=True, eq=False)
class TablePlan:
    """A declared relation or, with a name like `#3`, one of the engine's own."""

    name: str
    types: tuple[str, ...]
    role: Literal["relation", "intent", "atoms", "partial", "tally"]
    key: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Scan:
    table: TablePlan
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Nested:
    """A `not` or an aggregate that looks at its matches each time."""

    function: str
    target: Var | None
    term: Term
    body: Join


@dataclass(frozen=True)
class Tallied:
    """A `not` or an aggregate that reads a running result for its group."""

    function: str
    target: Var | None
    group: Scan


Operation: TypeAlias = Test | Bind | Lookup | Each | Nested | Tallied


@dataclass(frozen=True)
class Join:
    scans: tuple[Scan, ...]
    steps: tuple[Operation, ...]

    @property
    def match(self) -> list[Var]:
        """The variables whose values identify one match."""
        return variables(*(term for scan in self.scans for term in scan.terms))

    def nested_scans(self) -> Iterator[tuple[Scan, tuple[Scan, ...]]]:
        """Each scan inside the steps, with the other scans that lie on the way to it."""
        for step in self.steps:
            if isinstance(step, Tallied):
                yield step.group, ()
            elif isinstance(step, Nested):
                scans = step.body.scans
                yield from ((scan, scans[:at] + scans[at + 1 :]) for at, scan in enumerate(scans))
                yield from ((scan, scans + between) for scan, between in step.body.nested_scans())

    def mentions(self) -> list[Var]:
        """Every use of a variable, at any depth, with repeats."""
        found = [term for scan in self.scans for term in scan.terms if isinstance(term, Var)]
        for step in self.steps:
            match step:
                case Test(call):
                    found += variables(call)
                case Bind(_, expr) | Each(_, expr) | Lookup(_, expr):
                    found += variables(expr)
                case Nested(_, _, term, body):
                    found += [*variables(term), *body.mentions()]
                case Tallied(_, _, group):
                    found += variables(*group.terms)
        return found


@dataclass(frozen=True)
class ThresholdPlan:
    """A `key()` row that a rule only compares with one column. It is kept out of the rule's matches."""

    setting: Scan
    setting_column: int
    compared: Scan
    compared_column: int


@dataclass(frozen=True, eq=False)
class ViewPlan:
    rule: Rule
    join: Join
    head: tuple[Term, ...]
    target: TablePlan | None
    """None for a guard or an invariant."""
    function: str = ""
    """What a tally computes."""
    threshold: ThresholdPlan | None = None


@dataclass(frozen=True)
class Stage:
    views: tuple[ViewPlan, ...]
    recursive: bool = False


@dataclass
class Plan:
    tables: dict[str, TablePlan] = field(default_factory=dict)
    intakes: list[tuple[Rule, Pattern, Scan]] = field(default_factory=list)
    """Each pattern other than an `on`, and the table of the atoms that have matched it."""
    changes: list[tuple[Rule, Join]] = field(default_factory=list)
    queries: list[tuple[Rule, Join]] = field(default_factory=list)
    before_effects: list[Stage] = field(default_factory=list)
    after_effects: list[Stage] = field(default_factory=list)
