"""Which plugins a run under test loads. Finding and importing them would otherwise take half of a short run."""

import importlib.metadata
import inspect
import re
from functools import cache, cached_property

from _pytest.fixtures import FixtureManager

STAND_IN = ("-p", "with_stand_in")
"""Gives one pytest process the stand-in for its fresh processes. The mark `stand_in` gives it to all of a test's."""
_RARELY_WANTED = (
    "anyio",
    "asyncio",
    "django",
    "hypothesispytest",
    "langsmith_plugin",
    "platformdirs",
    "pytest_cov",
    "randomly",
    "requests_mock",
    "respx",
    "time_machine",
    "timeout",
    "unraisableexception",  # It ends each run by collecting all garbage.
    "xdist.looponfail",
)


def options_for(*wanted):
    """Turn off all but ours, syrupy, xdist and those that are named."""
    return " ".join(f"-p no:{name}" for name in _RARELY_WANTED if name not in wanted)


class _Distribution(importlib.metadata.PathDistribution):
    """One that reads its files once."""

    entry_points = cached_property(importlib.metadata.Distribution.entry_points.fget)
    files = cached_property(importlib.metadata.Distribution.files.fget)
    metadata = cached_property(importlib.metadata.Distribution.metadata.fget)


_distributions = importlib.metadata.distributions


@cache
def _installed():
    return [_Distribution(each._path) for each in _distributions()]


_parse = FixtureManager.parsefactories


@cache
def _has_no_fixtures(module):
    return not re.search(r"@\S*fixture", inspect.getsource(module))


def _parse_if_needed(manager, *args, **kwargs):
    holder = args[0] if args else kwargs.get("holder")
    if not (inspect.ismodule(holder) and holder.__name__.startswith("_pytest.") and _has_no_fixtures(holder)):
        _parse(manager, *args, **kwargs)


def start_quickly(monkeypatch):
    """Let the runs in this process share one search for plugins, and one for pytest's own fixtures."""
    monkeypatch.setattr(FixtureManager, "parsefactories", _parse_if_needed)
    monkeypatch.setattr(FixtureManager, "_check_for_wrapped_fixture", lambda *_: None, raising=False)  # It only warns.
    installed = _installed()
    monkeypatch.setattr(
        importlib.metadata, "distributions", lambda **query: _distributions(**query) if query else iter(installed)
    )
