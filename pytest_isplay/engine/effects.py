"""The life of effects: settled by results, withdrawn and opened as intents leave and appear."""

from pytest_isplay.engine.journal import Journal
from pytest_isplay.engine.views import Table
from pytest_isplay.model.evaluator import RESULT_STATUSES, SETTLED, EffectRecord, Event
from pytest_isplay.model.values import Fact, Json, freeze
from pytest_isplay.rules.tree import Package


class Effects:
    def __init__(self, package: Package, tables: dict[str, Table], journal: Journal) -> None:
        self._relations, self._tables, self._journal = package.relations, tables, journal
        self._latest: dict[Fact, EffectRecord] = {}
        self.records: list[EffectRecord] = []

    def settle(self, result: Json) -> None:
        if type(result) is not dict or type(tool := result.get("tool")) is not str:
            return
        intent, args = self._relations.get("intent." + tool), result.get("args", {})
        if intent is None or type(args) is not dict or len(args) != len(intent.columns):
            return
        try:
            row = tuple([freeze(args[column.name]) for column in intent.columns])
        except KeyError:
            return
        record = self._latest.get((intent.name, row))
        if record and record.status not in SETTLED:
            self._move(record, RESULT_STATUSES[result["status"]])

    def follow_intents(self, event: Event) -> list[EffectRecord]:
        """Withdraw and open effects, and return the newly opened ones."""
        count = len(self.records)
        for fact in self._journal.intents:
            came, latest = self._journal.changes.get(fact), self._latest.get(fact)
            if latest and (came, latest.status) in ((False, "requested"), (True, "withdrawn")):
                self._move(latest, "requested" if came else "withdrawn")
            elif came and (latest is None or (latest.status in SETTLED and self._relations[fact[0]].harmless)):
                self._open(event.head, fact, latest)
        return self.records[count:]

    def _open(self, head: int, fact: Fact, previous: EffectRecord | None) -> None:
        occurrence = previous.occurrence + 1 if previous else 1
        record = EffectRecord(head, fact[0].removeprefix("intent."), fact[1], "requested", occurrence)
        self._journal.undo += (self._forget, fact, previous)
        self._latest[fact] = record
        self.records.append(record)
        self._publish(record, previous.status if previous else None)

    def _forget(self, fact: Fact, previous: EffectRecord | None) -> None:
        self.records.pop()
        if previous:
            self._latest[fact] = previous
        else:
            del self._latest[fact]

    def _move(self, record: EffectRecord, status: str) -> None:
        before, record.status = record.status, status
        self._journal.undo += (_restore_status, record, before)
        self._publish(record, before)

    def _publish(self, record: EffectRecord, before: str | None) -> None:
        table = self._tables["effect." + record.tool]
        if before:
            table.remove((*record.row, before))
        table.add((*record.row, record.status))


def _restore_status(record: EffectRecord, status: str) -> None:
    record.status = status
