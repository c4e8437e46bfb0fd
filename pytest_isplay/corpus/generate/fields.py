"""The fields of observations, and what the rules say of them: which belong together, and where their boundaries are."""

import math
import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import count
from typing import TypeAlias

from pytest_isplay.model.evaluator import RESULT_STATUSES
from pytest_isplay.model.scalars import is_number
from pytest_isplay.model.values import INT_MAX, INT_MIN, FieldPath, Json, thaw
from pytest_isplay.rules.tree import (
    Aggregate,
    Apply,
    Body,
    Const,
    Expr,
    Not,
    Package,
    Read,
    Rule,
    Source,
    Test,
    Var,
    variables,
)

Field: TypeAlias = tuple[str, bool, FieldPath]
"""A kind, whether the path starts at the envelope, and the path."""

_RESULT_STATUS: Field = ("tool.result", False, ("status",))
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_TEXT_FORMS = {
    "numeral": re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?"),
    "time": re.compile(r"\d{4}-\d\d-\d\d([T ]\d.*)?"),
}


def with_leaf(value: Json, path: FieldPath, leaf: Json) -> Json:
    """A copy, with another value at a path that `leaves` gave."""
    if not path:
        return leaf
    copy, key = value.copy(), path[0] if type(value) is dict else int(path[0])
    copy[key] = with_leaf(value[key], path[1:], leaf)
    return copy


def sort_of(value: Json) -> str:
    """A scalar's type, and for text whether `number` or `seconds` would take it."""
    forms = (name for name, form in _TEXT_FORMS.items() if type(value) is str and form.fullmatch(value))
    return next(forms, type(value).__name__)


class Families:
    """Fields are of one family if the rules join them, compare them, or put them in one column."""

    def __init__(self, package: Package | None) -> None:
        self._parents: dict[Hashable, Hashable] = {}
        self._constants: list[tuple[Hashable, Json]] = [(_RESULT_STATUS, status) for status in RESULT_STATUSES]
        self.read: set[Field] = set()
        for rule in package.rules if package else ():
            for at, term in enumerate(rule.head):
                self._relate(rule, (rule.name, at), term)
            for source, _ in rule.all_sources():
                self._note_source(rule, source)
            self._note_steps(rule, rule.body)

    def of(self, member: Hashable) -> Hashable:
        while member in self._parents:
            member = self._parents[member]
        return member

    def constants(self) -> Iterator[tuple[Hashable, Json]]:
        """Yield each scalar that the rules compare a family with, beside that family."""
        return ((self.of(member), value) for member, value in self._constants if not isinstance(value, list | dict))

    def _relate(self, rule: Rule, member: Hashable, expr: Expr) -> None:
        if isinstance(expr, Var) and (one := self.of(member)) != (other := self.of((rule, expr))):
            self._parents[one] = other

    def _note_source(self, rule: Rule, source: Source) -> None:
        for at, term in enumerate(source.terms):
            if isinstance(source, Read):
                member: Hashable = (source.relation.replace("effect.", "intent.", 1), at)
            else:
                member = field = (source.kind, *source.paths[at])
                self.read.add(field)
            self._compare(rule, member, term)

    def _compare(self, rule: Rule, member: Hashable, expr: Expr) -> None:
        if isinstance(expr, Const):
            self._constants.append((member, thaw(expr.value)))
        self._relate(rule, member, expr)

    def _note_steps(self, rule: Rule, body: Body) -> None:
        for step in body.steps:
            match step:
                case Test(Apply(operation, (left, right))) if operation in _COMPARISONS:
                    for one, other in ((left, right), (right, left)):
                        for var in variables(one):  # In `2 * n > 10`, 10 is at least a value worth trying for n.
                            self._compare(rule, (rule, var), other if var is one or isinstance(other, Const) else var)
                case Test(Apply("in", (Var() as var, Const(tuple() as items)))):
                    self._constants += [((rule, var), thaw(item)) for item in items]
                case Aggregate(target, function, term, inner):
                    if function != "count":
                        self._relate(rule, (rule, target), term)
                    self._note_steps(rule, inner)
                case Not(inner):
                    self._note_steps(rule, inner)


def around(value: Json) -> list[Json]:
    """A number with the integers on either side of it. Anything else stands alone."""
    if not is_number(value):
        return [value]
    return [value, *(near for near in (math.ceil(value) - 1, math.floor(value) + 1) if INT_MIN <= near <= INT_MAX)]


_NUMERAL = re.compile(r"(?<![\w.-])-?\d{1,18}(\.\d{1,18})?(?!\d)")
_SCALES = (1, 100, 1000)
_DATE_LENGTH = len("2026-03-02")


def respelt(text: str, old: Json, new: Json) -> str | None:
    """The text with one value for another, or None if it doesn't hold the first. 18000 may be there as `180.00`."""
    if type(old) is str and old:
        changed, found = re.subn(rf"(?<!\w){re.escape(old)}(?!\w)", lambda _: str(new), text)
        return changed if found else None
    for match in _NUMERAL.finditer(text) if is_number(old) else ():
        for scale in _SCALES:
            if Decimal(match[0]) * scale == Decimal(str(old)):
                number = Decimal(str(new)) / scale
                places = max(len(match[1] or ".") - 1, -int(number.as_tuple().exponent))
                return f"{text[: match.start()]}{number:.{places}f}{text[match.end() :]}"
    return None


def times_around(text: str, distances: Iterable[float]) -> Iterator[str]:
    """Yield the times so many days before and after this one.

    If it has a clock, so many hours, minutes and seconds are tried too.
    """
    is_date = len(text) == _DATE_LENGTH
    for distance in distances:
        for unit in ("days",) if is_date else ("days", "hours", "minutes", "seconds"):
            for sign in (1, -1):
                with suppress(ValueError, OverflowError):
                    moment = datetime.fromisoformat(text) + timedelta(**{unit: sign * distance})
                    yield (moment.date() if is_date else moment).isoformat()


def fresh_id(text: str, taken: Collection[Json]) -> str:
    """Make a like id that isn't taken: `c-2` for `c-1`, and `ada-2` for `ada`."""
    match = re.fullmatch(r"(.*?)(\d{1,9})(\D*)", text)
    before, number, after = match.groups() if match else (f"{text}-", "1", "")
    return next(new for step in count(1) if (new := f"{before}{int(number) + step}{after}") not in taken)
