"""A run that was given one of our options, and didn't do what that suggests."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.plugin.corpus import corpus_files
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.options import DROPPED_BLESS, SHORT_FLAGS, is_worker, was_typed
from pytest_isplay.project.discovery import misnamed_projects, project_file_above, project_files_below
from pytest_isplay.report.text.terminal import Terminal

_KEY = "isplay_projects"
_DROPPED = (
    "note: --bless from `addopts` or PYTEST_ADDOPTS is ignored under verify and where CI is set. Remove it there."
)


class EmptyRuns:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._terminal = config, Terminal(root=config.rootpath, cwd=config.invocation_params.dir)
        self._met: set[str] = set()
        """The projects that have an item, selected or not."""
        self._failure: list[str] = []
        self._notes = [_DROPPED] if DROPPED_BLESS in config.stash else []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, CaseItem):
            self._met.add(self._name(item.file.project.file))
        elif item.get_closest_marker("isplay"):
            self._met.add(self._name(project_file_above(item.path.parent) or item.path))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._met.update(getattr(node, "workeroutput", {}).get(_KEY, ()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = self._config
        if is_worker(config):
            config.workeroutput[_KEY] = sorted(self._met)  # type: ignore[attr-defined]
        elif (
            session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED) and self._expects_fixtures()
        ):
            if not self._met:
                self._failure = ["no fixture ran, so this run proves nothing", *self._causes()]
                session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
            elif config.args_source is pytest.Config.ArgsSource.TESTPATHS:
                unmet = (
                    file for file in sorted(corpus_files(config, config.rootpath)) if self._name(file) not in self._met
                )
                self._notes += (f"note: {self._left_out(file)}" for file in unmet)

    def _name(self, file: Path) -> str:
        """Name a file from the rootdir, so that it is the same on a worker with a checkout of its own."""
        return os.path.relpath(file, self._config.rootpath)

    def _expects_fixtures(self) -> bool:
        """Whether this run is meant to find fixtures.

        With our option in `addopts`, one may still run a single module of tests.
        """
        config = self._config
        narrowed = config.args_source is pytest.Config.ArgsSource.ARGS and not was_typed(
            config, "--isplay-", *SHORT_FLAGS
        )
        return not (narrowed or config.getoption("lf", False))

    def _causes(self) -> Iterator[str]:
        root, config = self._config.rootpath, self._config
        projects = {*project_files_below(root), *filter(None, [project_file_above(root)])}
        for file in sorted(projects):
            yield self._left_out(file)
        for folder in dict.fromkeys((root, config.invocation_params.dir)):
            yield from (f"{self._terminal.path(str(file))}: {fault}" for file, fault in misnamed_projects(folder))
        if not projects:
            yield "A project is a folder with an isplay.toml, or a pyproject.toml with [tool.isplay]."

    def _left_out(self, file: Path) -> str:
        folder = self._terminal.path(str(file.parent))
        places = "outside `testpaths` or the paths given, or is under `norecursedirs` or ignored"
        return f"the project in {folder}/ is {places}. Name that folder on the command line, or in `testpaths`."

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._notes:
            terminalreporter.line(Terminal().text(f"isplay: {line}"), yellow=True)
        if self._failure:
            terminalreporter.line(Terminal().text("isplay: " + "\n  ".join(self._failure)), red=True)
