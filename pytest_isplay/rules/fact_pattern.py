"""A fact as users write it outside the rules, perhaps with `_`: `intent.pay_refund(_, "o-9", _)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, InputError, LoadError, nearest
from pytest_isplay.model.values import Row

if TYPE_CHECKING:
    from pytest_isplay.rules.parser import SourceFile
    from pytest_isplay.rules.tree import Const, Package

_FORM = 'Write literals and `_`, as in `order("o-1", _, 12000)`.'


@dataclass(frozen=True)
class FactPattern:
    relation: str
    terms: tuple[Const | None, ...]
    """None stands for `_`."""

    def matches(self, row: Row) -> bool:
        return all(term is None or term.value == value for term, value in zip(self.terms, row, strict=True))

    def __str__(self) -> str:
        return f"{self.relation}({', '.join('_' if term is None else show(term.value) for term in self.terms)})"


def relation_of(text: str) -> str:
    """Raises an InputError without a place."""
    return str(_parsed(text).declarations[0].children[0].children[0])


def _parsed(text: str) -> SourceFile:
    from pytest_isplay.rules.parser import parse_rules  # Every run imports this module, with rules or without.

    source = parse_rules("", f"rule {text.strip().removesuffix('.')}.")
    if source.problems or len(source.declarations) != 1 or source.declarations[0].children[1] is not None:
        raise InputError.of(f"`{text}` isn't a fact", _FORM)
    return source


def parse_fact_pattern(text: str, package: Package) -> FactPattern:
    """Raises an InputError without a place, for a misspelt relation, arity or type too."""
    from pytest_isplay.rules.bodies import BodyReader
    from pytest_isplay.rules.scope import Scope
    from pytest_isplay.rules.tree import Const, Read, Var

    source = _parsed(text)
    call, scope = source.declarations[0].children[0], Scope(source)
    if (name := call.children[0]) not in package.relations:
        raise InputError.of(f"in `{text}`, no relation is named `{name}`", nearest(name, package.relations))
    try:
        (read,) = BodyReader(package.relations, ()).sources(scope, [call])
    except LoadError as error:
        raise InputError(*(Diagnostic(f"in `{text}`, {d.cause}", remedy=d.remedy) for d in error.diagnostics)) from None
    assert isinstance(read, Read)
    if any(isinstance(term, Var) and term.written != "_" for term in read.terms):
        raise InputError.of(f"`{text}` holds a variable or an expression", _FORM)
    return FactPattern(read.relation, tuple(term if isinstance(term, Const) else None for term in read.terms))
