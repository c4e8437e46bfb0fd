"""The `isplay` command within pytest, so that its replays have the fixtures and the guards of a test run."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from pytest_isplay.model.diagnostics import Diagnostic, LoadError
from pytest_isplay.plugin.backstage import Backstage
from pytest_isplay.plugin.errands import Errand
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.session import Session
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.project.project import Project

_OPTIONS = ("-p", f"{__package__}.ensure", "--capture=no", "-W", "ignore::pytest.PytestAssertRewriteWarning")


def within_pytest(project: Project, place: Path, work: Callable[[Project], object]) -> None:
    """`work` gets the project, staged. The conftest files and marks are those of `place`, if that is a fixture."""
    stderr, errand = sys.stderr, Errand(list)

    def perform() -> None:
        session = Session.of(backstage.config)
        staged, session.stage.strict = session.project(project.file), False
        items = [
            item for item in backstage.items.values() if isinstance(item, CaseItem) and item.file.project is staged
        ]
        if host := next(iter(session.stage.timelines.get(staged, {}).values()), next(iter(items), None)):
            host.own_markers[:] = [mark for mark in host.own_markers if mark.name not in ("skip", "skipif", "xfail")]
            with redirect_stderr(stderr):
                backstage.perform(host, Errand(lambda: work(staged)))

    backstage = Backstage(errand.run)
    errand.work = perform
    is_fixture = is_timeline(place.name) and place.is_file() and project.holds_fixtures(place.parent)
    paths = [place] if is_fixture else [project.file, *filter(Path.is_dir, project.fixture_roots)]
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        with redirect_stdout(log), redirect_stderr(log):
            pytest.main([*_OPTIONS, *map(str, paths)], plugins=[backstage])
        log.seek(0)
        report = log.read().strip()
    if errand.error:
        raise errand.error
    if not (errand.done and backstage.items):
        remedy = "Replays run within pytest, for its fixtures and guards. Mend what it says."
        raise LoadError(Diagnostic("pytest didn't start", details=(report,), remedy=remedy))
