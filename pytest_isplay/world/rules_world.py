"""A world that rules decide."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

from pytest_isplay.engine.evaluator import Engine
from pytest_isplay.model.canonical import canonical, row_order
from pytest_isplay.model.diagnostics import EvaluationError, UsageError, nearest
from pytest_isplay.model.evaluator import EffectRecord, Evaluator, Event, Transition
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.model.values import JsonObject, Row, thaw
from pytest_isplay.world.base import FORMAT, Effect, Step, Violation, World
from pytest_isplay.world.rulebook import RowShape, Rulebook

Entry = tuple[int, str, Row]
_MALFORMED = Transition([("malformed", ())], {}, (), ())


class RulesWorld(World):
    def __init__(
        self, rulebook: Rulebook, evaluator: Evaluator | None = None, cleanup: ExitStack | None = None
    ) -> None:
        super().__init__(rulebook.kind_field, rulebook.limits, cleanup)
        self.rulebook = rulebook
        self.evaluator = evaluator or Engine(rulebook.package, rulebook.limits)
        self.event_of: Callable[[JsonObject, int], Event] = rulebook.event
        self.last_event: Event | None = None
        """None if the observation was malformed before it had atoms."""
        self.last_transition = Transition((), {}, (), ())
        self.last_fault: EvaluationError | None = None
        """Why the most recent `malformed` observation was."""
        self._atoms: list[tuple[int, str, JsonObject]] = []
        self._retracted: list[Entry] = []
        self._contradictions: list[Entry] = []
        self._violations: list[Entry] = []

    def _advance(self, observation: JsonObject) -> Step:
        rulebook, head, event = self.rulebook, self.head + 1, None
        try:
            event = self.event_of(observation, head)
            transition = self.evaluator.step(event)
        except EvaluationError as error:
            if not rulebook.is_untrusted(observation, event):
                raise
            transition, self.last_fault = _MALFORMED, error
        self.head, self.last_event, self.last_transition = head, event, transition
        if transition.violations or event is None:
            entries = [(head, name, row) for name, row in transition.violations]
            self._violations += entries
            named = _listed(entries, "name", rulebook.violation_shapes)
            return Step(head, [Violation(entry["name"], entry["row"]) for entry in named], [])
        if False in transition.changes.values():
            for (name, row), came in transition.changes.items():
                if not came and name in rulebook.watched:
                    self._retracted.append((head, name, row))
        if transition.contradictions:
            self._contradictions += [(head, name, row) for name, row in transition.contradictions]
        if event.kind in rulebook.mappers:
            self._atoms += [(head, name, fields) for name, fields in event.atoms]
        return Step(head, [], self._opened(transition) if transition.opened else [])

    def _opened(self, transition: Transition) -> list[Effect]:
        return [
            Effect(effect.tool, shape.named(effect.row), (shape.names, effect.row, effect.occurrence))
            for effect, shape in self._in_order(transition.opened)
        ]

    def _in_order(self, effects: Iterable[EffectRecord]) -> list[tuple[EffectRecord, RowShape]]:
        shaped = [(effect, self.rulebook.shapes["intent." + effect.tool]) for effect in effects]
        if len(shaped) > 1:
            shaped.sort(key=lambda pair: (pair[0].head, pair[0].tool, pair[1].order(pair[0].row)))
        return shaped

    def facts(self, relation: str) -> list[JsonObject]:
        shapes = self.rulebook.shapes
        if relation not in shapes:
            raise UsageError.of(f"no relation is named `{relation}`", nearest(relation, shapes))
        return shapes[relation].listed(self.evaluator.rows(relation))

    def query(
        self, name: str, params: Mapping[str, Any] | None = None, *, caller: str | None = None
    ) -> list[JsonObject]:
        values = self.rulebook.admit(name, params or {}, caller)
        return RowShape(self.rulebook.package.queries[name].columns).listed(self.evaluator.query(name, values))

    def _query_digest(self, name: str) -> str:
        return self.rulebook.query_digest(name)

    @collector_paused()
    def snapshot(self) -> JsonObject:
        shapes, relations = self.rulebook.shapes, self.rulebook.package.relations
        shown = [name for name in sorted(relations) if not (relations[name].private or name.startswith("effect."))]
        effects = self._in_order(self.evaluator.effects())
        return {
            "format": FORMAT,
            "observations": self.head,
            "atoms": [
                {"head": head, "name": name, "fields": thaw(fields)}
                for head, name, fields in _sorted_atoms(self._atoms)
            ],
            "facts": {name: shapes[name].listed(rows) for name in shown if (rows := self.evaluator.rows(name))},
            "retracted": _listed(self._retracted, "relation", shapes),
            "effects": [
                {"head": e.head, "tool": e.tool, "args": shape.named(e.row), "status": e.status} for e, shape in effects
            ],
            "contradictions": _listed(self._contradictions, "relation", shapes),
            "violations": _listed(self._violations, "name", self.rulebook.violation_shapes),
        }


def _sorted_atoms(atoms: list[tuple[int, str, JsonObject]]) -> list[tuple[int, str, JsonObject]]:
    return sorted(atoms, key=lambda atom: (atom[0], atom[1], canonical(atom[2])))


def _listed(entries: list[Entry], label: str, shapes: Mapping[str, RowShape]) -> list[JsonObject]:
    as_they_are = all(shapes[name].sorts_itself for name in {name for _, name, _ in entries})
    ordered = sorted(entries, key=None if as_they_are else lambda entry: (*entry[:2], row_order(entry[2])))
    return [{"head": head, label: name, "row": shapes[name].named(row)} for head, name, row in ordered]
