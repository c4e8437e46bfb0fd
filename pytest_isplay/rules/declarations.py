"""Declarations, from parse trees to the syntax tree, with the checks on each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from lark import Token

from pytest_isplay.model.diagnostics import LoadError, nearest
from pytest_isplay.model.evaluator import EFFECT_CLASSES
from pytest_isplay.model.values import COLUMN_TYPES
from pytest_isplay.rules import literals
from pytest_isplay.rules.bodies import BodyReader, check_literals
from pytest_isplay.rules.column_types import with_column_types
from pytest_isplay.rules.parser import Node, SourceFile
from pytest_isplay.rules.scope import Scope
from pytest_isplay.rules.tree import Body, Column, Const, Pattern, Relation, Rule, RuleKind

DECISIONS = ("accepted", "approved", "rejected", "refuted", "review_required")


def read_relation(source: SourceFile, node: Node) -> Relation:
    scope = Scope(source)
    name, columns, *options = node.children
    family, _, rest = name.partition(".")
    if '"' in name or (family == "effect" and rest):
        remedy = "A name is words joined by dots. `effect.<tool>` comes with `intent.<tool>`, and isn't declared."
        raise scope.error(name, f"a relation can't be named `{name}`", remedy)
    if family == "decision" and rest and (verdict := rest.partition(".")[0]) not in DECISIONS:
        raise scope.error(name, f"`{verdict}` isn't a kind of decision", nearest(verdict, DECISIONS))
    relation = Relation(str(name), _columns(scope, columns), source.span(node))
    for position, option in enumerate(options):
        if any(option.data == earlier.data for earlier in options[:position]):
            raise scope.error(option, f"`{option.data}` is given twice", "Keep one.")
        relation = _with_option(scope, relation, option)
    return relation


def _with_option(scope: Scope, relation: Relation, option: Node) -> Relation:
    if option.data == "key":
        names = [column.name for column in relation.columns]
        key = _distinct(scope, option.children[0].children)
        for name in key:
            if name not in names:
                raise scope.error(name, f"`{relation.name}` has no column `{name}`", nearest(name, names))
        return replace(relation, key=tuple(map(names.index, key)))
    if relation.tool is None:
        raise scope.error(option, f"only an intent takes `{option.data}`", "Name the relation `intent.<tool>`.")
    if option.data == "escalation":
        return replace(relation, escalation=True)
    (name,) = option.children
    if name not in EFFECT_CLASSES:
        raise scope.error(name, f"`{name}` isn't an effect class", nearest(name, EFFECT_CLASSES))
    return replace(relation, effect_class=str(name))


def effect_relation(intent: Relation) -> Relation:
    taken = any(column.name == "status" for column in intent.columns)
    status = Column("$status" if taken else "status", "text")
    return Relation(f"effect.{intent.tool}", (*intent.columns, status), intent.span)


def _columns(scope: Scope, node: Node) -> tuple[Column, ...]:
    pairs = [column.children for column in node.children]
    _distinct(scope, [name for name, _ in pairs])
    for _, kind in pairs:
        if kind not in COLUMN_TYPES:
            raise scope.error(kind, f"`{kind}` isn't a type", f"The types are {', '.join(COLUMN_TYPES)}.")
    return tuple(Column(str(name), str(kind)) for name, kind in pairs)


def _distinct(scope: Scope, names: Sequence[Token]) -> Sequence[Token]:
    for position, name in enumerate(names):
        if "." in name or name in literals.WORDS:
            raise scope.error(
                name, f"`{name}` can't name a column", "Use a single word other than true, false and null."
            )
        if name in names[:position]:
            raise scope.error(name, f"`{name}` is listed twice", "Give each its own name.")
    return names


def read_untrusted(reader: BodyReader, source: SourceFile, node: Node) -> list[Pattern]:
    patterns = [reader.pattern(Scope(source), marked) for marked in node.children]
    for pattern in patterns:
        if not all(isinstance(term, Const) for term in pattern.terms):
            remedy = 'Write a literal, as in `untrusted tool.result{tool: "ask_model"}`.'
            raise LoadError(pattern.span.problem("`untrusted` takes no variables", remedy))
    return patterns


def read_rule(reader: BodyReader, source: SourceFile, node: Node) -> Rule:
    """Any declaration that has a body."""
    read = {"constraint": _constraint, "query": _query}.get(node.data, _writer)
    rule = read(reader, Scope(source), node)
    return with_column_types(replace(rule, source=source.span(node).text), reader.relations)


def _writer(reader: BodyReader, scope: Scope, node: Node) -> Rule:
    kind, call, on, body = (
        node.children if node.data == "change" else ("derive", node.children[0], None, node.children[1])
    )
    relation, span = reader.relation(scope, call), scope.source.span(node, call)
    if relation.name.startswith("effect."):
        raise scope.error(call, f"no rule may write `{relation.name}`", "It follows from the intent and its results.")
    sources = reader.sources(scope, [*([on] if on else []), *(body.children if body else [])])
    head = tuple(scope.term(argument, scope.source.span(call)) for argument in call.children[1:])
    check_literals(scope, call, relation, head)
    trigger, sources = (cast(Pattern, sources[0]), sources[1:]) if on else (None, sources)
    body = Body(sources, tuple(scope.steps))
    return Rule(cast(RuleKind, str(kind)), relation.name, relation.columns, head, body, span, trigger)


def _constraint(reader: BodyReader, scope: Scope, node: Node) -> Rule:
    kind, name, names, body = node.children
    if name == "malformed":
        raise scope.error(name, "`malformed` names the rejection of unreadable untrusted input", "Pick another name.")
    span = scope.source.span(node, names)
    sources = reader.sources(scope, body.children)
    head = tuple(scope.name(variable, span) for variable in _distinct(scope, names.children))
    columns = tuple(Column(str(variable), "json") for variable in names.children)
    return Rule(cast(RuleKind, str(kind)), str(name), columns, head, Body(sources, tuple(scope.steps)), span)


def _query(reader: BodyReader, scope: Scope, node: Node) -> Rule:
    name, inputs, outputs, allow, body = node.children
    params, columns, span = _columns(scope, inputs), _columns(scope, outputs), scope.source.span(node, outputs)
    for param in params:
        scope.declare(param.name)
    sources = reader.sources(scope, body.children)
    head = tuple(scope.name(column.children[0], span) for column in outputs.children)
    callers = tuple(literals.text(scope.source, role) for role in allow.children) if allow else None
    return Rule("query", str(name), columns, head, Body(sources, tuple(scope.steps)), span, None, params, callers)
