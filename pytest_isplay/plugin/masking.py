"""pytest prints more than we hand it: captured output, tracebacks and locals. Those are masked here."""

import pytest

from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.plugin.items import CaseItem

SECRETS = pytest.StashKey[list[Secrets]]()
"""On an ordinary test: one for each timeline that it replayed."""


def mask_report(item: pytest.Item, report: pytest.TestReport) -> None:
    if not (report.sections or report.failed):
        return
    replayed = (secrets.redactor for secrets in item.stash.get(SECRETS, ()))
    for redactor in [item.file.redactor()] if isinstance(item, CaseItem) else replayed:
        mask = redactor.mask_text
        report.sections = [(title, mask(content)) for title, content in report.sections]
        ours = isinstance(item, CaseItem) and isinstance(report.longrepr, str)  # Masked already.
        if report.failed and not ours and (masked := mask(text := str(report.longrepr))) != text:
            report.longrepr = masked
