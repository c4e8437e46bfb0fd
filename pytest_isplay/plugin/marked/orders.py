"""What a pytest run is to do with its marked tests, and what each tells of its run. Both cross processes as JSON.

A recording is named by its absolute path here.
"""

from typing import Any

import msgspec
import pytest

from pytest_isplay.plugin.attachments import attached


class Orders(msgspec.Struct, frozen=True):
    """What a run is to do with its marked tests. By default, every one is replayed."""

    record: bool = False
    settled: frozenset[str] = frozenset()
    """While recording: the recordings that haven't diverged, and are only replayed."""
    from_the_start: bool = False
    named: frozenset[str] = frozenset()
    """The tools that really run."""
    staged: dict[str, str] = {}
    """The texts of new recordings, to be replayed in place of their files."""
    whatif: dict[str, Any] | None = None
    """The fields of a `WhatIf`."""


ORDERS = pytest.StashKey[Orders]()
WORKER_INPUT = "isplay_orders"
VERDICT = "isplay_verdict"


def orders_of(config: pytest.Config) -> Orders:
    if sent := getattr(config, "workerinput", {}).get(WORKER_INPUT):
        return msgspec.json.decode(sent, type=Orders)
    return config.stash.get(ORDERS, Orders())


class Verdict(msgspec.Struct):
    """What came of one marked test."""

    recording: str
    diverged: bool = False
    """Whether recording it again could mend it."""
    attempt: dict[str, Any] | None = None
    """After a live run, its masked summary."""
    text: str | None = None
    """The new recording. It is empty if the test makes no call."""
    version: str = ""
    """Of the file that it would replace."""
    failure: str = ""
    """pytest's report, unless the test passed."""


class Verdicts:
    """A plugin that gathers them from the tests' reports."""

    def __init__(self) -> None:
        self.by_recording: dict[str, Verdict] = {}
        self._failures: dict[str, str] = {}
        self._skipped: set[str] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "setup":  # A plugin may run a failed test again.
            self._failures.pop(report.nodeid, None)
        if report.skipped and not hasattr(report, "context"):  # A subtest may be skipped.
            self._skipped.add(report.nodeid)
        if report.failed or report.nodeid in self._skipped:
            self._failures.setdefault(report.nodeid, report.longreprtext or report.outcome)
        if verdict := attached(report, VERDICT, Verdict):
            verdict.failure = self._failures.pop(report.nodeid, "")
            if report.nodeid in self._skipped:
                verdict.attempt = None
            self.by_recording[verdict.recording] = verdict
