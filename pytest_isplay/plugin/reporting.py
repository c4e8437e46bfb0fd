"""Results travel in pytest's own reports, as plain JSON, so that they reach the controller under xdist."""

import json
import os
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_isplay.model.values import JsonObject
from pytest_isplay.plugin.fixtures_only import FixturesOnly
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.summary import Summary
from pytest_isplay.report.outcomes import outcome_json
from pytest_isplay.trust.outcomes import Outcome


def register_reporters(config: pytest.Config) -> None:
    """For a run that was given any of our options. A plain run needs none of this."""
    if folder := config.option.isplay_fixtures_only:
        config.pluginmanager.register(FixturesOnly(config, folder), "isplay-fixtures-only")
    results = Results(config)
    config.pluginmanager.register(results, "isplay-results")
    config.pluginmanager.register(Summary(config, results.records), "isplay-summary")


class Results:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.records: dict[str, JsonObject] = {}
        """By node id. A record's status is pytest's last word on the item, whatever the check said."""
        self._other_failures: list[str] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and (report.when == "call" or not report.passed):
            report.isplay = self._record(item, report)  # type: ignore[attr-defined]
        return report

    def _record(self, item: CaseItem, report: pytest.TestReport) -> JsonObject:
        outcome, project = item.outcome, item.file.project
        if outcome is None or outcome.status != report.outcome:  # A mark, a timeout or a crash had the last word.
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else f"{report.outcome} in {report.when}"
            reason = "expected to fail" if hasattr(report, "wasxfail") else reason
            outcome = Outcome(report.outcome, problems=outcome.problems if outcome else (), note=reason)
        redactor = (
            item.file.redactor()
            if outcome.failed or outcome.written or outcome.evidence or outcome.hints
            else project.redactor()
        )
        return {
            "project": Path(os.path.relpath(project.root, self._config.rootpath)).as_posix(),
            "file": project.name_of(item.path),
            "check": item.name,
            **outcome_json(outcome, redactor),
        }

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
        if (file := self._config.option.isplay_results) and not hasattr(self._config, "workerinput"):
            results = [{"id": nodeid, **record} for nodeid, record in sorted(self.records.items())]
            content = {
                "ok": session.exitstatus == 0,
                "results": results,
                "other_failures": sorted(self._other_failures),
            }
            Path(file).write_text(json.dumps(content, indent=2), encoding="utf-8")
