"""Replays under pytest's fixtures. Each gets a test function of its own, which is set up but never run."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest.mark.structures import get_unpacked_marks

from pytest_isplay.harness.conditions import Fixtures, FixtureValues, Result
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError, did_you_mean
from pytest_isplay.plugin.host.replay_function import ReplayFunction
from pytest_isplay.plugin.host.uncollected import item_for
from pytest_isplay.project.project import Project, Role
from pytest_isplay.sandbox.access import Access
from pytest_isplay.sandbox.user_code import user_failure


def _granted(config: pytest.Config, test: pytest.Function | None) -> Callable[[], Iterable[Access]]:
    from pytest_isplay.plugin.host.reach import granted_to  # A project with no Python of its own never pays for it.

    return partial(granted_to, config, test)


def uses_fixtures(project: Project, role: Role) -> bool:
    return project.config.pytest_fixtures or any(map(project.fixture_names, [role, "evaluator", "shadow"]))


def adopt_marks(node: pytest.Item | pytest.Collector, project: Project, role: Role) -> None:
    """Those on the factory or the agent, and its module's `pytestmark`."""
    code = project.code_of(role)
    for owner in filter(None, [code, inspect.getmodule(code) if code else None]):
        node.own_markers += [mark for mark in get_unpacked_marks(owner) if mark not in node.own_markers]


class PytestFixtures(Fixtures):
    def __init__(self) -> None:
        self.item: pytest.Item | None = None
        """The one that is running."""
        self.timelines: dict[Project, dict[Path, pytest.Item]] = {}
        """An item of each that was collected. Its conftest files and marks apply to that timeline's replays."""
        self.rerun_test: Callable[[Callable[[], Any]], Any] | None = None
        """While the gate works for an ordinary test: runs that again, and the work in place of its replay."""
        self._timeline: Path | None = None
        self._parameter = 0
        self._open: pytest.Function | None = None

    def anew(self, work: Callable[[], Result], timeline: Path | None) -> Result:
        previous, self._timeline = self._timeline, timeline or self._timeline
        try:
            return self.rerun_test(work) if self.rerun_test else work()
        finally:
            self._timeline = previous

    def set_up(
        self, project: Project, role: Role, start: datetime | None = None
    ) -> AbstractContextManager[FixtureValues]:
        if isinstance(self.item, pytest.Function):  # An ordinary test shares its own.
            return nullcontext(_borrowed(self.item, project, role))
        if self._open:
            return nullcontext(_borrowed(self._open, project, role))
        if (host := self._host(project)) is None:
            return super().set_up(project, role)
        if not (uses_fixtures(project, role) and _has_any(host, project, role)):
            return nullcontext(FixtureValues(granted=_granted(host.config, None)))
        return self._for_host(host, project, role, start)

    def other_parameters(self, project: Project) -> Iterator[str]:
        role: Role = "evaluator" if project.config.evaluator else "mappers"
        host = None if isinstance(self.item, pytest.Function) else self._host(project)
        if not (host and project.runs_python and uses_fixtures(project, role) and _has_any(host, project, role)):
            return
        try:
            for self._parameter, function in list(enumerate(_functions(host, project, role)))[1:]:
                yield function.callspec.id
        finally:
            self._parameter = 0

    def _host(self, project: Project) -> pytest.Item | None:
        """Find the item whose conftest files and marks apply. What has no timeline borrows the first one's."""
        items, running = self.timelines.setdefault(project, {}), self.item
        if running is None or (running.path in items and self._timeline in (None, running.path)):
            return running
        path = self._timeline
        if path is None or not project.holds_fixtures(path.parent):
            path = next(iter(items), None) or next((fixture.path for fixture in project.fixtures()), None)
        if path and path not in items and (item := item_for(path, running)):
            items[path] = item
        return items.get(path or Path(), running)

    @contextmanager
    def _for_host(
        self, host: pytest.Item, project: Project, role: Role, start: datetime | None
    ) -> Iterator[FixtureValues]:
        model = (functions := _functions(host, project, role))[min(self._parameter, len(functions) - 1)]
        shared = {"callspec": getattr(model, "callspec", None), "fixtureinfo": model._fixtureinfo}
        function = ReplayFunction.from_parent(model.parent, name=model.name, originalname="replay", **shared)
        function.project, function.start = project, start
        function.stash._storage.update((self.item or host).stash._storage)  # `caplog` and `tmp_path` look there.
        if self.item and self.item is not host:
            _stand_for(self.item, function)
        state = host.session._setupstate
        state.teardown_exact(function)
        self._open = function
        try:
            with fixture_failure(project, role):
                state.setup(function)
            yield _values(function, project, role)
        finally:
            self._open = None
            with fixture_failure(project, role):
                state.teardown_exact(model.parent)  # type: ignore[arg-type]


@lru_cache(maxsize=3)
def _has_any(host: pytest.Item, project: Project, role: Role) -> bool:
    """Whether any fixture applies. If none does, the replay is spared a test function."""
    adopt_marks(host, project, role)
    applied = host.session._fixturemanager.getfixtureinfo(host, None, None).initialnames
    return bool(applied or project.fixture_names(role))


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
    (module := _module(host)).obj.replay = replay
    with fixture_failure(project, role):
        functions = list(host.ihook.pytest_pycollect_makeitem(collector=module, name="replay", obj=replay))
    # pytest-django looks at the items for whether to make a test database, and otherwise uses the real one.
    vars(host)["fixturenames"] = (*getattr(host, "fixturenames", ()), *functions[0].fixturenames)
    return functions


def _stand_for(running: pytest.Item, function: pytest.Function) -> None:
    """Have the running item ask for the test database of a timeline that may not be among the run's items."""
    vars(running)["fixturenames"] = tuple({*getattr(running, "fixturenames", ()), *function.fixturenames})
    running.own_markers += [mark for mark in function.iter_markers("django_db") if mark not in running.own_markers]


def _borrowed(test: pytest.Function, project: Project, role: Role) -> FixtureValues:
    names = project.fixture_names(role)
    test.fixturenames += [name for name in _closure(test, names) if name not in test.fixturenames]
    with fixture_failure(project, role):
        return _values(test, project, role)


def _closure(test: pytest.Function, names: tuple[str, ...]) -> list[str]:
    if not names:
        return []
    return list(test.session._fixturemanager.getfixtureclosure(test, names, ignore_args=frozenset())[0])


def _values(function: pytest.Function, project: Project, role: Role) -> FixtureValues:
    arguments = {name: function._request.getfixturevalue(name) for name in project.fixture_names(role)}
    # pytest-asyncio and anyio leave the loop of their async fixtures as this thread's current one.
    policy = getattr(sys.modules.get("asyncio.events"), "_event_loop_policy", None)
    loop = getattr(getattr(policy, "_local", None), "_loop", None) if uses_fixtures(project, role) else None
    if loop and (loop.is_closed() or loop.is_running()):
        loop = None
    return FixtureValues(arguments, loop, _granted(function.config, function))


@contextmanager
def fixture_failure(project: Project, role: Role) -> Iterator[None]:
    """A fixture that skips skips the item, as it would a test."""
    try:
        yield
    except pytest.FixtureLookupError as error:
        raise LoadError(_not_found(project, role, error)) from None
    except (IsplayError, pytest.exit.Exception, pytest.xfail.Exception):
        raise
    except (Exception, pytest.fail.Exception) as error:
        problem = user_failure(f"a pytest fixture of the {role}", error)
        raise LoadError(replace(problem, where=project.setting(role))) from error


def _not_found(project: Project, role: Role, error: pytest.FixtureLookupError) -> Diagnostic:
    name, where = error.argname or "", project.setting(role)
    if error.msg:
        return Diagnostic(error.msg, where)
    known = re.search(r"available fixtures: (.*)", error.formatrepr().errorstring)
    remedy = did_you_mean(name, known[1].split(", ") if known else ())
    remedy = f"{remedy} Parameters without defaults are fixtures: define it in a conftest.py, or give it a default."
    for file in (file for depth in ("*", "*/*") for file in project.root.glob(f"{depth}/conftest.py")):
        if re.search(rf"def {re.escape(name)}\(".encode(), file.read_bytes()):
            remedy = f"It is in {project.name_of(file)}. {_bring_together(project, file)}."
    return Diagnostic(f"the {role} needs the pytest fixture `{name}`, which isn't found", where, remedy=remedy.strip())


def _bring_together(project: Project, conftest: Path) -> str:
    folder = project.name_of(conftest.parent)
    return f'That applies only within {folder}/: move the timelines there, with `fixtures = ["{folder}/fixtures"]`'
