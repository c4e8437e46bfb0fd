"""Gathering the bundle from the reports. This process may have collected nothing, and have other files."""

from collections.abc import Iterator

import msgspec
import pytest
from msgspec.structs import replace

from pytest_isplay.model.canonical import digest
from pytest_isplay.plugin.messages import Message, Place, received
from pytest_isplay.plugin.reporters.coverage import coverage_of
from pytest_isplay.plugin.surveyor import Surveyor
from pytest_isplay.report.bundle.merging import differences, merged, merged_checks, with_checks
from pytest_isplay.report.bundle.shape import Bundle, Check, Coverable, bundle_of
from pytest_isplay.report.result import Problem
from pytest_isplay.report.saving import plain


def gather(session: pytest.Session, surveyor: Surveyor) -> Bundle:
    messages = received(session.config)
    sent = {digest(plain(message.survey)): message.survey for _, message in messages if message.survey is not None}
    surveys = [sent[key] for key in sorted(sent)] or [surveyor.unsent or surveyor.survey(session)]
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
