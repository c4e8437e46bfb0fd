"""Replays under pytest's fixtures. Each gets a test function of its own, which is set up but never run."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest.mark.structures import get_unpacked_marks

from pytest_isplay.plugin.conftests import fixture_failure, missed_autouse
from pytest_isplay.project.project import Project
from pytest_isplay.project.stage import Result, Role, Stage
from pytest_isplay.world.network import NetworkGuard
from pytest_isplay.world.scene import Scene


def uses_fixtures(project: Project, role: Role) -> bool:
    roles = [role, *project.factories]
    return bool(project.config.pytest_fixtures) or any(map(project.fixture_names, roles))


def adopt_marks(node: pytest.Item | pytest.Collector, project: Project, role: Role) -> None:
    """Those on the factory or the agent, and its module's `pytestmark`."""
    code = project.code_of(role)
    for owner in filter(None, [code, inspect.getmodule(code) if code else None]):
        node.own_markers += [mark for mark in get_unpacked_marks(owner) if mark not in node.own_markers]


class PytestStage(Stage):
    def __init__(self, *, strict: bool) -> None:
        super().__init__(strict=strict)
        self.item: pytest.Item | None = None
        """The one that is running."""
        self.timelines: dict[Project, dict[Path, pytest.Item]] = {}
        """An item of each that was collected. Its conftest files and marks apply to that timeline's replays."""
        self.rehearse: Callable[[Callable[[], Any]], Any] | None = None
        """While the gate works for an ordinary test: runs that again, and the work in place of its replay."""
        self.last_guard: NetworkGuard | None = None
        self._timeline: Path | None = None
        self._parameter = 0
        self._open: pytest.Function | None = None

    def aside(self, work: Callable[[], Result], timeline: Path | None) -> Result:
        previous, self._timeline = self._timeline, timeline
        try:
            return self.rehearse(work) if self.rehearse else work()
        finally:
            self._timeline = previous

    def guard(self, project: Project, role: Role, *, sealed: bool = False) -> NetworkGuard:
        self.last_guard = super().guard(project, role, sealed=sealed)
        return self.last_guard

    def fixtures(self, project: Project, role: Role) -> AbstractContextManager[Scene]:
        if isinstance(self.item, pytest.Function):  # An ordinary test shares its own.
            return nullcontext(_borrowed(self.item, project, role))
        if self._open:
            return nullcontext(_borrowed(self._open, project, role))
        if (host := self._host(project)) is None:
            return super().fixtures(project, role)
        wanted = uses_fixtures(project, role)
        self.notes += missed_autouse(host, project, gets_fixtures=wanted)
        return self._anew(host, project, role) if wanted else nullcontext(Scene())

    def other_parameters(self, project: Project) -> Iterator[str]:
        role: Role = "evaluator" if project.config.evaluator else "mappers"
        host = None if isinstance(self.item, pytest.Function) else self._host(project)
        if not (host and project.runs_python and uses_fixtures(project, role)):
            return
        try:
            for self._parameter, function in list(enumerate(_functions(host, project, role)))[1:]:
                yield function.callspec.id
        finally:
            self._parameter = 0

    def _host(self, project: Project) -> pytest.Item | None:
        """Generated scenarios and production logs have no item, and borrow the first timeline's."""
        items, running = self.timelines.get(project, {}), self.item
        if running and running.path in items and self._timeline in (None, running.path):
            return running
        return items.get(self._timeline or Path()) or next(iter(items.values()), running)

    @contextmanager
    def _anew(self, host: pytest.Item, project: Project, role: Role) -> Iterator[Scene]:
        model = (functions := _functions(host, project, role))[min(self._parameter, len(functions) - 1)]
        shared = {"callspec": getattr(model, "callspec", None), "fixtureinfo": model._fixtureinfo}
        function = pytest.Function.from_parent(model.parent, name=model.name, originalname="replay", **shared)
        function.stash._storage.update((self.item or host).stash._storage)  # `caplog` and `tmp_path` look there.
        state = host.session._setupstate
        state.teardown_exact(function)
        self._open = function
        try:
            with fixture_failure(project, role):
                state.setup(function)
            yield _scene(function, project, role)
        finally:
            self._open = None
            with fixture_failure(project, role):
                state.teardown_exact(model.parent)  # type: ignore[arg-type]


class _Module(pytest.Module):
    """Fixtures of module scope need one. It lasts as long as its item."""

    def _getobj(self) -> ModuleType:
        return ModuleType("replay")


@lru_cache(maxsize=1)
def _module(host: pytest.Item) -> _Module:
    return _Module.from_parent(host, path=host.path, name=host.path.name, nodeid=host.nodeid.partition("::")[0])


@lru_cache(maxsize=3)
def _functions(host: pytest.Item, project: Project, role: Role) -> list[pytest.Function]:
    """One for each combination of its fixtures' parameters."""

    def replay(**_: object) -> None: ...

    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in project.fixture_names(role)]
    vars(replay).update(__signature__=inspect.Signature(parameters), __test__=True)
    adopt_marks(host, project, role)
    (module := _module(host)).obj.replay = replay
    with fixture_failure(project, role):
        functions = list(host.ihook.pytest_pycollect_makeitem(collector=module, name="replay", obj=replay))
    # pytest-django looks at the items for whether to make a test database, and otherwise uses the real one.
    vars(host)["fixturenames"] = (*getattr(host, "fixturenames", ()), *functions[0].fixturenames)
    return functions


def _borrowed(test: pytest.Function, project: Project, role: Role) -> Scene:
    names = project.fixture_names(role)
    test.fixturenames += [name for name in _closure(test, names) if name not in test.fixturenames]
    with fixture_failure(project, role):
        return _scene(test, project, role)


def _closure(test: pytest.Function, names: tuple[str, ...]) -> list[str]:
    if not names:
        return []
    return list(test.session._fixturemanager.getfixtureclosure(test, names, ignore_args=frozenset())[0])


def _scene(function: pytest.Function, project: Project, role: Role) -> Scene:
    arguments = {name: function._request.getfixturevalue(name) for name in project.fixture_names(role)}
    # pytest-asyncio and anyio leave the loop of their async fixtures as this thread's current one.
    policy = getattr(sys.modules.get("asyncio.events"), "_event_loop_policy", None)
    loop = getattr(getattr(policy, "_local", None), "_loop", None) if uses_fixtures(project, role) else None
    return Scene(arguments, loop if loop and not (loop.is_closed() or loop.is_running()) else None)
