"""Writing the bundle and the report when the run ends."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from pytest_isplay.model.canonical import digest
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.plugin.bundling import BundleSender
from pytest_isplay.plugin.messages import Message, Place, received
from pytest_isplay.plugin.reporters.coverage import coverage_of
from pytest_isplay.project.layout import real
from pytest_isplay.report.bundle.merging import differences, merged, merged_checks, with_checks
from pytest_isplay.report.bundle.shape import Bundle, Check, Coverable, bundle_of, verdict_text
from pytest_isplay.report.result import Problem
from pytest_isplay.report.saving import SCRATCH_NAME, check_destination, plain, save
from pytest_isplay.report.text.terminal import Terminal


class EvidenceFiles:
    def __init__(
        self, config: pytest.Config, bundle_sender: BundleSender, files: Mapping[str, Callable[[Bundle], str]]
    ) -> None:
        """Check that the files can be written. `files` gives, for each name on the command line, what renders it."""
        self._here, self._bundle_sender, self._files = config.invocation_params.dir, bundle_sender, files
        self._lines: list[str] = []
        try:
            for name in files:
                check_destination(self._here / name, name)
        except IsplayError as error:
            raise pytest.UsageError(Terminal().problems(error.diagnostics)) from None

    def pytest_sessionstart(self) -> None:
        """Delete an earlier run's evidence, which mustn't pass for this one's if this process dies."""
        for name in self._files:
            if (path := real(self._here / name)).is_file():
                with suppress(OSError):
                    path.unlink()

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        bundle = gather(session, self._bundle_sender)
        checks = (check for project in bundle.projects for check in project.checks)
        problems = [problem for check in checks if check.code == "workers_differ" for problem in check.problems]
        self._lines += [line for problem in problems for line in problem.lines()]
        in_order = not problems
        for name, render in self._files.items():
            try:
                save(self._here / name, name, render(bundle))
                self._lines += [] if name.endswith(SCRATCH_NAME) else [f"wrote {name} ({verdict_text(bundle)})"]
            except IsplayError as error:
                self._lines.append(Terminal().problems(error.diagnostics))
                in_order = False
        if not in_order and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._lines:
            terminalreporter.write_line(Terminal().text(line))


def gather(session: pytest.Session, bundle_sender: BundleSender) -> Bundle:
    messages = received(session.config)
    sent = {digest(plain(message.survey)): message.survey for _, message in messages if message.survey is not None}
    surveys = [sent[key] for key in sorted(sent)] or [bundle_sender.unsent or bundle_sender.survey(session)]
    projects = with_checks(merged(project for survey in surveys for project in survey), _results(messages))
    if found := [line for other in surveys[1:] for line in differences(surveys[0], other)]:
        cause, remedy = "the workers don't have the same files", "Give each of them the same checkout."
        problem = Problem(None, None, cause, list(dict.fromkeys(found)), remedy, [])
        check = Check("workers", "failed", code="workers_differ", problems=(problem,))
        projects[0] = replace(projects[0], checks=merged_checks([*projects[0].checks, check]))
    folders = {message.place[0]: message.result.project for _, message in messages if message.place and message.result}
    covered = {coverage["project"]: coverage["items"] for coverage in coverage_of(session.config) or ()}
    return bundle_of(
        replace(project, coverage=msgspec.convert(covered.get(folders.get(project.path), []), list[Coverable]))
        for project in projects
    )


def _results(messages: list[tuple[pytest.TestReport, Message]]) -> Iterator[tuple[Place, Check, str | None]]:
    running: dict[str, tuple[Place, Check]] = {}
    for report, message in messages:
        if message.place and message.check:
            running[report.nodeid] = message.place, message.check
            yield message.place, message.check, message.output_digest
        if report.failed and report.nodeid in running:
            place, last = running[report.nodeid]
            if last.status != "failed" and last.reason != "load_failed":
                code, note = (None, "another plugin failed it") if message.check else ("crashed", "its worker crashed")
                yield place, Check(last.name, "failed", code=code, note=note), None
