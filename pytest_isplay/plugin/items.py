"""A case as a pytest item."""

import os
import sys
import tempfile
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_isplay.gate.mode import Case, Mode
from pytest_isplay.gate.outcomes import Outcome, attempt, failed, skipped
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import hex_digest
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError
from pytest_isplay.plugin.host.private import forget_xfail, is_expected_to_fail, one_line_failure, skip_item
from pytest_isplay.plugin.host.unreported import JOB
from pytest_isplay.plugin.options import spellings
from pytest_isplay.plugin.stack import with_room
from pytest_isplay.project.project import Project
from pytest_isplay.project.writer import write_files
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.report.text.terminal import Terminal, on_one_line

if TYPE_CHECKING:
    from pytest_isplay.report.text.changes import Shown

_FIRST_WITH_CAUSE = pytest.StashKey[dict[str, str]]()
_SHOWN: "pytest.StashKey[Shown]" = pytest.StashKey()


@dataclass(frozen=True)
class Result:
    """What `pytest_isplay_result` is given."""

    path: Path
    check: str
    status: str
    """`passed`, `failed` or `skipped`."""
    code: str | None
    message: str
    """The masked report of a failure, or the reason for a skip."""


def shown_names(arguments: dict[str, Any]) -> dict[str, Any]:
    """Name a collector whose path pytest couldn't safely print. `arguments` are those of its constructor."""
    path, root = arguments["path"], arguments["parent"].config.rootpath
    if on_one_line(str(path)) == str(path):
        return {}
    whole = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
    return {"name": on_one_line(path.name), "nodeid": on_one_line(whole)}


class CaseFile(pytest.File):
    needs_loading = False
    """Whether its items can do nothing if the project doesn't load."""

    def __init__(self, *, project: Project, mode: Mode, **kwargs: Any) -> None:
        super().__init__(**kwargs, **shown_names(kwargs))
        self.project, self.mode = project, mode
        self.selected: dict[str, CaseItem] = {}
        self.marks: list[pytest.MarkDecorator] = []

    @abstractmethod
    def cases(self) -> Iterable[Case]: ...

    def redactor(self) -> Redactor:
        return self.project.redactor()

    def collect(self) -> Iterator["CaseItem"]:
        for case in self.cases():
            if not case.idle or self._is_named(case.name):
                yield CaseItem.from_parent(self, name=self._printable(case.name), case=case)

    def _is_named(self, name: str) -> bool:
        return name in self.config.option.keyword or any(arg.endswith(f"::{name}") for arg in self.config.args)

    def _printable(self, name: str) -> str:
        """Mask a name, and make it safe to print.

        A name from a sidecar goes to the terminal and, as PYTEST_CURRENT_TEST, into the environment.
        """
        if "[" not in name:
            return name
        text, encoding = (
            on_one_line(self.project.redactor().mask_text(name)),
            sys.getfilesystemencoding(),
        )
        return text.encode(encoding, "backslashreplace").decode(encoding)


class _CaseFailedError(Exception):
    """Carries a finished, masked report."""


class CaseItem(pytest.Item):
    fixturenames: tuple[str, ...] = ()  # Some plugins expect every item to have these.

    def __init__(self, *, case: Case, parent: CaseFile, **kwargs: Any) -> None:
        super().__init__(parent=parent, **kwargs)
        self.case, self.file = case, parent
        self.funcargs: dict[str, object] = {}
        self.blocked: LoadError | str | None = None
        self.outcome: Outcome | None = None
        self.was_xfail = False
        self.upcoming: Scenario | None = None
        self.add_marker("isplay")
        for mark in parent.marks:
            self.add_marker(mark)

    def runtest(self) -> None:
        if job := self.stash.get(JOB, None):
            return with_room(job.run)
        self.outcome = outcome = with_room(self._run) if self.file.project.runs_python else self._run()
        if outcome.status == "passed":
            self._excuse_passing()
        message = outcome.note
        if outcome.status != "passed":
            terminal = terminal_for(self.config, self.file.project, self.file.redactor())
            message = (
                report_failure(self, self._once(outcome), terminal) if outcome.failed else terminal.text(outcome.note)
            )
        if self.config.hook.pytest_isplay_result.get_hookimpls():
            result = Result(self.path, self.name, outcome.status, outcome.code, message)
            self.ihook.pytest_isplay_result(item=self, result=result)
        if outcome.failed:
            raise _CaseFailedError(message)
        if outcome.status == "skipped":
            raise skip_item(message)
        return None

    def teardown(self) -> None:
        self.outcome = self.outcome and replace(self.outcome, actual=None)  # It is large, and has been reported.

    def _excuse_passing(self) -> None:
        """Take the timeline's xfail marks off an item that may pass.

        `#@mark xfail` says that some check of the timeline fails. Only if none does is the first one an XPASS.
        """
        marks = [decorator.mark for decorator in self.file.marks if decorator.name == "xfail"]
        if not marks:
            return
        first, *others = self.file.cases()
        plain = replace(self.file.mode, bless=False)
        if self.case.name != first.name or any(attempt(partial(case.run, plain)).failed for case in others):
            self.own_markers[:] = [mark for mark in self.own_markers if mark not in marks]
            self.was_xfail = True
            forget_xfail(self)

    def _once(self, outcome: Outcome) -> Outcome:
        """Shorten a failure whose cause an earlier item has shown.

        One edit to a prompt fails every recording, and one new field every fixture. The first explains it.
        """
        if outcome.changes:
            from pytest_isplay.report.text.changes import Shown

            return self.config.stash.setdefault(_SHOWN, Shown()).once(outcome, self.nodeid)
        first = self.config.stash.setdefault(_FIRST_WITH_CAUSE, {}).setdefault(outcome.shared_cause, self.nodeid)
        if not outcome.shared_cause or first == self.nodeid:
            return outcome
        is_renewable = outcome.code == "agent_diverged"
        remedy = "If the change is intended, `isplay record` renews them all." if is_renewable else ""
        brief = Diagnostic(f"the same cause as in {first}", outcome.problems[0].where, remedy=remedy)
        return replace(outcome, problems=(brief,))

    def _run(self) -> Outcome:
        mode = self.file.mode
        if isinstance(self.blocked, LoadError):
            return replace(failed("load_failed", *self.blocked.diagnostics), refused=mode.bless)
        if self.blocked:
            return skipped(self.blocked)
        if mode.bless:
            writer = self.file.selected.get(self.case.blessed_by) if self.case.blessed_by else self
            if writer is None or writer.was_xfail or is_expected_to_fail(writer):
                mode = replace(mode, bless=False)
            elif self.upcoming:
                mode = replace(mode, upcoming=self.upcoming)
        return attempt(lambda: self.case.run(mode))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if not isinstance(excinfo.value, _CaseFailedError):
            return super().repr_failure(excinfo, style)
        if self.config.getoption("tbstyle", "") != "line" or not (self.outcome and self.outcome.problems):
            return str(excinfo.value)
        from pytest_isplay.report.text.outcomes import failure_line

        terminal = terminal_for(self.config, self.file.project, self.file.redactor())
        return one_line_failure(*failure_line(self.outcome, self.file.project.name_of(self.path), terminal))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{on_one_line(self.path.name)}: {self.name}"


def terminal_for(config: pytest.Config, project: Project, redactor: Redactor) -> Terminal:
    return Terminal(redactor, project.root, config.invocation_params.dir, spellings(config))


def report_failure(item: pytest.Item, outcome: Outcome, terminal: Terminal) -> str:
    from pytest_isplay.report.text.outcomes import failure_text

    def save(actual: str) -> str:
        cache = getattr(item.config, "cache", None)
        try:
            folder = cache.mkdir("isplay") if cache else Path(tempfile.mkdtemp(prefix="isplay-"))
            path = folder / f"{item.path.stem[:60]}-{hex_digest(item.nodeid)[:8]}.actual.json"
            write_files({path: actual}, folder, terminal.redactor)
        except (OSError, IsplayError) as error:
            return terminal.text(f"not saved: {error}")
        return terminal.path(os.fspath(path))

    return failure_text(outcome, terminal, save)
