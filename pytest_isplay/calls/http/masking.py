"""Masking a line of a recording, with the secrets that its result holds in pieces or in bytes."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Final

from pytest_isplay.calls.http.binary import masked_bytes
from pytest_isplay.calls.http.pieces import Mask, masked_events, masked_lines
from pytest_isplay.calls.http.responses import chunks_of, is_response
from pytest_isplay.calls.http.streams import packed, unpacked
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.model.values import FieldPath, Json, JsonObject, follow, thaw
from pytest_isplay.redact.numbering import NumberedMasker

_OUTPUT: Final = ("payload", "output")
_OF_AN_EVENT: Final = {"event", "id", "retry", "data", "text", "ending", "times", "varying"}


def masked_line(observation: JsonObject, masker: NumberedMasker, *, of_model: bool = False) -> JsonObject:
    """Masks an observation. Returns the very same object if it holds no secret."""
    # Most tools' lists are records, and no stream's chunks.
    tool = str(follow(observation, ("payload", "tool")))
    is_stream = of_model or tool == MODEL or "stream" in tool.lower()
    masked: JsonObject = masker.mask(_with_masked_result(observation, masker, is_stream=is_stream))
    return masked


def _with_masked_result(observation: JsonObject, masker: NumberedMasker, *, is_stream: bool) -> JsonObject:
    """Masks what a walk over the values would miss."""
    # `mask` keeps JSON valid, and `mask_text` knows the project's `fields`.
    mask = Mask(lambda text: masker.mask_text(masker.mask(text)), masker.preview)
    output = follow(observation, _OUTPUT)
    places, has_chunks = list(_responses(output, _OUTPUT, is_stream=is_stream)), is_stream and type(output) is list
    if not (places or has_chunks):
        return observation
    plain = thaw(observation)
    for response in (streams := _with_events(plain, places)):  # In a column, a value has lost the members beside it.
        response["events"] = list(unpacked(response["events"]))
    masker.learn(plain)
    masked: JsonObject = thaw(plain)
    if has_chunks:
        masked["payload"]["output"] = _masked_chunks(output, mask)
    for place in places:
        _mask_body(follow(masked, place), mask, is_stream=is_stream)
    masked = masker.mask(masked) if streams else masked
    if masked == plain:
        return observation
    for response in _with_events(masked, places):
        response["events"] = packed(response["events"])
    return masked


def _responses(value: Json, path: FieldPath, *, is_stream: bool) -> Iterator[FieldPath]:
    """The places of a call's response, a model's, or one that an exception holds, unless its body is plain JSON."""
    if is_response(value) and "json" in value and not (is_stream and type(value["json"]) is list):
        return
    if _is_stored_response(value):
        yield path
    elif type(value) is dict:
        for key, item in value.items():
            yield from _responses(item, (*path, key), is_stream=is_stream)


def _is_stored_response(value: Json) -> bool:
    """A user's own tool may give a `status_code` and `events` too."""
    if not is_response(value):
        return False
    try:
        chunks_of(value)
        return all(event.keys() <= _OF_AN_EVENT for event in value.get("events", ()))
    except (LookupError, TypeError, ValueError, AttributeError):
        return False


def _with_events(observation: JsonObject, places: list[FieldPath]) -> list[JsonObject]:
    responses = (follow(observation, place) for place in places)
    return [response for response in responses if type(response) is dict and "events" in response]


def _mask_body(response: JsonObject, mask: Mask, *, is_stream: bool) -> None:
    if "events" in response:
        response["events"] = masked_events(response["events"], mask)
    elif "json" in response:
        response["json"] = _masked_chunks(response["json"], mask)
    elif "base64" in response:
        content = b64decode(response["base64"])
        if (masked := masked_bytes(content, mask)) != content:
            response["base64"] = b64encode(masked).decode()
    elif "text" in response:
        response["text"] = masked_lines(response["text"], mask)
        if is_stream:  # A JSON array, in a spelling of its own.
            response["text"] = masked_events([{"text": response["text"]}], mask)[0]["text"]


def _masked_chunks(chunks: list[Json], mask: Mask) -> list[Json]:
    return [event["data"] for event in masked_events([{"data": chunk} for chunk in chunks], mask)]
