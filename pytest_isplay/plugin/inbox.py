"""Where reports arrive: under xdist, in a process that has met no project. So every run has this, and it is small."""

import pytest

_NAME = "isplay-inbox"


class Inbox:
    def __init__(self, config: pytest.Config) -> None:
        self._failed: set[str] = set()
        self.reports: list[pytest.TestReport] = []
        """Those that carry a message or have failed, and those of a failed item that was run again."""
        config.pluginmanager.register(self, _NAME)

    @staticmethod
    def of(config: pytest.Config) -> "Inbox":
        inbox: Inbox | None = config.pluginmanager.get_plugin(_NAME)
        assert inbox is not None
        return inbox

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed.add(report.nodeid)
        if report.nodeid in self._failed or hasattr(report, "isplay"):
            self.reports.append(report)
