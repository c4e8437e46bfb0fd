"""Each item's result, and the file in which the `isplay` command gets them."""

import json
from pathlib import Path

import msgspec
import pytest

from pytest_isplay.plugin.messages import received
from pytest_isplay.plugin.reporters.coverage import coverage_of
from pytest_isplay.report.result import CheckResult


def results_of(config: pytest.Config) -> dict[str, CheckResult]:
    """The last word on each item, in the order of their node ids."""
    results = {report.nodeid: message.result for report, message in received(config) if message.result}
    return {nodeid: results[nodeid] for nodeid in sorted(results)}


class ResultsFile:
    def __init__(self) -> None:
        self._uncollected: list[str] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._uncollected.append(report.nodeid)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = session.config
        others = [report.nodeid for report, message in received(config) if report.failed and not message.result]
        content = {
            "ok": session.exitstatus == 0,
            "results": [{"id": nodeid, **msgspec.to_builtins(result)} for nodeid, result in results_of(config).items()],
            "other_failures": sorted([*self._uncollected, *others]),
            "coverage": coverage_of(config),
        }
        Path(config.option.isplay_results).write_text(json.dumps(content, indent=2), encoding="utf-8")
