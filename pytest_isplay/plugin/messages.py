"""What an item tells the reporters. It rides on pytest's own report, as JSON, so that it crosses xdist."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import pytest

from pytest_isplay.gate.outcomes import Outcome, OwnWords, Unmatched
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import whole
from pytest_isplay.plugin.inbox import Inbox
from pytest_isplay.plugin.items import CaseItem
from pytest_isplay.plugin.masking import masked
from pytest_isplay.project.project import Project
from pytest_isplay.report.bundle.shape import Check, ProjectResult
from pytest_isplay.report.html.addenda import Addendum
from pytest_isplay.report.result import CheckResult, Problem, Reason, problem_json
from pytest_isplay.report.saving import plain

Place: TypeAlias = tuple[str, str]
"""A project's path in the bundle, and a fixture's file in it. For a check of the project itself, the file is empty."""


class Message(msgspec.Struct, omit_defaults=True):
    """What an item's report carries for the reporters. All but the result is there only if the run asked for it."""

    result: CheckResult | None = None
    notes: list[str] = []
    """What a replay has to tell, whatever became of its item."""
    unmatched: list[Unmatched] = []
    corpus_size: int = 0
    """With those: how many timelines the project has."""
    coverage: dict[str, Any] | None = None
    place: Place | None = None
    check: Check | None = None
    output_digest: str | None = None
    survey: list[ProjectResult] | None = None
    top: str | None = None
    """With a survey: its `BundleSender.top`."""
    walkthrough: str | None = None
    addendum: Addendum | None = None


Sender: TypeAlias = Callable[[pytest.Item, pytest.TestReport, Message], None]
SENDERS = pytest.StashKey[list[Sender]]()
"""Each may add to a message, in turn."""


def send(item: pytest.Item, report: pytest.TestReport, notes: list[str]) -> None:
    message, senders = (
        Message(notes=[masked(item, note) for note in dict.fromkeys(notes)]),
        item.config.stash.get(SENDERS, ()),
    )
    if isinstance(item, CaseItem) and (report.when == "call" or not report.passed):  # The last word so far.
        message.result = _result(item, report)
        if item.outcome and item.outcome.unmatched:
            message.unmatched = [replace(each, note=masked(item, each.note)) for each in item.outcome.unmatched]
            message.corpus_size = item.file.project.corpus_size
    for add in senders:
        add(item, report, message)
    if content := plain(message):
        # xdist can't send half a surrogate pair, which the message of a user's exception may hold.
        report.isplay = one_line(content).encode(errors="replace").decode()  # type: ignore[attr-defined]


def received(config: pytest.Config) -> list[tuple[pytest.TestReport, Message]]:
    """List each report that has a message or has failed, in order, with its message."""
    return [(report, _message(getattr(report, "isplay", "{}"))) for report in Inbox.of(config).reports]


def _message(text: str) -> Message:
    # `1.0` is `1` in a bundle that is read back, so it is here too.
    return msgspec.convert(json.loads(text, parse_float=lambda number: whole(float(number))), Message)


def folder_of(project: Project, config: pytest.Config) -> str:
    return Path(os.path.relpath(project.root, config.rootpath)).as_posix()


def _result(item: CaseItem, report: pytest.TestReport) -> CheckResult:
    """Build an item's masked result. Its status is pytest's last word on the item, whatever the check said."""
    outcome, project = item.outcome, item.file.project
    reason: Reason | None = "not_applicable" if report.skipped else None
    if outcome is None or outcome.status != report.outcome:  # A mark, a timeout or a crash had the last word.
        note = report.longrepr[2] if isinstance(report.longrepr, tuple) else f"{report.outcome} in {report.when}"
        reason = "marked" if report.skipped else None
        if report.skipped and hasattr(report, "wasxfail"):
            reason, note = "expected_failure", "expected to fail"
        outcome = replace(outcome or Outcome(report.outcome), status=report.outcome, note=note)
    quotes = outcome.note and not isinstance(outcome.note, OwnWords)
    changed = any(each.changes for each in outcome.written)
    has_values = outcome.failed or quotes or changed or outcome.evidence or outcome.hints
    redactor = item.file.redactor() if has_values else project.redactor()
    mask, file = redactor.mask_text, project.name_of(item.path)
    place = folder_of(project, item.config), file, mask(item.case.name), reason, outcome.line_in(file)
    verdict = outcome.status, outcome.code, outcome.refused, mask(str(outcome.note))
    problems = [Problem(**problem_json(problem, redactor)) for problem in outcome.problems]
    written = [replace(each, changes=tuple(map(mask, each.changes))) for each in outcome.written]
    hints, evidence = list(map(mask, outcome.hints)), redactor.mask(outcome.evidence)
    return CheckResult(*place, *verdict, problems, hints, written, evidence, list(outcome.changes))
