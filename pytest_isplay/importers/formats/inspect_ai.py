"""Reads Inspect's logs of evaluations, as a run for each sample."""

from collections.abc import Iterator

from pytest_isplay.calls.messages.bodies import choices_in
from pytest_isplay.calls.messages.entries import Omitted, as_list, as_object, as_text
from pytest_isplay.importers.conversation import Conversation
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Json, JsonObject


@hookimpl
def isplay_log_format() -> Format:
    return Format("inspect", lambda value: "task" in as_object(as_object(value).get("eval")), _runs)


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    for log, where in records:
        if not log.get("samples"):
            raise InputError.of("this log of Inspect's has no samples", "Run it without --no-log-samples.", where)
        if log.get("status") != "success":
            yield Omitted("whatever the evaluation hadn't finished")
        for sample in map(as_object, as_list(log["samples"])):
            messages = _attached(as_list(sample.get("messages")), as_object(sample.get("attachments")))
            usages = {}
            for output in (as_object(as_object(event).get("output")) for event in as_list(sample.get("events"))):
                for choice in choices_in(output)[:1]:
                    usages[as_text(as_object(choice[0]).get("id"))] = _usage(output)
            usages.pop("", None)
            items = [each | usages.get(as_text(each.get("id")), {}) for each in map(as_object, messages)]
            yield LoggedRun(Conversation(items).entries(), where)
            yield from (Omitted("score") for _ in as_object(sample.get("scores")))
            if sample.get("error"):
                yield Omitted("error of a sample")


def _usage(output: JsonObject) -> JsonObject:
    """Give a model's usage in Anthropic's spelling, which also counts cached tokens apart."""
    usage = as_object(output.get("usage"))
    cached = {
        "cache_read_input_tokens": "input_tokens_cache_read",
        "cache_creation_input_tokens": "input_tokens_cache_write",
    }
    return {"usage": usage | {theirs: usage.get(own) for theirs, own in cached.items()}}


def _attached(value: Json, attachments: JsonObject) -> Json:
    """Put back the long texts that it keeps apart."""
    if isinstance(value, dict):
        return {key: _attached(item, attachments) for key, item in value.items()}
    if isinstance(value, list):
        return [_attached(item, attachments) for item in value]
    is_attached = isinstance(value, str) and value.startswith("attachment://")
    return attachments.get(value.removeprefix("attachment://"), value) if is_attached else value
