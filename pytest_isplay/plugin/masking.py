"""pytest prints more than we hand it: output, logs, warnings, tracebacks and locals. Those are masked here."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pytest

from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.plugin.collectors import TimelineFile
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.redact.printing import masked_stream

SECRETS = pytest.StashKey[list[Secrets]]()
"""On an ordinary test: one for each timeline that it replayed."""


def masked(item: pytest.Item, text: str) -> str:
    return _masked_by(_secrets_of(item), text)


def mask_report(item: pytest.Item, report: pytest.TestReport) -> None:
    if not (isinstance(item, CaseItem) or SECRETS in item.stash):
        return
    report.sections = [(title, masked(item, content)) for title, content in report.sections]
    ours = isinstance(item, CaseItem) and isinstance(report.longrepr, str)  # Masked already.
    if report.failed and not ours:
        hidden = masked(item, text := str(report.longrepr))
        for secrets in _secrets_of(item):  # pytest shortens the values in an `assert`, and a function's arguments.
            hidden = secrets.redactor.known.without_fragments(hidden)
        if hidden != text:
            report.longrepr = hidden


def mask_subtest(item: pytest.Item, report: Any) -> None:
    mask_report(item, report)
    message, values = report.context.msg, dict(report.context.kwargs)
    for name, value in values.items():
        if (hidden := masked(item, text := str(value))) != text:
            values[name] = hidden
    report.context = replace(report.context, msg=message and masked(item, str(message)), kwargs=values)


class LiveOutput:
    """A plugin that masks what no report holds: output that isn't captured, live logs, the log file and warnings."""

    def __init__(self) -> None:
        self._nodeid, self._mask = "", partial(_masked_by, list[Secrets]())

    # Outermost, where capture is suspended and `sys.stdout` is the real one. The old style stays out of tracebacks.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if not _runs_users_code(item):
            yield
            return
        item.stash.setdefault(SECRETS, [])  # Its replays will add to this list.
        # Warnings are reported after the timeline's teardown, when it has forgotten what its replays showed.
        self._nodeid, self._mask = item.nodeid, partial(_masked_by, _secrets_of(item))
        mask, logs = self._mask, item.config.pluginmanager.get_plugin("logging-plugin")
        with ExitStack() as stack:
            for stream in (sys.stdout, sys.stderr):
                stack.enter_context(masked_stream(stream, mask))
            # Not the handler of `caplog`, where a test must see what was really logged.
            for handler in (logs.log_cli_handler, logs.log_file_handler) if logs else ():
                if getattr(handler, "baseFilename", "") != os.devnull:
                    stack.enter_context(_masked_handler(handler, mask))
            yield

    # A timeline's fixtures are set up within its call, and an ordinary test has replayed nothing before it.
    pytest_runtest_teardown = pytest_runtest_call

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, nodeid: str) -> None:
        text = str(warning_message.message)
        if nodeid == self._nodeid and (hidden := self._mask(text)) != text:
            warning_message.message = hidden


def _runs_users_code(item: pytest.Item) -> bool:
    if not isinstance(item, CaseItem):
        return bool(item.get_closest_marker("isplay")) or "isplay_replay" in getattr(item, "fixturenames", ())
    project = item.file.project
    return project.runs_python or bool(project.config.agent or item.file.mode.added_checks)


def _secrets_of(item: pytest.Item) -> list[Secrets]:
    if not isinstance(item, CaseItem):
        return item.stash.get(SECRETS, [])
    return [item.file.scenario.secrets if isinstance(item.file, TimelineFile) else Secrets(item.file.redactor())]


def _masked_by(known: list[Secrets], text: str) -> str:
    for secrets in known:
        text = secrets.redactor.mask_text(text)
    return text


@contextmanager
def _masked_handler(handler: logging.Handler, mask: Callable[[str], str]) -> Iterator[None]:
    if "format" in vars(handler):  # An item may run again within its own call.
        yield
        return
    plain = handler.format
    vars(handler)["format"] = lambda record: mask(plain(record))
    try:
        yield
    finally:
        del vars(handler)["format"]
