"""Running marked tests. The body runs behind the door, and the calls of its own fixtures are answered too."""

import functools
import inspect
import os
import random
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.calls.capture import CAPTURING
from pytest_isplay.calls.session import Paused
from pytest_isplay.corpus.cases import FIXTURES
from pytest_isplay.gate.outcomes import failed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.harness import door
from pytest_isplay.harness.conditions import conditions_for
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, Location, UsageError
from pytest_isplay.plugin.attachments import attach
from pytest_isplay.plugin.collectors import ProjectFile
from pytest_isplay.plugin.host.private import outcomes_of_unittest
from pytest_isplay.plugin.host.reach import watch
from pytest_isplay.plugin.items import terminal_for
from pytest_isplay.plugin.marked.names import DIVERGED_AT, REPLAYED, OrphanRecording, is_marked, recording_of, unclaimed
from pytest_isplay.plugin.marked.orders import VERDICT, orders_of
from pytest_isplay.plugin.marked.runs import MarkedRun, Replayed
from pytest_isplay.plugin.masking import SECRETS
from pytest_isplay.plugin.state import RunState
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.sandbox.scope import Replaying, Scope, Within, current_guard, excuse_background

_NAME = "isplay-marked-tests"
_INTERRUPTS = (KeyboardInterrupt, pytest.exit.Exception)


class MarkedTests:
    """Registered as a plugin once a marked test or a recording is met."""

    @classmethod
    def of(cls, config: pytest.Config) -> "MarkedTests":
        plugin: MarkedTests | None = config.pluginmanager.get_plugin(_NAME)
        if plugin is None:
            config.pluginmanager.register(plugin := cls(config), _NAME)
        return plugin

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._state, self._orders = config, RunState.of(config), orders_of(config)
        watch(config)
        self._state.held.enter_context(CAPTURING)  # Before any fixture, so that its own mock stands in front.
        self._claims: Counter[str] = Counter()
        self._test: _Test | None = None

    def orphan(self, parent: pytest.Collector, path: Path) -> OrphanRecording:
        project = self._state.project_around(path.parent)
        return OrphanRecording.from_parent(parent, path=path, project=project, mode=self._state.mode)

    def adopt(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Take all that was collected, before any of it is deselected."""
        marked = list(filter(is_marked, items))
        self._claims.update(str(recording_of(item)).casefold() for item in marked)
        projects = {self._state.project_around(item.path.parent) for item in marked}
        settings = {project.file for project in projects if project.has_only_settings}
        items[:] = [
            item
            for item in items
            if not (isinstance(item.parent, ProjectFile) and item.name == FIXTURES and item.path in settings)
        ]
        for path in list(unclaimed(self._config, items)):
            items += self.orphan(session, path).collect()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._test = None
        if not is_marked(item):
            return (yield)
        project = self._state.project_around(item.path.parent)
        self._test = test = _Test(item, project)
        try:
            with test.judged():
                test.ready = self._open(item, project)  # Not within a fixture's setup, which mustn't fail of ours.
                yield
                test.begin()
        finally:
            test.fixtures.close()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        # Those of wider scopes are set up by now. They serve other tests too, so no one recording can hold their calls.
        if self._test and request.scope == "function":
            self._test.begin()
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        if (test := self._test) is None:
            return (yield)
        with test.judged(lambda run: run.after_call()), test.behind_the_door():
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if self._test and self._test.dice:  # pytest-randomly has just seeded them anew.
            random.setstate(self._test.dice)
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        if (test := self._test) is None or test.run is None:
            return (yield)
        test.answer_fixtures()
        with test.judged(lambda run: run.after_teardown()):
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._test and report.when == "teardown":
            if self._test.run:
                attach(report, VERDICT, self._test.run.verdict())
            if REPLAYED in item.stash:
                del item.stash[REPLAYED]
            self._test = None
        return report

    def _open(self, item: pytest.Item, project: Project) -> MarkedRun:
        project.check_config()
        project, path, orders = project.for_marked_tests, recording_of(item), self._orders
        name = project.name_of(path)
        if any(mark.args or mark.kwargs for mark in item.iter_markers("isplay")):
            raise UsageError.of("the mark `isplay` takes no arguments", f"Settings go in {project.file.name}.")
        if self._claims[str(path).casefold()] > 1 and not self._config.option.keepduplicates:
            cause = "another test would share this recording, where a file's name has no case"
            raise InputError.of(cause, "Give the two names or ids that differ otherwise.", Location(name))
        is_live = bool(orders.whatif) or (orders.record and str(path) not in orders.settled)
        if str(path) in orders.staged:
            timeline = project.parse_timeline(orders.staged[str(path)], name)
        else:
            timeline = project.read_timeline(path) if os.path.lexists(path) else Timeline.of(name, [])
        scenario = Scenario(project, project.fixture(path), timeline)
        item.stash.setdefault(SECRETS, []).append(scenario.secrets)
        _ = project.policy  # Nothing is spent on a run that it couldn't judge.
        module = terminal_for(self._config, project, project.redactor()).path(project.name_of(item.path))
        command = ("pytest", f"{module}::{item.nodeid.partition('::')[2]}", "--isplay-record")
        if is_live:
            from pytest_isplay.plugin.marked.live import Live

            return Live(scenario, path, orders, command)
        item.stash[REPLAYED] = scenario
        return Replayed(scenario, path, orders, self._state.mode, command)


class _Test:
    """The marked test that is running, from its first fixture of function scope to the teardown of its last."""

    def __init__(self, item: pytest.Item, project: Project) -> None:
        self._item, self._project = item, project
        self.ready: MarkedRun | None = None
        self.run: MarkedRun | None = None
        """The same, once it has begun."""
        self.fixtures = ExitStack()
        """Open while fixtures are set up or torn down."""
        self.dice: tuple[Any, ...] | None = None
        self._has_failed = False

    def begin(self) -> None:
        if self.run or (run := self.ready) is None:
            return
        self.run = run
        held = ExitStack()
        self._item.addfinalizer(held.close)
        held.enter_context(run.capture.clock())
        held.callback(run.end)
        held.callback(self.fixtures.close)
        self.answer_fixtures()

    def answer_fixtures(self) -> None:
        """Take their calls, and guard nothing. A task that one starts gets no scope, since the test may run in it."""
        assert self.run is not None
        self.fixtures.enter_context(Replaying(Scope(None, self.run.session)))
        self.fixtures.enter_context(Within(None))

    @contextmanager
    def behind_the_door(self) -> Iterator[None]:
        __tracebackhide__ = True
        assert self.run is not None
        self.dice = None if self.run.capture.seed is None else random.getstate()
        conditions = conditions_for(self._project, self.run.session, nullcontext)
        with _raising_plain_pauses(self._item), door.open(self._project, "block", conditions):
            try:
                yield
            except BaseException:
                excuse_background()
                raise

    @contextmanager
    def judged(self, judge: Callable[[MarkedRun], Iterable[Diagnostic]] = lambda _: ()) -> Iterator[None]:
        """Judge one phase of the test.

        What the run stopped is reported in place of the test's failure, which follows from it.
        """
        __tracebackhide__ = True
        has_failed, problems = self._has_failed, list[Diagnostic]()
        try:
            try:
                yield
            except (*_INTERRUPTS, IsplayError):
                raise
            except BaseException as error:
                self._has_failed = True
                if has_failed and isinstance(error, Paused):
                    return
                if has_failed or not (self.run and self.run.stopped()):
                    raise
            self._has_failed |= bool(outcomes_of_unittest(self._item))
            if self.run and not has_failed:
                problems += self.run.stopped() or (() if self._has_failed else judge(self.run))
        except IsplayError as error:
            problems += error.diagnostics
        if problems:
            self._has_failed = True
            outcomes_of_unittest(self._item).clear()
            recording = self._project.name_of(recording_of(self._item))
            self._item.stash[DIVERGED_AT] = failed("agent_diverged", *problems).line_in(recording)
            redactor = self.run.scenario.redactor if self.run else self._project.redactor()
            report = terminal_for(self._item.config, self._project, redactor).problems(problems)
            raise pytest.fail.Exception(report, pytrace=False) from None


@contextmanager
def _raising_plain_pauses(item: Any) -> Iterator[None]:
    """Have an async test raise a pause as itself. A task group's, or a cancellation, would end anyio's runner."""
    test = item.obj
    if not inspect.iscoroutinefunction(test):
        yield
        return

    @functools.wraps(test)
    async def run(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        try:
            with guard.watchdog.in_this_task() if (guard := current_guard()) else nullcontext():
                return await test(*args, **kwargs)
        except BaseExceptionGroup as group:
            if group.subgroup(Paused):
                pytest.fail("the test is paused")
            raise

    item.obj = run
    try:
        yield
    finally:
        item.obj = test
