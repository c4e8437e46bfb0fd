"""Asking queries at pinned heads, and watching for forbidden facts, within the one replay."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self, cast

import msgspec

from pytest_isplay.harness.loop import Watcher, replay_anew
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import Json, JsonObject, Row
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.rules.fact_pattern import FactPattern
from pytest_isplay.world.base import QueryDenied, Step, World
from pytest_isplay.world.ids import Ids
from pytest_isplay.world.placeholders import Placeholders
from pytest_isplay.world.python_world import PythonWorld

if TYPE_CHECKING:
    from pytest_isplay.world.rulebook import Rulebook
    from pytest_isplay.world.rules_world import RulesWorld


@dataclass(frozen=True)
class Question:
    query: str
    params: JsonObject = field(compare=False)
    caller: str | None
    head: int
    spelling: str = ""

    @classmethod
    def of(cls, query: str, params: JsonObject, caller: str | None, head: int) -> Self:
        return cls(query, params, caller, head, canonical(params))


class Answer(msgspec.Struct, frozen=True):
    """Exactly one of: rows with the query's digest, a denial, an error, or why it couldn't be asked."""

    rows: Json = None
    query_digest: str = ""
    denial: QueryDenied | None = None
    error: IsplayError | None = None
    unasked: str = ""
    placeholders: Placeholders | None = None
    """For the rows that a check states."""

    def as_json(self) -> Json:
        return {"denied": self.denial.reason} if self.denial else {"failed": True} if self.error else self.rows


class Asker:
    """A watcher that answers each question when the world reaches its head."""

    def __init__(self, questions: Iterable[Question], rulebook: Rulebook | None, last_head: int) -> None:
        self.answers: dict[Question, Answer] = {}
        self.due: dict[int, list[Question]] = {}
        for question in dict.fromkeys(questions):
            try:
                # Denials are decided here, where no world exists yet, so a denied query reads nothing.
                if rulebook:
                    rulebook.admit(question.query, question.params, question.caller)
                if not 0 <= question.head <= last_head:
                    raise QueryDenied("unknown_head", f"the heads are 0 to {last_head}, not {question.head}")
            except QueryDenied as denial:
                self.answers[question] = Answer(denial=denial)
            else:
                self.due.setdefault(question.head, []).append(question)

    def __call__(self, world: World, step: Step | None = None) -> None:
        for question in self.due.get(world.head, ()):
            self.answers[question] = _ask(world, question)


def _ask(world: World, question: Question) -> Answer:
    if isinstance(world, PythonWorld) and not world.answers_queries:
        return Answer(unasked="the evaluator has no `query` method")
    try:
        rows = world.query(question.query, question.params, caller=question.caller)
    except QueryDenied as denial:
        return Answer(denial=denial)
    except IsplayError as error:
        return Answer(error=error)
    placeholders = world.placeholders() if isinstance(world, PythonWorld) else None
    return Answer(rows, world._query_digest(question.query), placeholders=placeholders)


class FactWatch:
    """A watcher that notes the first head at which each pattern holds, and the row."""

    def __init__(self, patterns: Iterable[FactPattern]) -> None:
        self._patterns = list(patterns)
        self.sightings: dict[FactPattern, tuple[int, Row]] = {}

    def __call__(self, world: World, step: Step | None = None) -> None:
        world = cast("RulesWorld", world)
        for pattern in self._patterns:
            if pattern in self.sightings:
                continue
            changes = world.last_transition.changes.items()
            arrived = [row for (name, row), came in changes if came and name == pattern.relation]
            if rows := list(filter(pattern.matches, arrived if world.head else world.evaluator.rows(pattern.relation))):
                self.sightings[pattern] = world.head, min(rows, key=world.rulebook.shapes[pattern.relation].order)


class IdWatch:
    """A watcher that keeps the replay's generated ids."""

    ids: Ids | None = None

    def __call__(self, world: World, step: Step | None = None) -> None:
        self.ids = world.ids if isinstance(world, PythonWorld) else None


def output_of(snapshot: JsonObject, answers: Mapping[Question, Answer], questions: Sequence[Question]) -> JsonObject:
    """All that a replay can come to freeze: the snapshot, and the answers that bless may write down."""
    return {**snapshot, "queries": [answers[question].as_json() for question in questions]}


def replay_output(
    project: Project, timeline: Timeline, questions: Sequence[Question], watchers: Sequence[Watcher] = ()
) -> JsonObject:
    asker = Asker(questions, project.rulebook, len(timeline.observations))
    return output_of(replay_anew(project, timeline, [*watchers, asker]), asker.answers, questions)


def ids_seen(
    project: Project, timeline: Timeline, questions: Sequence[Question], watchers: Sequence[Watcher] = ()
) -> JsonObject:
    """Replay, and return the head at which each real id first came."""
    replay_output(project, timeline, questions, [*watchers, watch := IdWatch()])
    return watch.ids.seen if watch.ids else {}
