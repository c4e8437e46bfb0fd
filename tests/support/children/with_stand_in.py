"""A plugin that gives another pytest process the stand-in for its fresh processes."""

import runpy
from pathlib import Path

import pytest


def pytest_sessionstart(session):
    patch = pytest.MonkeyPatch()
    session.config.add_cleanup(patch.undo)
    # By its path, since the project under test may have a package `tests` of its own.
    runpy.run_path(str(Path(__file__).parents[1] / "stand_in.py"))["stand_in"](patch)
