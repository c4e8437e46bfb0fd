"""The syrupy extension: a replayed world as an expected file, written only through the gate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from pytest_isplay.gate.checks.determinism import difference_between
from pytest_isplay.gate.checks.expectation import changes
from pytest_isplay.gate.outcomes import as_refusal, failed
from pytest_isplay.gate.subject import Subject
from pytest_isplay.gate.table import examine
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import JsonSyntaxError, parse
from pytest_isplay.model.values import Json
from pytest_isplay.plugin.items import report_failure, terminal_for
from pytest_isplay.plugin.replays import Replay
from pytest_isplay.plugin.session import Session
from pytest_isplay.project.expected import expected_text
from pytest_isplay.report.text.terminal import Terminal


class _Serialized(str):
    """syrupy hands back only the text, so what is needed to compare it travels along."""

    __slots__ = ("snapshot", "subject")
    snapshot: Json
    subject: Subject


def gated_snapshot(request: pytest.FixtureRequest) -> Any:
    option = request.config.getoption
    updating = option("update_snapshots") or option("update_new_snapshots_only", False)

    class Extension(_Extension):
        gated_item = request.node if updating else None

    return request.getfixturevalue("snapshot").use_extension(Extension)


def _pass_the_gate(item: pytest.Item, subject: Subject, snapshot: Json) -> None:
    outcome = examine(subject, replace(Session.of(item.config).gate_mode(item), bless=True))
    if not outcome.failed and (
        problem := difference_between(subject, snapshot, subject.snapshot, "the test's own replay")
    ):
        outcome = as_refusal(failed("nondeterministic", problem))
    if outcome.failed:
        terminal = terminal_for(item.config, subject.project, subject.redactor)
        pytest.fail(report_failure(item, outcome, terminal), pytrace=False)


class _Extension(SingleFileSnapshotExtension):
    file_extension = "json"
    _write_mode = WriteMode.TEXT
    gated_item: pytest.Item | None
    """The test, if syrupy may write what it compares."""

    def serialize(self, data: Any, **_: Any) -> str:
        if not isinstance(data, Replay):
            pytest.fail(
                f"isplay_snapshot compares what isplay_replay returns, not a `{type(data).__name__}`", pytrace=False
            )
        subject, snapshot = Subject(data._project, timeline=data._whole_timeline(), keeps_history=True), data.snapshot()
        if self.gated_item:  # Only raising from here stops syrupy's first write.
            _pass_the_gate(self.gated_item, subject, snapshot)
        text = _Serialized(expected_text(snapshot))
        text.snapshot, text.subject = snapshot, subject
        return text

    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        return not _changes(serialized_data, snapshot_data, explain=False)

    def diff_lines(self, serialized_data: Any, snapshot_data: Any) -> Iterator[str]:
        terminal = Terminal(serialized_data.subject.redactor)
        lines = [
            *_changes(serialized_data, snapshot_data, explain=True),
            "If that is intended, run with --snapshot-update.",
        ]
        yield from terminal.text("\n".join(lines)).split("\n")


def _changes(actual: _Serialized, stored: str, *, explain: bool) -> list[str]:
    try:
        expected = parse(stored)
    except (JsonSyntaxError, InputError):
        expected = None
    if not isinstance(expected, dict):
        return ["There is no stored snapshot that can be read."]
    if explain:
        actual.subject.secrets.note([expected, actual.snapshot])
    return changes(actual.subject, expected, actual.snapshot, explain=explain)
