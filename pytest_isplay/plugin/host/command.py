"""The `isplay` command within pytest, so that its replays have the fixtures and the guards of a test run."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from pytest_isplay.model.diagnostics import Diagnostic, LoadError
from pytest_isplay.plugin.host.unreported import Job, SilentRun
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.state import RunState
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.project.project import Project

_OPTIONS = ("-p", "pytest_isplay.plugin.ensure", "--capture=no", "-W", "ignore::pytest.PytestAssertRewriteWarning")


def within_pytest(project: Project, place: Path, work: Callable[[Project], object]) -> None:
    """Run `work` on pytest's own copy of the project, under the conftest files and marks of `place`."""
    stderr, job = sys.stderr, Job(list)

    def perform() -> None:
        state = RunState.of(silent.config)
        hosted = state.project(project.file)
        items = [item for item in silent.items.values() if isinstance(item, CaseItem) and item.file.project is hosted]
        if host := next(iter(state.fixtures.timelines.get(hosted, {}).values()), next(iter(items), None)):
            host.own_markers[:] = [mark for mark in host.own_markers if mark.name not in ("skip", "skipif", "xfail")]
            with redirect_stderr(stderr):
                silent.perform(host, Job(lambda: work(hosted)))

    silent = SilentRun(job.run)
    job.work = perform
    is_fixture = is_timeline(place.name) and place.is_file() and project.holds_fixtures(place.parent)
    paths = [place] if is_fixture else [project.file, *filter(Path.is_dir, project.fixture_roots)]
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        with redirect_stdout(log), redirect_stderr(log):
            pytest.main([*_OPTIONS, *map(str, paths)], plugins=[silent])
        log.seek(0)
        report = log.read().strip()
    if job.error:
        raise job.error
    if not (job.done and silent.items):
        remedy = "Replays run within pytest, for its fixtures and guards. Mend what it says."
        raise LoadError(Diagnostic("pytest didn't start", details=(report,), remedy=remedy))
