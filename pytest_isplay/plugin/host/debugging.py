"""`--pdb` and `--trace`, in users' frames and not in ours."""

import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

import pytest
from _pytest.debugging import pytestPDB

from pytest_isplay.plugin.host.fixtures import PytestFixtures
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.sandbox.user_code import owner_of, users_frames


class Debugging:
    def __init__(self, fixtures: PytestFixtures) -> None:
        self._fixtures, self._traced = fixtures, set[pytest.Item]()

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Stops at the first of the project's functions that an item's first replay calls."""
        item = self._fixtures.item

        def stop_in_theirs(frame: FrameType, event: str, _: object) -> None:
            file = frame.f_code.co_filename
            if event == "call" and Path(file).is_relative_to(root) and owner_of(file) == "user":
                sys.setprofile(None)
                debugger.set_trace(frame)

        if isinstance(item, CaseItem) and item not in self._traced:
            self._traced.add(item)
            root, debugger = item.file.project.root, pytestPDB._init_pdb("set_trace")  # type: ignore[no-untyped-call]
            sys.setprofile(stop_in_theirs)
        try:
            yield
        finally:
            sys.setprofile(None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_exception_interact(
        self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[None]
    ) -> Generator[None]:
        problems = node.outcome.problems if isinstance(node, CaseItem) and node.outcome else ()
        raised = next((problem.raised for problem in problems if problem.raised), None)
        if raised and (frames := users_frames(raised)):
            call.excinfo = pytest.ExceptionInfo.from_exception(raised.with_traceback(frames))
        return (yield)
