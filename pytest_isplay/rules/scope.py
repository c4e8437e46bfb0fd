"""The variables of one body, and the expressions over them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from lark import Token, Tree

from pytest_isplay.model.diagnostics import LoadError, counted, did_you_mean, nearest
from pytest_isplay.model.scalars import FUNCTIONS, OPERATIONS, Builtin
from pytest_isplay.rules import literals
from pytest_isplay.rules.parser import Node, SourceFile
from pytest_isplay.rules.tree import Apply, Bind, Const, Expr, Lookup, Span, Step, Term, Var

# Python compiles what the engine generates, and it has limits of its own.
_DEEPEST_EXPRESSION = 60


@dataclass
class Scope:
    source: SourceFile
    bound: dict[str, Var] = field(default_factory=dict)
    depth: int = 0
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    steps: list[Step] = field(default_factory=list)
    spent: set[str] = field(default_factory=set)
    """Names that were local to an earlier `not` or aggregate."""

    def inner(self) -> "Scope":
        return Scope(self.source, dict(self.bound), self.depth + 1, self.numbers)

    def error(self, node: Node | Token, cause: str, remedy: str = "") -> LoadError:
        return LoadError(self.source.span(node).problem(cause, remedy))

    def fresh(self, name: str = "") -> Var:
        return Var(f"{name}#{next(self.numbers)}")

    def declare(self, name: str) -> Var:
        if name == "_":
            return self.fresh(name)
        if name not in self.bound:
            self.bound[name] = self.fresh(name) if self.depth else Var(name)
        return self.bound[name]

    def term(self, node: Node, span: Span) -> Term:
        """A variable or constant that holds the expression's value."""
        expr = self.expr(node, span)
        if not isinstance(expr, Apply):
            return expr
        target = self.fresh()
        self.steps.append(Bind(target, expr, span))
        return target

    def expr(self, node: Node, span: Span, depth: int = 0) -> Expr:
        """The expression, after adding a step, placed at `span`, for each `x.field` in it."""
        if depth > _DEEPEST_EXPRESSION:
            cause = f"this expression nests more than {_DEEPEST_EXPRESSION} deep"
            raise self.error(node, cause, "Bind its parts to variables.")
        match node.data, node.children:
            case "number", [token]:
                return Const(literals.number(self.source, token))
            case "negative", [_, operand] if operand.data == "number":
                return Const(literals.number(self.source, operand.children[0], "-"))
            case "text", [token]:
                return Const(literals.text(self.source, token))
            case "name", [token]:
                return self.name(token, span)
        operation, operands = self._operation(node)
        args = tuple(self.expr(operand, span, depth + 1) for operand in operands)
        values = [arg.value for arg in args if isinstance(arg, Const)]
        if operation in ("list", "object") and len(values) == len(args):
            return Const(OPERATIONS[operation](*values))
        return Apply(operation, args)

    def name(self, token: Token, span: Span) -> Term:
        if token in literals.WORDS:
            return Const(literals.WORDS[token])
        name, *path = literals.path(self.source, token)
        if name not in self.bound:
            raise self._unbound(token, name)
        if not path:
            return self.bound[name]
        target = self.fresh()
        self.steps.append(Lookup(target, self.bound[name], tuple(path), span))
        return target

    def _unbound(self, token: Token, name: str) -> LoadError:
        if name == "_":
            return self.error(token, "`_` is unbound: it stands for any value, so it has none", "Use a bound variable.")
        remedy = "Bind it in a positive relation or pattern, or earlier with `=` or `in`. Text takes double quotes."
        if name in self.spent:
            remedy = f"It is local to a `not` or an aggregate. {remedy}"
        elif suggestion := did_you_mean(name, self.bound):
            remedy = f"{suggestion} {remedy}"
        return self.error(token, f"the variable `{name}` is unbound", remedy)

    def _operation(self, node: Node) -> tuple[str, list[Node]]:
        match node.data, node.children:
            case "operation", [left, operator, right]:
                return str(operator), [left, right]
            case "negative", [_, operand]:
                return "negate", [operand]
            case "object", members:
                pairs = [(Tree("text", [member.children[0]]), member.children[1]) for member in members]
                return "object", [part for pair in pairs for part in pair]
            case "call", [name, *args]:
                if name not in FUNCTIONS:
                    raise self.error(name, f"`{name}` isn't a function", nearest(name, FUNCTIONS))
                self.check_arity(node, FUNCTIONS[name])
                return str(name), args
        return "list", list(node.children)

    def check_arity(self, call: Node, builtin: Builtin) -> None:
        name, *args = call.children
        if builtin.arity not in (None, len(args)):
            raise self.error(call, f"`{name}` takes {counted(builtin.arity or 0, 'argument')}, not {len(args)}")


def variable_name(node: Node) -> str | None:
    """The name, if the node is nothing but a variable."""
    if node.data != "name" or "." in node.children[0] or node.children[0] in literals.WORDS:
        return None
    return str(node.children[0])
