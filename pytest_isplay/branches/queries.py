"""Recorded query results, answered afresh from the branch's own world."""

from dataclasses import replace

from pytest_isplay.calls.events import Line, with_payload
from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.model.canonical import digest
from pytest_isplay.model.values import JsonObject
from pytest_isplay.runner.asking import Answer, Asker, Question
from pytest_isplay.runner.recorded import Recorded, recorded_results
from pytest_isplay.world.base import World

_ANSWER_KEYS = ("rows", "denied", "query_digest", "result_digest")


class FreshAnswers:
    def __init__(self, script: BranchScript) -> None:
        self._kind_field = script.kind_field
        self._due: dict[int, list[tuple[Recorded, Question]]] = {}
        self._answered: dict[int, tuple[Recorded, int, Answer]] = {}
        self._unasked: set[int] = set()
        if not script.applied or not (before := recorded_results(script.base, script.kind_field)):
            return
        start = max(script.branch.checkpoint + 1, min(applied.head or 0 for applied in script.applied))
        had_question = {recorded.head for recorded in before if isinstance(recorded.question, Question)}
        edited = list(script.base.observations)
        for head, line in script.changed.items():
            edited[head - 1] = line.observation if line else {script.kind_field: ""}
        for recorded in recorded_results(replace(script.base, observations=edited), script.kind_field):
            if recorded.head < start or recorded.head in script.changed:  # An intervention has the last word.
                continue
            if isinstance(recorded.question, Question):
                self._due.setdefault(recorded.question.head, []).append((recorded, recorded.question))
            elif recorded.head in had_question:
                self._unasked.add(recorded.head)

    def ask(self, world: World, base_head: int) -> None:
        """Ask the queries that are due at a head of the base. The world now stands where the base did at that head."""
        for recorded, question in self._due.get(base_head, ()):
            asker = Asker([here := replace(question, head=world.head)], None, world.head)
            asker(world)
            self._answered[recorded.head] = recorded, world.head, asker.answers[here]

    def refreshed(self, head: int, line: Line) -> Line | None:
        """Return a line with its query's fresh answer, or None for a result whose request the branch doesn't make."""
        if head not in self._answered:
            return None if head in self._unasked else line
        recorded, asked_at, answer = self._answered[head]
        if answer.error:
            raise answer.error
        if answer.unasked:
            return line
        payload: JsonObject = {key: value for key, value in recorded.result.items() if key not in _ANSWER_KEYS}
        if "head" in payload or not answer.denial:
            payload["head"] = asked_at
        if answer.denial:
            payload["denied"] = answer.denial.reason
        else:
            payload |= {"rows": answer.rows, "query_digest": answer.query_digest, "result_digest": digest(answer.rows)}
        return replace(line, observation=with_payload(line.observation, payload, self._kind_field))
