"""What a body means: join its sources, then apply its steps in order to every binding that is left."""

from collections.abc import Iterator
from operator import itemgetter

from pytest_isplay.model import scalars
from pytest_isplay.model.values import COLUMN_TYPES, MISSING, Row, Value, fits
from pytest_isplay.rules import tree
from pytest_isplay.shadow.joins import Join
from pytest_isplay.shadow.patterns import Binding, walk
from pytest_isplay.shadow.program import Nested, Plan
from pytest_isplay.shadow.store import Store


def head_rows(store: Store, rule: tree.Rule, plan: Plan, given: Binding) -> set[Row]:
    """The rows that a rule gives on what the store holds now."""
    try:
        matches = _matches(store, plan, given)
    except scalars.ScalarError as error:
        raise rule.failed(str(error)) from None
    if not matches:
        return set()
    columns = [_column(term, matches) for term in rule.head]
    for values, column in zip(columns, rule.columns, strict=True):
        if not set(map(type, values)).issubset(COLUMN_TYPES[column.type]):
            misfit = next(value for value in values if not fits(value, column.type))
            raise rule.failed(f"{scalars.describe(misfit)} doesn't fit `{column.name}: {column.type}` of `{rule.name}`")
    return set(zip(*columns, strict=True)) or {()}


def _matches(store: Store, plan: Plan, given: Binding) -> list[Binding]:
    """One binding for each combination of rows, atoms and list items, so some may be equal."""
    bindings = [given]
    for join in plan.joins:
        bindings = _join(store, join, bindings)
    for step in plan.steps if bindings else ():
        if isinstance(step, Nested):
            bindings = list(_apply_nested(store, step, bindings))
        else:
            bindings = [result for binding in bindings for result in _apply(step, binding)]
    return bindings


def _join(store: Store, join: Join, bindings: list[Binding]) -> list[Binding]:
    found, outputs, rows = [], join.outputs.items(), store.numbered
    for binding in bindings:
        for numbers in store.select(join.sql, [_value(term, binding) for term in join.inputs]):
            joined = binding.copy()
            for name, (scan, position) in outputs:
                joined[name] = rows[numbers[scan]][position]
            if not join.unchecked or all(
                _value(t, joined) == rows[numbers[scan]][at] for t, scan, at in join.unchecked
            ):
                found.append(joined)
    return found


def _apply(step: tree.Test | tree.Bind | tree.Lookup | tree.Each, binding: Binding) -> list[Binding]:
    match step:
        case tree.Test():
            return [binding] if _value(step.call, binding) is True else []
        case tree.Bind():
            values = [_value(step.expr, binding)]
        case tree.Each():
            values = list(scalars.items(_value(step.expr, binding)))
        case tree.Lookup():
            found = walk(binding[step.base.name], step.path)
            values = [] if found is MISSING or found is None else [found]
    return [{**binding, step.target.name: value} for value in values]


def _apply_nested(store: Store, nested: Nested, bindings: list[Binding]) -> Iterator[Binding]:
    # Bindings that agree on what the inner body reads share its outcome, or one large group would be quadratic.
    outcomes: dict[Row, Binding | None] = {}
    for binding in bindings:
        outer = tuple([binding[name] for name in nested.outer])
        if outer not in outcomes:
            matches = _matches(store, nested.body, dict(zip(nested.outer, outer, strict=True)))
            outcomes[outer] = _outcome(nested.step, matches)
        if (outcome := outcomes[outer]) is not None:
            yield binding | outcome


def _outcome(step: tree.Not | tree.Aggregate, matches: list[Binding]) -> Binding | None:
    """What the step binds, or None if it doesn't hold."""
    if isinstance(step, tree.Not):
        return None if matches else {}
    total = scalars.aggregate(step.function, _column(step.term, matches))
    return None if total is None else {step.target.name: total}


def _column(expr: tree.Expr, bindings: list[Binding]) -> list[Value]:
    """Its value under each binding."""
    if isinstance(expr, tree.Var):
        return list(map(itemgetter(expr.name), bindings))
    return [_value(expr, binding) for binding in bindings]


def _value(expr: tree.Expr, binding: Binding) -> Value:
    if isinstance(expr, tree.Var):
        return binding[expr.name]
    if isinstance(expr, tree.Const):
        return expr.value
    return scalars.OPERATIONS[expr.operation](*[_value(arg, binding) for arg in expr.args])
