"""LangSmith's runs: one a line, in an array or a page of its API, or nested under `child_runs`."""

from collections.abc import Iterator

from pytest_isplay.calls.messages.bodies import choices_in, history_in, reply_in
from pytest_isplay.calls.messages.entries import LoggedCall, Omitted, as_list, as_object, as_text, decoded, first_of
from pytest_isplay.calls.messages.shapes import as_chat_message
from pytest_isplay.importers.hook import Format, Run, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import called
from pytest_isplay.importers.spans import Meaning, Request, TraceSpan, nanoseconds, traced_agent, traced_tool
from pytest_isplay.importers.traces import trace_runs
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject


@hookimpl
def isplay_log_format() -> Format:
    return Format("langsmith", lambda value: any(map(_is_run, _listed(value))), _runs)


def _is_run(run: JsonObject) -> bool:
    return {"run_type", "id"} <= run.keys() and "messages" not in run


def _listed(value: Json) -> list[JsonObject]:
    return list(map(as_object, as_list(as_object(value).get("runs", value))))


def _runs(records: Iterator[Record]) -> Iterator[Run | Omitted]:
    return trace_runs(
        (span for value, where in records for run in _listed(value) for span in _spans(run, where)), _meaning
    )


def _spans(run: JsonObject, where: Location, parent: TraceSpan | None = None) -> Iterator[TraceSpan]:
    span = TraceSpan(
        trace=parent.trace if parent else as_text(first_of(run, "trace_id", "parent_run_id", "id")),
        id=as_text(run.get("id")),
        where=where,
        parent=parent.id if parent else as_text(run.get("parent_run_id")),
        name=as_text(run.get("name")),
        start=nanoseconds(run.get("start_time")),
        end=nanoseconds(run.get("end_time")),
        attributes=run | {"child_runs": None},
        failed=bool(run.get("error")),
        status_message=as_text(run.get("error")),
    )
    yield span
    for child in as_list(run.get("child_runs")):
        yield from _spans(as_object(child), where, span)


def _meaning(span: TraceSpan) -> Meaning:
    run, kind = span.attributes, as_text(span.attributes.get("run_type"))
    sent, received, extra = (decoded(run.get(key)) for key in ("inputs", "outputs", "extra"))
    if kind == "tool":
        call = LoggedCall(span.name, _unwrapped(sent, "input"), as_text(as_object(extra).get("tool_call_id")))
        return traced_tool(span, call, _unwrapped(received, "output") if received else None)
    if kind in ("llm", "chat_model"):
        messages = [as_chat_message(message) for choice in choices_in(received)[:1] for message in choice]
        named = {"model": as_object(as_object(extra).get("metadata")).get("ls_model_name"), "usage": run}
        model = called(*messages, received, as_object(received).get("llm_output"), named, sent)
        model.failed, prompts = span.failed, as_list(as_object(sent).get("prompts"))
        return Request(history_in(prompts[0] if len(prompts) == 1 else sent), reply_in(received), model)
    return Omitted(f"{kind or 'unknown'} run") if span.parent else traced_agent(sent, received)


def _unwrapped(value: Json, key: str) -> Json:
    """LangSmith puts whatever is no object under one key. LangChain's `input` is the arguments' text."""
    if as_object(value).keys() != {key}:
        return value
    return value[key] if key == "output" or as_text(value[key]).startswith("{") else value
