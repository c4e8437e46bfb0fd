"""Running an item for the sake of its hooks, marks and fixtures, with other work in place of its own."""

import os
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import msgspec
import pytest
from _pytest.runner import runtestprotocol

from pytest_isplay.model.diagnostics import Diagnostic, LoadError
from pytest_isplay.plugin.options import SILENT


class Job(msgspec.Struct):
    work: Callable[[], Any]
    replay: int = 0
    """In an ordinary test: which call of `isplay_replay` it takes the place of."""
    done: bool = False
    result: Any = None
    error: BaseException | None = None

    def run(self) -> None:
        try:
            self.result = self.work()
        except pytest.skip.Exception:
            raise
        except BaseException as error:
            self.error = error
        self.done = True


JOB = pytest.StashKey[Job | None]()


def run_unreported(item: pytest.Item, job: Job | None, keep: object) -> list[pytest.TestReport]:
    """Run an item without reporting it. The fixtures of the node `keep`, and of those above it, stay set up."""
    item.stash[JOB], sections = job, len(item._report_sections)
    try:
        return runtestprotocol(item, log=False, nextitem=keep)  # type: ignore[arg-type]
    finally:
        del item.stash[JOB], item._report_sections[sections:]


def result_of(job: Job, reports: list[pytest.TestReport]) -> Any:
    """Return a job's result. Raises what the work raised, or a LoadError if pytest didn't get that far."""
    if job.error:
        raise job.error
    if job.done:
        return job.result
    reasons = [report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext for report in reports]
    raise LoadError(Diagnostic("pytest didn't get as far as the replay", details=tuple(filter(None, reasons))))


QUIET: dict[str, object] = {
    **dict.fromkeys(
        ("usepdb", "trace", "lf", "stepwise", "cacheclear", "looponfail", "distload", "collectonly"), False
    ),
    **dict.fromkeys(("numprocesses", "xmlpath", "htmlpath", "report_log", "pastebin")),
    "dist": "no",
    "tx": [],
    "cov_source": [],
    "log_file": os.devnull,
}


def save_nothing(config: pytest.Config) -> None:
    """Drop the plugins that would save their idea of this run: snapshots, and which tests failed last."""
    for name in ("syrupy", "lfplugin", "nfplugin", "stepwiseplugin"):
        if config.pluginmanager.has_plugin(name):
            config.pluginmanager.unregister(name=name)


class SilentRun:
    def __init__(self, main: Callable[[], None], *, with_tests: bool = False) -> None:
        """Have `main` take the place of the tests. Without `with_tests`, their modules aren't even imported."""
        self._main, self._with_tests = main, with_tests
        self.items: dict[str, pytest.Item] = {}
        self._job, self._reports = Job(list), list[pytest.TestReport]()

    def perform(self, item: pytest.Item, job: Job) -> Any:
        self._job, self._reports = job, []
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.session)
        return result_of(job, self._reports)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        self.config = early_config
        early_config.stash[SILENT] = True
        vars(early_config.known_args_namespace).update(QUIET)  # pytest-cov starts this early.
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        vars(config.option).update(QUIET)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return True if collection_path.suffix == ".py" and not self._with_tests else None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items[item.nodeid] = item

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        items[:] = self.items.values()  # Whichever is asked for, it is there.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        try:
            self._main()
        finally:
            session._setupstate.teardown_exact(None)
            save_nothing(session.config)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool:
        self._reports = run_unreported(item, self._job, item.session)
        return True
