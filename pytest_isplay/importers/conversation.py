"""A list of messages as a run: with the prompt before it, the reply after it, and the dialect that it is in."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final

from pytest_isplay.importers.bodies import (
    choices_in,
    entries_of,
    holds_messages,
    reply_of,
    system_entries,
)
from pytest_isplay.importers.content import is_anthropic_part
from pytest_isplay.importers.dialogue import contents_of
from pytest_isplay.importers.entries import Entry, Omitted, as_list, as_object, type_of
from pytest_isplay.importers.hook import Run
from pytest_isplay.importers.langchain import as_chat_message
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.messages import uses_chat_tools
from pytest_isplay.importers.models import called, is_told, with_bodies
from pytest_isplay.importers.responses import is_item
from pytest_isplay.importers.unknown import messages_in
from pytest_isplay.model.values import Json, JsonObject

DIALECTS: Final = ("openai-chat", "openai-responses", "anthropic", "langchain")
RESPONSES: Final = ("response", "output", "outputs")


@dataclass(frozen=True)
class Conversation:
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
        or is_responses_body(body),
        "anthropic": any(map(is_anthropic_part, parts)) or "system" in body,
    }
    return [name for name, marked in marks.items() if marked]


def is_responses_body(body: JsonObject) -> bool:
    has_prompt = isinstance(body.get("input"), str) and "model" in body and isinstance(body.get("output"), str | None)
    has_items = any(body.get(key) and holds_messages(body[key]) for key in ("input", "output"))
    return "messages" not in body and (has_prompt or has_items)
