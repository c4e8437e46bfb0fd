"""What the HTML report shows beyond the bundle. It is worked out where an item runs, and rides on its report."""

import json
from collections.abc import Generator

import pytest

from pytest_isplay.plugin.collectors import TimelineFile
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.reporters.gathering import Place, Surveyor
from pytest_isplay.report.blame import blamed_line
from pytest_isplay.report.bundle.shape import Bundle
from pytest_isplay.report.html.page import MOST_WALKTHROUGHS, page_text
from pytest_isplay.report.html.walkthrough import walkthrough

_TEXT = pytest.StashKey[str]()


class Walkthroughs:
    """Each costs a replay, so only the first fixtures of a run get one, and the first that fail."""

    def __init__(self, surveyor: Surveyor) -> None:
        self._surveyor = surveyor
        self._first_items: set[pytest.Item] = set()
        self._failed: set[TimelineFile] = set()
        self._received: dict[Place, str] = {}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        first: dict[TimelineFile, pytest.Item] = {}
        for item in session.items:
            if isinstance(item, CaseItem) and isinstance(item.file, TimelineFile):
                first.setdefault(item.file, item)
        self._first_items = set(list(first.values())[:MOST_WALKTHROUGHS])

    @pytest.hookimpl(wrapper=True, trylast=True)  # Within pytest's capture, since users' code runs again.
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        try:
            return (yield)
        finally:
            if isinstance(item, CaseItem) and isinstance(item.file, TimelineFile) and not item.blocked:
                self._walk(item, item.file)

    def _walk(self, item: CaseItem, file: TimelineFile) -> None:
        subject, outcome = file.subject, item.outcome
        # What the gate stopped before it ran here may hang, or end the process.
        if outcome is None or (file.mode.bless and not subject.has_replayed):
            return
        if outcome.failed and file not in self._failed and len(self._failed) < MOST_WALKTHROUGHS:
            self._failed.add(file)
        elif item not in self._first_items:
            return
        content = walkthrough(subject, lambda timeline: blamed_line(outcome.problems, timeline))
        item.stash[_TEXT] = json.dumps(content, separators=(",", ":"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if _TEXT in item.stash and isinstance(item, CaseItem):
            report.isplay_walkthrough = [*self._surveyor.place_of(item), item.stash[_TEXT]]  # type: ignore[attr-defined]
            del item.stash[_TEXT]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if sent := getattr(report, "isplay_walkthrough", None):
            path, file, text = sent
            if report.failed or (path, file) not in self._received:
                self._received[path, file] = text

    def page(self, bundle: Bundle) -> str:
        return page_text(bundle, self._received)
