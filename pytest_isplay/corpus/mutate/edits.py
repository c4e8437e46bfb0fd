"""Every small edit of a rule file. Whether one loads is for the loader to say."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Literal, TypeAlias

from lark import Token, Tree

from pytest_isplay.model.diagnostics import Location
from pytest_isplay.rules.parser import Node, SourceFile, on_one_line, position_of

Kind: TypeAlias = Literal["rule", "condition", "comparison", "constant", "negation"]

_SHIFTED = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="}
_OPPOSITES = {"true": "false", "false": "true"}


@dataclass(frozen=True, eq=False)
class Declaration:
    source: SourceFile
    node: Node

    @cached_property
    def text(self) -> str:
        return self.written(self.node)

    @property
    def editable(self) -> bool:
        """Whether the declaration is one to edit.

        No fixture may break an invariant, so none could notice a weaker one.
        """
        kind = self.node.data
        return kind in ("rule", "change", "query") or (kind == "constraint" and self.node.children[0] == "guard")

    @property
    def head(self) -> Node | Token:
        return self.node.children[0 if self.node.data in ("rule", "query") else 1]

    @property
    def name(self) -> str:
        """The name of the guard, the query, or the relation that it writes."""
        return str(self.head if isinstance(self.head, Token) else self.head.children[0])

    @property
    def title(self) -> str:
        """The declaration's words up to its name, as in `rule assert paid`."""
        first = self.head if isinstance(self.head, Token) else self.head.children[0]
        return self.source.span(self.node, first).text

    def written(self, part: Node | Token) -> str:
        return self.source.text[slice(*_range(part))]


@dataclass(frozen=True, eq=False)
class RuleEdit:
    declaration: Declaration
    kind: Kind
    where: Location
    old: str
    """The field, condition or head that changes, on one line."""
    new: str
    """Empty if that is dropped."""
    text: str
    """The whole declaration afterwards."""
    part: Node

    def __str__(self) -> str:
        return f"`{self.old}` -> " + (f"`{self.new}`" if self.new else "nothing")


def edits_of(declaration: Declaration) -> list[RuleEdit]:
    """List a declaration's edits, in the order of the text."""
    if not declaration.editable:
        return []
    editor = _Editor(declaration)
    distinct = {edit.text: edit for edit in editor.within(declaration.node, declaration.node)}
    return [editor.whole(), *sorted(distinct.values(), key=lambda edit: (edit.where.line, edit.where.column))]


class _Editor:
    def __init__(self, declaration: Declaration) -> None:
        self._declaration, self._source = declaration, declaration.source

    def whole(self) -> RuleEdit:
        declaration = self._declaration
        span = self._source.span(declaration.node, declaration.head)
        return RuleEdit(declaration, "rule", span.where, f"{span.text} ...", "", "", declaration.node)

    def within(self, node: Node, part: Node) -> Iterator[RuleEdit]:
        """Yield the edits below a node.

        `part` is the innermost field, condition, head or `allow` around the node, which is what a diff shows.
        """
        for child in (child for child in node.children if isinstance(child, Tree)):
            shown = child if node.data in ("body", "pattern") or node is self._declaration.node else part
            yield from self._of(child, node, shown)
            yield from self.within(child, shown)

    def _of(self, node: Node, parent: Node, part: Node) -> Iterator[RuleEdit]:
        match node.data, node.children:
            case "body", conditions:
                yield from (self._without(condition, node, parent) for condition in conditions)
            case "negation", [inner]:
                yield self._edit("negation", part, _range(node), self._declaration.written(inner))
            case "comparison", [_, operator, _]:
                yield self._edit("comparison", part, _range(operator), _SHIFTED[operator])
            case "allow", roles:
                yield self._edit("condition", part, _range(node), "")
                yield from (self._edit("constant", part, _range(role), _other_text(role)) for role in roles)
            case ("number" | "text" | "name") as sort, [token] if others := _other_constants(sort, token):
                # Where a constant selects rows or atoms, it is a condition too, and `_` drops that.
                wildcard = ["_"] if parent.data in ("field", "call") and parent is not self._declaration.head else []
                yield from (self._edit("constant", part, _range(node), other) for other in (*others, *wildcard))

    def _without(self, condition: Node, body: Node, owner: Node) -> RuleEdit:
        rest = [self._declaration.written(other) for other in body.children if other is not condition]
        start, end = _range(body)
        if not rest and owner.data in ("rule", "change"):  # Its `:-` or its comma goes too.
            start = _range(owner.children[-2])[1]
        return replace(self._edit("condition", condition, (start, end), ", ".join(rest)), new="")

    def _edit(self, kind: Kind, part: Node, changed: tuple[int, int], replacement: str) -> RuleEdit:
        def rewritten(node: Node) -> str:
            (start, end), text = _range(node), self._source.text
            return text[start : changed[0]] + replacement + text[changed[1] : end]

        span, declaration = self._source.span(part), self._declaration
        new = on_one_line(rewritten(part))
        return RuleEdit(declaration, kind, span.where, span.text, new, rewritten(declaration.node), part)


def _other_constants(sort: str, token: Token) -> list[str]:
    if sort == "number":
        return [str(Decimal(token) + step) for step in (1, -1)]
    if sort == "text":
        return [_other_text(token)]
    return [_OPPOSITES[token]] if token in _OPPOSITES else []


def _other_text(quoted: str) -> str:
    return f'"not {quoted[1:]}'


def _range(part: Node | Token) -> tuple[int, int]:
    position = position_of(part)
    return position.start_pos, position.end_pos
