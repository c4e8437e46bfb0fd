"""What each pytest fixture connects to. A replay that has the fixture may connect there too."""

import os
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from pytest_isplay.sandbox import audit
from pytest_isplay.sandbox.access import Access, Write
from pytest_isplay.sandbox.drivers import engine_behind
from pytest_isplay.sandbox.pydantic_clock import PYDANTIC_CLOCK
from pytest_isplay.sandbox.scope import setting_up_a_fixture
from pytest_isplay.sandbox.threads import GUARDING

_NAME = "isplay-reach"


class FixtureReach:
    def __init__(self) -> None:
        self.reached: dict[pytest.FixtureDef[Any], set[Access]] = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, object, object]:
        audit.install()
        reached = self.reached[fixturedef] = set()
        with setting_up_a_fixture(reached):
            value = yield
            reached.update(engine_behind(value))
        return value


def watch(config: pytest.Config) -> None:
    """Get ready for guarded replays. The sooner the better: a connection that was made before can't be watched."""
    if not config.pluginmanager.has_plugin(_NAME):
        config.pluginmanager.register(FixtureReach(), _NAME)
        for patches in (GUARDING, PYDANTIC_CLOCK):  # Nor can a validator that was built before follow the clock.
            patches.__enter__()
            config.add_cleanup(patches.__exit__)


def granted_to(config: pytest.Config, test: pytest.Function | None) -> Iterator[Access]:
    """Yield pytest's own folders, and what a test's fixtures have reached so far."""
    temporary = getattr(getattr(config, "_tmp_path_factory", None), "_basetemp", None)
    cache = getattr(getattr(config, "cache", None), "_cachedir", None)
    yield from (Write(os.path.realpath(folder)) for folder in (temporary, cache) if folder)
    if test and test._request and (plugin := config.pluginmanager.get_plugin(_NAME)):
        for fixture in list(test._request._fixture_defs.values()):
            yield from tuple(plugin.reached.get(fixture, ()))
