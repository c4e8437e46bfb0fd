"""Scenarios that go further from the corpus: one that makes the rules do something new is the start of more."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pytest_isplay.corpus.generate.fields import fresh_id
from pytest_isplay.corpus.generate.scenarios import GeneratedLine, Mutator
from pytest_isplay.corpus.generate.wide_substitutes import WideSubstitutes
from pytest_isplay.harness.loop import play
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.diagnostics import IsplayError, Location
from pytest_isplay.model.evaluator import RESULT_STATUSES, SETTLED
from pytest_isplay.model.values import FieldPath, Json, JsonObject, leaves, thaw
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.rules.tree import Const, Pattern, Rule, Term
from pytest_isplay.world.base import Step, World, kind_of, payload_of
from pytest_isplay.world.rules_world import RulesWorld

_LONGEST = 60
_MOST_MUTATIONS = 3
_MOST_REPEATS = 12
_MADE_UP = Location("<generated>")
_DEFAULTS: dict[str, Json] = {"int": 1, "float": 1, "bool": True}


@dataclass
class _Parent:
    lines: list[GeneratedLine]
    unsettled: list[JsonObject] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)


class Explorer(Mutator):
    """A mutator that builds on scenarios which did something new, for a project with rules.

    No scenario raises an error or breaks an invariant.
    """

    _values: WideSubstitutes

    def __init__(self, project: Project, corpus: Sequence[Timeline], values: WideSubstitutes, seed: int) -> None:
        super().__init__(corpus, values, seed)
        assert project.rulebook is not None
        self._project, self._kind_field, package = project, project.kind_field, project.rulebook.package
        self._invariants = {rule.name for rule in package.of_kind("invariant")}
        emitted = {name for mapper in project.rulebook.mappers.values() for name in (mapper.kind, *mapper.emits)}
        self._patterns = [(rule, pattern) for rule, pattern in package.patterns if pattern.kind not in emitted]
        self._flat = not any("payload" in line.observation for lines in self._corpus for line in lines)
        self._results = [line for lines in self._corpus for line in lines if self._kind(line) == "tool.result"]
        self._parents, self._parent = list[_Parent](), _Parent([])
        self._doings: set[Hashable] = set()

    def scenarios(self, count: int) -> Iterator[list[GeneratedLine]]:
        """Yield sound scenarios. The fixtures themselves come first, since a query may be all that is missing."""
        mutations = self._mutations()
        for number in range(count):
            if number < min(len(self._corpus), (count + 1) // 2):
                lines = self._window(self._corpus[number])
            else:
                from_corpus = not self._parents or not self._dice.below(4)
                fixture = self._window(self._dice.pick(self._corpus))
                self._parent = _Parent(fixture) if from_corpus else self._dice.pick(self._parents)
                self._values.computed, lines = self._parent.numbers, self._parent.lines.copy()
                for _ in range(1 + self._dice.below(_MOST_MUTATIONS)):
                    self._dice.pick(mutations)(lines)
            # A recorded answer is true of its own timeline only.
            if lines := self._sound([line for line in lines[:_LONGEST] if self._kind(line) != "query.result"]):
                yield lines

    def _mutations(self) -> list[Callable[[list[GeneratedLine]], None]]:
        more = [self._cut, self._answer, self._invent, self._repeat_with_fresh_id, self._repeat_often]
        return [*super()._mutations(), self._alter, *more]

    def _kind(self, line: GeneratedLine) -> str:
        return str(kind_of(line.observation, self._kind_field))

    def _sound(self, lines: list[GeneratedLine]) -> list[GeneratedLine]:
        """Return the lines as far as they go without a failure.

        They become a parent if a step is of a new sort, or newly frequent.
        """
        doings, sound = Counter[Hashable](), list[GeneratedLine]()

        def watch(world: World, step: Step | None) -> bool:
            assert isinstance(world, RulesWorld)
            if step is None or self._invariants.intersection(names := [each.name for each in step.violations]):
                return step is not None
            changes = frozenset((name, came) for (name, _), came in world.last_transition.changes.items())
            sound.append(line := lines[step.head - 1])
            doings[self._kind(line), changes, frozenset(names)] += 1 if changes else 0
            return False

        timeline = Timeline.of(_MADE_UP.file, [line.observation for line in lines])
        with suppress(IsplayError), open_world(self._project, timeline=timeline) as world:
            play(world, timeline, [watch])
            if sound and not self._doings.issuperset(doings.items()):
                self._doings.update(doings.items())
                self._parents.append(_parent(sound, world.snapshot()))
        return sound

    def _cut(self, lines: list[GeneratedLine]) -> None:
        del lines[1 + self._dice.below(len(lines)) :]

    def _repeat_often(self, lines: list[GeneratedLine]) -> None:
        """Repeat one line several times, for whatever is counted."""
        at = self._dice.below(len(lines))
        lines[at:at] = [lines[at]] * (1 + self._dice.below(_MOST_REPEATS))

    def _repeat_with_fresh_id(self, lines: list[GeneratedLine]) -> None:
        """Tell the story of one id again, of another."""
        if not (slots := [s for s in self._values.slots(self._dice.pick(lines).observation) if s.sort == "str"]):
            return
        slot = self._dice.pick(slots)
        other = fresh_id(slot.value, self._values.of_family(slot.field, (line.observation for line in lines)))
        for line in lines.copy():
            twins = self._values.twins(slot, line.observation)
            for twin in twins:
                line = self._with(line, (twin, other))
            lines += [line] if twins else []

    def _answer(self, lines: list[GeneratedLine]) -> None:
        """Add a result for a call that is under way, with the output of some result of that tool."""
        if not self._parent.unsettled:
            return
        effect, status = self._dice.pick(self._parent.unsettled), self._dice.pick(list(RESULT_STATUSES))
        result = {"tool": effect["tool"], "args": effect["args"], "status": status}
        payloads = (payload_of(line.observation, self._kind_field) for line in self._results)
        alike = [
            p for p in payloads if type(p) is dict and (p.get("tool"), p.get("status")) == (effect["tool"], status)
        ]
        lines.append(self._made_up("tool.result", {**(self._dice.pick(alike) if alike else {}), **result}, {}))

    def _invent(self, lines: list[GeneratedLine]) -> None:
        """Insert a line that fits a pattern of the rules, even of a kind that no fixture has."""
        if not self._patterns:
            return
        rule, pattern = self._dice.pick(self._patterns)
        payload, envelope = JsonObject(), JsonObject()
        for (in_envelope, path), term in zip(pattern.paths, pattern.terms, strict=True):
            if (in_envelope, path) != (True, ("head",)):
                _place(envelope if in_envelope else payload, path, self._value_for(rule, pattern, term, lines))
        at = self._dice.pick([len(lines), self._dice.below(len(lines))])
        lines.insert(at, self._made_up(pattern.kind, payload, envelope))

    def _value_for(self, rule: Rule, pattern: Pattern, term: Term, lines: list[GeneratedLine]) -> Json:
        if isinstance(term, Const):
            return thaw(term.value)
        if values := self._values.of_family((rule, term), (line.observation for line in lines)):
            return self._dice.pick(values)
        columns = [column for var, _, column in pattern.typed if var == term]
        columns += (column for var, column in zip(rule.head, rule.columns, strict=True) if var == term)
        return _DEFAULTS.get(columns[0].type if columns else "", f"{term.written.strip('_') or 'any'}-1")

    def _made_up(self, kind: str, payload: JsonObject, envelope: JsonObject) -> GeneratedLine:
        fields = payload if self._flat else {"payload": payload}
        return GeneratedLine({self._kind_field: kind, **envelope, **fields}, _MADE_UP, altered=True)


def _parent(lines: list[GeneratedLine], snapshot: JsonObject) -> _Parent:
    rows = [*snapshot["facts"].values(), *(violation["row"] for violation in snapshot["violations"])]
    numbers = {value: None for _, value in leaves(rows) if type(value) is int}
    return _Parent(lines, [effect for effect in snapshot["effects"] if effect["status"] not in SETTLED], list(numbers))


def _place(target: JsonObject, path: FieldPath, value: Json) -> None:
    for key in path[:-1]:
        if type(target.get(key)) is not dict:
            target[key] = {}
        target = target[key]
    target[path[-1]] = value
