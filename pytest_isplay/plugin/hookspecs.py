"""The hooks that a conftest or another plugin may implement."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_isplay.plugin.items import Result
    from pytest_isplay.plugin.replays import ReplayedWorld


@pytest.hookspec
def pytest_isplay_checks(config: pytest.Config) -> Mapping[str, Callable[[ReplayedWorld], object]] | None:
    """Add checks, by name. Each is an item under verify, and gates bless.

    A check gets a fresh world at the timeline's last head. It fails by raising, as a test does, and
    may call `pytest.skip`.
    """


@pytest.hookspec
def pytest_isplay_result(item: pytest.Item, result: Result) -> None:
    """See the result of each of our items, in the process that ran it."""
