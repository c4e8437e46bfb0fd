"""Files and folders as pytest collectors."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.corpus.cases import FIXTURES, project_cases
from pytest_isplay.gate.cases import fixture_cases, orphan_case
from pytest_isplay.gate.mode import Case
from pytest_isplay.gate.outcomes import failed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.table import GOLDEN
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.plugin.items import CaseFile, shown_names
from pytest_isplay.plugin.marks import marks_of
from pytest_isplay.plugin.options import measures_coverage
from pytest_isplay.project.discovery import is_sidecar, is_timeline
from pytest_isplay.project.fixtures import Fixture
from pytest_isplay.project.layout import absolute, leads_back
from pytest_isplay.project.project import Project
from pytest_isplay.redact.redactor import Redactor


class TimelineFile(CaseFile):
    needs_loading = True

    def __init__(self, *, fixture: Fixture, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gated = self.mode.gates and self.mode.gates_for(fixture.expected())
        reads_history = self.mode.verify or measures_coverage(self.config)
        self.scenario = Scenario(self.project, fixture, keeps_history=reads_history, gated=self.gated)

    def cases(self) -> Iterable[Case]:
        assert self.scenario.fixture is not None
        try:
            self.marks = list(marks_of(self.scenario.fixture))
        except InputError as error:
            outcome = failed("replay_failed", *error.diagnostics)
            return [Case(GOLDEN, lambda mode: replace(outcome, refused=mode.bless))]
        return fixture_cases(self.scenario, self.mode)

    def redactor(self) -> Redactor:
        return self.scenario.redactor

    def teardown(self) -> None:
        self.scenario.release()


class OrphanFile(CaseFile):
    def cases(self) -> Iterable[Case]:
        return [orphan_case(self.project.fixture(self.path))]


class ProjectFile(CaseFile):
    @property
    def needs_loading(self) -> bool:  # type: ignore[override]
        return FIXTURES not in self.selected

    def cases(self) -> Iterable[Case]:
        return project_cases(self.project, self.mode)


class FixtureFolder(pytest.Directory):
    """The collector of a fixture folder.

    It is like pytest's `Dir`, but passes over sidecars and unwanted timelines without calling any hook. pytest collects
    a folder again for each file named in it, so it also keeps what it found.
    """

    def __init__(self, *, project: Project, **kwargs: Any) -> None:
        super().__init__(**kwargs, **shown_names(kwargs))
        self._project, self._listing = project, project.folder(self.path)

    def collect(self) -> list[pytest.Collector]:
        return self._children

    @cached_property
    def _children(self) -> list[pytest.Collector]:
        with os.scandir(self.path) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        whole = any(map(self.session.isinitpath, (self.path, *self.path.parents)))
        with collector_paused():
            return [child for entry in entries for child in self._collect(entry, whole)]

    def _collect(self, entry: os.DirEntry[str], whole: bool) -> Iterator[pytest.Collector]:
        if is_sidecar(entry.name) and self._listing.owner(entry.name):
            return
        path, hook = self.path / entry.name, self._hook
        if not self.session.isinitpath(path, with_parents=True):
            unwanted = is_timeline(entry.name) and not whole
            if unwanted or self._is_ignored(entry, path):
                return
        if _is_folder(entry):
            yield from filter(None, [hook.pytest_collect_directory(path=path, parent=self)])
        else:
            yield from hook.pytest_collect_file(file_path=path, parent=self)

    def _is_ignored(self, entry: os.DirEntry[str], path: Path) -> bool:
        """Whether collection passes over an entry.

        `norecursedirs` doesn't apply in a folder that is only for fixtures: `build/` may well hold scenarios.
        """
        config, name = self.config, entry.name
        exempt = (
            _is_folder(entry) and not name.startswith(".") and self._project.root not in self._project.fixture_roots
        )
        if exempt and any(fnmatch(name, pattern) for pattern in config.getini("norecursedirs")):
            return path in map(absolute, config.getoption("ignore") or ()) or leads_back(path)
        return bool(self._hook.pytest_ignore_collect(collection_path=path, config=config))

    @cached_property
    def _hook(self) -> Any:
        return self.ihook


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A loop of links. If it is named like a timeline, its item says so.
        return False
