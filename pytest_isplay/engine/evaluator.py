"""One step of the engine, from an observation's atoms to its acceptance or rollback."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache

from pytest_isplay.engine.effects import Effects
from pytest_isplay.engine.generator import compile_plan
from pytest_isplay.engine.journal import Journal
from pytest_isplay.engine.planner import plan_package
from pytest_isplay.engine.runtime import Machine
from pytest_isplay.engine.stored import apply_changes
from pytest_isplay.model.evaluator import EffectRecord, Event, Transition
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits
from pytest_isplay.model.values import Fact, Row
from pytest_isplay.rules.tree import Package


@lru_cache(maxsize=32)
def _builder(package: Package) -> Callable[[Journal], Machine]:
    return compile_plan(plan_package(package))


class Engine:
    """The incremental `Evaluator`."""

    def __init__(self, package: Package, limits: Limits = DEFAULT_LIMITS) -> None:
        self._journal = Journal(limits)
        self._machine = _builder(package)(self._journal)
        self._effects = Effects(package, self._machine.tables, self._journal)
        self.attempted: dict[Fact, bool] = {}
        """What the most recently rejected observation would have changed."""
        self.start = self._advance(Event(0, "", {}, {}, ()))
        """What the rules give before any observation. Its violations and effects are load errors."""
        self._journal.reset()

    def step(self, event: Event) -> Transition:
        try:
            transition = self._advance(event)
        except BaseException:
            self._roll_back()
            raise
        if transition.violations:
            self.attempted = self._journal.changes.copy()
            self._roll_back()
        else:
            self._journal.reset()
        return transition

    def _advance(self, event: Event) -> Transition:
        machine, journal = self._machine, self._journal
        for name, fields in event.atoms:
            if intake := machine.intakes.get(name):
                intake(fields if type(fields) is dict else {}, event)
        contradictions: Sequence[Fact] = ()
        if machine.asserted or machine.retracted:
            contradictions = apply_changes(machine.asserted, machine.retracted)
            machine.asserted.clear()
            machine.retracted.clear()
        while machine.seen:
            table, row = machine.seen.pop()
            if row not in table.rows:
                table.add(row)
        for pending, refresh in machine.before_effects:
            if pending:
                refresh()
        if len(journal.changes) > journal.checkpoint:
            journal.check_growth()
        return self._conclude(event, contradictions)

    def _conclude(self, event: Event, contradictions: Sequence[Fact]) -> Transition:
        machine = self._machine
        if event.kind == "tool.result":
            self._effects.settle(event.payload)
        opened = self._effects.follow_intents(event) if self._journal.intents else ()
        for pending, refresh in machine.after_effects:
            if pending:
                refresh()
        if machine.violations:
            return Transition(list(machine.violations), {}, (), ())
        return Transition((), self._journal.changes.copy(), contradictions, opened)

    def _roll_back(self) -> None:
        machine, journal = self._machine, self._journal
        journal.checkpoint = sys.maxsize
        journal.unwind()
        for log in (journal.changes, journal.hidden):
            for name, row in list(log):
                table = machine.tables[name]
                (table.remove if log[name, row] else table.add)(row, False)
        for pending, _ in (*machine.before_effects, *machine.after_effects):
            pending.clear()
        for noted in (machine.asserted, machine.retracted, machine.seen, machine.violations):
            noted.clear()
        journal.reset()

    def rows(self, relation: str) -> Collection[Row]:
        return self._machine.tables[relation].rows.keys()

    def effects(self) -> Iterable[EffectRecord]:
        return self._effects.records

    def query(self, name: str, params: Row) -> Collection[Row]:
        try:
            return self._machine.queries[name](params)
        finally:
            self._journal.reset()
