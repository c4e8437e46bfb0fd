"""What one pytest run shares: its projects, its fresh processes, and its mode."""

import os
from collections.abc import Generator
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.gate.determinism.processes import FreshProcesses
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.table import GOLDEN
from pytest_isplay.harness.conditions import Conditions, running, under
from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.model.garbage import collector_spared
from pytest_isplay.plugin.collectors import FixtureFolder, OrphanFile, ProjectFile, TimelineFile
from pytest_isplay.plugin.host.fixtures import PytestFixtures, adopt_marks, uses_fixtures
from pytest_isplay.plugin.host.launcher import PytestLauncher
from pytest_isplay.plugin.host.replay_function import mark_for_django
from pytest_isplay.plugin.host.unreported import JOB
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.masking import LiveOutput, mask_report, mask_subtest
from pytest_isplay.plugin.options import SILENT, any_given
from pytest_isplay.project.discovery import PROJECT_FILES, project_file_above
from pytest_isplay.project.layout import leads_back
from pytest_isplay.project.project import Project

_NAME = "isplay-session"
_NAMED = pytest.Config.ArgsSource.ARGS


class RunState:
    """Registered as a plugin once a project is met."""

    @classmethod
    def of(cls, config: pytest.Config) -> "RunState":
        session: RunState | None = config.pluginmanager.get_plugin(_NAME)
        if session is None:
            config.pluginmanager.register(session := cls(config), _NAME)
        return session

    def __init__(self, config: pytest.Config) -> None:
        self._config, option = config, config.option
        self._projects: dict[Path, Project] = {}
        self._around: dict[Path, Project] = {}
        self._left_out: list[str] = []
        self._reports_all = any_given(config)
        self.launcher = PytestLauncher(config)
        self.mode = Mode(
            FreshProcesses(self.launcher),
            verify=option.isplay_verify or option.isplay_cross_engines,
            cross_engines=option.isplay_cross_engines,
            bless=option.isplay_bless,
            rewrite=option.isplay_all,
            refresh=option.isplay_refresh_recorded_digests,
        )
        self.fixtures = PytestFixtures()
        self.notes: list[str] = []
        """What the user should hear of. They go out with the next report."""
        self.held = ExitStack()
        """What is undone when the run ends."""
        config.add_cleanup(self.held.close)
        self.held.enter_context(under(Conditions(fixtures=self.fixtures)))
        config.add_cleanup(self.mode.processes.close)
        if SILENT not in config.stash:  # Then the command masks what it prints.
            config.pluginmanager.register(LiveOutput(), "isplay-live-output")
        if option.trace or option.usepdb:
            from pytest_isplay.plugin.host.debugging import Debugging

            config.pluginmanager.register(debugging := Debugging(self.fixtures), "isplay-debugging")
            if option.trace:
                self.held.enter_context(under(replace(running(), around=(debugging.tracing,))))

    def project(self, file: Path) -> Project:
        if file not in self._projects:
            self._projects[file] = project = Project(file, exists=os.path.lexists(file))
            if project.runs_python or project.config.agent:
                from pytest_isplay.plugin.host.reach import watch

                watch(self._config)
        return self._projects[file]

    def project_around(self, folder: Path) -> Project:
        """Give the project of a folder of tests. With no project file, it has the defaults, and pytest's root."""
        if folder not in self._around:
            root = self._config.rootpath if folder.is_relative_to(self._config.rootpath) else folder
            self._around[folder] = self.project(project_file_above(folder) or root / PROJECT_FILES[0])
        return self._around[folder]

    def gate_mode(self, node: pytest.Collector | pytest.Item) -> Mode:
        """The mode with the checks that the conftests above a node add."""
        from pytest_isplay.plugin.added_checks import added_checks

        return replace(self.mode, added_checks=added_checks(node))

    def mind_testpaths(self, config: pytest.Config, file: Path) -> None:
        """Note the fixture folders that `testpaths` leaves out, or add them if one of our options asks.

        Otherwise a run could be green without having seen the fixtures, or the project's own items.
        """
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

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Ignore a link that leads round and round within a project."""
        if leads_back(collection_path) and any(collection_path.is_relative_to(file.parent) for file in self._projects):
            return True
        return None

    def collect_folder(self, file: Path, path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        project = self.project(file)
        if not project.holds_fixtures(path):
            return None
        for name in (folder := project.folder(path)).lookalikes:
            if name not in folder.orphans:
                self.notes.append(f"{folder.prefix}{name} isn't collected: a timeline's name ends in .jsonl or .ndjson")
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

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, CaseItem) and item.file.project.config.app == "django":
            mark_for_django(item, transaction=False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Load and prepare the selected items' projects. Only now is it certain which items will run."""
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

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """Tune the collector for a run of replays alone. Other tests find it as it always is."""
        has_only_ours = session.items and all(item.get_closest_marker("isplay") for item in session.items)
        with collector_spared() if has_only_ours else nullcontext():
            return (yield)

    def _prepare(self, project: Project, items: list[CaseItem]) -> None:
        timelines = self.fixtures.timelines.setdefault(project, {})
        has_marks = project.config.evaluator and uses_fixtures(project, "evaluator")
        for item in items:
            if isinstance(item.file, TimelineFile):
                timelines.setdefault(item.path, item)
                if has_marks:
                    adopt_marks(item, project, "evaluator")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """Tell a bless which timeline comes next."""
        if self.mode.bless and isinstance(item, CaseItem) and isinstance(nextitem, CaseItem):
            file = nextitem.file
            if nextitem.case.name == GOLDEN and isinstance(file, TimelineFile) and file.gated and not nextitem.blocked:
                item.upcoming = file.scenario

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self.fixtures.item, self.launcher.test = (
            item,
            self.launcher.test if self.fixtures.rerun_test else {"item": item.nodeid},
        )
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.mode.processes.close()  # Their fixtures may rest on what this process is about to take down.

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        if self.fixtures.item and hasattr(report, "context"):  # A subtest's output is added after its report is made.
            mask_subtest(self.fixtures.item, report)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        mask_report(item, report)
        unmatched = isinstance(item, CaseItem) and item.outcome and item.outcome.unmatched
        if (self._reports_all or report.failed or self.notes or unmatched) and JOB not in item.stash:
            from pytest_isplay.plugin.messages import send

            notes, self.notes = self.notes, []
            send(item, report, notes)
        return report


def _loads(project: Project, items: list[CaseItem]) -> bool:
    """Load a project, and return whether that worked.

    If not, one item reports it. That is decided before any runs, so that every xdist worker picks the same.
    """
    try:
        project.load()
    except LoadError as error:
        plain = (item for item in items if not any(map(item.get_closest_marker, ("skip", "skipif", "xfail"))))
        reporter = next(plain, items[0])
        for item in items:
            item.blocked = error if item is reporter else f"the project doesn't load: see {reporter.nodeid}"
        return False
    return True
