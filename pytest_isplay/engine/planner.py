"""From a package to a plan in which every change finds the few matches that it touches."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from pytest_isplay.engine.plan import (
    Join,
    Nested,
    Operation,
    Plan,
    Scan,
    Stage,
    TablePlan,
    Tallied,
    ThresholdPlan,
    ViewPlan,
)
from pytest_isplay.rules.tree import (
    Aggregate,
    Apply,
    Body,
    Const,
    Not,
    Package,
    Read,
    Rule,
    Source,
    Test,
    Var,
    variables,
)

ATOM_NUMBER = "#atom"
_ORDERED_AS = {"int": "number", "float": "number", "text": "text"}


def plan_package(package: Package) -> Plan:
    plan = Plan()
    for name, relation in package.relations.items():
        types = tuple(column.type for column in relation.columns)
        plan.tables[name] = TablePlan(name, types, "intent" if relation.tool else "relation", relation.key)
    for stratum in package.strata:
        rules = [rule for name in stratum.relations for rule in package.writers[name]]
        views = [view for rule in rules for view in _RulePlanner(plan, rule, plan.before_effects).views()]
        plan.before_effects.append(Stage(tuple(views), stratum.recursive))
    for rule in package.of_kind("assert", "retract"):
        bound = variables(*rule.on.terms) if rule.on else []
        plan.changes.append((rule, _RulePlanner(plan, rule, plan.after_effects).join(rule.body, bound)))
    for rule in package.of_kind("guard", "invariant"):
        plan.after_effects.append(Stage(tuple(_RulePlanner(plan, rule, plan.after_effects).views())))
    for rule in package.of_kind("query"):
        plan.queries.append((rule, _RulePlanner(plan, rule, None).join(rule.body, [Var(p.name) for p in rule.params])))
    return plan


class _RulePlanner:
    def __init__(self, plan: Plan, rule: Rule, tallies: list[Stage] | None) -> None:
        """`tallies` takes the stages that the rule needs first. A query has none: it costs nothing until asked."""
        self._plan, self._rule, self._tallies = plan, rule, tallies

    def views(self) -> Iterator[ViewPlan]:
        """The rule's view, after any for its first parts.

        A changed row finds its matches through the variables of their scans. So where a `not` or an
        aggregate looks up a computed value, the steps before it are kept in a table of their own.
        """
        rule, join = self._rule, self.join(self._rule.body, [])
        while (cut := _first_computed_lookup(join)) is not None:
            known = tuple(dict.fromkeys([*join.match, *_targets(join.steps[:cut])]))
            partial = self._table("partial", ["json"] * len(known))
            yield ViewPlan(rule, Join(join.scans, join.steps[:cut]), known, partial)
            join = Join((Scan(partial, known),), join.steps[cut:])
        target = self._plan.tables[rule.name] if rule.kind == "derive" else None
        yield _with_threshold(ViewPlan(rule, join, rule.head, target))

    def join(self, body: Body, outer: Iterable[Var], *, counted: bool = False) -> Join:
        scans = tuple(self._scan(source, counted) for source in body.sources)
        bound = [*outer, *Join(scans, ()).match]
        steps: list[Operation] = []
        for step in body.steps:
            steps.append(self._nested(step, bound) if isinstance(step, Not | Aggregate) else step)
            bound += _targets(steps[-1:])
        return Join(scans, tuple(steps))

    def _table(self, role: Literal["atoms", "partial", "tally"], types: Iterable[str]) -> TablePlan:
        name = f"#{len(self._plan.tables)}"
        return self._plan.tables.setdefault(name, TablePlan(name, tuple(types), role))

    def _scan(self, source: Source, counted: bool) -> Scan:
        if isinstance(source, Read):
            return Scan(self._plan.tables[source.relation], source.terms)
        types = {var: column.type for var, _, column in source.typed}
        terms = variables(*source.terms)
        if counted:  # Two atoms with equal fields are still two atoms.
            terms.append(Var(f"{ATOM_NUMBER}{len(self._plan.tables)}"))
        scan = Scan(self._table("atoms", (types.get(var, "json") for var in terms)), tuple(terms))
        self._plan.intakes.append((self._rule, source, scan))
        return scan

    def _nested(self, step: Not | Aggregate, bound: list[Var]) -> Nested | Tallied:
        function, target, term = (
            ("not", None, Const(1)) if isinstance(step, Not) else (step.function, step.target, step.term)
        )
        body = self.join(step.body, bound, counted=function in ("count", "sum"))
        group = tuple(var for var in variables(term, *body.mentions()) if var in bound)
        one_lookup = function == "not" and len(body.scans) == 1 and not body.steps
        if self._tallies is None or one_lookup or not (set(group) <= set(body.match) and _connected(body.scans)):
            return Nested(function, target, term, body)
        tally = self._table("tally", ["json"] * len(group))
        self._tallies.append(Stage((ViewPlan(self._rule, body, (*group, term), tally, function),)))
        return Tallied(function, target, Scan(tally, group))


def _targets(steps: Iterable[Operation]) -> list[Var]:
    return [step.target for step in steps if not isinstance(step, Test) and step.target is not None]


def _connected(scans: tuple[Scan, ...]) -> bool:
    """Whether there are scans, and joining them without the outer variables is no cross product."""
    reached, rest = set(variables(*scans[0].terms)) if scans else set(), list(scans[1:])
    while joined := [scan for scan in rest if reached.intersection(scan.terms)]:
        reached.update(Join(tuple(joined), ()).match)
        rest = [scan for scan in rest if scan not in joined]
    return bool(scans) and not rest


def _first_computed_lookup(join: Join) -> int | None:
    for at, step in enumerate(join.steps):
        computed = set(_targets(join.steps[:at]))
        if any(computed.intersection(scan.terms) for scan, _ in Join((), (step,)).nested_scans()):
            return at
    return None


def _with_threshold(view: ViewPlan) -> ViewPlan:
    """Spot `n <= most`, where `most` is a setting: moving it touches only the rows that it passes."""
    scans, uses = view.join.scans, [*view.join.mentions(), *variables(*view.head)]
    for setting in scans:
        if setting.table.key != () or not all(isinstance(term, Var) for term in setting.terms):
            continue
        used = [var for var in variables(*setting.terms) if uses.count(var) > 1]
        if len(used) != 1 or uses.count(used[0]) != 2:
            continue
        others, at = tuple(scan for scan in scans if scan is not setting), setting.terms.index(used[0])
        for compared, column in _compared_columns(used[0], others, view.join.steps):
            if _ORDERED_AS.get(compared.table.types[column], "") == _ORDERED_AS.get(setting.table.types[at]):
                threshold = ThresholdPlan(setting, at, compared, column)
                return replace(view, join=Join(others, view.join.steps), threshold=threshold)
    return view


def _compared_columns(var: Var, scans: tuple[Scan, ...], steps: Iterable[Operation]) -> Iterator[tuple[Scan, int]]:
    for step in steps:
        match step:
            case Test(Apply("<" | "<=" | ">" | ">=", (Var() as left, Var() as right))) if var in (left, right):
                other = right if left == var else left
                yield from ((scan, scan.terms.index(other)) for scan in scans if other in scan.terms)
