"""Joins, steps and patterns as Python clauses."""

from collections.abc import Iterable, Sequence

from pytest_isplay.engine.plan import Join, Nested, Operation, Scan, Tallied
from pytest_isplay.engine.source import Clause, Module, comprehension, key_of, loops, tuple_of
from pytest_isplay.model.scalars import OPERATIONS
from pytest_isplay.model.values import COLUMN_TYPES, FieldPath
from pytest_isplay.rules.tree import Apply, Bind, Column, Const, Each, Expr, Lookup, Pattern, Rule, Term, Test, Var

_INLINE_ORDER = {"<", "<=", ">", ">="}
_BUILDERS = {"concat", "list", "object"}


class Clauses(list[Clause]):
    """One way through a body. It tracks which variables are bound so far, and their types."""

    def __init__(self, module: Module, types: dict[Var, str] | None = None) -> None:
        super().__init__()
        self._module = module
        self.types = dict(types or {})

    def require(self, test: str) -> None:
        self.append(Clause("if", test))

    def bind(self, var: Var, column_type: str = "json") -> str:
        if self.types.get(var, "json") == "json":
            self.types[var] = column_type
        return self._module.name("v", var)

    def value(self, expr: Expr) -> str:
        if isinstance(expr, Var):
            return self._module.name("v", expr)
        if isinstance(expr, Const):
            return self._module.constant(expr.value)
        args = [self.value(arg) for arg in expr.args]
        if expr.operation in ("==", "!=") or (expr.operation in _INLINE_ORDER and self._comparable(expr.args)):
            return f"{args[0]} {expr.operation} {args[1]}"
        call = f"{self._module.constant(OPERATIONS[expr.operation])}({', '.join(args)})"
        return f"built({call})" if expr.operation in _BUILDERS else call

    def row(self, terms: Iterable[Term]) -> str:
        return tuple_of(map(self.value, terms))

    def _python_types(self, expr: Expr) -> set[type]:
        if isinstance(expr, Const):
            return {type(expr.value)}
        return set(COLUMN_TYPES[self.types[expr] if isinstance(expr, Var) else "json"])

    def _comparable(self, args: Sequence[Expr]) -> bool:
        both = self._python_types(args[0]) | self._python_types(args[1])
        return both <= {int, float} or both == {str}

    def unpack(self, scan: Scan, kind: str, source: str, known: Sequence[int] = ()) -> None:
        """Take the scan's terms from a row (`let`) or from each of some rows (`for`)."""
        targets, tests = [], []
        for position, (term, column_type) in enumerate(zip(scan.terms, scan.table.types, strict=True)):
            if position in known:
                targets.append("_")
            elif isinstance(term, Var) and term not in self.types:
                targets.append(self.bind(term, column_type))
            else:
                targets.append(self._module.fresh("t"))
                tests.append(f"{targets[-1]} == {self.value(term)}")
        self.append(Clause("for" if kind == "for" else "let", source, tuple_of(targets)))
        for test in tests:
            self.require(test)

    def _known(self, scan: Scan) -> tuple[int, ...]:
        return tuple(at for at, term in enumerate(scan.terms) if isinstance(term, Const) or term in self.types)

    def _lookup(self, scan: Scan) -> tuple[str, str]:
        """The dict and the key under which the scan's rows are found."""
        known = self._known(scan)
        if len(known) == len(scan.terms):
            return self._module.name("rows", scan.table), self.row(scan.terms)
        if not known:
            return self._module.name("rows", scan.table), ""
        return self._module.index(scan.table, known), key_of([self.value(scan.terms[at]) for at in known])

    def scan(self, scan: Scan) -> None:
        known, (holder, key) = self._known(scan), self._lookup(scan)
        if len(known) == len(scan.terms):
            self.require(f"{key} in {holder}")
        else:
            self.unpack(scan, "for", f"{holder}.get({key}, ())" if key else holder, known)
        for term, column_type in zip(scan.terms, scan.table.types, strict=True):
            if isinstance(term, Var):
                self.bind(term, column_type)

    def join(self, scans: Iterable[Scan], steps: Sequence[Operation] = ()) -> list[Operation]:
        """Join the scans, most constrained first, and return the steps that are still to be applied.

        Leading steps that can't fail are applied as early as they can be, so that `order(a.id, _)`
        is a lookup.
        """
        left = list(scans)
        lead = next((at for at, step in enumerate(steps) if not _cannot_fail(step)), len(steps))
        early = list(steps[:lead])
        while left:
            while step := next((step for step in early if self._apply_early(step)), None):
                early.remove(step)
            best = max(left, key=self._constraint)
            left.remove(best)
            self.scan(best)
        return [*early, *steps[lead:]]

    def _constraint(self, scan: Scan) -> tuple[bool, bool, int, int]:
        known = self._known(scan)
        unique = scan.table.key is not None and set(scan.table.key) <= set(known)
        return len(known) == len(scan.terms), unique, sum(isinstance(scan.terms[at], Var) for at in known), len(known)

    def _apply_early(self, step: Operation) -> bool:
        match step:
            case Lookup(target, base) if base in self.types and target not in self.types:
                self.step(step)
                return True
            case Test(Apply("==", (Var() as left, Var() as right))) if (left in self.types) != (right in self.types):
                known, unknown = (left, right) if left in self.types else (right, left)
                self.append(Clause("let", self.value(known), self.bind(unknown)))
                return True
        return False

    def body(self, join: Join) -> None:
        for step in self.join(join.scans, join.steps):
            self.step(step)

    def step(self, step: Operation) -> None:
        match step:
            case Test(call):
                self.require(self.value(call))
            case Bind(target, expr):
                self.append(Clause("let", self.value(expr), self.bind(target)))
            case Each(target, expr):
                self.append(Clause("for", f"items({self.value(expr)})", self.bind(target)))
            case Lookup(target, base, path):
                self._present(target, f"field({self.value(base)}, {self._module.constant(path)})")
            case Nested() | Tallied():
                result = self._nested(step) if isinstance(step, Nested) else self._tallied(step)
                if step.target is None:
                    self.require(f"not {result}")
                else:
                    self._present(step.target, result, {"count": "int", "sum": "float"}.get(step.function, "json"))

    def _present(self, target: Var, value: str, column_type: str = "json") -> None:
        # An equality that was applied early may have bound the target already.
        taken = target in self.types
        name = self._module.fresh("t") if taken else self.bind(target, column_type)
        self.append(Clause("let", value, name))
        self.require(f"{name} is not None" + (f" and {name} == {self.value(target)}" if taken else ""))

    def _tallied(self, step: Tallied) -> str:
        return f"{self._module.name('tally', step.group.table)}.result({self.row(step.group.terms)})"

    def _nested(self, step: Nested) -> str:
        scans, plain = step.body.scans, step.function == "not" and not step.body.steps
        if plain and len(scans) == 1 and len(set(scans[0].terms)) == len(scans[0].terms):
            holder, key = self._lookup(scans[0])
            return f"({key} in {holder})" if key else holder
        inner = Clauses(self._module, self.types)
        inner.body(step.body)
        matches = comprehension(inner.value(step.term), inner)
        every = f"bounded({matches})" if loops(inner) > 1 else f"[{matches}]"
        if step.function == "not":  # With steps, every match is tried: an error mustn't depend on the order of rows.
            return f"any({matches})" if plain else every
        return f"aggregate({self._module.constant(step.function)}, {every})"

    def pattern(self, rule: Rule, pattern: Pattern) -> None:
        """Match the atom in `fields`, which is part of `event`."""
        places = sorted(zip(pattern.terms, pattern.paths, strict=True), key=lambda place: isinstance(place[0], Var))
        for term, (in_envelope, path) in places:
            root = "event.envelope" if in_envelope else "fields"
            if in_envelope and path[0] == "head":
                root = "{'head': event.head}"
            if term == Const(None):
                self.require(f"follow({root}, {self._module.constant(path)}) is None")
                continue
            raw = self._field(root, path)
            if isinstance(term, Const) and isinstance(term.value, str):
                self.require(f"{raw} == {self.value(term)}")
            elif isinstance(term, Const) or term in self.types:
                self.require(f"freeze({raw}) == {self.value(term)}")
            else:
                self._present(term, f"freeze({raw}) if type({raw}) in THAWED else {raw}")
        for var, relation, column in pattern.typed:
            self.fit(rule, var, relation, column)

    def _field(self, root: str, path: FieldPath) -> str:
        name = self._module.fresh("t")
        if any(map(str.isdigit, path[1:])):
            self.append(Clause("let", f"field({root}, {self._module.constant(path)})", name))
            return name
        self.append(Clause("let", f"{root}.get({self._module.constant(path[0])})", name))
        for segment in path[1:]:
            self.require(f"type({name}) is dict")
            self.append(Clause("let", f"{name}.get({self._module.constant(segment)})", name))
        return name

    def fit(self, rule: Rule, term: Term, owner: str, column: Column) -> None:
        """Raise unless the value fits the column."""
        allowed = COLUMN_TYPES[column.type]
        if isinstance(term, Var) and not self._python_types(term) <= set(allowed):
            value, misfit = self.value(term), self._module.constant((rule, owner, column))
            self.require(f"type({value}) in {self._module.constant(allowed)} or misfit({value}, *{misfit})")
            self.types[term] = column.type

    def head(self, rule: Rule) -> str:
        for term, column in zip(rule.head, rule.columns, strict=True):
            self.fit(rule, term, rule.name, column)
        return self.row(rule.head)


def _cannot_fail(step: Operation) -> bool:
    if isinstance(step, Test):
        return step.call.operation in ("==", "!=") and not any(isinstance(arg, Apply) for arg in step.call.args)
    return isinstance(step, Lookup)
