"""Rule coverage. Each item's part travels on its report, so xdist needs no shared disk."""

import os
from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.corpus.coverage import CoverageWatch, coverable, item_json, merge_coverage
from pytest_isplay.gate.cases import GOLDEN
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.plugin.collectors import TimelineFile
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.project.project import Project
from pytest_isplay.report.text.coverage import coverage_lines, shortfalls
from pytest_isplay.report.text.terminal import Terminal
from pytest_isplay.rules.tree import Rule
from pytest_isplay.runner.asking import Question

_NAME = "isplay-coverage"


def register_coverage(config: pytest.Config) -> None:
    """Measure if that was asked for, or a bundle or a report, which show it."""
    option = config.option
    least = option.isplay_cov_fail_under
    if least is not None and not 0 <= least <= 100:
        raise pytest.UsageError(f"--isplay-cov-fail-under takes a percentage from 0 to 100, not {least:g}")
    shown = option.isplay_cov or least is not None
    wanted = (shown or option.isplay_bundle or option.isplay_report) and not option.collectonly
    if wanted and not config.pluginmanager.has_plugin(_NAME):
        config.pluginmanager.register(Coverage(config, shown, least), _NAME)


def coverage_of(config: pytest.Config) -> list[JsonObject] | None:
    """Masked, with a record for each project (see `corpus/coverage.py`). None if this run didn't measure it."""
    plugin: Coverage | None = config.pluginmanager.get_plugin(_NAME)
    return merge_coverage(plugin.parts) if plugin else None


class Coverage:
    def __init__(self, config: pytest.Config, shown: bool, least: float | None) -> None:
        self._config, self._shown, self._least = config, shown, least
        self._meters: dict[Project, _Meter] = {}
        self._shortfalls: list[str] = []
        self.parts: list[JsonObject] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if isinstance(item, CaseItem) and isinstance(item.file, TimelineFile):
            self._meter(item.file.project).watch(item.file.subject)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and (report.when == "call" or not report.passed):
            ran = item.file.subject if isinstance(item.file, TimelineFile) and item.outcome else None
            report.isplay_coverage = self._meter(item.file.project).part(ran, item.case.name)  # type: ignore[attr-defined]
        return report

    def _meter(self, project: Project) -> "_Meter":
        if project not in self._meters:
            self._meters[project] = _Meter(project, self._config.rootpath)
        return self._meters[project]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if part := getattr(report, "isplay_coverage", None):
            self.parts.append(part)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._least is not None and not hasattr(self._config, "workerinput"):
            self._shortfalls = shortfalls(merge_coverage(self.parts), self._least, self._path)
            if self._shortfalls and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _path(self, coverage: JsonObject, file: str = ".") -> str:
        config = self._config
        return Terminal(root=config.rootpath / coverage["project"], cwd=config.invocation_params.dir).path(file)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._shown:
            return
        projects = merge_coverage(self.parts)
        lines = [line for coverage in projects for line in coverage_lines(coverage, partial(self._path, coverage))]
        terminalreporter.section("isplay coverage")
        terminalreporter.line(Terminal().text("\n".join(lines) or "no fixture ran"))
        for shortfall in self._shortfalls:
            terminalreporter.line(Terminal().text(f"FAILED: {shortfall}"), red=True)


class _Meter:
    """One project in one process. It lists the rules once, and after that only those that are newly covered."""

    def __init__(self, project: Project, root: Path) -> None:
        self._project, unavailable = project, _why_unavailable(project)
        self._rulebook = None if unavailable else project.rulebook
        self._unlisted = coverable(self._rulebook.package) if self._rulebook else []
        self._uncovered = set(self._unlisted)
        self._watch: CoverageWatch | None = None
        self._heading = {
            "project": Path(os.path.relpath(project.root, root)).as_posix(),
            "unavailable": unavailable,
            "corpus": sum(1 for _ in project.fixtures()),
        }

    def watch(self, subject: Subject) -> None:
        if self._rulebook and self._uncovered and not subject.has_replayed:
            self._watch = CoverageWatch(self._rulebook, self._uncovered)
            subject.watchers.append(self._watch)

    def part(self, subject: Subject | None, check: str) -> JsonObject:
        watch, self._watch = self._watch, None
        if subject and watch:
            subject.watchers.remove(watch)
        covered, fixtures = set[Rule](), {}
        if subject and subject.fixture and (subject.has_replayed or self._project.has_only_an_agent):
            asked = _questions_by_check(subject)
            fixtures[subject.fixture.name] = [name for name in asked if name != check]
            covered = self._uncovered & {
                *(watch.covered if watch else ()),
                *self._answered(subject, asked.get(check, [])),
            }
        items = [item_json(rule, rule in covered) for rule in self._unlisted or covered]
        self._unlisted, self._uncovered = [], self._uncovered - covered
        return {**self._heading, "fixtures": fixtures, "items": items and self._project.redactor().mask(items)}

    def _answered(self, subject: Subject, questions: list[Question]) -> list[Rule]:
        """A denial never reaches the query's body, so it covers nothing."""
        answered = [question for question in questions if subject.run.answers[question].query_digest]
        return [self._rulebook.package.queries[question.query] for question in answered] if self._rulebook else []


def _questions_by_check(subject: Subject) -> dict[str, list[Question]]:
    if subject.project.has_only_an_agent:
        return {"agent": []}
    recorded = [each.question for each in subject.recorded if isinstance(each.question, Question)]
    checks = {f"query[{check.name}]": [subject.question(check)] for check in subject.query_checks if check.query}
    return {GOLDEN: recorded, **checks}


def _why_unavailable(project: Project) -> str | None:
    try:
        rulebook = project.rulebook
    except LoadError:
        return "the project doesn't load"
    if rulebook is None:
        return "the project has its own evaluator, which a tool for Python coverage can measure"
    return None if coverable(rulebook.package) else "the project has no rules"
