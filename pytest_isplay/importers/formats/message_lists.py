"""Finds the runs in a log that holds lists of messages."""

from collections.abc import Iterator
from functools import partial
from typing import Final

from pytest_isplay.calls.messages.bodies import (
    choices_in,
    holds_messages,
    is_known,
    merged,
    sent_items,
)
from pytest_isplay.calls.messages.entries import as_list, as_object, decoded, first_of
from pytest_isplay.importers.conversation import RESPONSES, Conversation, is_responses_body, messages_in, refusal
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import MISSING, Json, JsonObject, follow

MESSAGES: Final = "chat messages"
_REQUESTS: Final = ("request", "input", "inputs")


@hookimpl
def isplay_log_format() -> Format:
    return Format(MESSAGES, lambda value: is_known(value) or _conversation(value), _runs, takes_strays=True)


def under_key(key: str) -> Format:
    """Give the format that `--messages` asks for."""
    return Format(
        MESSAGES,
        lambda value: isinstance(_keyed(value, key), Conversation),
        partial(_keyed_runs, key),
        takes_strays=True,
    )


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun]:
    """Yield a run for each record, or one in all if the records are its messages."""
    loose: list[Record] = []
    has_runs = False
    for record in records:
        conversation = _conversation(record.value)
        loose += [] if conversation else [record]
        has_runs = has_runs or conversation is not None
        if loose and has_runs:
            raise _refusal(loose[0], "this is a single message among whole runs" if is_known(loose[0].value) else "")
        if conversation:
            yield conversation.run(record)
    if loose and not any(is_known(record.value) for record in loose):
        raise _refusal(loose[0])
    if loose:
        yield Conversation([record.value for record in loose]).run(Record(None, loose[0].where))


def _conversation(value: Json) -> Conversation | None:
    body = as_object(value)
    if is_known(body):
        return None
    if "messages" not in body and (pair := _pair(body)):
        return pair
    if is_responses_body(body):
        prompt = body.get("input")
        items = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else as_list(prompt)
        return Conversation(items, body, _response(body))
    is_lone_reply = "choices" in body and any(map(holds_messages, choices_in(body)))
    messages = decoded(body.get("messages", [] if is_lone_reply else None)) if body else value
    return Conversation(messages, body, _response(body)) if holds_messages(messages) else None


def _pair(record: JsonObject) -> Conversation | None:
    """Read a request beside its response, or a graph's input beside its last state."""
    sent, received = (decoded(first_of(record, *keys)) for keys in (_REQUESTS, RESPONSES))
    body = as_object(sent)
    is_asked = "model" in body or any(isinstance(body.get(key), list) for key in ("messages", "input", "contents"))
    items, state = sent_items(body) if is_asked else None, as_object(received).get("messages")
    if state and holds_messages(state) and (items or sent is None or isinstance(sent, str)):
        return Conversation(merged(items or sent_items(sent) or [], state), body)
    return Conversation(items, body, _response(record), is_request=True) if items else None


def _response(body: JsonObject) -> Json:
    """Find the reply that a record keeps beside its messages."""
    given = [body.get(key) for key in RESPONSES]
    is_response = "choices" in body or is_known(body) or isinstance(body.get("output"), list)
    response = decoded(given[0])
    for candidate in (
        response,
        decoded(as_object(response).get("body")),
        body if is_response else None,
        *map(decoded, given[1:]),
    ):
        if not isinstance(candidate, str) and choices_in(candidate):
            return candidate
    return next((each for each in given if each and isinstance(each, str)), None)


def _keyed_runs(key: str, records: Iterator[Record]) -> Iterator[LoggedRun]:
    for record in records:
        if isinstance(conversation := _keyed(record.value, key), str):
            raise _refusal(record, conversation)
        yield conversation.run(record)


def _keyed(value: Json, key: str) -> Conversation | str:
    """Give the conversation under a key, or else why there is none. JSON text on the way is looked into."""
    path = (key,) if key in as_object(value) else tuple(key.split("."))
    body = messages = value
    for name in path:
        body, messages = messages, decoded(follow(messages, (name,)))
    if messages is MISSING:
        return f"this run has no `{key}`"
    if not holds_messages(messages):
        return f"`{key}` isn't a list of messages in a known format"
    holders = [] if set(RESPONSES) & set(path) else [as_object(body), as_object(value)]
    response = next(filter(None, map(_response, holders)), None)
    return Conversation(messages, as_object(body), response, is_request=len(path) > 1)


def _refusal(record: Record, cause: str = "") -> InputError:
    """Refuse a record. A key is suggested only once it has been tried, and has missed nothing."""
    tried = ((key, _keyed(record.value, key)) for key, _ in messages_in(record.value))
    whole = (key for key, found in tried if not isinstance(found, str) and not found.missed(record, found.entries()))
    return refusal(record, cause, next(whole, None))
