"""Measuring rule coverage where the items run."""

from collections.abc import Iterator

import pytest

from pytest_isplay.corpus.coverage import coverable, covered_rules, item_json
from pytest_isplay.gate.mode import Case
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.plugin.collectors import TimelineFile
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.messages import Message, folder_of
from pytest_isplay.project.project import Project
from pytest_isplay.rules.tree import Rule


class CoverageSender:
    """A `Sender`."""

    def __init__(self) -> None:
        self._projects: dict[Project, _ProjectCoverage] = {}

    def __call__(self, item: pytest.Item, report: pytest.TestReport, message: Message) -> None:
        if isinstance(item, CaseItem) and message.result:
            project = item.file.project
            if project not in self._projects:
                self._projects[project] = _ProjectCoverage(project, folder_of(project, item.config))
            message.coverage = self._projects[project].part(item)


class _ProjectCoverage:
    """One project in one process. It lists the rules once, and after that only those that are newly covered."""

    def __init__(self, project: Project, folder: str) -> None:
        self._project, unavailable = project, _why_unavailable(project)
        self._rulebook = None if unavailable else project.rulebook
        self._unlisted = coverable(self._rulebook.package) if self._rulebook else []
        self._uncovered = set(self._unlisted)
        self._measured: Scenario | None = None
        self._heading = {"project": folder, "unavailable": unavailable, "corpus": project.corpus_size}

    def part(self, item: CaseItem) -> JsonObject:
        covered, fixtures, file = set[Rule](), {}, item.file
        ran = isinstance(file, TimelineFile) and item.outcome and file.scenario
        if ran and (ran.has_replayed or self._project.has_only_recordings):
            others = (case.name for case in file.cases() if case.asks and case.name != item.case.name)
            fixtures[self._project.name_of(item.path)] = list(others)
            covered = self._uncovered.intersection(self._covered(ran, item.case))
        items = [item_json(rule, rule in covered) for rule in self._unlisted or covered]
        self._unlisted, self._uncovered = [], self._uncovered - covered
        return {**self._heading, "fixtures": fixtures, "items": items and self._project.redactor().mask(items)}

    def _covered(self, scenario: Scenario, case: Case) -> Iterator[Rule]:
        if not (self._rulebook and self._uncovered):
            return
        if scenario is not self._measured:
            self._measured = scenario
            yield from covered_rules(scenario.history, self._uncovered)
        for question in case.asks() if case.asks else ():
            if scenario.run.answers[question].query_digest:  # A denial never reaches the query's body.
                yield self._rulebook.package.queries[question.query]


def _why_unavailable(project: Project) -> str | None:
    try:
        rulebook = project.rulebook
    except LoadError:
        return "the project doesn't load"
    if rulebook is None:
        return "the project has its own evaluator, which a tool for Python coverage can measure"
    return None if coverable(rulebook.package) else "the project has no rules"
