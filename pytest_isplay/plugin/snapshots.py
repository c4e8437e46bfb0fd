"""The syrupy extension: a replayed world as an expected file, written only through the gate."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from pytest_isplay.gate.checks.expectation import changes
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import JsonSyntaxError, one_line, parse
from pytest_isplay.model.values import Json
from pytest_isplay.plugin.host.snapshot_gate import Comparison, SnapshotGate
from pytest_isplay.plugin.host.unreported import JOB
from pytest_isplay.plugin.items import report_failure, terminal_for
from pytest_isplay.plugin.replays import ReplayedWorld
from pytest_isplay.project.expected import expected_text
from pytest_isplay.report.text.terminal import Terminal
from pytest_isplay.world.ids import revealed


class _Serialized(str):
    """A snapshot's text with what is needed to compare it, since syrupy hands back only the text."""

    __slots__ = ("ids", "scenario", "snapshot")
    ids: dict[str, str]
    """The real id for each name in the snapshot."""
    snapshot: Json
    scenario: Scenario


def gated_snapshot(request: pytest.FixtureRequest) -> Any:
    snapshot_gate: SnapshotGate | None = request.config.pluginmanager.get_plugin("isplay-snapshot-gate")
    if JOB in request.node.stash:
        return _Unreported(snapshot_gate)

    class Extension(_Extension):
        gate = staticmethod(partial(_pass_the_gate, snapshot_gate, request.node)) if snapshot_gate else None

    snapshot = request.getfixturevalue("snapshot").use_extension(Extension)
    if snapshot_gate:
        snapshot_gate.snapshots = snapshot.session
        if not snapshot_gate.may_write(request.node):
            Extension.gate = None
            vars(snapshot).update(update_snapshots=False, update_new_snapshots_only=False)
    return snapshot


def _comparison(world: ReplayedWorld, options: Mapping[str, Any]) -> Comparison:
    scenario = Scenario(world._project, timeline=world._whole_timeline(), keeps_history=True)
    scenario.sift = partial(_sifted, path=(), options=options)
    return Comparison(scenario, world._number)


def _sifted(value: Any, path: tuple[Any, ...], options: Mapping[str, Any]) -> Json:
    """Apply syrupy's `exclude`, `include` and `matcher` to a value.

    syrupy's own serializers would also sort columns, and cut off what is nested deep.
    """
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
    """A stand-in for the snapshot while the gate runs a test again. It equals anything, and stores nothing."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, snapshot_gate: SnapshotGate | None, **options: object) -> None:
        self._snapshot_gate, self._options = snapshot_gate, options

    def __call__(self, **options: object) -> "_Unreported":
        return _Unreported(self._snapshot_gate, **self._options | options)

    with_defaults = __call__

    def __eq__(self, world: object) -> bool:
        if self._snapshot_gate and isinstance(world, ReplayedWorld):
            self._snapshot_gate.note(_comparison(world, self._options))
        return True

    assert_match = __eq__


def _pass_the_gate(snapshot_gate: SnapshotGate, item: pytest.Item, comparison: Comparison, snapshot: Json) -> None:
    outcome, scenario = snapshot_gate.verdict(item, comparison, snapshot)
    if outcome.failed:
        terminal = terminal_for(item.config, scenario.project, scenario.redactor)
        pytest.fail(report_failure(item, outcome, terminal), pytrace=False)


class _Extension(SingleFileSnapshotExtension):
    file_extension = "json"
    _write_mode = WriteMode.TEXT
    gate: Callable[[Comparison, Json], None] | None
    """If syrupy may write what it compares."""

    def serialize(self, data: Any, **options: Any) -> str:
        if not isinstance(data, ReplayedWorld):
            pytest.fail(
                f"isplay_snapshot compares what isplay_replay returns, not a `{type(data).__name__}`", pytrace=False
            )
        comparison, snapshot = _comparison(data, options), data.snapshot()
        if self.gate:  # Only raising from here stops syrupy's first write.
            self.gate(comparison, snapshot)
        snapshot = comparison.scenario.sift(snapshot)
        constants = {name: id_ for name, id_ in data._real_ids.items() if id_ in comparison.constants}
        text = _Serialized(expected_text(revealed(snapshot, constants)))
        text.snapshot, text.scenario, text.ids = snapshot, comparison.scenario, dict(data._real_ids)
        return text

    def matches(self, *, serialized_data: Any, snapshot_data: Any) -> bool:
        return not _changes(serialized_data, snapshot_data, explain=False)

    def diff_lines(self, serialized_data: Any, snapshot_data: Any) -> Iterator[str]:
        terminal = Terminal(serialized_data.scenario.redactor)
        lines = [
            *_changes(serialized_data, snapshot_data, explain=True),
            "If that is intended, run with --snapshot-update.",
        ]
        yield from terminal.text("\n".join(lines)).split("\n")


def _changes(actual: _Serialized, stored: str, *, explain: bool) -> list[str]:
    try:
        expected = parse(stored, actual.scenario.project.limits)
    except (JsonSyntaxError, InputError):
        expected = None
    if not isinstance(expected, dict):
        return ["There is no stored snapshot that can be read."]
    if explain:
        actual.scenario.secrets.note([expected, actual.snapshot])
    # A constant stands in the stored snapshot, and its name doesn't.
    constants = {name: id_ for name, id_ in actual.ids.items() if name not in stored and one_line(id_)[1:-1] in stored}
    return changes(actual.scenario, expected, revealed(actual.snapshot, constants), explain=explain)
