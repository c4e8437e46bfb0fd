"""Marked tests in a pytest process of their own, which reports nothing and writes nothing.

A second run in one process would meet what the first left in its modules, as no later run will.
"""

import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterable
from pathlib import Path

import msgspec
import pytest

from pytest_isplay.model.diagnostics import Diagnostic, LoadError
from pytest_isplay.plugin.host.unreported import QUIET, save_nothing
from pytest_isplay.plugin.marked.names import is_marked, recording_of
from pytest_isplay.plugin.marked.orders import ORDERS, Orders, Verdict, Verdicts
from pytest_isplay.plugin.options import SILENT

_OPTIONS = ("-p", "pytest_isplay.plugin.ensure", "-W", "ignore::pytest.PytestAssertRewriteWarning")
_OFF = {**QUIET, "maxfail": 0, "basetemp": None, "tbstyle": "short", "color": "no", "update_snapshots": False}
_LAST_LINES = 40


class _Job(msgspec.Struct):
    arguments: list[str]
    path: list[str]
    orders: Orders
    only: frozenset[str] | None


def trial(
    arguments: Iterable[str], folder: Path, orders: Orders, only: Iterable[str] | None = None
) -> dict[str, Verdict]:
    """Run the marked tests that have a recording or, with `only`, one of those. Gives each recording's verdict."""
    job = _Job([*_OPTIONS, *arguments], list(map(str, sys.path)), orders, None if only is None else frozenset(only))
    with tempfile.TemporaryDirectory(prefix="isplay-") as scratch:
        asked, answered = Path(scratch, "job.json"), Path(scratch, "verdicts.json")
        asked.write_bytes(msgspec.json.encode(job))
        command = [sys.executable, "-P", "-m", __name__, str(asked), str(answered)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        ended = subprocess.run(command, cwd=folder, check=False, **streams)  # type: ignore[call-overload]
        if answered.exists():
            return msgspec.json.decode(answered.read_bytes(), type=dict[str, Verdict])
    report = "\n".join(ended.stdout.decode(errors="replace").strip().splitlines()[-_LAST_LINES:])
    cause = "the pytest process that replays the marked tests didn't finish"
    raise LoadError(Diagnostic(cause, details=(report,), remedy="Mend what it says."))


class _Trial:
    def __init__(self, job: _Job) -> None:
        self._job = job

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        early_config.stash[SILENT], early_config.stash[ORDERS] = True, self._job.orders
        vars(early_config.known_args_namespace).update(QUIET)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        options = vars(config.option)
        options.update(_OFF, **{name: None for name in options if name.startswith("isplay_")})
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        only = self._job.only
        recordings = {item: recording_of(item) for item in items if is_marked(item)}
        items[:] = [item for item, path in recordings.items() if (path.exists() if only is None else str(path) in only)]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            save_nothing(session.config)


def _main(asked: Path, answered: Path) -> None:
    job, verdicts = msgspec.json.decode(asked.read_bytes(), type=_Job), Verdicts()
    sys.path[:] = job.path
    status = pytest.main(job.arguments, plugins=[_Trial(job), verdicts])
    if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
        answered.write_bytes(msgspec.json.encode(verdicts.by_recording))


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
