"""What the HTML report shows beyond the bundle. It is worked out where an item runs, and rides on its report."""

import json
from collections import Counter
from collections.abc import Generator
from dataclasses import replace

import pytest

from pytest_isplay.plugin.bundling import BundleSender
from pytest_isplay.plugin.collectors import TimelineFile
from pytest_isplay.plugin.items import CaseItem, terminal_for
from pytest_isplay.plugin.marked.names import REPLAYED
from pytest_isplay.plugin.messages import Message
from pytest_isplay.report.html.addenda import addendum_to
from pytest_isplay.report.html.page import MOST_WALKTHROUGHS
from pytest_isplay.report.html.walkthrough import walkthrough

_TEXT = pytest.StashKey[str]()


class Walkthroughs:
    """A plugin, and a `Sender`. Each costs a replay, so only a run's first fixtures and failures get one."""

    def __init__(self, bundle_sender: BundleSender) -> None:
        self._bundle_sender = bundle_sender
        self._first_items: set[pytest.Item] = set()
        self._failed: set[TimelineFile] = set()
        self._tests: Counter[bool] = Counter()
        """How many marked tests have run, by whether they failed."""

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
        scenario, outcome = file.scenario, item.outcome
        # What the gate stopped before it ran here may hang, or end the process.
        if outcome is None or (file.mode.bless and not scenario.has_replayed):
            return
        if outcome.failed and file not in self._failed and len(self._failed) < MOST_WALKTHROUGHS:
            self._failed.add(file)
        elif item not in self._first_items:
            return
        line = outcome.line_in(file.project.name_of(item.path))
        item.stash[_TEXT] = json.dumps(walkthrough(scenario, line), separators=(",", ":"))

    def __call__(self, item: pytest.Item, report: pytest.TestReport, message: Message) -> None:
        if report.when == "call" and REPLAYED in item.stash and message.place:
            self._tests[report.failed] += 1
            if self._tests[report.failed] <= MOST_WALKTHROUGHS:
                message.walkthrough = json.dumps(walkthrough(item.stash[REPLAYED], None), separators=(",", ":"))
        elif report.when == "call":
            message.walkthrough = item.stash.get(_TEXT, None)
            if isinstance(item, CaseItem) and item.outcome and item.outcome.failed:
                terminal = terminal_for(item.config, item.file.project, item.file.redactor())
                message.addendum = addendum_to(item.outcome, replace(terminal, cwd=self._bundle_sender.start))
