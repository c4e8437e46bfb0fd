"""Telling a bless which timeline comes next."""

import pytest

from pytest_isplay.gate.table import GOLDEN
from pytest_isplay.plugin.collectors import TimelineFile
from pytest_isplay.plugin.items import CaseItem


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    if isinstance(item, CaseItem) and isinstance(nextitem, CaseItem) and nextitem.case.name == GOLDEN:
        file = nextitem.file
        if isinstance(file, TimelineFile) and file.gated and not nextitem.blocked:
            item.upcoming = file.subject
