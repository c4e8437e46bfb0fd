"""The syrupy extension: a replayed world as an expected file, written only through the gate."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from pytest_isplay.gate.checks.expectation import changes
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import JsonSyntaxError, parse
from pytest_isplay.model.values import Json
from pytest_isplay.plugin.errands import ERRAND
from pytest_isplay.plugin.items import report_failure, terminal_for
from pytest_isplay.plugin.rehearsals import Comparison, Rehearsals
from pytest_isplay.plugin.replays import Replay
from pytest_isplay.project.expected import expected_text
from pytest_isplay.report.text.terminal import Terminal


class _Serialized(str):
    """syrupy hands back only the text, so what is needed to compare it travels along."""

    __slots__ = ("snapshot", "subject")
    snapshot: Json
    subject: Subject


def gated_snapshot(request: pytest.FixtureRequest) -> Any:
    rehearsals: Rehearsals | None = request.config.pluginmanager.get_plugin("isplay-rehearsals")
    if ERRAND in request.node.stash:
        return _Unreported(rehearsals)

    class Extension(_Extension):
        gate = staticmethod(partial(_pass_the_gate, rehearsals, request.node)) if rehearsals else None

    snapshot = request.getfixturevalue("snapshot").use_extension(Extension)
    if rehearsals:
        rehearsals.snapshots = snapshot.session
        if not rehearsals.may_write(request.node):
            Extension.gate = None
            vars(snapshot).update(update_snapshots=False, update_new_snapshots_only=False)
    return snapshot


def _comparison(world: Replay, options: Mapping[str, Any]) -> Comparison:
    subject = Subject(world._project, timeline=world._whole_timeline(), keeps_history=True)
    subject.sift = partial(_sifted, path=(), options=options)
    return Comparison(subject, world._number)


def _sifted(value: Any, path: tuple[Any, ...], options: Mapping[str, Any]) -> Json:
    """syrupy's own serializers would also sort columns, and cut off what is nested deep."""
    exclude, include, matcher = map(options.get, ("exclude", "include", "matcher"))
    value = matcher(data=value, path=path) if matcher else value
    if isinstance(value, dict):
        return {
            key: _sifted(item, (*path, (key, type(item))), options)
            for key, item in value.items()
            if not (exclude and exclude(prop=key, path=path)) and (not include or include(prop=key, path=path))
        }
    if isinstance(value, list):
        return [_sifted(item, (*path, (at, type(item))), options) for at, item in enumerate(value)]
    return value if isinstance(value, str | int | float | None) else repr(value)


class _Unreported:
    """In place of the snapshot while the gate runs a test again. It equals anything, and stores nothing."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, rehearsals: Rehearsals | None, **options: object) -> None:
        self._rehearsals, self._options = rehearsals, options

    def __call__(self, **options: object) -> "_Unreported":
        return _Unreported(self._rehearsals, **self._options | options)

    with_defaults = __call__

    def __eq__(self, world: object) -> bool:
        if self._rehearsals and isinstance(world, Replay):
            self._rehearsals.note(_comparison(world, self._options))
        return True

    assert_match = __eq__


def _pass_the_gate(rehearsals: Rehearsals, item: pytest.Item, comparison: Comparison, snapshot: Json) -> None:
    outcome, subject = rehearsals.verdict(item, comparison, snapshot)
    if outcome.failed:
        terminal = terminal_for(item.config, subject.project, subject.redactor)
        pytest.fail(report_failure(item, outcome, terminal), pytrace=False)


class _Extension(SingleFileSnapshotExtension):
    file_extension = "json"
    _write_mode = WriteMode.TEXT
    gate: Callable[[Comparison, Json], None] | None
    """If syrupy may write what it compares."""

    def serialize(self, data: Any, **options: Any) -> str:
        if not isinstance(data, Replay):
            pytest.fail(
                f"isplay_snapshot compares what isplay_replay returns, not a `{type(data).__name__}`", pytrace=False
            )
        comparison, snapshot = _comparison(data, options), data.snapshot()
        if self.gate:  # Only raising from here stops syrupy's first write.
            self.gate(comparison, snapshot)
        snapshot = comparison.subject.sift(snapshot)
        text = _Serialized(expected_text(snapshot))
        text.snapshot, text.subject = snapshot, comparison.subject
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
        expected = parse(stored, actual.subject.project.limits)
    except (JsonSyntaxError, InputError):
        expected = None
    if not isinstance(expected, dict):
        return ["There is no stored snapshot that can be read."]
    if explain:
        actual.subject.secrets.note([expected, actual.snapshot])
    return changes(actual.subject, expected, actual.snapshot, explain=explain)
