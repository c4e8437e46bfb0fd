"""Replayed worlds for ordinary tests and added checks."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from msgspec import structs

from pytest_isplay.gate.secrets import Secrets, in_timeline_file
from pytest_isplay.harness.loop import play
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import Json, JsonObject, thaw
from pytest_isplay.plugin.host.unreported import JOB
from pytest_isplay.plugin.items import terminal_for
from pytest_isplay.plugin.masking import SECRETS
from pytest_isplay.project.discovery import project_file_above
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project, find_project
from pytest_isplay.project.timeline import Timeline, timeline_text
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.report.text.terminal import Terminal
from pytest_isplay.runner.invariants import InvariantWatch
from pytest_isplay.world.base import Step, World
from pytest_isplay.world.python_world import PythonWorld

_BLOCKS = "\n  A replay blocks an async test's event loop. If its fixtures need that, use a plain `def` test."


class ReplayedWorld(World):
    """A world at the last head of a timeline. It remembers how it got there, and can go on."""

    def __init__(self, project: Project, timeline: Timeline) -> None:
        super().__init__(project.kind_field, project.limits)
        self._project, self._timeline, self._appended = project, timeline, list[JsonObject]()
        self._world = open_world(project, timeline)
        # Between its calls on the world, the test is free.
        self._replaying: AbstractContextManager[object] = getattr(self._world._cleanup, "replaying", nullcontext())
        self._replaying.__exit__(None, None, None)
        self._is_closed, self.name = False, timeline.name
        """The timeline's path from the project's folder."""
        self.steps: list[Step] = []
        self._number, self._invariants = 0, InvariantWatch(project)
        try:
            with self._replaying:
                play(self._world, timeline, [lambda _, step: self.steps.extend(filter(None, [step])), self._invariants])
            if breach := self._invariants.breach:
                raise IsplayError(breach.in_timeline(timeline))
        except BaseException:
            self.close()
            raise
        self.head = self._world.head

    @property
    def observations(self) -> list[JsonObject]:
        return list(map(thaw, [*self._timeline.observations, *self._appended]))

    def append(self, observation: Mapping[str, Any]) -> Step:
        step = super().append(observation)
        self._appended.append(to_json(observation, "the observation", self._limits))  # With its `rejected_by`.
        return step

    def _advance(self, observation: JsonObject) -> Step:
        with self._replaying:
            self.steps.append(step := self._world.append(observation))
            self._invariants(self._world, step)
        self.head = step.head
        if (breach := self._invariants.breach) and breach.head == step.head:
            raise IsplayError(breach.problem)
        return step

    def _expect(self, rejections: Iterable[str]) -> None:
        self._world._expect(rejections)

    @property
    def _real_ids(self) -> dict[str, str]:
        return self._world.ids.texts if isinstance(self._world, PythonWorld) and self._world.ids else {}

    def _whole_timeline(self) -> Timeline:
        text = "\n".join(self._timeline.lines).rstrip("\n") + "\n" + timeline_text(self._appended)
        return replace(self._project.parse_timeline(text, self.name), precedent=self._timeline.precedent)

    def facts(self, relation: str) -> list[JsonObject]:
        return self._world.facts(relation)

    def query(self, name: str, params: Mapping[str, Any] | None = None, *, caller: str | None = None) -> Json:
        with self._replaying:
            return self._world.query(name, params, caller=caller)

    def _query_digest(self, name: str) -> str:
        return self._world._query_digest(name)

    def snapshot(self) -> JsonObject:
        with self._replaying:
            return self._world.snapshot()

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._replaying.__enter__()  # Closing the door leaves it again.
            self._world.close()

    def __repr__(self) -> str:
        return f"<replay of {self.name} at head {self.head}>"


class Replayer(ExitStack):
    """The `isplay_replay` fixture. It closes its worlds when the test ends."""

    def __init__(self, item: pytest.Item, project_at: Callable[[Path], Project]) -> None:
        super().__init__()
        self._item, self._project_at, self._calls = item, project_at, 0
        self._advice = ""

    def prepare(self, request: pytest.FixtureRequest) -> None:
        """An async fixture can't be set up once an async test is running."""
        if inspect.iscoroutinefunction(inspect.unwrap(request.function)):
            with suppress(IsplayError):  # The replay reports it.
                project = self._project(None)
                for name in project.fixture_names("evaluator") if project.config.evaluator else ():
                    request.getfixturevalue(name)
                    self._advice = _BLOCKS

    def __call__(
        self,
        timeline: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
        *,
        project: str | os.PathLike[str] | None = None,
    ) -> ReplayedWorld:
        """A path is tried from the test's folder, its project's and the working one. So is `project`."""
        __tracebackhide__ = True
        self._calls += 1
        if (job := self._item.stash.get(JOB, None)) and job.replay == self._calls:
            job.run()
            pytest.skip("the test was run only this far, for the gate")
        owner, secrets = None, Secrets(Redactor())
        try:
            path = self._find(timeline) if isinstance(timeline, str | os.PathLike) else None
            owner = self._project(self._find(project) if project is not None else path)
            self._item.stash.setdefault(SECRETS, []).append(secrets := Secrets(owner.redactor()))
            owner.load()
            replay = self.enter_context(ReplayedWorld(owner, _read(owner, path, timeline, secrets)))
            replay._number = self._calls
            return replay
        except IsplayError as error:
            terminal = terminal_for(self._item.config, owner, secrets.redactor) if owner else Terminal()
            message = terminal.problems(error.diagnostics)
        pytest.fail(message + self._advice, pytrace=False)

    def _find(self, name: str | os.PathLike[str]) -> Path:
        folder = self._item.path.parent
        above = project_file_above(folder)
        places = [absolute(start / name) for start in (folder, above.parent if above else folder, Path.cwd())]
        return next(filter(Path.exists, places), places[0])

    def _project(self, path: Path | None) -> Project:
        found = project_file_above(path) if path else None
        return self._project_at(found or find_project(self._item.path).file)


def _read(project: Project, path: Path | None, source: Any, secrets: Secrets) -> Timeline:
    if path:
        secrets.note(in_timeline_file(path, project.limits))
        timeline = project.read_timeline(path)
        return replace(timeline, precedent=structs.replace(timeline.precedent, lacks_steps=False))
    observations = [to_json(item, f"observation {number}", project.limits) for number, item in enumerate(source, 1)]
    secrets.note(observations)
    return project.parse_timeline(timeline_text(observations), "<observations>")
