"""A provider's reply, from its response's body or the data of each of its events."""

from pytest_isplay.calls.replies import Api, anthropic_blocks, interaction_steps, read_reply
from pytest_isplay.importers.bodies import choices_in, entries_of, reply_of
from pytest_isplay.importers.entries import Entry, Omitted, as_list, as_object, type_of
from pytest_isplay.model.values import Json, JsonObject

_STREAMED_TEXTS = ("refusal", "reasoning", "reasoning_content")


def reply_entries(api: Api, parts: list[Json]) -> list[Entry]:
    bodies = [each for part in parts for each in as_list(part) if isinstance(each, dict)]
    readers = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
    if api in readers:
        choices = readers[api](bodies)
    elif api == "interactions":
        choices = [interaction_steps(list(bodies))]
    else:  # Its summary holds all that a timeline has a place for.
        reply = read_reply(api, list(bodies)).as_json()
        choices = [[{"role": "assistant", "content": reply["text"], "tool_calls": reply["tool_calls"]}]]
    return reply_of(map(entries_of, choices)) or [Omitted("empty or unreadable response")]


def _by_choice(bodies: list[JsonObject], key: str) -> list[list[JsonObject]]:
    pieces: dict[int, list[JsonObject]] = {}
    for body in bodies:
        for place, piece in enumerate(map(as_object, as_list(body.get(key)))):
            pieces.setdefault(index if type(index := piece.get("index")) is int else place, []).append(piece)
    return [pieces[index] for index in sorted(pieces)]


def _chat(bodies: list[JsonObject]) -> list[list[Json]]:
    return [
        [_joined(pieces)] if "delta" in pieces[0] else choices_in({"choices": pieces})[0]
        for pieces in _by_choice(bodies, "choices")
    ]


def _joined(pieces: list[JsonObject]) -> JsonObject:
    deltas = [as_object(piece.get("delta")) for piece in pieces]
    reply = read_reply("chat", [{"choices": [{"delta": delta} for delta in deltas]}]).as_json()
    others = {
        key: "".join(delta[key] for delta in deltas if isinstance(delta.get(key), str)) for key in _STREAMED_TEXTS
    }
    return others | {"role": "assistant", "content": reply["text"], "tool_calls": reply["tool_calls"]}


def _responses(bodies: list[JsonObject]) -> list[list[Json]]:
    whole = [as_object(body.get("response", body)).get("output") for body in bodies]
    done = [body.get("item") for body in bodies if type_of(body) == "response.output_item.done"]
    return [as_list(next(filter(None, reversed(whole)), done))]


def _anthropic(bodies: list[JsonObject]) -> list[list[Json]]:
    return [[{"role": "assistant", "content": anthropic_blocks(list(bodies))}]]


def _gemini(bodies: list[JsonObject]) -> list[list[Json]]:
    return [
        [
            {
                "role": "model",
                "parts": [part for piece in pieces for part in as_list(as_object(piece.get("content")).get("parts"))],
            }
        ]
        for pieces in _by_choice(bodies, "candidates")
    ]
