"""Conditions, from parse trees to the syntax tree, with the checks on each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import LoadError, counted, did_you_mean, nearest
from pytest_isplay.model.evaluator import EFFECT_STATUSES
from pytest_isplay.model.scalars import OPERATIONS, PREDICATES, ScalarError, describe
from pytest_isplay.model.values import fits
from pytest_isplay.rules import literals
from pytest_isplay.rules.parser import Node
from pytest_isplay.rules.scope import Scope, variable_name
from pytest_isplay.rules.tree import (
    Aggregate,
    Apply,
    Bind,
    Body,
    Const,
    Each,
    Not,
    Pattern,
    Read,
    Relation,
    Source,
    Span,
    Term,
    Test,
    Var,
)

# Python compiles what the engine generates, and it has limits of its own.
_DEEPEST_BODY = 12
_MOST_CONDITIONS = 100
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_AGGREGATES = {"count": 0, "sum": 1, "min": 1, "max": 1}


@dataclass(frozen=True, eq=False)
class BodyReader:
    relations: Mapping[str, Relation]
    unreadable: Collection[str]

    def sources(self, scope: Scope, conditions: Sequence[Node]) -> tuple[Source, ...]:
        """The sources among the conditions. The others become the scope's steps."""
        if len(conditions) > _MOST_CONDITIONS or scope.depth > _DEEPEST_BODY:
            cause = f"a body may have {_MOST_CONDITIONS} conditions and nest {_DEEPEST_BODY} deep"
            raise scope.error(conditions[0], cause, "Move a part of it into a relation of its own.")
        for node in filter(self._is_source, conditions):
            for name in filter(None, map(variable_name, _arguments(node))):
                scope.declare(name)
        sources: list[Source] = []
        for node in conditions:
            if not self._is_source(node):
                self._step(scope, node, scope.source.span(node))
            else:
                sources.append(self.pattern(scope, node) if node.data == "pattern" else self._read(scope, node))
        return tuple(sources)

    def _is_source(self, node: Node) -> bool:
        if node.data == "call":
            return node.children[0] in self.relations or node.children[0] not in PREDICATES
        return bool(node.data == "pattern")

    def relation(self, scope: Scope, call: Node) -> Relation:
        """The relation that a head or a condition names, given the right number of arguments."""
        name, *args = call.children
        if name in self.unreadable:
            raise LoadError
        if name not in self.relations:
            suggestion = did_you_mean(name, [*self.relations, *PREDICATES])
            remedy = f"Declare it: `relation {name}(column: text)`. An observation is read with braces: `{name}{{}}`."
            cause = f"the relation `{name}` isn't declared"
            raise scope.error(name, cause, suggestion or remedy)
        relation = self.relations[name]
        if len(args) != len(relation.columns):
            cause = f"`{name}` has {counted(len(relation.columns), 'column')}, but is given {len(args)}"
            columns = ", ".join(column.name for column in relation.columns)
            raise scope.error(call, cause, f"Its columns are ({columns}). In a condition, `_` matches any value.")
        return relation

    def _read(self, scope: Scope, node: Node) -> Read:
        relation, span = self.relation(scope, node), scope.source.span(node)
        terms = tuple(_argument(scope, argument, span) for argument in _arguments(node))
        check_literals(scope, node, relation, terms)
        if relation.name.startswith("effect."):
            _check_status(scope, node, terms[-1])
        return Read(relation.name, terms, span)

    def pattern(self, scope: Scope, node: Node) -> Pattern:
        kind, *fields = node.children
        span = scope.source.span(node)
        tokens = [field.children[0] for field in fields]
        paths = tuple((token.startswith("$"), literals.path(scope.source, token)) for token in tokens)
        terms = tuple(_argument(scope, argument, span) for argument in _arguments(node))
        return Pattern(literals.text(scope.source, kind), paths, terms, span)

    def _step(self, scope: Scope, node: Node, span: Span) -> None:
        match node.data, node.children:
            case "negation", [inner]:
                conditions = inner.children if inner.data == "body" else [inner]
                scope.steps.append(Not(self._nested(scope, conditions, None, span)[0], span))
            case "aggregate", [left, function, inner]:
                self._aggregate(scope, left, function, inner, span)
            case "comparison", [left, operator, right]:
                _test(scope, str(operator), [left, right], span)
            case ((("binding" | "membership") as form), [left, right]):
                if _is_free(scope, left):
                    value = scope.expr(right, span)
                    scope.steps.append((Bind if form == "binding" else Each)(_bind(scope, left), value, span))
                else:
                    _test(scope, "==" if form == "binding" else "in", [left, right], span)
            case "call", [name, *args]:
                scope.check_arity(node, PREDICATES[name])
                _test(scope, str(name), args, span)
            case _:
                remedy = "Compare it with something, as in `x == true`. A relation takes (), and a pattern {}."
                raise scope.error(node, f"`{span.text}` is a value, not a condition", remedy)

    def _aggregate(self, scope: Scope, left: Node, function: Node, inner: Node, span: Span) -> None:
        name, *args = function.children
        if _AGGREGATES.get(name) != len(args) or (name == "count" and function.data == "call"):
            remedy = "Write `count {...}`, `sum(x) {...}`, `min(x) {...}` or `max(x) {...}`."
            raise scope.error(function, f"`{scope.source.span(function).text}` isn't an aggregate", remedy)
        body, term = self._nested(scope, inner.children, args[0] if args else None, span)
        free = _is_free(scope, left)
        target = _bind(scope, left) if free else scope.fresh()
        scope.steps.append(Aggregate(target, str(name), term, body, span))
        if not free:
            scope.steps.append(Test(Apply("==", (scope.expr(left, span), target)), span))

    def _nested(self, outer: Scope, conditions: list[Node], value: Node | None, span: Span) -> tuple[Body, Term]:
        scope = outer.inner()
        sources = self.sources(scope, conditions)
        term = Const(1) if value is None else scope.term(value, span)
        outer.spent |= scope.spent | (scope.bound.keys() - outer.bound.keys())
        return Body(sources, tuple(scope.steps)), term


def check_literals(scope: Scope, call: Node, relation: Relation, terms: Sequence[Term]) -> None:
    for node, column, term in zip(call.children[1:], relation.columns, terms, strict=True):
        if isinstance(term, Const) and not fits(term.value, column.type):
            cause = f"{describe(term.value)} doesn't fit `{column.name}: {column.type}` of `{relation.name}`"
            raise scope.error(node, cause, f"Correct the value, or the column's type at {relation.span.where}.")


def _check_status(scope: Scope, call: Node, status: Term) -> None:
    if isinstance(status, Const) and status.value not in EFFECT_STATUSES:
        cause = f"no effect has the status {show(status.value)}"
        raise scope.error(call.children[-1], cause, nearest(status.value, EFFECT_STATUSES))


def _arguments(source: Node) -> list[Node]:
    parts = source.children[1:]
    return [field.children[1] for field in parts] if source.data == "pattern" else parts


def _argument(scope: Scope, node: Node, span: Span) -> Term:
    if name := variable_name(node):
        if name in _PYTHON_WORDS:
            cause = f"`{name}` would be a variable here, and match anything"
            raise scope.error(node, cause, f"Literals are JSON's: write `{_PYTHON_WORDS[name]}`.")
        return scope.declare(name)
    expr = scope.expr(node, span)
    if isinstance(expr, Const):
        return expr
    stand_in = scope.fresh()
    scope.steps.append(Test(Apply("==", (stand_in, expr)), span))
    return stand_in


def _test(scope: Scope, operation: str, operands: list[Node], span: Span) -> None:
    args = tuple(scope.expr(operand, span) for operand in operands)
    if operation == "matches" and isinstance(args[1], Const):
        try:
            OPERATIONS["matches"]("", args[1].value)
        except ScalarError as error:
            raise scope.error(operands[1], str(error), "The syntax is that of Python's `re`.") from None
    scope.steps.append(Test(Apply(operation, args), span))


def _is_free(scope: Scope, node: Node) -> bool:
    name = variable_name(node)
    return name is not None and name not in scope.bound


def _bind(scope: Scope, node: Node) -> Var:
    name = str(node.children[0])
    if name in scope.spent:
        cause = f"`{name}` is bound here, after a `not` or an aggregate has used it as a local"
        raise scope.error(node, cause, "Bind it before that condition, or rename one of the two.")
    return scope.declare(name)
