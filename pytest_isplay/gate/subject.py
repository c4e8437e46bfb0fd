"""One timeline under test. Whatever several checks need is worked out once, on first use."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.documents import read_json
from pytest_isplay.project.fixtures import File, Fixture
from pytest_isplay.project.project import Project
from pytest_isplay.project.query_sidecar import QueryCheck, QuerySidecar, read_query_sidecar
from pytest_isplay.project.timeline import Timeline, learn_secrets
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.rules.fact_pattern import parse_fact_pattern
from pytest_isplay.runner.asking import Answer, Asker, FactWatch, Question
from pytest_isplay.runner.recorded import Recorded, recorded_results
from pytest_isplay.runner.replay import Replayed, Watcher, replay

if TYPE_CHECKING:
    from pytest_isplay.proofs.history import History


@dataclass(frozen=True)
class Run:
    """The one replay that serves all of a fixture's checks."""

    replayed: Replayed
    answers: dict[Question, Answer]
    watch: FactWatch


class Subject:
    """Of a fixture, of a timeline that has no files, or of a fixture with its timeline replaced."""

    def __init__(self, project: Project, fixture: Fixture | None = None, timeline: Timeline | None = None) -> None:
        self.project, self.fixture, self._given = project, fixture, timeline
        self.watchers: list[Watcher] = []
        """Further watchers for the replay, if it hasn't happened yet."""
        self.keeps_history = False
        self._failure: IsplayError | None = None

    def release(self) -> None:
        """Forget what is large. A long run would otherwise hold every fixture's replay."""
        for name in ("timeline", "recorded", "run", "history", "redactor"):
            self.__dict__.pop(name, None)
        self._failure = None

    @cached_property
    def timeline(self) -> Timeline:
        self.project.load()
        if self._given is not None:
            return self._given
        assert self.fixture is not None
        if len(twins := self.fixture.folder.timelines.get(self.fixture.stem, ())) > 1:
            cause = f"{' and '.join(twins)} would share one expected file"
            raise InputError(Diagnostic(cause, Location(self.fixture.name), remedy="Rename one of them."))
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

    @cached_property
    def recorded(self) -> list[Recorded]:
        return recorded_results(self.timeline, self.project.kind_field)

    def question(self, check: QueryCheck) -> Question:
        head = len(self.timeline.observations) if check.head is None else check.head
        return Question.of(check.query or "", check.params, check.caller, head)

    @property
    def questions(self) -> list[Question]:
        asked = [self.question(check) for check in self.query_checks if check.query]
        asked += [recorded.question for recorded in self.recorded if isinstance(recorded.question, Question)]
        return list(dict.fromkeys(asked))

    @cached_property
    def run(self) -> Run:
        if self._failure:
            raise self._failure
        timeline, rulebook = self.timeline, self.project.rulebook
        asker, patterns = Asker(self.questions, rulebook, len(timeline.observations)), []
        for check in self.query_checks:
            with suppress(InputError):  # That check reports it.
                patterns += [parse_fact_pattern(check.never, rulebook.package)] if check.never and rulebook else []
        watch = FactWatch(patterns)
        watchers: list[Watcher] = [*self.watchers, *([asker] if asker.has_due else []), *([watch] if patterns else [])]
        if rulebook and (self.keeps_history or any(check.support for check in self.query_checks)):
            from pytest_isplay.proofs.history import History

            watchers.append(history := History(rulebook, timeline))
            self.history = history
        try:
            return Run(replay(self.project.world(), timeline, watchers), asker.answers, watch)
        except IsplayError as error:
            self._failure = error
            raise

    @property
    def snapshot(self) -> JsonObject:
        return self.run.replayed.snapshot

    @property
    def has_replayed(self) -> bool:
        return "run" in self.__dict__

    @cached_property
    def history(self) -> "History":
        """For rules only. Unless the replay kept it, this costs a second one."""
        from pytest_isplay.proofs.history import record_history

        assert self.project.rulebook is not None
        return record_history(self.project.rulebook, self.timeline)

    @property
    def sidecar_files(self) -> list[File]:
        """Those that people write."""
        return list(filter(None, (self.fixture.queries, self.fixture.branches))) if self.fixture else []

    @cached_property
    def redactor(self) -> Redactor:
        """For whatever is said about this timeline: it knows the secrets in all of its files."""
        redactor = self.project.redactor()
        if self.fixture:
            learn_secrets(self.fixture.path, redactor, self.project.limits)
            for file in (*self.sidecar_files, self.fixture.expected()):
                with suppress(InputError):
                    redactor.learn(read_json(file.path, file.name, self.project.limits, unique_keys=False).value)
        for observation in self._given.observations if self._given else ():
            redactor.learn(observation)
        if self.has_replayed:
            redactor.learn(self.snapshot)
            redactor.learn([answer.rows for answer in self.run.answers.values()])
        return redactor
