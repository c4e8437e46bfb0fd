"""Reads a list of messages as a run, with its prompt and its reply, or says why a record holds none."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final

from pytest_isplay.calls.messages.bodies import (
    choices_in,
    entries_of,
    holds_messages,
    is_known,
    reply_of,
    system_entries,
    without_reply,
)
from pytest_isplay.calls.messages.entries import Entry, ModelCall, Omitted, as_list, as_object, decoded, type_of
from pytest_isplay.calls.messages.shapes import as_chat_message, is_anthropic_part, is_item, uses_chat_tools
from pytest_isplay.importers.dialogue import contents_of
from pytest_isplay.importers.hook import LoggedRun
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import called, is_told, with_bodies
from pytest_isplay.model.diagnostics import Diagnostic, InputError, and_more
from pytest_isplay.model.values import Json, JsonObject, type_name

DIALECTS: Final = ("openai-chat", "openai-responses", "anthropic", "langchain")
RESPONSES: Final = ("response", "output", "outputs")
_DEPTH = 3
_CHOICES = {"choices", "candidates", "generations"}
_INDEX = re.compile(r"(?<=\.)\d+(?=\.)")
_KEYS_SHOWN = 8
_UNREAD = {
    ("kind", "payload"): ("a timeline already", "To mask it, use `isplay redact`. To split it, pass --events."),
    ("traceId", "localEndpoint"): ("Zipkin's JSON, which isn't read", "Export the trace as OTLP JSON."),
    ("http_interactions",): ("a cassette of Ruby's VCR, which isn't read", "Only vcrpy's are."),
    ("mapping", "current_node"): ("an export of ChatGPT, which isn't read", "A package can add a format."),
}
_OTHERWISE = "If these are events, pass --events. `isplay import --help` lists the formats, and a package can add one."


@dataclass(frozen=True)
class Conversation:
    items: list[Json]
    body: JsonObject = field(default_factory=dict)
    """The request or the state that the items lie in."""
    response: Json = None
    """The last reply, where the log keeps it beside them."""
    is_request: bool = False
    """Whether the body is just what the model was sent."""

    def run(self, record: Record) -> LoggedRun:
        choices = choices_in(self.response)
        items = self.items + (choices[0] if choices else [])
        entries = self.entries()
        return LoggedRun(
            [*entries, *map(Omitted, self.missed(record, entries))],
            record.where,
            _dialects(list(map(as_object, items)), self.body),
        )

    def entries(self) -> list[Entry]:
        history = [*system_entries(self.body), *_with_model_calls(self.items)]
        reply = self._reply(choices_in(self.response))
        before = without_reply(history, reply)
        if len(before) < len(history) and isinstance(reply[0], ModelCall):
            # The history's last message is this reply, so the request wasn't sent as it stands.
            reply[0].request = reply[0].response = None
            taken = set(map(id, history)) - set(map(id, before))
            before = [each for each in before if not (isinstance(each, ModelCall) and taken & set(map(id, each.said)))]
        return [*before, *reply]

    def missed(self, record: Record, entries: list[Entry]) -> list[str]:
        """Name what else in the record is part of the conversation, or looks it."""
        held = dict(messages_in(record.value))
        others = {key: items for key, items in held.items() if items is not self.items}
        said = contents_of(entries) if others else set()
        missed = [
            f"messages under `{_INDEX.sub('N', key)}`"
            for key, items in others.items()
            if not contents_of(entries_of(items)) <= said
        ]
        read = {key.partition(".")[0] for key in held}
        unread = (
            key for key in RESPONSES if key not in read and isinstance(as_object(record.value).get(key), dict | list)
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
    """Read messages, with a call of the model before each that names its model or counts its tokens."""
    for item in items:
        said, message = list(entries_of([item])), as_chat_message(item) or as_object(item)
        if message.get("role") in ("assistant", "ai") and len(message) > 2 and is_told(call := called(message)):
            call.said = said
            yield call
        yield from said


def _dialects(items: list[JsonObject], body: JsonObject) -> list[str]:
    """Name the dialects whose marks a run bears. Plain text messages are alike in several, and bear none."""
    parts = [part for item in items for part in as_list(item.get("content"))]
    marks = {
        "langchain": any(map(as_chat_message, items)),
        "openai-chat": any(map(uses_chat_tools, items)) or "choices" in body,
        "openai-responses": any(map(is_item, items))
        or any(type_of(part) in ("input_text", "output_text") for part in parts)
        or is_responses_body(body),
        "anthropic": any(map(is_anthropic_part, parts)) or "system" in body,
    }
    return [name for name, marked in marks.items() if marked]


def is_responses_body(body: JsonObject) -> bool:
    has_prompt = isinstance(body.get("input"), str) and "model" in body and isinstance(body.get("output"), str | None)
    has_items = any(body.get(key) and holds_messages(body[key]) for key in ("input", "output"))
    return "messages" not in body and (has_prompt or has_items)


def refusal(record: Record, cause: str, whole_under: str | None) -> InputError:
    members, places = as_object(record.value), list(dict(messages_in(record.value)))
    for keys, (what, remedy) in _UNREAD.items():
        if not (cause or whole_under) and members.keys() >= set(keys):
            return InputError.of(f"this is {what}", remedy, record.where)
    if whole_under:
        remedy = f"Its messages seem to be under `{whole_under}`: pass `--messages {shlex.quote(whole_under)}`."
    elif places:
        remedy = f"It has messages under {_named(places)}, but no one key gives them all. Join them, as `jq` can."
    else:
        remedy = "Check the key, or leave out --messages." if "`" in cause else _OTHERWISE
    seen = f"an object with {_named(list(members))}" if members else type_name(record.value)
    return InputError(Diagnostic(cause or "is in no known format", record.where, "", (f"found: {seen}",), remedy))


def _named(keys: list[str]) -> str:
    return ", ".join([*(f"`{key}`" for key in keys[:_KEYS_SHOWN]), *and_more(len(keys) - _KEYS_SHOWN)])


def messages_in(value: Json, depth: int = _DEPTH) -> Iterator[tuple[str, list[Json]]]:
    """Find each list of messages in a record, and each reply, by its dotted path."""
    for key, given in as_object(value).items():
        member = decoded(given)
        if member and holds_messages(member):
            yield key, member
        elif is_known(member) or as_object(member).keys() & _CHOICES:
            yield from ((key, choice) for choice in choices_in(member)[:1])
        elif depth > 1 and isinstance(member, list) and key not in _CHOICES:
            for place, run in enumerate(member):
                yield from ((f"{key}.{place}.{inner}", items) for inner, items in messages_in(run, 1))
        if depth > 1 and not is_known(member):
            yield from ((f"{key}.{inner}", items) for inner, items in messages_in(member, depth - 1))
