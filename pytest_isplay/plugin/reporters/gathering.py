"""Gathering the bundle. Whoever collects surveys the corpus, and that and each result ride on pytest's reports."""

import json
from collections.abc import Generator
from functools import cache
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from pytest_isplay.gate.cases import GOLDEN
from pytest_isplay.gate.mode import Mode
from pytest_isplay.model.canonical import digest
from pytest_isplay.model.values import JsonObject, whole
from pytest_isplay.plugin.collectors import OrphanFile, TimelineFile
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.reporters.corpus import corpus_files, corpus_paths
from pytest_isplay.plugin.reporters.coverage import coverage_of
from pytest_isplay.plugin.session import Session
from pytest_isplay.report.bundle.merging import differences, merged, merged_checks, precedence
from pytest_isplay.report.bundle.portable import portable
from pytest_isplay.report.bundle.shape import Bundle, Check, Coverable, Problem, ProjectResult, bundle_of
from pytest_isplay.report.bundle.survey import orphan_name, survey, unrun
from pytest_isplay.report.saving import plain

Place = tuple[str, str]
"""A project's path, and a fixture's file in it. For a check of the project itself, the file is empty."""


class Message(msgspec.Struct, omit_defaults=True):
    """What one report carries."""

    place: Place | None = None
    check: Check | None = None
    output_digest: str | None = None
    survey: list[ProjectResult] | None = None


class Surveyor:
    """The side that collects and runs items."""

    def __init__(self) -> None:
        self._collected: list[CaseItem] = []
        self._paths: dict[Path, str] = {}
        self.unsent: list[ProjectResult] | None = None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, CaseItem):
            self._collected.append(item)

    @pytest.hookimpl(tryfirst=True)  # Before xdist lets other workers start, and perhaps bless.
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.unsent = self.survey(session)

    def survey(self, session: pytest.Session) -> list[ProjectResult]:
        ours = Session.of(session.config)
        self._paths = corpus_paths(corpus_files(session.config) | {item.file.project.file for item in self._collected})

        @cache
        def mode_in(folder: Path) -> Mode:
            return ours.gate_mode(pytest.Dir.from_parent(session, path=folder))

        projects = []
        for file, path in self._paths.items():
            project = ours.project(file)
            files = (item.file for item in self._collected if item.file.project is project)
            linked = [one.subject.fixture for one in files if isinstance(one, TimelineFile) and one.subject.fixture]
            projects.append(survey(project, path, [*project.fixtures(), *linked], mode_in))
        selected = [self._unreached(item) for item in session.items if isinstance(item, CaseItem)]
        return _with_results(projects, selected)

    def place_of(self, item: CaseItem) -> Place:
        project = item.file.project
        file = project.name_of(item.path) if isinstance(item.file, TimelineFile) else ""
        return self._paths[project.file], project.redactor().mask_text(file)

    def _unreached(self, item: CaseItem) -> Message:
        return Message(self.place_of(item), unrun(_name_of(item), "not_reached"))

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # Registered after `Results`, so its record is there by now.
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        message = self._message(item, report) if isinstance(item, CaseItem) else None
        if self.unsent is not None:
            message = message or Message()
            message.survey, self.unsent = self.unsent, None
        if message:
            report.isplay_bundle = json.dumps(plain(message))  # type: ignore[attr-defined]
        return report

    def _message(self, item: CaseItem, report: pytest.TestReport) -> Message | None:
        record = getattr(report, "isplay", None)
        if record is None:  # If the worker now crashes, the controller will know in which check.
            return self._unreached(item) if report.when == "setup" else None
        name, file = _name_of(item), item.file
        check = unrun(name, "load_failed") if item.blocked else _check(name, record, file.project.root)
        if isinstance(file, TimelineFile) and name == GOLDEN and file.subject.has_replayed:
            return Message(self.place_of(item), check, digest(file.subject.snapshot))
        return Message(self.place_of(item), check)


def _name_of(item: CaseItem) -> str:
    project = item.file.project
    name = orphan_name(project.name_of(item.path)) if isinstance(item.file, OrphanFile) else item.case.name
    return project.redactor().mask_text(name)


def _check(name: str, record: JsonObject, root: Path) -> Check:
    content = {key: record[key] for key in ("status", "reason", "code", "line")}
    content |= {key: portable(record[key], root) for key in ("note", "problems", "hints")}
    content |= {"name": name, "written": [file["file"] for file in record["written"]], "evidence": record["evidence"]}
    return msgspec.convert(content, Check)


class Gatherer:
    """The side that receives reports. It may have collected nothing, and have other files than its workers."""

    def __init__(self, surveyor: Surveyor) -> None:
        self._surveyor = surveyor
        self._surveys: list[list[ProjectResult]] = []
        self._results: list[Message] = []
        self._running: dict[str, Message] = {}
        self._folders: dict[str, str] = {}
        """For each project's path, its folder from the rootdir of whoever ran it."""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, "isplay_bundle", None):
            # `1.0` is `1` in a bundle that is read back, so it is here too.
            message = msgspec.convert(json.loads(text, parse_float=lambda number: whole(float(number))), Message)
            if message.survey is not None and message.survey not in self._surveys:
                self._surveys.append(message.survey)
            if message.check:
                self._running[report.nodeid] = message
                self._results.append(message)
            if message.place and (record := getattr(report, "isplay", None)):
                self._folders[message.place[0]] = record["project"]
        last = self._running.get(report.nodeid)
        if (
            report.failed
            and last
            and last.check
            and last.check.status != "failed"
            and last.check.reason != "load_failed"
        ):
            code, note = (None, "another plugin failed it") if text else ("crashed", "its worker crashed")
            self._results.append(Message(last.place, Check(last.check.name, "failed", code=code, note=note)))

    def bundle(self, session: pytest.Session) -> Bundle:
        surveys = self._surveys or [self._surveyor.unsent or self._surveyor.survey(session)]
        surveys = sorted(surveys, key=lambda survey: digest(plain(survey)))
        projects = _with_results(merged(project for survey in surveys for project in survey), self._results)
        if found := [line for other in surveys[1:] for line in differences(surveys[0], other)]:
            cause, remedy = "the workers don't have the same files", "Give each of them the same checkout."
            problem = Problem(None, None, cause, list(dict.fromkeys(found)), remedy, [])
            check = Check("workers", "failed", code="workers_differ", problems=(problem,))
            projects[0] = replace(projects[0], checks=merged_checks([*projects[0].checks, check]))
        covered = {coverage["project"]: coverage["items"] for coverage in coverage_of(session.config) or ()}
        return bundle_of(
            replace(
                project, coverage=msgspec.convert(covered.get(self._folders.get(project.path), []), list[Coverable])
            )
            for project in projects
        )


def _with_results(projects: list[ProjectResult], messages: list[Message]) -> list[ProjectResult]:
    checks: dict[Place | None, list[Check]] = {}
    goldens: dict[Place | None, list[tuple[object, str]]] = {}
    for message in messages:
        assert message.check is not None
        checks.setdefault(message.place, []).append(message.check)
        if message.output_digest:
            goldens.setdefault(message.place, []).append((precedence(message.check), message.output_digest))
    return [
        replace(
            project,
            checks=merged_checks([*project.checks, *checks.get((project.path, ""), ())]),
            fixtures=[
                replace(
                    fixture,
                    checks=merged_checks([*fixture.checks, *checks.get(place := (project.path, fixture.file), ())]),
                    output_digest=min(goldens[place])[1] if place in goldens else None,
                )
                for fixture in project.fixtures
            ],
        )
        for project in projects
    ]
