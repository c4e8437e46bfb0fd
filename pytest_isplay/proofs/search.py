"""Finding the matches of a body at any moment of a history, in an order that the history alone decides."""

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from pytest_isplay.model.scalars import ScalarError, addend, aggregate, items, rounded
from pytest_isplay.model.values import MISSING, Row, Value, follow
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import Index, Lifetime, Moment, head_of
from pytest_isplay.proofs.terms import Binding, evaluate, names_in, row_maker, unify
from pytest_isplay.rules.tree import Aggregate, Bind, Body, Const, Each, Lookup, Not, Pattern, Source, Step, Test, Var

LARGE_GROUP = 16
_MOMENT = attrgetter("moment")


@dataclass(slots=True, eq=False)
class Group:
    """What a `not` or an aggregate found, for some values of its outer variables."""

    step: Not | Aggregate
    outer: Binding
    moment: Moment
    matches: list["Match"]
    """For a `not`, only the first. With a `base`, only those that are new since."""
    value: Value = None
    size: int = 0
    total: int | Fraction = 0
    base: "Group | None" = None


Match: TypeAlias = tuple[Binding, tuple[Lifetime, ...], tuple[Group, ...]]
"""The variables' values, what each source matched, and what each `not` and aggregate found."""


class _Scan(NamedTuple):
    position: int
    lookup: Index
    key: Callable[[Binding], Row]
    fresh: list[tuple[str, int]]
    """The variables that it binds, with their columns."""
    source: Source
    plain: bool
    """Whether whatever the index gives is sure to fit."""


class Search:
    """With `running`, a large group is updated from its latest earlier state, and not found afresh."""

    def __init__(self, history: History, running: bool = False) -> None:
        self._history, self._running = history, running
        self._plans: dict[object, list[_Scan]] = {}
        self._names: dict[int, list[str]] = {}
        self._groups: dict[object, Group] = {}
        self._large: dict[object, list[Group]] = {}

    def matches(
        self, body: Body, given: Binding, moment: Moment, pinned: tuple[int, Lifetime] | None = None
    ) -> Iterator[Match]:
        """`given` may bind the sources' variables, but no step's. `pinned` fixes what one source matches."""
        shape = (id(body), pinned and pinned[0], *given)
        if (plan := self._plans.get(shape)) is None:
            plan = self._plans[shape] = self._plan(body, set(given), pinned[0] if pinned else None)
        chosen: list[Lifetime] = [pinned and pinned[1]] * len(body.sources)  # type: ignore[list-item]
        for binding in _joined(plan, 0, given, moment, chosen) if plan else [given]:
            if body.steps:
                yield from self._stepped(body.steps, (binding, tuple(chosen), ()), moment)
            else:
                yield binding, tuple(chosen), ()

    def fitting(self, source: Source, given: Binding, moment: Moment) -> Iterator[tuple[Binding, Lifetime]]:
        """The matches of one source."""
        chosen: list[Lifetime] = [None]  # type: ignore[list-item]
        return ((found, chosen[0]) for found in _joined([self._scan(0, source, given)], 0, given, moment, chosen))

    def _plan(self, body: Body, bound: set[str], pinned: int | None) -> list[_Scan]:
        waiting, plan = [at for at in range(len(body.sources)) if at != pinned], []
        while waiting:
            scans = [self._scan(at, body.sources[at], bound) for at in waiting]
            plan.append(best := min(scans, key=lambda scan: scan.lookup.spread))
            waiting.remove(best.position)
            bound.update(name for name, _ in best.fresh)
        return plan

    def _scan(self, position: int, source: Source, bound: Collection[str]) -> _Scan:
        fresh = [(t.name, at) for at, t in enumerate(source.terms) if isinstance(t, Var) and t.name not in bound]
        fixed = {at: t for at, t in enumerate(source.terms) if isinstance(t, Const) or t.name in bound}
        plain = not isinstance(source, Pattern) and len(dict(fresh)) == len(fresh)
        index = self._history.table(source).index(tuple(fixed))
        return _Scan(position, index, row_maker(list(fixed.values())), fresh, source, plain)

    def _stepped(self, steps: Iterable[Step], joined: Match, moment: Moment) -> list[Match]:
        found = [joined]
        for step in steps:
            found = [after for before in found for after in self.apply(step, before, moment)]
        return found

    def apply(self, step: Step, match: Match, moment: Moment) -> list[Match]:
        """What is left of a partial match after one step. A step that errs doesn't hold."""
        binding, used, groups = match
        try:
            if isinstance(step, Test):
                return [match] if evaluate(step.call, binding) else []
            if isinstance(step, Bind | Each | Lookup):
                return [({**binding, step.target.name: value}, used, groups) for value in values_of(step, binding)]
            group = self.group(step, binding, moment)
        except ScalarError:
            return []
        if isinstance(step, Not):
            return [] if group.matches else [(binding, used, (*groups, group))]
        return [] if group.value is None else [({**binding, step.target.name: group.value}, used, (*groups, group))]

    def group(self, step: Not | Aggregate, binding: Binding, moment: Moment) -> Group:
        if id(step) not in self._names:
            self._names[id(step)] = names_in(step)
        outer = {name: binding[name] for name in self._names[id(step)] if name in binding}
        key = (id(step), *outer.values())
        if (group := self._groups.get((key, moment))) is None:
            if isinstance(step, Not):
                first = next(self.matches(step.body, outer, moment), None)
                group = Group(step, outer, moment, [first] if first else [])
            else:
                # An index lists no changes into or out of a tentative world.
                running = self._running and moment == head_of(moment)
                group = (running and self._updated(step, key, moment)) or self._afresh(step, outer, moment)
                if running and group.size > LARGE_GROUP:
                    insort(self._large.setdefault(key, []), group, key=_MOMENT)
            self._groups[key, moment] = group
        return group

    def _afresh(self, step: Aggregate, outer: Binding, moment: Moment) -> Group:
        found = list(self.matches(step.body, outer, moment))
        values = [evaluate(step.term, match[0]) for match in found]
        total = sum(map(addend, values)) if step.function == "sum" else 0
        return Group(step, outer, moment, found, aggregate(step.function, values), len(found), total)

    def _updated(self, step: Aggregate, key: object, moment: Moment) -> Group | None:
        states = self._large.get(key, [])
        if not (earlier := bisect_right(states, moment, key=_MOMENT)):
            return None
        base = states[earlier - 1]
        before, after = (self._touched(step.body, base, moment, at) for at in (base.moment, moment))
        added = [match for name, match in after.items() if name not in before]
        came = [evaluate(step.term, match[0]) for match in added]
        left = [evaluate(step.term, match[0]) for name, match in before.items() if name not in after]
        size, total = base.size + len(came) - len(left), base.total
        if step.function == "sum":
            total += sum(map(addend, came)) - sum(map(addend, left))
            value: Value = rounded(total)
        elif step.function == "count":
            value = size
        elif base.value in left:
            return None
        else:
            value = aggregate(step.function, [base.value, *came])
        return Group(step, base.outer, moment, added, value, size, total, base)

    def _touched(self, body: Body, base: Group, until: Moment, moment: Moment) -> dict[object, Match]:
        """The matches at `moment` on which a change between `base` and `until` may bear."""
        touched: dict[object, Match] = {}
        joined = {*base.outer, *names_in(*body.sources)}
        for position, (source, under) in enumerate(body.all_sources()):
            scan = self._scan(position, source, base.outer)
            for change in scan.lookup.changed(scan.key(base.outer), base.moment, until):
                seed = unify(source.terms, change.row, base.outer, atom=isinstance(source, Pattern))
                if seed is None or not (under or change.covers(moment)):
                    continue
                given = {name: value for name, value in seed.items() if name in joined}
                repeats: Counter[object] = Counter()
                for match in self.matches(body, given, moment, None if under else (position, change)):
                    name = (match[1], frozenset(match[0].items()))
                    repeats[name] += 1
                    touched[name, repeats[name]] = match
        return touched


def values_of(step: Bind | Each | Lookup, binding: Binding) -> Collection[Value]:
    if isinstance(step, Lookup):
        found = follow(binding[step.base.name], step.path)
        return () if found is None or found is MISSING else (found,)
    value = evaluate(step.expr, binding)
    return items(value) if isinstance(step, Each) else (value,)


def _joined(plan: list[_Scan], depth: int, given: Binding, moment: Moment, chosen: list[Lifetime]) -> Iterator[Binding]:
    position, index, key, fresh, source, plain = plan[depth]
    binding: Binding | None
    for lifetime in index.at(key(given), moment):
        if plain:
            binding = given.copy()
            for name, column in fresh:
                binding[name] = lifetime.row[column]
        elif (binding := unify(source.terms, lifetime.row, given, atom=isinstance(source, Pattern))) is None:
            continue
        chosen[position] = lifetime
        if depth + 1 == len(plan):
            yield binding
        else:
            yield from _joined(plan, depth + 1, binding, moment, chosen)
