"""The syntax tree of a package that has passed its load checks.

Scoping is settled here, once, so that no evaluator has to know about it:

- A variable's name is unique within its rule. Each `_`, each local of a `not` or an aggregate and
  each temporary has a suffix, as in `total#3`.
- A body is its `sources`, to be joined, and then its `steps`, to be applied in order.
- Arguments, heads and an aggregate's term are variables or constants. An expression in any of those
  places has become steps, and so has each `x.field`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from pytest_isplay.model.diagnostics import Diagnostic, EvaluationError, Location
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.model.values import FieldPath, Value


@dataclass(frozen=True, slots=True)
class Span:
    """Where something was written, and how."""

    where: Location
    text: str
    """The source text, on one line."""
    line: str
    """The whole line on which it starts."""

    def problem(self, cause: str, remedy: str = "", details: tuple[str, ...] = ()) -> Diagnostic:
        return Diagnostic(cause, self.where, self.line, details, remedy)


@dataclass(frozen=True, slots=True)
class Var:
    name: str

    @property
    def written(self) -> str:
        """The name in the source: `_` for a wildcard, and empty for a temporary."""
        return self.name.partition("#")[0]


@dataclass(frozen=True, slots=True)
class Const:
    value: Value
    """Frozen."""


@dataclass(frozen=True, slots=True)
class Apply:
    operation: str
    """A key of `scalars.OPERATIONS`."""
    args: tuple[Expr, ...]


Term: TypeAlias = Var | Const
Expr: TypeAlias = Var | Const | Apply


@dataclass(frozen=True, slots=True)
class Read:
    """`relation(a, "x", _)`."""

    relation: str
    terms: tuple[Term, ...]
    span: Span


@dataclass(frozen=True, slots=True)
class Pattern:
    """`kind{field: v}`. A missing field doesn't match, nor does a null, except the constant null."""

    kind: str
    paths: tuple[tuple[bool, FieldPath], ...]
    """For each term, whether it is read from the envelope (`$source`), and its path."""
    terms: tuple[Term, ...]
    span: Span
    typed: tuple[tuple[Var, str, Column], ...] = ()
    """Each variable that also stands in a typed column in this body, with the relation and column.

    When an atom arrives and fits this pattern on its own, a value that doesn't fit such a column is
    an evaluation error, whether or not the rest of the body would have matched.
    """


@dataclass(frozen=True, slots=True)
class Test:
    """Holds if the call returns True."""

    __test__ = False
    call: Apply
    span: Span


@dataclass(frozen=True, slots=True)
class Bind:
    target: Var
    expr: Expr
    span: Span


@dataclass(frozen=True, slots=True)
class Lookup:
    """`base.path`. Doesn't hold where that is missing or null."""

    target: Var
    base: Var
    path: FieldPath
    span: Span


@dataclass(frozen=True, slots=True)
class Each:
    """Holds once for each item of a list, equal items included."""

    target: Var
    expr: Expr
    span: Span


@dataclass(frozen=True, slots=True)
class Not:
    """Holds if the body has no match. An error in any match counts, even if another one holds."""

    body: Body
    span: Span


@dataclass(frozen=True, slots=True)
class Aggregate:
    """Binds `target` to `scalars.aggregate` of the term in each match of the body."""

    target: Var
    function: str
    term: Term
    body: Body
    span: Span


Source: TypeAlias = Read | Pattern
Step: TypeAlias = Test | Bind | Lookup | Each | Not | Aggregate


@dataclass(frozen=True, slots=True)
class Body:
    sources: tuple[Source, ...]
    steps: tuple[Step, ...]

    def all_sources(self, under: Not | Aggregate | None = None) -> Iterator[tuple[Source, Not | Aggregate | None]]:
        """Every source at any depth, with the innermost `not` or aggregate around it."""
        for source in self.sources:
            yield source, under
        for step in self.steps:
            if isinstance(step, Not | Aggregate):
                yield from step.body.all_sources(step)


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str


@dataclass(frozen=True, slots=True)
class Relation:
    name: str
    columns: tuple[Column, ...]
    span: Span
    key: tuple[int, ...] | None = None
    """The positions of the key's columns."""
    effect_class: str = "unknown"
    escalation: bool = False

    @property
    def private(self) -> bool:
        return self.name.rpartition(".")[2].startswith("_")

    @property
    def tool(self) -> str | None:
        """The tool that its rows ask for, if it is an intent."""
        return self.name.removeprefix("intent.") if self.name.startswith("intent.") else None

    @property
    def harmless(self) -> bool:
        return self.effect_class in HARMLESS_CLASSES


RuleKind: TypeAlias = Literal["derive", "assert", "retract", "guard", "invariant", "query"]


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    """Anything with a body. Each match gives one row: the values of `head`, which must fit `columns`."""

    kind: RuleKind
    name: str
    """The relation that it writes, or the name of the guard, invariant or query."""
    columns: tuple[Column, ...]
    head: tuple[Term, ...]
    body: Body
    span: Span
    """Its text is the declaration up to the end of the head."""
    on: Pattern | None = None
    """What fires an `assert` or `retract`. Its variables are bound before the body runs."""
    params: tuple[Column, ...] = ()
    """A query's parameters: variables that are bound before the body runs."""
    allow: tuple[str, ...] | None = None
    source: str = ""
    """The whole declaration, on one line."""

    def all_sources(self) -> Iterator[tuple[Source, Not | Aggregate | None]]:
        if self.on:
            yield self.on, None
        yield from self.body.all_sources()

    def failed(self, cause: str) -> EvaluationError:
        """The error for a value that this rule can't work with. The runner adds the timeline's line."""
        remedy = "Correct the observation, or make the rule allow for such a value."
        return EvaluationError(Diagnostic(cause, details=(f"in {self.span.where}: {self.span.text}",), remedy=remedy))


@dataclass(frozen=True, slots=True)
class Stratum:
    """Derived relations that are computed together."""

    relations: tuple[str, ...]
    recursive: bool


@dataclass(frozen=True, eq=False)
class Package:
    relations: Mapping[str, Relation]
    """The declared ones, and an `effect.<tool>` for each intent, whose last column is the status."""
    rules: tuple[Rule, ...]
    untrusted: tuple[Pattern, ...]
    """Patterns of constants."""
    strata: tuple[Stratum, ...] = ()
    """Each depends only on itself and those before it."""

    def of_kind(self, *kinds: RuleKind) -> list[Rule]:
        return [rule for rule in self.rules if rule.kind in kinds]

    @cached_property
    def patterns(self) -> list[tuple[Rule, Pattern]]:
        """Every pattern at any depth, with its rule."""
        return [
            (rule, source) for rule in self.rules for source, _ in rule.all_sources() if isinstance(source, Pattern)
        ]

    @cached_property
    def stored(self) -> frozenset[str]:
        return frozenset(rule.name for rule in self.of_kind("assert", "retract"))

    @cached_property
    def writers(self) -> Mapping[str, list[Rule]]:
        """For each relation, the rules that derive, assert or retract its rows."""
        writers: dict[str, list[Rule]] = {name: [] for name in self.relations}
        for rule in self.of_kind("derive", "assert", "retract"):
            writers[rule.name].append(rule)
        return writers

    @cached_property
    def queries(self) -> Mapping[str, Rule]:
        return {rule.name: rule for rule in self.of_kind("query")}

    @cached_property
    def constraints(self) -> Mapping[str, Rule]:
        """Guards and invariants, by name."""
        return {rule.name: rule for rule in self.of_kind("guard", "invariant")}


def variables(*exprs: Expr) -> list[Var]:
    """The distinct variables of some expressions, in order of appearance."""
    found: dict[Var, None] = {}
    for expr in exprs:
        if isinstance(expr, Var):
            found[expr] = None
        elif isinstance(expr, Apply):
            found.update(dict.fromkeys(variables(*expr.args)))
    return list(found)
