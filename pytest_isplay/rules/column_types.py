"""What the typed columns of a body say about its variables."""

from collections.abc import Mapping
from dataclasses import replace

from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.model.values import COLUMN_TYPES
from pytest_isplay.rules.tree import Aggregate, Body, Column, Not, Pattern, Read, Relation, Rule, Var, variables


def with_column_types(rule: Rule, relations: Mapping[str, Relation]) -> Rule:
    """The rule, with each pattern's `typed` filled in. A join that no value could satisfy is an error."""
    uses: dict[Var, list[tuple[str, Column]]] = {}
    for read, _ in rule.all_sources():
        if isinstance(read, Read):
            for term, column in zip(read.terms, relations[read.relation].columns, strict=True):
                if isinstance(term, Var) and column.type != "json":
                    _check_join(read, term, column, uses.setdefault(term, []))
                    uses[term].append((read.relation, column))

    def typed(pattern: Pattern) -> Pattern:
        checks = tuple((var, *use) for var in variables(*pattern.terms) for use in uses.get(var, ()))
        return replace(pattern, typed=checks)

    def rebuilt(body: Body) -> Body:
        sources = (typed(source) if isinstance(source, Pattern) else source for source in body.sources)
        steps = (replace(s, body=rebuilt(s.body)) if isinstance(s, Not | Aggregate) else s for s in body.steps)
        return Body(tuple(sources), tuple(steps))

    return replace(rule, body=rebuilt(rule.body), on=rule.on and typed(rule.on))


def _check_join(read: Read, var: Var, column: Column, earlier: list[tuple[str, Column]]) -> None:
    for relation, other in earlier:
        if set(COLUMN_TYPES[column.type]).isdisjoint(COLUMN_TYPES[other.type]):
            cause = (
                f"`{var.written}` stands in `{column.name}: {column.type}` of `{read.relation}`"
                f" and in `{other.name}: {other.type}` of `{relation}`, so it can never match"
            )
            raise LoadError(read.span.problem(cause, "Check the order of the arguments, and the columns' types."))
