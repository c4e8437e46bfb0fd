"""`--isplay-record`, where the reports arrive: what has diverged, and then what replays and so is written."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from pytest_isplay.calls.run import project_for
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.plugin.host.trial import trial
from pytest_isplay.plugin.marked.orders import ORDERS, WORKER_INPUT, Orders, Verdict, Verdicts
from pytest_isplay.project.discovery import project_files_below, recordings_below
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.writer import SecretError, holds, remove_file, write_files
from pytest_isplay.report.text.attempts import summary_lines
from pytest_isplay.report.text.terminal import Terminal


class Renewal(Verdicts):
    """A plugin. Each test runs once in this run, so another process finds out the one, and another the other."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__()
        self._config, self._terminal = config, Terminal(root=config.rootpath, cwd=config.invocation_params.dir)
        self._refusals: list[str] = []
        self._done: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        option, root = self._config.option, self._config.rootpath
        folders = [root, *(file.parent for file in project_files_below(root))]
        settled: frozenset[str] = frozenset()
        if not option.isplay_all and any(any(recordings_below(folder)) for folder in folders):
            try:
                settled = frozenset(name for name, verdict in self._trial(Orders()).items() if not verdict.diverged)
            except IsplayError as error:
                raise pytest.UsageError(self._terminal.problems(error.diagnostics)) from None
        self._config.stash[ORDERS] = Orders(True, settled, option.isplay_all, frozenset(option.isplay_live or ()))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[WORKER_INPUT] = msgspec.json.encode(self._config.stash[ORDERS]).decode()

    @pytest.hookimpl(trylast=True)  # By now the session's fixtures have let go of their ports and databases.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for verdict in self._live():
            if verdict.failure and verdict.attempt["status"] == "ok":
                verdict.attempt["status"] = "failed"
        if passed := [verdict for verdict in self._live() if not verdict.failure and verdict.text is not None]:
            self._keep(passed)
        if self._refusals and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _live(self) -> list[Any]:
        return [verdict for _, verdict in sorted(self.by_recording.items()) if verdict.attempt]

    def _trial(self, orders: Orders, only: Iterable[str] | None = None) -> dict[str, Verdict]:
        invoked = self._config.invocation_params
        named = [f"-p{plugin}" for plugin in invoked.plugins or () if isinstance(plugin, str)]
        return trial([*named, *map(str, invoked.args)], invoked.dir, orders, only)

    def _keep(self, passed: list[Verdict]) -> None:
        staged = {verdict.recording: verdict.text for verdict in passed if verdict.text}
        try:
            replayed = self._trial(Orders(staged=staged), staged) if staged else {}
        except IsplayError as error:
            replayed = {}
            self._refusals.append(self._terminal.problems(error.diagnostics))
        for verdict in passed:
            again = replayed.get(verdict.recording)
            if verdict.text and (again is None or again.failure):
                why = again.failure if again else "Its test didn't run a second time. Is its id the same in every run?"
                self._refuse(
                    verdict, "doesn't replay", f"{self._terminal.path(verdict.recording)} doesn't replay:\n{why}"
                )
            else:
                self._write(verdict)

    def _write(self, verdict: Verdict) -> None:
        path, originals = Path(verdict.recording), Originals()
        originals.expect(path, verdict.version)
        shown, existed = self._terminal.path(verdict.recording), path.exists()
        try:
            if verdict.text and not holds(path, verdict.text):
                redactor, beside = project_for(path).redactor(), path.parents[2]
                write_files({path: verdict.text}, beside, redactor, originals=originals, name_of=str)
                self._done.append(f"{'updated' if existed else 'created'} {shown}")
            elif existed and not verdict.text:
                remove_file(path, verdict.recording, originals)
                self._done.append(f"deleted {shown}: its test makes no call")
            elif not verdict.text:
                verdict.attempt = None
        except IsplayError as error:
            status = "holds a secret" if isinstance(error, SecretError) else "failed"
            self._refuse(verdict, status, self._terminal.problems(error.diagnostics))

    def _refuse(self, verdict: Verdict, status: str, report: str) -> None:
        assert verdict.attempt is not None
        verdict.attempt["status"] = status
        self._refusals.append(report)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("isplay record")
        for refusal in self._refusals:
            terminalreporter.line(self._terminal.text(f"not written: {refusal}\n"), red=True)
        terminalreporter.line(self._terminal.text("\n".join(self._summary())))

    def _summary(self) -> Iterator[str]:
        live = self._live()
        yield from self._done
        if live:
            runs = [verdict.attempt | {"timeline": verdict.recording} for verdict in live]
            paths = {verdict.recording: self._terminal.path(verdict.recording) for verdict in live}
            yield from summary_lines(runs, paths, renews=True)
        if alone := len(self._config.stash[ORDERS].settled & self.by_recording.keys()):
            yield f"{alone:,} left as recorded. To ask the model again, add --all."
        elif not live:
            yield "Nothing was recorded: no test with `@pytest.mark.isplay` has made a call and passed."
