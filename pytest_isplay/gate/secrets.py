"""The one place that teaches a redactor.

A value can be a secret only by its key or its column, and then be shown without it. So whatever is said about a
timeline goes through a redactor that has seen every such value in its place. Learning waits until one is needed.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import JsonSyntaxError, parse
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.pointers import in_context, segments
from pytest_isplay.model.values import Json
from pytest_isplay.project.directives import with_included
from pytest_isplay.project.documents import read_json
from pytest_isplay.project.fixtures import File, Fixture
from pytest_isplay.project.project import Project
from pytest_isplay.project.text import read_text
from pytest_isplay.project.timeline import refuse_long_lines
from pytest_isplay.project.tool_fixture_files import tool_fixture_files
from pytest_isplay.redact.redactor import Redactor

if TYPE_CHECKING:
    from pytest_isplay.calls.result import Replay
    from pytest_isplay.proofs.history import History


class Secrets:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._unlearnt: list[Iterable[Json]] = []

    def note(self, values: Iterable[Json]) -> None:
        """Keep values to learn secrets from. They are gone through only if the redactor is asked for."""
        self._unlearnt.append(values)

    def learn(self, value: Json) -> None:
        """Learn a value's secrets at once, for what is too large to keep."""
        self._redactor.learn(value)

    @property
    def redactor(self) -> Redactor:
        while self._unlearnt:
            for _, value in self._redactor.suspects(self._unlearnt.pop(0)):
                self.learn(value)
        return self._redactor


def in_timeline_file(path: Path, limits: Limits) -> Iterator[Json]:
    """Yield whichever lines can be read, in a timeline and in what it includes, even if it doesn't parse."""
    with suppress(InputError):
        refuse_long_lines(path, "", limits)
        for file in with_included(path):
            with suppress(InputError):
                yield from (_value_or_text(line, limits) for line in read_text(file, "").split("\n"))


def _value_or_text(line: str, limits: Limits) -> Json:
    try:
        return parse(line, limits)
    except (JsonSyntaxError, InputError):
        return line


def hand_written(project: Project, fixture: Fixture) -> list[File]:
    uses_tools = fixture.branches or project.config.agent
    return [
        *filter(None, (fixture.queries, fixture.branches)),
        *(tool_fixture_files(project.root) if uses_tools else ()),
    ]


def in_files(project: Project, fixture: Fixture) -> Iterator[Json]:
    yield from in_timeline_file(fixture.path, project.limits)
    for file in (*hand_written(project, fixture), fixture.expected()):
        with suppress(InputError):
            yield read_json(file.path, file.name, project.limits, unique_keys=False).value


def in_history(history: "History") -> Iterator[Json]:
    """Yield the rows of each change with their columns' names, which a fact's text leaves out."""
    shapes, rejections = history.rulebook.shapes, history.rejections.values()
    changes = [*(step.changes for step in history.transitions), *(rejection.attempted for rejection in rejections)]
    for change in filter(None, changes):
        yield [shapes[name].named(row) for name, row in change if name in shapes]


def in_branch(replay: "Replay") -> Iterator[Json]:
    """Yield the values that a branch brings beyond its base."""
    yield from (new.observation for new in replay.trace.lines if new.interventions or new.fixture or not new.base_head)
    for operation in (step for intervention in replay.branch.interventions for step in intervention.patch or ()):
        yield {"payload": in_context(segments(str(operation.get("path"))), operation.get("value"))}
    yield from (requirement.as_json() for requirement in replay.requirements)
    yield replay.snapshot
