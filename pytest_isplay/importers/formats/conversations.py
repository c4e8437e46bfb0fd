"""Logs that hold lists of messages: where each run is, and which dialect it is in."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from pytest_isplay.importers.bodies import (
    choices_in,
    entries_of,
    holds_messages,
    is_known,
    merged,
    reply_of,
    sent_items,
    system_entries,
)
from pytest_isplay.importers.content import is_anthropic_part
from pytest_isplay.importers.dialogue import contents_of
from pytest_isplay.importers.entries import Entry, Omitted, Text, as_list, as_object, first_of, type_of
from pytest_isplay.importers.hook import Format, Run, hookimpl
from pytest_isplay.importers.langchain import as_chat_message
from pytest_isplay.importers.logfile import Record, decoded
from pytest_isplay.importers.messages import uses_chat_tools
from pytest_isplay.importers.models import called, is_told, with_bodies
from pytest_isplay.importers.responses import is_item
from pytest_isplay.importers.unknown import messages_in, refusal
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import MISSING, Json, JsonObject, follow

MESSAGES: Final = "chat messages"
DIALECTS: Final = ("openai-chat", "openai-responses", "anthropic", "langchain")
_REQUESTS: Final = ("request", "input", "inputs")
_RESPONSES: Final = ("response", "output", "outputs")


@hookimpl
def isplay_log_format() -> Format:
    return Format(MESSAGES, lambda value: is_known(value) or _conversation(value), _runs, takes_strays=True)


def under_key(key: str) -> Format:
    """For `--messages`."""
    return Format(MESSAGES, lambda _: False, partial(_keyed_runs, key), takes_strays=True)


@dataclass(frozen=True)
class _Conversation:
    items: list[Json]
    body: JsonObject = field(default_factory=dict)
    """The request or the state that the items lie in."""
    response: Json = None
    """The last reply, where the log keeps it beside them."""
    is_request: bool = False
    """Whether the body is just what the model was sent."""

    def run(self, record: Record) -> Run:
        choices = choices_in(self.response)
        items = self.items + (choices[0] if choices else [])
        entries = self.entries()
        return Run(
            [*entries, *map(Omitted, self.missed(record, entries))],
            record.where,
            _dialects(list(map(as_object, items)), self.body),
        )

    def entries(self) -> list[Entry]:
        return [*system_entries(self.body), *_with_model_calls(self.items), *self._reply(choices_in(self.response))]

    def missed(self, record: Record, entries: list[Entry]) -> list[str]:
        """What else in the record is part of the conversation, or looks it."""
        held = dict(messages_in(record.value))
        others = {key: items for key, items in held.items() if items is not self.items}
        said = contents_of(entries) if others else set()
        missed = [
            f"messages under `{key}`" for key, items in others.items() if not contents_of(entries_of(items)) <= said
        ]
        read = {key.partition(".")[0] for key in held}
        unread = (
            key for key in _RESPONSES if key not in read and isinstance(as_object(record.value).get(key), dict | list)
        )
        return missed + [f"`{key}` that holds no messages" for key in unread if record.value[key] and not self.response]

    def _reply(self, choices: list[list[Json]]) -> list[Entry]:
        said = reply_of(map(entries_of, choices))
        call = called(*map(as_chat_message, choices[0]), self.response, self.body) if choices else None
        if call is None or not is_told(call):
            return said
        call.said = said
        return [with_bodies(call, self.body, self.response) if self.is_request else call, *said]


def _with_model_calls(items: list[Json]) -> Iterator[Entry]:
    """LangChain's messages and Anthropic's responses name their model and count their tokens."""
    for item in items:
        said, message = list(entries_of([item])), as_chat_message(item) or as_object(item)
        if message.get("role") in ("assistant", "ai") and len(message) > 2 and is_told(call := called(message)):
            call.said = said
            yield call
        yield from said


def _dialects(items: list[JsonObject], body: JsonObject) -> list[str]:
    """Those whose marks it bears. Plain text messages are alike in several, and bear none."""
    parts = [part for item in items for part in as_list(item.get("content"))]
    marks = {
        "langchain": any(map(as_chat_message, items)),
        "openai-chat": any(map(uses_chat_tools, items)) or "choices" in body,
        "openai-responses": any(map(is_item, items))
        or any(type_of(part) in ("input_text", "output_text") for part in parts)
        or _is_responses_body(body),
        "anthropic": any(map(is_anthropic_part, parts)) or "system" in body,
    }
    return [name for name, marked in marks.items() if marked]


def _runs(records: Iterator[Record]) -> Iterator[Run]:
    """One for each record, or one in all if the records are its messages."""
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
        yield _Conversation([record.value for record in loose]).run(Record(None, loose[0].where))


def _is_responses_body(body: JsonObject) -> bool:
    has_prompt = isinstance(body.get("input"), str) and "model" in body and isinstance(body.get("output"), str | None)
    has_items = any(body.get(key) and holds_messages(body[key]) for key in ("input", "output"))
    return "messages" not in body and (has_prompt or has_items)


def _conversation(value: Json) -> _Conversation | None:
    body = as_object(value)
    if is_known(body):
        return None
    if "messages" not in body and (pair := _pair(body)):
        return pair
    if _is_responses_body(body):
        prompt = body.get("input")
        items = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else as_list(prompt)
        return _Conversation(items, body, _response(body, items))
    is_lone_reply = "choices" in body and any(map(holds_messages, choices_in(body)))
    messages = decoded(body.get("messages", [] if is_lone_reply else None)) if body else value
    return _Conversation(messages, body, _response(body, messages)) if holds_messages(messages) else None


def _pair(record: JsonObject) -> _Conversation | None:
    """A request beside its response, or a graph's input beside its last state."""
    sent, received = (decoded(first_of(record, *keys)) for keys in (_REQUESTS, _RESPONSES))
    body = as_object(sent)
    is_asked = "model" in body or any(isinstance(body.get(key), list) for key in ("messages", "input", "contents"))
    items, state = sent_items(body) if is_asked else None, as_object(received).get("messages")
    if state and holds_messages(state) and (items or sent is None or isinstance(sent, str)):
        return _Conversation(merged(items or sent_items(sent) or [], state), body)
    return _Conversation(items, body, _response(record, items), is_request=True) if items else None


def _response(body: JsonObject, items: list[Json]) -> Json:
    """Text that only repeats the last message is none."""
    given = [body.get(key) for key in _RESPONSES]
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
    text = next((each for each in given if each and isinstance(each, str)), None)
    return None if text and Text("assistant", text) in entries_of(items[-1:]) else text


def _keyed_runs(key: str, records: Iterator[Record]) -> Iterator[Run]:
    for record in records:
        if isinstance(conversation := _keyed(record.value, key), str):
            raise _refusal(record, conversation)
        yield conversation.run(record)


def _keyed(value: Json, key: str) -> _Conversation | str:
    """Or else why not. JSON text on the way is looked into."""
    path = (key,) if key in as_object(value) else tuple(key.split("."))
    body = messages = value
    for name in path:
        body, messages = messages, decoded(follow(messages, (name,)))
    if messages is MISSING:
        return f"this run has no `{key}`"
    if not holds_messages(messages):
        return f"`{key}` isn't a list of messages in a known format"
    holders = [] if set(_RESPONSES) & set(path) else [as_object(body), as_object(value)]
    response = next(filter(None, (_response(holder, messages) for holder in holders)), None)
    return _Conversation(messages, as_object(body), response, is_request=len(path) > 1)


def _refusal(record: Record, cause: str = "") -> InputError:
    """A key is suggested only once it has been tried, and has missed nothing."""
    tried = ((key, _keyed(record.value, key)) for key, _ in messages_in(record.value))
    whole = (key for key, found in tried if not isinstance(found, str) and not found.missed(record, found.entries()))
    return refusal(record, cause, next(whole, None))
