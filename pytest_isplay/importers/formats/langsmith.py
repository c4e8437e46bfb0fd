"""Reads LangSmith's runs: listed, nested under `child_runs`, in pages of its API, or as its SDK posts and patches."""

from collections.abc import Iterator

from pytest_isplay.calls.messages.bodies import choices_in, prompt_in, reply_in
from pytest_isplay.calls.messages.entries import LoggedCall, Omitted, as_list, as_object, as_text, decoded, first_of
from pytest_isplay.calls.messages.shapes import as_chat_message
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import called
from pytest_isplay.importers.spans import Meaning, TracedRequest, TraceSpan, nanoseconds, traced_agent, traced_tool
from pytest_isplay.importers.traces import trace_runs
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject


@hookimpl
def isplay_log_format() -> Format:
    return Format("langsmith", lambda value: any(map(_is_run, _listed(value))), _runs)


def _is_run(run: JsonObject) -> bool:
    return ({"run_type", "id"} <= run.keys() or run.get("operation") == "patch") and "messages" not in run


def _listed(value: Json) -> list[JsonObject]:
    """Give the runs of a record: itself, a page, or a batch as the SDK sends it."""
    outer = as_object(value)
    if outer.keys() in ({"post"}, {"patch"}, {"post", "patch"}):
        return [as_object(run) | {"operation": key} for key in outer for run in as_list(outer[key])]
    if "operation" in outer:
        return [outer | as_object(outer.get("run"))]
    return list(map(as_object, as_list(outer.get("runs", outer.get("items", value)))))


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    posted: dict[str, str] = {}
    return trace_runs(
        (span for value, where in records for run in _listed(value) for span in _spans(run, where, posted)), _meaning
    )


def _spans(
    run: JsonObject, where: Location, posted: dict[str, str], parent: TraceSpan | None = None
) -> Iterator[TraceSpan]:
    """Yield a run and those under it. `posted` keeps the trace of each `post`, since its `patch` needn't name it."""
    own = as_text(run.get("id")) or as_text(run.get("dotted_order")).rpartition("Z")[2]
    above = list(map(as_text, as_list(first_of(run, "parent_run_ids", "parent_run_id"))))
    span = TraceSpan(
        trace=parent.trace if parent else as_text(run.get("trace_id")) or posted.get(own) or [*above, own][0],
        id=own,
        where=where,
        parent=parent.id if parent else "".join(above[-1:]),
        name=as_text(run.get("name")),
        start=_time(run.get("start_time")),
        end=_time(run.get("end_time")),
        attributes=run | {"child_runs": None},
        failed=bool(run.get("error")) or as_text(run.get("status")).lower() == "error",
        status_message=as_text(run.get("error")),
        is_patch=run.get("operation") == "patch",
    )
    if run.get("operation") == "post":
        posted[own] = span.trace
    yield span
    for child in as_list(run.get("child_runs")):
        yield from _spans(as_object(child), where, posted, span)


def _time(value: Json) -> int:
    """Give a time in nanoseconds. The JavaScript SDK writes milliseconds."""
    return int(value) * 10**6 if type(value) in (int, float) else nanoseconds(value)


def _meaning(span: TraceSpan) -> Meaning:
    run, kind = span.attributes, as_text(span.attributes.get("run_type")).lower()
    sent, received, extra = (decoded(run.get(key)) for key in ("inputs", "outputs", "extra"))
    if kind == "tool":
        call = LoggedCall(span.name, _unwrapped(sent, "input"), as_text(as_object(extra).get("tool_call_id")))
        return traced_tool(span, call, _unwrapped(received, "output") if received else None)
    if kind in ("llm", "chat_model"):
        messages = [as_chat_message(message) for choice in choices_in(received)[:1] for message in choice]
        metadata = as_object(as_object(extra).get("metadata") or run.get("metadata"))
        named = {"model": metadata.get("ls_model_name"), "usage": run}
        model = called(*messages, received, as_object(received).get("llm_output"), named, sent)
        model.failed, prompts = span.failed, as_list(as_object(sent).get("prompts"))
        return TracedRequest(prompt_in(prompts[0] if len(prompts) == 1 else sent), reply_in(received), model)
    if span.is_patch and not kind:
        return Omitted("patch of a run that the log lacks")
    return Omitted(f"{kind or 'unknown'} run") if span.parent else traced_agent(sent, received)


def _unwrapped(value: Json, key: str) -> Json:
    """Take out what LangSmith put under one key since it is no object. LangChain's `input` is the arguments' text."""
    if as_object(value).keys() != {key}:
        return value
    return value[key] if key == "output" or as_text(value[key]).startswith("{") else value
