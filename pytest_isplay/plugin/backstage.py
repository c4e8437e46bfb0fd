"""A pytest run that reports nothing, and only lends its items: to a fresh process, or to the `isplay` command."""

import os
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.plugin.errands import Errand, result_of, run_unreported
from pytest_isplay.plugin.options import BACKSTAGE

_QUIET: dict[str, object] = {
    **dict.fromkeys(
        ("usepdb", "trace", "lf", "stepwise", "cacheclear", "looponfail", "distload", "collectonly"), False
    ),
    **dict.fromkeys(("numprocesses", "xmlpath", "htmlpath", "report_log", "pastebin")),
    "dist": "no",
    "tx": [],
    "cov_source": [],
    "log_file": os.devnull,
}


class Backstage:
    def __init__(self, main: Callable[[], None], *, with_tests: bool = False) -> None:
        """`main` takes the place of the tests. Without `with_tests`, their modules aren't even imported."""
        self._main, self._with_tests = main, with_tests
        self.items: dict[str, pytest.Item] = {}
        self._errand, self._reports = Errand(list), list[pytest.TestReport]()

    def perform(self, item: pytest.Item, errand: Errand) -> Any:
        self._errand, self._reports = errand, []
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.session)
        return result_of(errand, self._reports)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        self.config = early_config
        early_config.stash[BACKSTAGE] = True
        vars(early_config.known_args_namespace).update(_QUIET)  # pytest-cov starts this early.
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        vars(config.option).update(_QUIET)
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
            # Or they would save their idea of this run: snapshots, and which tests failed last.
            for name in ("syrupy", "lfplugin", "nfplugin", "stepwiseplugin"):
                if session.config.pluginmanager.has_plugin(name):
                    session.config.pluginmanager.unregister(name=name)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool:
        self._reports = run_unreported(item, self._errand, item.session)
        return True
