"""What a web timeline's steps don't tell: whole rows as each line changed them, and what answered its calls."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import cycle

from pytest_isplay.calls.stand_ins import stub_of
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Json, JsonObject, follow, same
from pytest_isplay.report.html.abridging import MOST_ITEMS, abridged
from pytest_isplay.web.tables import GONE, Table, Tables, plain
from pytest_isplay.world.base import Step, World, kind_of
from pytest_isplay.world.ids import Ids
from pytest_isplay.world.python_world import PythonWorld
from pytest_isplay.world.script import ANSWERS
from pytest_isplay.world.state_settings import VOLATILE


class Requests:
    """A watcher of the built-in evaluator. Of the database it keeps only values that a state has shown."""

    def __init__(self, scenario: Scenario, heads: Container[int]) -> None:
        self._scenario, self._heads = scenario, heads
        self._state: JsonObject = {}
        self._lines: dict[int, JsonObject] = {}

    def __call__(self, world: World, step: Step | None) -> None:
        assert isinstance(world, PythonWorld)
        before, self._state = self._state, _members(world.state())
        if step and step.head in self._heads:
            rows = list(_changed_rows(before, self._state, world.evaluator.start, world.ids))
            self._lines.setdefault(step.head, {}).update(rows=rows, calls=self._calls(step.head, world.last_output))
        observations, head = self._scenario.timeline.observations, world.head + 1
        if head in self._heads and head <= len(observations):  # Before that line may save them anew, or crash.
            kind = kind_of(observations[head - 1], self._scenario.project.kind_field)
            saved = world.placeholders().saved if "{{" in kind else {}
            self._lines[head] = {"saved": {name: value for name, value in saved.items() if f"{{{{{name}}}}}" in kind}}

    def _calls(self, head: int, output: Json) -> list[Json]:
        """Say for each call what answered it, or None where that can't be told."""
        calls = follow(output, ("calls",))
        if type(calls) is not list:
            return []
        project, given = self._scenario.project, self._scenario.timeline.observations[head - 1].get(ANSWERS, {})
        with_fixtures = set[str]()
        with suppress(InputError):
            with_fixtures.update(fixture.content.tool_name for fixture in load_tool_fixtures(project))

        def answerer(tool: str) -> str | None:
            if tool in given:
                return "line"
            is_sure = tool not in with_fixtures and "{{" not in "".join(given)
            return "stub" if is_sure and stub_of(project.config, tool) else None

        return [answerer(str(follow(call, ("tool",)))) for call in calls]

    def as_json(self) -> JsonObject:
        """By head, and masked."""
        redactor = self._scenario.redactor

        def masked(change: JsonObject) -> JsonObject:
            path = ("state", change["table"], "0")
            sides = {side: redactor.mask_at(path, change[side]) for side in ("before", "after") if side in change}
            return change | sides | {"table": redactor.mask_text(change["table"])}

        return {
            str(head): {
                "saved": abridged(redactor.mask(line["saved"])),
                "rows": abridged(list(map(masked, line.get("rows", ())))),
                "answered_by": line.get("calls", [])[:MOST_ITEMS],
            }
            for head, line in self._lines.items()
        }


def _members(value: Json) -> JsonObject:
    """Give nothing of what is volatile."""
    return value if type(value) is dict else {}


def _changed_rows(before: JsonObject, after: JsonObject, start: Tables, ids: Ids | None) -> Iterator[JsonObject]:
    """Compare two states, each of which has only the rows that differ from `start`."""
    names = {name for state in (before, after) for name in (*state, *_members(state.get(GONE)))}
    for name in sorted(names - {GONE}):
        seeded = start.get(name, Table((), []))
        key = seeded.key
        old, new = (Table(key, _rows(state.get(name))).keyed() for state in (before, after))
        was_gone, is_gone = (Table(key, _gone(state, name, key)).keyed() for state in (before, after))
        if same([list(old.values()), list(was_gone.values())], [list(new.values()), list(is_gone.values())]):
            continue
        originals, about = _Originals(seeded, ids), {"table": name, "key": list(key)}
        for at, row in new.items():
            if at in old:
                if columns := [column for column in row if not same(row[column], old[at].get(column))]:
                    yield about | {"verb": "changed", "before": old[at], "after": row, "columns": columns}
            elif at not in was_gone and (columns := originals.changed_columns(row)):
                yield about | {"verb": "changed", "after": row, "columns": columns}
            else:
                yield about | {"verb": "added", "after": row}
        for at, row in (is_gone | old).items():
            if at in is_gone and at not in was_gone:
                yield about | {"verb": "removed", "before": row}
            elif at in old and at not in new:
                yield about | {"verb": "restored" if originals.of(row) else "removed", "before": row}
        for at, row in was_gone.items():
            if at not in is_gone and at not in new:
                yield about | {"verb": "restored", "before": row}


def _rows(value: Json) -> list[JsonObject]:
    return [row for row in value if type(row) is dict] if type(value) is list else []


def _gone(state: JsonObject, table: str, key: Sequence[str]) -> list[JsonObject]:
    """Give the keys of the rows that are gone, as rows."""
    gone = follow(state, (GONE, table))
    values = (one if type(one) is list and len(key) != 1 else [one] for one in gone) if type(gone) is list else ()
    return [dict(zip(key, cycle(one))) if key else {"row": one} for one in values]


class _Originals:
    """A table's rows from before the first line, to be found by what a state shows of them."""

    def __init__(self, table: Table, ids: Ids | None) -> None:
        self._key, self._ids = table.key, ids.fork() if ids and table.rows else None
        self._rows = {repr([plain(row[column]) for column in table.key]): row for row in table.rows if table.key}

    def _real(self, value: Json) -> Json:
        with suppress(InputError):  # Text that only looks like a name.
            return self._ids.real(value) if self._ids else value
        return value

    def of(self, row: JsonObject) -> JsonObject | None:
        return self._rows.get(repr(self._real([row.get(column) for column in self._key])))

    def changed_columns(self, row: JsonObject) -> list[str]:
        """List none for a new row. The volatile ones count only if no other differs."""
        if (original := self.of(row)) is None:
            return []
        differing = [name for name, value in row.items() if not same(self._real(value), plain(original.get(name)))]
        return [name for name in differing if row[name] != VOLATILE] or differing or list(row)
