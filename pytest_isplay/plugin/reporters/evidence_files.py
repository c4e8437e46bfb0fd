"""Writing the bundle and the report when the run ends."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pytest

from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.plugin.reporters.gathering import gather
from pytest_isplay.plugin.surveyor import Surveyor
from pytest_isplay.report.bundle.shape import Bundle, verdict_text
from pytest_isplay.report.saving import SCRATCH_NAME, check_destination, save
from pytest_isplay.report.text.terminal import Terminal


class EvidenceFiles:
    def __init__(self, config: pytest.Config, surveyor: Surveyor, files: Mapping[str, Callable[[Bundle], str]]) -> None:
        """`files` gives, for each name on the command line, what renders it."""
        self._here, self._surveyor, self._files = config.invocation_params.dir, surveyor, files
        self._lines: list[str] = []
        try:
            for name in files:
                check_destination(self._here / name, name)
        except IsplayError as error:
            raise pytest.UsageError(Terminal().problems(error.diagnostics)) from None

    def pytest_sessionstart(self) -> None:
        """If this process dies, an earlier run's evidence mustn't pass for this one's."""
        for name in self._files:
            with suppress(OSError):
                (self._here / name).resolve().unlink()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        bundle = gather(session, self._surveyor)
        checks = (check for project in bundle.projects for check in project.checks)
        problems = [problem for check in checks if check.code == "workers_differ" for problem in check.problems]
        self._lines += [line for problem in problems for line in problem.lines()]
        in_order = not problems
        for name, render in self._files.items():
            try:
                save(self._here / name, name, render(bundle))
                self._lines += [] if name.endswith(SCRATCH_NAME) else [f"wrote {name} ({verdict_text(bundle)})"]
            except IsplayError as error:
                self._lines.append(Terminal().problems(error.diagnostics))
                in_order = False
        if not in_order and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._lines:
            terminalreporter.write_line(Terminal().text(line))
