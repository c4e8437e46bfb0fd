"""A plan as Python source, compiled once for each package.

The source defines `build(journal)`, which makes one world's tables and views. Adding or removing a
row joins it, there and then, with the other scans of each view that reads its table, and marks the
matches found as dirty. That join tests no condition, so a half-updated state raises no false error.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import CodeType

from pytest_isplay.engine import runtime
from pytest_isplay.engine.clauses import Clauses
from pytest_isplay.engine.journal import Journal
from pytest_isplay.engine.plan import Plan, Scan, Stage, TablePlan, ThresholdPlan, ViewPlan
from pytest_isplay.engine.planner import ATOM_NUMBER
from pytest_isplay.engine.source import (
    Clause,
    Module,
    comprehension,
    function,
    indent,
    loops,
    statements,
    tuple_of,
)
from pytest_isplay.engine.tables import Reactions, table_source
from pytest_isplay.rules.tree import Rule, Var


def compile_plan(plan: Plan) -> Callable[[Journal], runtime.Machine]:
    module = Module(dict(runtime.NAMESPACE))
    source = "\n".join(_Generator(plan, module).build())
    exec(_compiled(source), module.namespace)
    build: Callable[[Journal], runtime.Machine] = module.namespace["build"]
    return build


@lru_cache(maxsize=32)
def _compiled(source: str) -> CodeType:
    """Packages that differ only in a constant have the same source, as many of mutation's do."""
    return compile(source, "<rules>", "exec")


class _Generator:
    def __init__(self, plan: Plan, module: Module) -> None:
        self._plan, self._module, self._name = plan, module, module.name
        self._reactions: defaultdict[TablePlan, Reactions] = defaultdict(Reactions)
        self._definitions: list[str] = []
        self._objects: list[str] = []

    def build(self) -> list[str]:
        plan, constant = self._plan, self._module.constant
        before, after = self._schedule(plan.before_effects), self._schedule(plan.after_effects)
        intakes, queries = self._intakes(), self._queries()
        tables = [
            line for table in plan.tables.values() for line in table_source(self._module, table, self._reactions[table])
        ]
        by_name = [f"{constant(t.name)}: {self._name('table', t)}" for t in plan.tables.values() if t.role != "tally"]
        body = [
            "changes, hidden, intents = journal.changes, journal.hidden, journal.intents",
            "built, bounded, too_many, most = journal.built, journal.bounded, journal.too_many, journal.most_matches",
            "asserted, retracted, seen, violations = [], [], [], {}",
            *tables,
            *self._definitions,
            *self._objects,
            f"return Machine({{{', '.join(by_name)}}}, {intakes}, {queries}, {before}, {after},",
            " asserted, retracted, seen, violations)",
        ]
        return function("build", "journal", body)

    def _schedule(self, stages: Sequence[Stage]) -> str:
        """A list of (pending, refresh): call the second if the first isn't empty."""
        entries: list[str] = []
        for stage in stages:
            for view in stage.views:
                self._view(view)
            views = [self._name("view", view) for view in stage.views]
            thresholds = [self._name("threshold", view) for view in stage.views if view.threshold]
            entries += [f"({name}.moved, {name}.refresh)" for name in thresholds]
            cycle = self._cycle(stage) if stage.recursive else None
            entries += [f"({view}.dirty, {cycle or view}.refresh)" for view in views]
        return tuple_of(entries)

    def _cycle(self, stage: Stage) -> str:
        name, inside = self._module.fresh("cycle"), {view.target for view in stage.views}
        base_cases = [view for view in stage.views if inside.isdisjoint(scan.table for scan in view.join.scans)]
        views = (tuple_of(self._name("view", view) for view in some) for some in (stage.views, base_cases))
        self._objects.append(f"{name} = Cycle({', '.join(views)})")
        return name

    def _view(self, view: ViewPlan) -> None:
        dirty, evaluate, scans = self._name("dirty", view), self._name("evaluate", view), view.join.scans
        self._definitions += [f"{dirty} = {{}}" if scans else f"{dirty} = {{(): None}}"]
        self._definitions += function(evaluate, "match", self._evaluation(view))
        for at, scan in enumerate(scans):
            wake = self._wake(view, scan, scans[:at] + scans[at + 1 :])
            self._reactions[scan.table].on_add += wake
            if view.target:  # A guard has no matches to lose: an accepted state has none.
                self._reactions[scan.table].on_remove += wake
            if view.threshold and scan is view.threshold.compared:
                self._threshold(view, view.threshold, wake)
        for scan, between in view.join.nested_scans():
            wake = self._wake(view, scan, (*scans, *between))
            self._reactions[scan.table].on_add += wake
            self._reactions[scan.table].on_remove += wake
        name = self._name("view", view)
        if view.target is None:
            made = f"Constraint({dirty}, {evaluate}, {self._module.constant(view.rule.name)}, violations)"
        elif view.function:
            name = f"{name} = {self._name('tally', view.target)}"
            wake_group, kind = self._name("wake", view.target), self._module.constant(view.function)
            made = f"Tally({dirty}, {evaluate}, journal, {kind}, {wake_group})"
        else:
            made = f"View({dirty}, {evaluate}, journal, {self._name('table', view.target)})"
        self._objects.append(f"{name} = {made}")

    def _wake(self, view: ViewPlan, changed: Scan, others: Sequence[Scan]) -> list[str]:
        clauses, dirty = Clauses(self._module), self._name("dirty", view)
        clauses.unpack(changed, "let", "row")
        clauses.join(others, view.join.steps)
        limit = [f"if len({dirty}) > most: too_many()"] if loops(clauses) else []
        return statements(clauses, clauses.row(view.join.match), [f"{dirty}[found] = None", *limit])

    def _evaluation(self, view: ViewPlan) -> list[str]:
        """The rows that one match gives now: none, if a row of it has left."""
        clauses = Clauses(self._module)
        unpack = f"{tuple_of(map(clauses.bind, view.join.match))} = match"
        for scan in view.join.scans:
            clauses.scan(scan)
            if scan.table.role == "atoms":  # Atoms never leave.
                clauses.pop()
        if view.threshold:
            clauses.scan(view.threshold.setting)
        single = loops(clauses)
        for step in view.join.steps:
            clauses.step(step)
        final = view.target is None or view.target.name == view.rule.name
        row = clauses.head(view.rule) if final else clauses.row(view.head)
        if view.function == "sum":
            row = tuple_of([*map(clauses.value, view.head[:-1]), f"addend({clauses.value(view.head[-1])})"])
        if loops(clauses) > single:
            lines = [f"return bounded({comprehension(row, clauses)})"]
        else:
            lines = [*statements(clauses, row, ["return (found,)"]), "return ()"]
        if view.function:  # The error counts only if a rule comes to read this group.
            failure = tuple_of([*map(clauses.value, view.head[:-1]), "Raised(str(error))"])
            return [unpack, "try:", *indent(lines), "except ScalarError as error:", f" return ({failure},)"]
        return [unpack, *self._blaming(view.rule, lines)]

    def _blaming(self, rule: Rule, lines: list[str]) -> list[str]:
        handler = f" raise {self._module.constant(rule)}.failed(str(error)) from None"
        return ["try:", *indent(lines), "except ScalarError as error:", handler]

    def _threshold(self, view: ViewPlan, threshold: ThresholdPlan, wake: list[str]) -> None:
        name, table, column = self._name("threshold", view), threshold.compared.table, threshold.compared_column
        setting = self._reactions[threshold.setting.table]
        for lines in (setting.on_add, setting.on_remove):
            lines.append(f"{name}.moved.append(row[{threshold.setting_column}])")
        self._reactions[table].sorted_columns.add(column)
        index, wake_row = self._module.index(table, (column,)), self._name("wake", view)
        self._definitions += function(wake_row, "row", wake)
        self._objects.append(f"{name} = Threshold({index}, {index}_sorted, {wake_row})")

    def _intakes(self) -> str:
        """For each kind, a function that notes what one atom asserts, retracts and adds, and changes nothing."""
        bodies: defaultdict[str, list[str]] = defaultdict(list)
        for rule, join in self._plan.changes:
            assert rule.on is not None
            clauses = Clauses(self._module)
            clauses.pattern(rule, rule.on)
            clauses.body(join)
            noted, table = f"{rule.kind}ed", self._name("table", self._plan.tables[rule.name])
            action = [f"{noted}.append(({table}, found))"]
            action += [f"if len({noted}) > most: too_many()"] if loops(clauses) else []
            bodies[rule.on.kind] += self._blaming(rule, statements(clauses, clauses.head(rule), action))
        for rule, pattern, scan in self._plan.intakes:
            clauses = Clauses(self._module)
            clauses.pattern(rule, pattern)
            for term in scan.terms:
                if isinstance(term, Var) and term.name.startswith(ATOM_NUMBER):
                    clauses.append(Clause("let", "(event.head, len(seen))", clauses.bind(term)))
            action = [f"seen.append(({self._name('table', scan.table)}, found))"]
            bodies[pattern.kind] += statements(clauses, clauses.row(scan.terms), action)
        return self._functions("intake", "fields, event", bodies)

    def _queries(self) -> str:
        bodies = {}
        for rule, join in self._plan.queries:
            clauses = Clauses(self._module)
            params = tuple_of(clauses.bind(Var(param.name), param.type) for param in rule.params)
            clauses.body(join)
            answer = f"return set(bounded({comprehension(clauses.head(rule), clauses)}))"
            bodies[rule.name] = [f"{params} = params", *self._blaming(rule, [answer])]
        return self._functions("query", "params", bodies)

    def _functions(self, prefix: str, params: str, bodies: dict[str, list[str]]) -> str:
        for key, body in bodies.items():
            self._definitions += function(self._name(prefix, key), params, body)
        return "{" + ", ".join(f"{self._module.constant(key)}: {self._name(prefix, key)}" for key in bodies) + "}"
