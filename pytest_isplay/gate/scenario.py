"""One timeline under test. Whatever several checks need is worked out once, on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from pytest_isplay.compare.snapshots import in_the_state, tolerated
from pytest_isplay.compare.values import Mismatch, first_mismatch, mismatches, shown
from pytest_isplay.gate.secrets import Secrets, in_files, in_history
from pytest_isplay.harness.conditions import Result, running
from pytest_isplay.harness.loop import Watcher, replay_anew
from pytest_isplay.harness.worlds import open_rules
from pytest_isplay.model.diagnostics import InputError, IsplayError, Location
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.fixtures import Fixture
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.project import Project
from pytest_isplay.project.query_sidecar import QueryCheck, QuerySidecar, read_query_sidecar
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.rules.fact_pattern import FactPattern, parse_fact_pattern
from pytest_isplay.runner.asking import Answer, Asker, FactWatch, IdWatch, Question
from pytest_isplay.runner.invariants import Breach, InvariantWatch
from pytest_isplay.runner.policies import Judged, judge
from pytest_isplay.runner.recorded import Recorded, recorded_results
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.ids import Ids
from pytest_isplay.world.precedent import Precedent
from pytest_isplay.world.python_world import BuiltIn, PythonWorld

if TYPE_CHECKING:
    from pytest_isplay.proofs.history import History
    from pytest_isplay.world.rulebook import Rulebook


class SharedReplay(msgspec.Struct, frozen=True):
    """The replay that a fixture's items share."""

    snapshot: JsonObject
    answers: dict[Question, Answer]
    watch: FactWatch
    breach: Breach | None
    ids: Ids | None


class Scenario:
    """A timeline in its project, with the replay that its checks share.

    It is of a fixture, of a timeline that has no files, or of a fixture with its timeline replaced.
    """

    def __init__(
        self,
        project: Project,
        fixture: Fixture | None = None,
        timeline: Timeline | None = None,
        *,
        keeps_history: bool = False,
        gated: bool = False,
        secrets: Secrets | None = None,
    ) -> None:
        """Set up a scenario, without replaying it.

        `keeps_history` saves a replay for whoever will ask for `history`. Scenarios may share their `secrets`.

        If it is `gated`, its redactor knows every row that came and went.
        """
        self.project, self.fixture, self._given = project, fixture, timeline
        # With rules alone, the proofs are made elsewhere, so the history waits until something is to be masked.
        self._keeps_history, self._gated = keeps_history or (gated and project.runs_python), gated
        self._failure: IsplayError | None = None
        self.repeats: list[Any] = []
        """Further replays that one check has made, for a later one."""
        self.hints: list[str] = []
        """What the built-in evaluator has noticed."""
        self.originals = Originals()
        """Those of its files that the run may replace."""
        self.sift: Callable[[Json], Json] = lambda output: output
        """Takes out of an output what won't be stored, as syrupy's `exclude` does."""
        if secrets:
            self.secrets = self._noted_in(secrets)

    def with_timeline(self, timeline: Timeline, project: Project) -> Scenario:
        return Scenario(project, self.fixture, timeline, keeps_history=True, secrets=self.secrets)

    def follow(self, precedent: Precedent) -> None:
        """Go by another precedent from now on, and forget the replays that went by the last."""
        if precedent != self.timeline.precedent:
            self.timeline, self._failure = replace(self.timeline, precedent=precedent), None
            for name in ("run", "judged", "policy_history"):
                self.__dict__.pop(name, None)

    def release(self) -> None:
        """Forget what is large. A long run would otherwise hold every fixture's replay."""
        for name in ("timeline", "recorded", "run", "history", "judged", "policy_history", "secrets"):
            self.__dict__.pop(name, None)
        self._failure, self.repeats = None, []

    @cached_property
    def timeline(self) -> Timeline:
        if self._given is not None:
            return self._given
        assert self.fixture is not None
        twins = self.fixture.folder.timelines.get(self.fixture.stem, ())
        if len(twins) > 1 and self.project.holds_fixtures(self.fixture.folder.path):
            cause = f"{' and '.join(twins)} would share one expected file"
            raise InputError.of(cause, "Rename one of them.", Location(self.fixture.name))
        return self.project.read_timeline(self.fixture.path, self.fixture.name)

    @cached_property
    def sidecar(self) -> QuerySidecar | InputError | None:
        file = self.fixture and self.fixture.queries
        try:
            return read_query_sidecar(file, self.project.limits) if file else None
        except InputError as error:
            return error

    @property
    def query_checks(self) -> list[QueryCheck]:
        return self.sidecar.checks if isinstance(self.sidecar, QuerySidecar) else []

    @property
    def has_checks_to_fill(self) -> bool:
        return any(check.lacks_rows or check.support is True for check in self.query_checks)

    @cached_property
    def recorded(self) -> list[Recorded]:
        return recorded_results(self.timeline, self.project.kind_field)

    def question(self, check: QueryCheck) -> Question:
        head = len(self.timeline.observations) if check.head is None else check.head
        return Question.of(check.query or "", check.params, check.caller, head)

    @property
    def questions(self) -> list[Question]:
        asked = [self.question(check) for check in self.query_checks if check.query]
        return list(dict.fromkeys([*asked, *self.recorded_questions]))

    @property
    def recorded_questions(self) -> list[Question]:
        return [recorded.question for recorded in self.recorded if isinstance(recorded.question, Question)]

    @cached_property
    def run(self) -> SharedReplay:
        if self._failure:
            raise self._failure
        self.project.load()
        timeline, rulebook = self.timeline, self.project.rulebook
        asker, patterns = Asker(self.questions, rulebook, len(timeline.observations)), self._nevers(rulebook)
        watch, invariants, named = FactWatch(patterns), InvariantWatch(self.project), IdWatch()
        watchers: list[Watcher] = [*([asker] if asker.due else []), *([watch] if patterns else [])]
        watchers += [invariants] if self.project.invariants else []
        watchers += [named] if self.project.config.generated_ids else []
        watchers += [self._keep_hints] if self.project.config.app else []
        self.secrets.note(self._in_history() if self._gated and rulebook else ())
        try:
            snapshot = self.replay(watchers, history=self._keeps_history or any(c.support for c in self.query_checks))
        except IsplayError as error:
            self._failure = error
            raise
        self.secrets.note(answer.rows for answer in asker.answers.values())
        return SharedReplay(snapshot, asker.answers, watch, invariants.breach, named.ids)

    def _keep_hints(self, world: World, _: Step | None) -> None:
        if isinstance(world, PythonWorld) and isinstance(world.evaluator, BuiltIn):
            self.hints = world.evaluator.hints  # The list itself, since a line that fails may yet add to it.

    def _in_history(self) -> Iterator[Json]:
        with suppress(IsplayError):
            _ = self.history  # Which notes its own values.
        yield from ()

    def _nevers(self, rulebook: Rulebook | None) -> list[FactPattern]:
        patterns = []
        for check in self.query_checks:
            with suppress(InputError):  # That check reports it.
                patterns += [parse_fact_pattern(check.never, rulebook.package)] if check.never and rulebook else []
        return patterns

    @cached_property
    def judged(self) -> Judged:
        """The policies' judgement of the timeline, for a project that has policies."""
        self.project.load()
        policy, outcome = self.project.policy, self.snapshot if self.project.has_evaluator else {}
        assert policy is not None
        judged = self.timeline, self.conversation, outcome, self._nevers(policy)
        return self.anew(lambda: judge(open_rules(self.project, policy), *judged))

    @property
    def conversation(self) -> list[tuple[int, JsonObject]]:
        """The observations with their heads, and among them what the model's traffic tells."""
        observations, kind_field = self.timeline.observations, self.project.kind_field
        if not any(seen.get(kind_field) == "tool.call" for seen in observations):
            return list(enumerate(observations, 1))
        from pytest_isplay.importers.traffic import with_conversation

        return list(with_conversation(observations, kind_field, self.project.limits))

    @cached_property
    def policy_history(self) -> History:
        from pytest_isplay.proofs.history import record_history

        policy, timeline = self.project.policy, self.judged.timeline
        assert policy is not None
        history = self.anew(lambda: record_history(open_rules(self.project, policy), timeline))
        self.secrets.note(in_history(history))
        return history

    def replay(self, watchers: Sequence[Watcher] = (), *, history: bool = False) -> JsonObject:
        """One more replay, whose secrets the redactor will know. With rules, `history` keeps it as far as it gets."""
        self.project.load()
        timeline = self.timeline
        rulebook = self.project.rulebook if history else None
        if rulebook:
            from pytest_isplay.proofs.history import History

            self.history = History(rulebook, timeline)
            watchers = [self.history, *watchers]
        try:
            snapshot = self.anew(lambda: replay_anew(self.project, timeline, watchers))
        finally:
            self.secrets.note(in_history(self.history) if rulebook else ())
        self.secrets.note([snapshot])
        return snapshot

    def anew(self, work: Callable[[], Result]) -> Result:
        """Run work that makes one replay, with this timeline's pytest fixtures set up again."""
        return running().fixtures.anew(work, self.fixture.path if self.fixture else None)

    @property
    def snapshot(self) -> JsonObject:
        return self.run.snapshot

    @property
    def content(self) -> JsonObject:
        """What its expected file would hold: the snapshot, and what the next replay needs to name ids alike."""
        if self.run.ids is None:
            return self.snapshot
        precedent = Precedent(tuple(self.run.ids.origins), self.timeline.precedent.constants)
        return {**self.snapshot, "ids": precedent.id_rows()}

    @property
    def has_replayed(self) -> bool:
        return "run" in self.__dict__

    @cached_property
    def history(self) -> History:
        """The replay's history, for rules only. Unless the replay kept it, this costs a second one."""
        assert self.project.rulebook is not None
        self.replay(history=True)
        return self.history

    @cached_property
    def secrets(self) -> Secrets:
        return self._noted_in(Secrets(self.project.redactor()))

    def _noted_in(self, secrets: Secrets) -> Secrets:
        secrets.note(in_files(self.project, self.fixture) if self.fixture else ())
        secrets.note(self._given.observations if self._given else ())
        return secrets

    @property
    def redactor(self) -> Redactor:
        """The redactor for whatever is said about this timeline.

        It knows the secrets in all of its files and replays.
        """
        return self.secrets.redactor

    def explore(self) -> Redactor:
        """The redactor, after a replay as far as one goes: `v` in a payload may be `password` in a row."""
        with suppress(IsplayError):
            self.replay(history=True)
        return self.redactor

    def contrast(self, left: Json, right: Json, labels: tuple[str, str]) -> tuple[Mismatch, list[str]] | None:
        """Where two values first differ, and a line for each that shows it there."""
        tolerance = self.project.config.tolerance
        if (mismatch := first_mismatch(left, tolerated(left, right, tolerance))) is None:
            return None
        if mismatch.path[:1] == ("steps",):
            states = in_the_state(left.get("steps"), right.get("steps"), tolerance)
            mismatch = next(mismatches(states)) if states else mismatch
        self.secrets.note([left, right])
        return mismatch, [f"{labels[0]} {shown(mismatch.left)}", f"{labels[1]} {shown(mismatch.right)}"]
