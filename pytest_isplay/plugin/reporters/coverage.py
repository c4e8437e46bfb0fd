"""Showing rule coverage, and failing the run below a threshold."""

from functools import partial
from typing import Any

import pytest

from pytest_isplay.corpus.coverage import merge_coverage
from pytest_isplay.model.values import JsonObject
from pytest_isplay.plugin.messages import received
from pytest_isplay.plugin.options import measures_coverage
from pytest_isplay.report.text.coverage import coverage_lines, shortfalls
from pytest_isplay.report.text.terminal import Terminal


def coverage_of(config: pytest.Config) -> list[JsonObject] | None:
    """Masked, with a record for each project (see `corpus/coverage.py`). None if this run didn't measure it."""
    parts = (message.coverage for _, message in received(config) if message.coverage)
    return merge_coverage(parts) if measures_coverage(config) else None


class Coverage:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._least = config, config.option.isplay_cov_fail_under
        self._shortfalls: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._least is not None:
            self._shortfalls = shortfalls(coverage_of(self._config) or [], self._least, self._path)
            if self._shortfalls and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _path(self, coverage: JsonObject, file: str = ".") -> str:
        config = self._config
        return Terminal(root=config.rootpath / coverage["project"], cwd=config.invocation_params.dir).path(file)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        projects = coverage_of(self._config) or []
        lines = [line for coverage in projects for line in coverage_lines(coverage, partial(self._path, coverage))]
        terminalreporter.section("isplay coverage")
        terminalreporter.line(Terminal().text("\n".join(lines) or "no fixture ran"))
        for shortfall in self._shortfalls:
            terminalreporter.line(Terminal().text(f"FAILED: {shortfall}"), red=True)
