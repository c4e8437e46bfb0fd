"""What one pytest run shares: its projects, its helper processes, and its mode."""

import os
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.gate.fresh.processes import Helpers
from pytest_isplay.gate.mode import Mode
from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.plugin.added_checks import added_checks
from pytest_isplay.plugin.collectors import FixtureFolder, OrphanFile, ProjectFile, TimelineFile
from pytest_isplay.plugin.errands import ERRAND
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.launcher import PytestLauncher
from pytest_isplay.plugin.masking import mask_report, mask_subtest
from pytest_isplay.plugin.options import BACKSTAGE, any_given, updates_snapshots
from pytest_isplay.plugin.staging import PytestStage, adopt_marks, uses_fixtures
from pytest_isplay.project.project import Project

_NAME = "isplay-session"
_NAMED = pytest.Config.ArgsSource.ARGS


class Session:
    """Registered as a plugin once a project is met."""

    @classmethod
    def of(cls, config: pytest.Config) -> "Session":
        session: Session | None = config.pluginmanager.get_plugin(_NAME)
        if session is None:
            config.pluginmanager.register(session := cls(config), _NAME)
        return session

    def __init__(self, config: pytest.Config) -> None:
        option = config.option
        self._projects: dict[Path, Project] = {}
        self._left_out: list[str] = []
        self._reports_all = any_given(config)
        self.launcher = PytestLauncher(config)
        self.mode = Mode(
            Helpers(self.launcher),
            verify=option.isplay_verify or option.isplay_cross_engines,
            cross_engines=option.isplay_cross_engines,
            bless=option.isplay_bless,
            rewrite=option.isplay_all,
            refresh=option.isplay_refresh_recorded_digests,
        )
        self.stage = PytestStage(strict=self.mode.gates)
        config.add_cleanup(self.mode.helpers.close)
        if self.mode.bless:
            from pytest_isplay.plugin import lookahead

            config.pluginmanager.register(lookahead, "isplay-lookahead")
        if option.trace or option.usepdb:
            from pytest_isplay.plugin.debugging import Debugging

            config.pluginmanager.register(Debugging(config, self.stage), "isplay-debugging")
        if updates_snapshots(config) and BACKSTAGE not in config.stash:
            from pytest_isplay.plugin.rehearsals import Rehearsals

            config.pluginmanager.register(Rehearsals(self), "isplay-rehearsals")

    def project(self, file: Path) -> Project:
        if file not in self._projects:
            self._projects[file] = project = Project(file)
            project.stage = self.stage
        return self._projects[file]

    def gate_mode(self, node: pytest.Collector | pytest.Item) -> Mode:
        """The mode with the checks that the conftests above a node add."""
        return replace(self.mode, added_checks=added_checks(node))

    def mind_testpaths(self, config: pytest.Config, file: Path) -> None:
        """With `testpaths`, a run could be green without having seen the fixtures, or the project's own items."""
        project, searched = self.project(file), [config.rootpath / argument for argument in config.args]
        if not file.is_relative_to(config.rootpath):
            return
        left_out = [
            folder
            for folder in filter(Path.is_dir, project.fixture_roots)
            if not any(folder.is_relative_to(path) or path.is_relative_to(folder) for path in searched)
        ]
        if not any_given(config):
            self._left_out += (folder.relative_to(config.rootpath).as_posix() for folder in left_out)
        elif not any(map(file.is_relative_to, searched)):  # One of our options asks for them.
            config.args += map(str, [file, *left_out])

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for name in self._left_out:
            note = f"isplay: the fixtures in {name}/ didn't run. Add that folder to `testpaths`, or use `isplay test`."
            terminalreporter.line(note, yellow=True)

    def collect_folder(self, file: Path, path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        project = self.project(file)
        if not project.holds_fixtures(path):
            return None
        for name in (folder := project.folder(path)).lookalikes:
            self.stage.notes.append(
                f"{folder.prefix}{name} isn't collected: a timeline's name ends in .jsonl or .ndjson"
            )
        if (path / "__init__.py").exists():
            return None
        return FixtureFolder.from_parent(parent, path=path, project=project)

    def collect_file(self, file: Path, path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        project = self.project(file)
        if path == file:
            return ProjectFile.from_parent(parent, path=path, project=project, mode=self.mode)
        if not project.holds_fixtures(path.parent) or path.name.startswith("."):
            return None
        fixture = project.fixture(path)
        if path.name in fixture.folder.orphans:
            return OrphanFile.from_parent(parent, path=path, project=project, mode=self.mode)
        if path.name not in fixture.folder.timelines.get(fixture.stem, ()):
            return None
        mode = self.gate_mode(parent) if self.mode.gates else self.mode
        if mode.bless and parent.config.args_source is _NAMED and parent.session.isinitpath(path):
            mode = replace(mode, rewrite=True)
        return TimelineFile.from_parent(parent, path=path, project=project, mode=mode, fixture=fixture)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Only now is it certain which items will run."""
        by_project: dict[Project, list[CaseItem]] = {}
        for item in session.items:
            if isinstance(item, CaseItem):
                item.file.selected[item.case.name] = item
                if item.file.needs_loading:
                    by_project.setdefault(item.file.project, []).append(item)
        for project, items in by_project.items():
            if _loads(project, items):
                self._prepare(project, items)
        self.launcher.environment = dict(os.environ)  # Before any test changes it.

    def _prepare(self, project: Project, items: list[CaseItem]) -> None:
        timelines = self.stage.timelines.setdefault(project, {})
        has_marks = project.config.evaluator and uses_fixtures(project, "evaluator")
        for item in items:
            if isinstance(item.file, TimelineFile):
                timelines.setdefault(item.path, item)
                if has_marks:
                    adopt_marks(item, project, "evaluator")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self.stage.item, self.launcher.test = item, self.launcher.test if self.stage.rehearse else {"item": item.nodeid}
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.mode.helpers.close()  # Their fixtures may rest on what this process is about to take down.

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        if self.stage.item and hasattr(report, "context"):  # A subtest's output is added after its report is made.
            mask_subtest(self.stage.item, report)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        mask_report(item, report)
        unmatched = isinstance(item, CaseItem) and item.outcome and item.outcome.unmatched
        if (self._reports_all or report.failed or self.stage.notes or unmatched) and ERRAND not in item.stash:
            from pytest_isplay.plugin.messages import send

            notes, self.stage.notes = self.stage.notes, []
            send(item, report, notes)
        return report


def _loads(project: Project, items: list[CaseItem]) -> bool:
    """If not, one item reports it. That is decided before any runs, so that every xdist worker picks the same."""
    try:
        project.load()
    except LoadError as error:
        plain = (item for item in items if not any(map(item.get_closest_marker, ("skip", "skipif", "xfail"))))
        reporter = next(plain, items[0])
        for item in items:
            item.blocked = error if item is reporter else f"the project doesn't load: see {reporter.nodeid}"
        return False
    return True
