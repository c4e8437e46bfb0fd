"""Reads an `AgentTrace` of any-agent, as `model_dump_json` saves it."""

from collections.abc import Iterator

from pytest_isplay.calls.messages.entries import Omitted, as_list, as_object
from pytest_isplay.importers.conventions.combined import meaning_of
from pytest_isplay.importers.formats.otlp import is_sdk_span, sdk_span
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.traces import trace_runs
from pytest_isplay.model.values import Json


@hookimpl
def isplay_log_format() -> Format:
    return Format("any-agent", lambda value: any(map(is_sdk_span, _spans(value))), _runs)


def _spans(value: Json) -> list[Json]:
    return as_list(as_object(value).get("spans"))


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    spans = (
        sdk_span(raw, where) if is_sdk_span(raw) else Omitted("unreadable span")
        for value, where in records
        for raw in _spans(value)
    )
    return trace_runs(spans, meaning_of)
