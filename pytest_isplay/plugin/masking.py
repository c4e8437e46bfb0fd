"""pytest prints more than we hand it: captured output, tracebacks and locals. Those are masked here."""

from dataclasses import replace
from typing import Any

import pytest

from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.plugin.items import CaseItem

SECRETS = pytest.StashKey[list[Secrets]]()
"""On an ordinary test: one for each timeline that it replayed."""


def masked(item: pytest.Item, text: str) -> str:
    replayed = (secrets.redactor for secrets in item.stash.get(SECRETS, ()))
    for redactor in [item.file.redactor()] if isinstance(item, CaseItem) else replayed:
        text = redactor.mask_text(text)
    return text


def mask_report(item: pytest.Item, report: pytest.TestReport) -> None:
    if not (isinstance(item, CaseItem) or SECRETS in item.stash):
        return
    report.sections = [(title, masked(item, content)) for title, content in report.sections]
    ours = isinstance(item, CaseItem) and isinstance(report.longrepr, str)  # Masked already.
    if report.failed and not ours and (hidden := masked(item, text := str(report.longrepr))) != text:
        report.longrepr = hidden


def mask_subtest(item: pytest.Item, report: Any) -> None:
    mask_report(item, report)
    message, values = report.context.msg, dict(report.context.kwargs)
    for name, value in values.items():
        if (hidden := masked(item, text := str(value))) != text:
            values[name] = hidden
    report.context = replace(report.context, msg=message and masked(item, str(message)), kwargs=values)
