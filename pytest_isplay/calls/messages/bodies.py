"""Finds the messages in what a model or an agent was sent, and in what it gave back."""

import re
from collections.abc import Iterable, Iterator

from pytest_isplay.calls.messages.entries import (
    Alternative,
    Entry,
    LoggedCall,
    LoggedResult,
    Omitted,
    Text,
    as_list,
    as_object,
    as_text,
    decoded,
    first_of,
    member,
    type_of,
)
from pytest_isplay.calls.messages.shapes import (
    as_chat_message,
    content_entries,
    is_item,
    is_message,
    item_entries,
    message_entries,
)
from pytest_isplay.model.values import Json, JsonObject

_STEPS = {
    "system_input": "system",
    "user_input": "user",
    "model_output": "assistant",
    "function_result": "user",
    "mcp_server_tool_call": "assistant",
    "mcp_server_tool_result": "assistant",
}
"""Those of Gemini's Interactions, with their roles. A `function_call` reads as that of OpenAI's Responses."""


_SPEAKER = re.compile(r"^(system|developer|user|assistant|tool): ", re.MULTILINE)


def is_known(item: Json) -> bool:
    return is_message(item) or is_item(item) or as_chat_message(item) is not None or type_of(item) in _STEPS


def holds_messages(value: Json) -> bool:
    return isinstance(value, list) and (not value or any(map(is_known, value)))


def entries_of(items: Iterable[Json]) -> Iterator[Entry]:
    for item in items:
        if message := as_chat_message(item):
            yield from message_entries(message)
        elif role := _STEPS.get(type_of(item)):
            yield from content_entries(role, item.get("content", item))
        elif is_item(item):
            yield from item_entries(item)
        elif is_message(item):
            yield from message_entries(item)
        else:
            yield Omitted(type_of(item) or "unknown item")


def system_entries(body: JsonObject) -> Iterator[Entry]:
    gemini = member(body, "systemInstruction") or member(body.get("config"), "systemInstruction")
    for prompt in (body.get("system"), body.get("instructions"), as_object(gemini).get("parts", gemini)):
        is_listed = isinstance(prompt, list) and any(map(is_message, prompt))
        yield from entries_of(as_list(prompt)) if is_listed else content_entries("system", prompt)


def sent_items(sent: Json) -> list[Json] | None:
    """Give the messages of a request or of an agent's input, if it has any."""
    body = as_object(sent)
    if is_known(body):
        return [body]
    if contents := body.get("contents"):
        return [{"role": "user", "parts": [content]} | as_object(content) for content in as_list(contents)]
    found = first_of(body, "messages", "input", "new_message") if body else sent
    if found is None and "model" in body:  # As Ollama's `generate` takes it.
        found = as_text(body.get("prompt"))
    if found and isinstance(found, str):
        return [{"role": "user", "content": found}]
    if isinstance(found, list) and len(found) == 1 and holds_messages(found[0]):  # LangChain's batch of one.
        found = found[0]
    items = list(map(_spelt_out, as_list(found)))
    if "model" in body and any(type_of(item) == "text" for item in items):  # An interaction's input may be content.
        return [{"role": "user", "content": items}]
    return items if items and holds_messages(items) else None


def _spelt_out(item: Json) -> Json:
    """Spell out a message that is `[role, text]`, as LangChain takes it."""
    is_pair = isinstance(item, list) and len(item) == 2 and isinstance(item[0], str)
    return {"role": item[0], "content": item[1]} if is_pair else item


def choices_in(received: Json) -> list[list[Json]]:
    """Give the messages of each choice in a response or in an agent's output."""
    body = as_object(received)
    if received and isinstance(received, str):
        return [[{"role": "assistant", "content": received}]]
    if is_known(body):
        return [[body]]
    generations = [generation for batch in as_list(body.get("generations")) for generation in as_list(batch)]
    if choices := as_list(body.get("choices")) or generations:
        return [[_chosen(as_object(choice))] for choice in choices]
    if candidates := as_list(body.get("candidates")):
        return [[{"role": "model", "parts": []} | as_object(as_object(each).get("content"))] for each in candidates]
    # One choice, as GenAI's events, Bedrock and Ollama hold it, or one candidate, as ADK does.
    if held := next(filter(is_known, (body.get("message"), body.get("content"))), None):
        return [[held]]
    found = body.get("output") if body else received
    if found and isinstance(found, list) and all("toolCallId" in as_object(part) for part in found):
        return [[{"role": "assistant", "content": found}]]
    if isinstance(found, list):
        return [found] if found and holds_messages(found) else []
    return choices_in(found) if body else []


def _chosen(choice: JsonObject) -> Json:
    if is_known(message := choice.get("message")):
        return message
    if isinstance(message, dict) or isinstance(choice.get("text"), str):
        return {"role": "assistant", "content": choice.get("text")} | as_object(message)
    return {"type": "choice without a whole message"}


def reply_of(choices: Iterable[Iterable[Entry]]) -> list[Entry]:
    """Give the first choice, and the others as alternatives."""
    first, *others = [*map(list, choices)] or [[]]
    return [*first, *(Alternative(entries=other) for other in others)]


def merged(sent: list[Json], state: list[Json]) -> list[Json]:
    """Join a graph's input and output. Its last state holds its input, where a step returns only what is new."""
    asked, held = ({entry for entry in entries_of(items) if isinstance(entry, Text)} for items in (sent, state))
    return state if asked <= held else sent + state


def history_in(sent: Json) -> list[Entry]:
    """Read what an agent was sent, from the value or its JSON."""
    value = decoded(sent)
    if not _is_cut_off(value) and (items := sent_items(value)):
        return [*system_entries(as_object(value)), *entries_of(items)]
    return _as_it_stands(sent, "user", "input")


def prompt_in(sent: Json) -> list[Entry]:
    """Read what a trace says a model was sent. An object there is its library's, and never the user's words."""
    value = decoded(sent)
    if isinstance(value, str) and _SPEAKER.match(value):
        return list(_flattened(value))
    if not isinstance(value, dict):
        return history_in(sent)
    if not sent_items(value) and len(texts := as_list(first_of(value, "prompt", "args"))) == 1 and as_text(texts[0]):
        return history_in(value | {"messages": as_text(texts[0])})
    return history_in(value)


def _flattened(prompt: str) -> Iterator[Entry]:
    """Read a history that is one text, with each message after `role: `, as OpenLIT writes it."""
    _, *pieces = _SPEAKER.split(prompt)
    for role, text in zip(pieces[::2], pieces[1::2], strict=True):
        if role == "tool":
            yield Omitted("result in a history that is one text")
        elif (role, text.strip()) != ("assistant", "None"):
            yield from message_entries({"role": role, "content": text.removesuffix("\n")})


def without_reply(history: list[Entry], reply: list[Entry]) -> list[Entry]:
    """Take a reply off the end of its own history, which a program may have logged only after appending it."""
    said = [_gist(entry) for entry in reply if _is_turn(entry)]
    if not said:
        return history
    last = [at for at, entry in enumerate(history) if _is_turn(entry)][-len(said) :]
    if [_gist(history[at]) for at in last] != said:
        return history
    return [entry for at, entry in enumerate(history) if at not in last]


def _is_turn(entry: Entry) -> bool:
    return isinstance(entry, LoggedCall | LoggedResult) or (isinstance(entry, Text) and bool(entry.text))


def _gist(entry: Entry) -> object:
    if isinstance(entry, LoggedCall):
        return entry.tool, entry.id, decoded(entry.args)
    return (entry.id, entry.output) if isinstance(entry, LoggedResult) else entry


def reply_in(received: Json) -> list[Entry]:
    """Read what a model or an agent gave back, from the value or its JSON."""
    value = decoded(received)
    if not _is_cut_off(value) and (choices := choices_in(value)):
        return reply_of(map(entries_of, choices))
    return _as_it_stands(received, "assistant", "output")


def _is_cut_off(value: Json) -> bool:
    return isinstance(value, str) and value.startswith(('[{"', '{"'))


def _as_it_stands(value: Json, role: str, what: str) -> list[Entry]:
    """Take a text that holds no messages as one, since a model's text may itself be JSON."""
    if _is_cut_off(decoded(value)):
        return [Omitted(f"cut-off or unreadable {what}")]
    if decoded(value) in (None, {}, []):
        return []
    return [Text(role, value) if isinstance(value, str) else Omitted(f"{what} that holds no messages")]
