"""The life of an effect: settled, withdrawn and opened, in that order."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from pytest_isplay.model.evaluator import RESULT_STATUSES, SETTLED, EffectRecord, Event
from pytest_isplay.model.values import Fact, Row, freeze
from pytest_isplay.rules.tree import Relation

ToolCall = tuple[str, Row]


@dataclass(slots=True)
class Update:
    """What a step would do to the effects."""

    statuses: dict[ToolCall, str]
    """The status of every call's latest effect, not counting those in `opened`."""
    opened: list[EffectRecord]


class Ledger:
    """Every effect so far. Only `commit` changes it."""

    def __init__(self, relations: Mapping[str, Relation], records: Iterable[EffectRecord] = ()) -> None:
        self._relations = relations
        self._intents = {relation.tool: relation for relation in relations.values() if relation.tool is not None}
        self.records = [replace(record) for record in records]
        oldest_first = sorted(self.records, key=lambda record: record.occurrence)
        self._latest = {(record.tool, record.row): record for record in oldest_first}

    def unchanged(self) -> Update:
        return Update({call: record.status for call, record in self._latest.items()}, [])

    def propose(self, event: Event, changes: Mapping[Fact, bool]) -> Update:
        update = self.unchanged()
        statuses = update.statuses
        if (answered := self._answered_by(event)) in statuses and statuses[answered] not in SETTLED:
            statuses[answered] = RESULT_STATUSES[event.payload["status"]]
        # A row either came or left, so withdrawing and opening never touch the same effect.
        for (name, row), came in changes.items():
            intent = self._relations[name]
            if intent.tool is None:
                continue
            call = (intent.tool, row)
            status = statuses.get(call)
            if not came:
                if status == "requested":
                    statuses[call] = "withdrawn"
            elif status == "withdrawn":
                statuses[call] = "requested"
            elif status is None or (status in SETTLED and intent.harmless):
                occurrence = 1 if status is None else self._latest[call].occurrence + 1
                update.opened.append(EffectRecord(event.head, intent.tool, row, "requested", occurrence))
        return update

    def rows(self, update: Update) -> dict[str, set[Row]]:
        """Each `effect.<tool>`, as it would be after the update."""
        rows: dict[str, set[Row]] = {f"effect.{tool}": set() for tool in self._intents}
        latest = update.statuses | {(record.tool, record.row): record.status for record in update.opened}
        for (tool, row), status in latest.items():
            rows[f"effect.{tool}"].add((*row, status))
        return rows

    def commit(self, update: Update) -> None:
        for call, status in update.statuses.items():
            self._latest[call].status = status
        for record in update.opened:
            self._latest[record.tool, record.row] = record
            self.records.append(record)

    def _answered_by(self, event: Event) -> ToolCall | None:
        if event.kind != "tool.result" or not isinstance(event.payload, dict):
            return None
        tool, args = event.payload.get("tool"), event.payload.get("args", {})
        if not (isinstance(tool, str) and tool in self._intents and isinstance(args, dict)):
            return None
        names = [column.name for column in self._intents[tool].columns]
        return (tool, tuple(freeze(args[name]) for name in names)) if args.keys() == set(names) else None
