"""Logs that hold lists of messages: where each run is, and which format it is in."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_isplay.importers.content import content_entries, is_anthropic_part, type_of
from pytest_isplay.importers.entries import Entry, Omitted, as_list, as_object
from pytest_isplay.importers.langchain import as_chat_message
from pytest_isplay.importers.logfile import KNOWN_FORMATS, Record, decoded
from pytest_isplay.importers.messages import is_message, message_entries, uses_chat_tools
from pytest_isplay.importers.responses import is_item, item_entries
from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.model.values import MISSING, Json, JsonObject, follow


@dataclass(frozen=True)
class Conversation:
    items: list[Json]
    where: Location
    body: JsonObject
    """The request or the state that the items lie in."""

    def formats(self) -> list[str]:
        """Those whose marks it bears. Plain text messages are alike in several, and bear none."""
        items = list(map(as_object, self.items))
        parts = [part for item in items for part in as_list(item.get("content"))]
        marks = {
            "langchain": any(map(as_chat_message, items)),
            "openai-chat": any(map(uses_chat_tools, items)) or "choices" in self.body,
            "openai-responses": any(map(is_item, items))
            or any(type_of(part) in ("input_text", "output_text") for part in parts)
            or _is_responses_body(self.body),
            "anthropic": any(map(is_anthropic_part, parts)) or "system" in self.body,
        }
        return [name for name, marked in marks.items() if marked]

    def entries(self) -> Iterator[Entry]:
        for key in ("system", "instructions"):
            yield from content_entries("system", self.body.get(key))
        for item in self.items:
            if message := as_chat_message(item):
                yield from message_entries(message)
            elif is_item(item):
                yield from item_entries(item)
            elif is_message(item):
                yield from message_entries(item)
            else:
                yield Omitted(type_of(item) or "unknown item")
        yield from (Omitted("alternative reply") for _ in as_list(self.body.get("choices"))[1:])


def find_conversations(records: list[Record], key: str | None) -> list[Conversation]:
    """One for each record, or one in all if the records are its messages."""
    if key is not None:
        return [_under_key(record, key) for record in records]
    found = list(map(_conversation, records))
    if not any(found) and any(_is_known(record.value) for record in records):
        return [Conversation([record.value for record in records], records[0].where, {})]
    for conversation, record in zip(found, records, strict=True):
        if conversation is None:
            cause = "this is a single message among whole runs" if _is_known(record.value) else "is in no known format"
            raise _unknown(cause, record)
    return list(filter(None, found))


def _is_known(item: Json) -> bool:
    return is_message(item) or is_item(item) or as_chat_message(item) is not None


def _holds_messages(value: Json) -> bool:
    return isinstance(value, list) and (not value or any(map(_is_known, value)))


def _is_responses_body(body: JsonObject) -> bool:
    has_prompt = isinstance(body.get("input"), str) and "model" in body and body.get("output") is None
    has_items = any(body.get(key) and _holds_messages(body[key]) for key in ("input", "output"))
    return "messages" not in body and (has_prompt or has_items)


def _conversation(record: Record) -> Conversation | None:
    body = as_object(record.value)
    if _is_known(body):
        return None
    if _is_responses_body(body):
        prompt = body.get("input")
        items = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else as_list(prompt)
        return Conversation(items + (_reply(body) or as_list(body.get("output"))), record.where, body)
    is_lone_reply = "choices" in body and bool(_reply(body))
    messages = decoded(body.get("messages", [] if is_lone_reply else None)) if body else record.value
    return Conversation(messages + _reply(body), record.where, body) if _holds_messages(messages) else None


def _reply(body: JsonObject) -> list[Json]:
    """The last reply, where a log keeps the response beside the request."""
    response = as_object(body.get("response")) or body
    message = response if is_message(response) else follow(response, ("choices", "0", "message"))
    if is_message(message):
        return [message]
    return response["output"] if _holds_messages(response.get("output")) else []


def _under_key(record: Record, key: str) -> Conversation:
    path = (key,) if key in as_object(record.value) else tuple(key.split("."))
    messages = decoded(follow(record.value, path))
    if messages is MISSING:
        raise _unknown(f"this run has no `{key}`", record)
    if not _holds_messages(messages):
        raise _unknown(f"`{key}` isn't a list of messages in a known format", record)
    body = as_object(follow(record.value, path[:-1]))
    reply = [] if {"output", "response"} & set(path) else _reply(body) or _reply(as_object(record.value))
    return Conversation(messages + reply, record.where, body)


def _unknown(cause: str, record: Record) -> InputError:
    key = next(_message_keys(record.value, depth=3), None)
    remedy = f"Its messages seem to be under `{key}`: pass `--messages {key}`." if key else KNOWN_FORMATS
    return InputError.of(cause, remedy, record.where)


def _message_keys(value: Json, depth: int) -> Iterator[str]:
    for key, member in as_object(value).items():
        if member and _holds_messages(member):
            yield key
        elif depth > 1:
            yield from (f"{key}.{inner}" for inner in _message_keys(member, depth - 1))
