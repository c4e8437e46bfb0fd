"""Results travel in pytest's own reports, as plain JSON, so that they reach the controller under xdist."""

import json
import os
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_isplay.gate.outcomes import Outcome
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import JsonObject
from pytest_isplay.plugin.collectors import TimelineFile
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.reporters.coverage import coverage_of
from pytest_isplay.report.blame import blamed_line
from pytest_isplay.report.bundle.shape import Reason
from pytest_isplay.report.text.outcomes import outcome_json


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def record_of(item: CaseItem, report: pytest.TestReport) -> JsonObject:
    """Masked. Its status is pytest's last word on the item, whatever the check said."""
    outcome, project = item.outcome, item.file.project
    reason: Reason | None = "not_applicable" if report.skipped else None
    if outcome is None or outcome.status != report.outcome:  # A mark, a timeout or a crash had the last word.
        note = report.longrepr[2] if isinstance(report.longrepr, tuple) else f"{report.outcome} in {report.when}"
        reason = "marked" if report.skipped else None
        if report.skipped and hasattr(report, "wasxfail"):
            reason, note = "expected_failure", "expected to fail"
        outcome = replace(outcome or Outcome(report.outcome), status=report.outcome, note=note)
    has_values = outcome.failed or outcome.note or outcome.written or outcome.evidence or outcome.hints
    redactor = item.file.redactor() if has_values else project.redactor()
    record = {
        "project": Path(os.path.relpath(project.root, item.config.rootpath)).as_posix(),
        "file": project.name_of(item.path),
        "check": redactor.mask_text(item.case.name),
        "reason": reason,
        "line": _line(item, outcome),
        **outcome_json(outcome, redactor),
    }
    # xdist can't send half a surrogate pair, which the message of a user's exception may hold.
    sendable: JsonObject = json.loads(one_line(record).encode(errors="replace"))
    return sendable


def _line(item: CaseItem, outcome: Outcome) -> int | None:
    if outcome.problems and isinstance(item.file, TimelineFile):
        with suppress(IsplayError):
            return blamed_line(outcome.problems, item.file.subject.timeline)
    own = (problem.where for problem in outcome.problems if problem.where)
    return next((where.line or None for where in own if where.file == item.file.project.name_of(item.path)), None)


class Results:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.records: dict[str, JsonObject] = {}
        """By node id."""
        self._other_failures: list[str] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and (report.when == "call" or not report.passed):  # The last word so far.
            report.isplay = record_of(item, report)  # type: ignore[attr-defined]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if record := getattr(report, "isplay", None):
            self.records[report.nodeid] = record
        elif report.failed:
            self._other_failures.append(report.nodeid)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._other_failures.append(report.nodeid)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (file := self._config.option.isplay_results) and not is_worker(self._config):
            results = [{"id": nodeid, **record} for nodeid, record in sorted(self.records.items())]
            content = {
                "ok": session.exitstatus == 0,
                "results": results,
                "other_failures": sorted(self._other_failures),
                "coverage": coverage_of(self._config),
            }
            Path(file).write_text(json.dumps(content, indent=2), encoding="utf-8")
