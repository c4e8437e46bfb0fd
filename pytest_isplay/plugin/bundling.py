"""The bundle's side of a process that collects: it surveys the corpus, and places each result in it."""

from functools import cache
from pathlib import Path

import msgspec
import pytest

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.table import GOLDEN
from pytest_isplay.model.canonical import digest
from pytest_isplay.plugin.collectors import OrphanFile, TimelineFile
from pytest_isplay.plugin.corpus import corpus_files, corpus_paths, corpus_top
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.marked.names import DIVERGED_AT, is_marked, recording_of
from pytest_isplay.plugin.messages import Message, Place
from pytest_isplay.plugin.state import RunState
from pytest_isplay.project.project import Project
from pytest_isplay.report.bundle.merging import with_checks
from pytest_isplay.report.bundle.portable import portable
from pytest_isplay.report.bundle.shape import Check, ProjectResult
from pytest_isplay.report.bundle.survey import MARKED_TEST, orphan_name, survey, unrun
from pytest_isplay.report.result import CheckResult, Problem


class BundleSender:
    """A plugin, and a `Sender`."""

    def __init__(self) -> None:
        self._collected: list[CaseItem] = []
        self._marked: dict[pytest.Item, Project] = {}
        self._paths: dict[Path, str] = {}
        self.unsent: list[ProjectResult] | None = None
        self.start = Path()
        """Where the report's paths start: the working folder if it holds every project, or else the corpus's top."""
        self.top = "."
        """The way from there to the corpus's top."""

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, CaseItem):
            self._collected.append(item)
        elif is_marked(item):
            self._marked[item] = RunState.of(item.config).project_around(item.path.parent)

    @pytest.hookimpl(tryfirst=True)  # Before xdist lets other workers start, and perhaps bless.
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.unsent = self.survey(session)

    def survey(self, session: pytest.Session) -> list[ProjectResult]:
        ours = RunState.of(session.config)
        met = [*(item.file.project for item in self._collected), *self._marked.values()]
        self._paths = corpus_paths(corpus_files(session.config) | {project.file for project in met})
        here = session.config.invocation_params.dir
        top = corpus_top(self._paths) if self._paths else here
        self.start = here if top.is_relative_to(here) else top
        self.top = top.relative_to(self.start).as_posix()

        @cache
        def mode_in(folder: Path) -> Mode:
            return ours.gate_mode(pytest.Dir.from_parent(session, path=folder))

        projects = []
        for file, path in self._paths.items():
            project = ours.project(file)
            files = (item.file for item in self._collected if item.file.project is project)
            linked = [one.scenario.fixture for one in files if isinstance(one, TimelineFile) and one.scenario.fixture]
            projects.append(survey(project, path, [*project.fixtures(), *linked], mode_in))
        selected = (item for item in session.items if isinstance(item, CaseItem))
        unreached = [(self._place(item), unrun(_name_of(item), "not_reached"), None) for item in selected]
        return with_checks(projects, unreached)

    def _place(self, item: CaseItem) -> Place:
        project = item.file.project
        file = project.name_of(item.path) if isinstance(item.file, TimelineFile) else ""
        return self._paths[project.file], project.redactor().mask_text(file)

    def __call__(self, item: pytest.Item, report: pytest.TestReport, message: Message) -> None:
        if self.unsent is not None:
            message.survey, message.top, self.unsent = self.unsent, self.top, None
        if item in self._marked and (report.when == "call" or not report.passed):
            self._tell_of_test(item, report, message)
        if not isinstance(item, CaseItem) or not (message.result or report.when == "setup"):
            return
        message.place, name, file = self._place(item), _name_of(item), item.file
        if message.result is None:  # If the worker now crashes, the controller will know in which check.
            message.check = unrun(name, "not_reached")
            return
        message.check = unrun(name, "load_failed") if item.blocked else _check(name, message.result, file.project.root)
        if isinstance(file, TimelineFile) and name == GOLDEN and file.scenario.has_replayed:
            message.output_digest = digest(file.scenario.snapshot)

    def _tell_of_test(self, item: pytest.Item, report: pytest.TestReport, message: Message) -> None:
        project, path = self._marked[item], recording_of(item)
        if not path.exists():  # The bundle has no place for it, so it counts among the run's other tests.
            return
        message.place = self._paths[project.file], project.redactor().mask_text(project.name_of(path))
        if report.failed:
            details = portable(report.longreprtext.splitlines(), project.root)
            problem = Problem(message.place[1], None, "its test fails", details, "", [])
            line = item.stash.get(DIVERGED_AT, None)
            message.check = Check(MARKED_TEST, "failed", code="check_failed", line=line, problems=(problem,))
        else:
            message.check = Check(MARKED_TEST, report.outcome, "marked" if report.skipped else None)


def _name_of(item: CaseItem) -> str:
    project = item.file.project
    name = orphan_name(project.name_of(item.path)) if isinstance(item.file, OrphanFile) else item.case.name
    return project.redactor().mask_text(name)


def _check(name: str, result: CheckResult, root: Path) -> Check:
    note, problems, hints = portable(msgspec.to_builtins([result.note, result.problems, result.hints]), root)
    told = note, msgspec.convert(problems, tuple[Problem, ...]), tuple(hints)
    written = tuple(file.file for file in result.written)
    found = result.evidence, tuple(result.changes)
    return Check(name, result.status, result.reason, result.code, result.line, *told, written, *found)
