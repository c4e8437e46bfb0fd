"""Reads what a log says of a call of the model: its name, its usage and, at best, the request and the response."""

from pytest_isplay.calls.http.requests import with_plain_ids
from pytest_isplay.calls.messages.entries import ModelCall, as_object, as_text, decoded, first_of
from pytest_isplay.calls.messages.responses import assembled
from pytest_isplay.calls.replies import Api, Usage
from pytest_isplay.model.values import Json, JsonObject

_SPELLINGS: tuple[Api, ...] = ("chat", "anthropic", "gemini", "converse")
"""Of usage. That of the Responses API and of LangChain reads as Anthropic's."""


def count_of(value: Json) -> int:
    number = decoded(value)
    return int(number) if type(number) in (int, float) else 0


def called(*holders: Json) -> ModelCall:
    """Take the model from the first of these responses, messages or requests to name one, and likewise the usage."""
    bodies = list(map(_as_response, map(as_object, holders)))
    usages = (assembled(api, [body]).usage for body in bodies for api in _SPELLINGS)
    names = (as_text(first_of(body, "model", "model_name", "modelVersion")) for body in bodies)
    return ModelCall(next(filter(None, names), ""), next((usage for usage in usages if usage != Usage()), Usage()))


def _as_response(holder: JsonObject) -> JsonObject:
    """Lift the model and the usage out of a message's metadata, where LangChain keeps them."""
    body = as_object(holder.get("response_metadata")) | holder
    usage = as_object(holder.get("usage_metadata"))
    return body | {"usage": usage if "input_tokens" in usage else first_of(body, "usage", "token_usage")}


def is_told(call: ModelCall) -> bool:
    return bool(call.model) or call.usage != Usage()


def is_request(sent: Json) -> bool:
    body = as_object(sent)
    return "model" in body and ("messages" in body or "input" in body)


def with_bodies(call: ModelCall, sent: Json, received: Json) -> ModelCall:
    """Keep what a provider was sent and what it sent back. A stream that was put together can't be replayed."""
    if is_request(sent):
        call.request, body = with_plain_ids(sent), as_object(received)
        is_response = "choices" in body or body.get("object") == "response" or body.get("type") == "message"
        if is_response and not sent.get("stream"):
            call.response = {"status_code": 200, "headers": {"content-type": "application/json"}, "json": body}
    return call
