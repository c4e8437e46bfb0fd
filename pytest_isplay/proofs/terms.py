"""Terms and expressions under a binding of their variables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TypeAlias

from pytest_isplay.model.scalars import OPERATIONS
from pytest_isplay.model.values import MISSING, Row, Value
from pytest_isplay.rules.fact_pattern import FactPattern
from pytest_isplay.rules.tree import (
    Aggregate,
    Apply,
    Const,
    Expr,
    Lookup,
    Not,
    Read,
    Source,
    Step,
    Term,
    Test,
    Var,
    variables,
)

Binding: TypeAlias = dict[str, Value]


def evaluate(expr: Expr, binding: Mapping[str, Value]) -> Value:
    if isinstance(expr, Var):
        return binding[expr.name]
    if isinstance(expr, Apply):
        return OPERATIONS[expr.operation](*[evaluate(arg, binding) for arg in expr.args])
    return expr.value


def row_maker(terms: Sequence[Term]) -> Callable[[Binding], Row]:
    names = [term.name for term in terms if isinstance(term, Var)]
    if len(names) == len(terms) > 1:
        return itemgetter(*names)
    if len(names) == len(terms) == 1:
        name = names[0]
        return lambda binding: (binding[name],)
    return lambda binding: tuple([evaluate(term, binding) for term in terms])


def unify(terms: Iterable[Term], row: Row, binding: Binding, *, atom: bool = False) -> Binding | None:
    """The binding, extended so that the terms equal the row. No variable takes an atom's null or missing field."""
    extended = binding.copy()
    for term, value in zip(terms, row, strict=True):
        if isinstance(term, Const):
            if term.value != value:
                return None
        elif extended.setdefault(term.name, value) != value or (atom and (value is None or value is MISSING)):
            return None
    return extended


def known(terms: Iterable[Term], binding: Mapping[str, Value]) -> tuple[Const | None, ...]:
    """Each term's value, or None where it has none yet."""
    return tuple(
        term if isinstance(term, Const) else Const(binding[term.name]) if term.name in binding else None
        for term in terms
    )


def wanted(read: Read, binding: Mapping[str, Value]) -> FactPattern:
    return FactPattern(read.relation, known(read.terms, binding))


def names_in(*conditions: Source | Step) -> list[str]:
    """The variables that some conditions read, at any depth, in order of appearance."""
    return [var.name for var in variables(*(expr for condition in conditions for expr in _inputs(condition)))]


def _inputs(condition: Source | Step) -> Iterator[Expr]:
    if isinstance(condition, Not | Aggregate):
        for inner in (*condition.body.sources, *condition.body.steps):
            yield from _inputs(inner)
        if isinstance(condition, Aggregate):
            yield condition.term
    elif isinstance(condition, Source):
        yield from condition.terms
    elif isinstance(condition, Test):
        yield condition.call
    else:
        yield condition.base if isinstance(condition, Lookup) else condition.expr
