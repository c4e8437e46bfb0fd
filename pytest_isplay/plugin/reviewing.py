"""pytest's side of `isplay review`: a run that notes what differs, or one that blesses what was accepted."""

import json
from collections.abc import Generator
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import pytest

from pytest_isplay.corpus.review.lifeline import is_cut
from pytest_isplay.corpus.review.sheet_maker import SheetMaker, orphan_sheets
from pytest_isplay.corpus.review.sheets import Failure, ReviewFile, ReviewResult, Sheet
from pytest_isplay.gate.mode import Case, Mode
from pytest_isplay.gate.outcomes import Outcome
from pytest_isplay.plugin.attachments import attach, attached
from pytest_isplay.plugin.collectors import TimelineFile
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.options import is_worker

_SENT = "isplay_review"
_SHEETS = pytest.StashKey[list[Sheet]]()


class Reviewing:
    def __init__(self, config: pytest.Config) -> None:
        self._file = Path(config.option.isplay_review)
        exchange = msgspec.convert(json.loads(self._file.read_bytes()), ReviewFile)
        accepted, self._is_abandoned = exchange.accepted, partial(is_cut, exchange.lifeline)
        self._accepted = {(Path(sheet.timeline), sheet.check): sheet for sheet in accepted}
        self._sheet_maker, self._findings = SheetMaker(), dict[str, ReviewResult]()
        if accepted:
            config.args[:] = dict.fromkeys(sheet.timeline for sheet in accepted if Path(sheet.timeline).exists())

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        shown = {Path(sheet.path): sheet.sighting for sheet in self._accepted.values()}
        if shown:
            items[:] = [item for item in items if self._sheet_of(item)]
        for item in items:
            if isinstance(item, CaseItem):  # Whatever `addopts` says, nothing else is written.
                item.file.mode = replace(
                    item.file.mode, bless=bool(shown), refresh=False, shown=shown, is_abandoned=self._is_abandoned
                )
                item.case = item.case if shown else replace(item.case, run=partial(self._with_sheets, item, item.case))

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._is_abandoned():
            item.session.shouldstop = "the review has ended"

    def _sheet_of(self, item: pytest.Item) -> Sheet | None:
        return self._accepted.get((item.path, item.case.name)) if isinstance(item, CaseItem) else None

    def _with_sheets(self, item: CaseItem, case: Case, mode: Mode) -> Outcome:
        outcome, file = case.run(mode), item.file
        if outcome.code == "orphan":
            timeline = str(item.path) if isinstance(file, TimelineFile) else ""
            item.stash[_SHEETS] = orphan_sheets(file.project, outcome, timeline)
        elif outcome.failed and isinstance(file, TimelineFile):
            item.stash[_SHEETS] = list(filter(None, [self._sheet_maker.sheet(file.scenario, case.name, outcome)]))
        return replace(outcome, actual=None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        sheet, sheets = self._sheet_of(item), item.stash.get(_SHEETS, []) if report.when == "call" else []
        if report.failed or (sheet and report.when == "call"):
            attach(report, _SENT, (sheet.path if sheet else "", sheets))
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._findings[report.nodeid] = ReviewResult(failures=[Failure(report.nodeid, "", report.longreprtext)])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        path, sheets = attached(report, _SENT, tuple[str, list[Sheet]]) or ("", [])
        found = self._findings.setdefault(report.nodeid, ReviewResult())
        if report.failed and sheets:
            found.sheets = sheets
        elif report.failed:
            found.failures = [Failure(report.nodeid, path, report.longreprtext)]
        elif report.passed and path and not hasattr(report, "wasxfail"):
            found.settled = [path]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if is_worker(session.config) or session.exitstatus == pytest.ExitCode.USAGE_ERROR or self._is_abandoned():
            return
        whole = ReviewResult()
        for _, found in sorted(self._findings.items()):
            whole.sheets += found.sheets
            whole.failures += found.failures
            whole.settled += found.settled
        whole.cut_short = session.exitstatus not in (0, 1, pytest.ExitCode.NO_TESTS_COLLECTED)
        self._file.write_text(json.dumps(msgspec.to_builtins(ReviewFile(findings=whole))), encoding="utf-8")
