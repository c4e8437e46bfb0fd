"""Reads a vcrpy cassette, in YAML or JSON, as one run: its calls of models, as capture reads them."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime

from pytest_isplay.calls.http.binary import events_in
from pytest_isplay.calls.http.requests import HttpRequest, with_plain_ids
from pytest_isplay.calls.http.responses import parts_of, stored
from pytest_isplay.calls.messages.bodies import history_in, sent_items
from pytest_isplay.calls.messages.entries import ModelCall, Omitted, as_list, as_object, as_text
from pytest_isplay.calls.messages.responses import WholeResponse, assembled, assembled_by_shape
from pytest_isplay.calls.replies import Usage
from pytest_isplay.importers import spans
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import count_of
from pytest_isplay.importers.traces import trace_entries
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.model.values import Json, JsonObject

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_INVOKE = re.compile("/model/.+/invoke(-with-response-stream)?$")
_AGAIN = "Restore it, or record it again."


@hookimpl
def isplay_log_format() -> Format:
    return Format("vcr", _recognises, _runs)


def _recognises(value: Json) -> bool:
    keys = as_object(value).keys()
    if "requests" in keys and keys <= {"requests", "responses"}:
        return any("uri" in as_object(request) for request in as_list(value["requests"]))
    return "interactions" in keys and keys <= {"interactions", "version"}


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun]:
    for cassette, where in records:
        # YAML that is cut off at the end of a line still parses.
        if "requests" in cassette:  # As LangChain's tests save it.
            sent, received = as_list(cassette["requests"]), as_list(cassette.get("responses"))
            if len(sent) != len(received):
                raise InputError.of("this cassette is cut off: it lacks a response for each request", _AGAIN, where)
            interactions = [{"request": one, "response": other} for one, other in zip(sent, received, strict=True)]
        elif "version" in cassette:
            interactions = as_list(cassette["interactions"])
        else:
            raise InputError.of("this cassette is cut off: it lacks the `version` at its end", _AGAIN, where)
        remedy = "Record it again, with `decode_compressed_response=True`."
        yield run_of(interactions, where, "interaction {} of this cassette", remedy)


def run_of(interactions: list[Json], where: Location, each: str, remedy: str) -> LoggedRun:
    """Read HTTP exchanges in vcrpy's shape. Each is a span, so that the histories are joined as a trace's are."""
    meanings: list[spans.Meaning] = []
    latest = None
    for number, interaction in enumerate(interactions, 1):
        try:
            meaning = _meaning(as_object(interaction))
        except ValueError as error:
            raise InputError.of(f"{each.format(number)} can't be read: {error}", remedy, where) from None
        if isinstance(meaning, spans.TracedRequest) and meaning.call:
            if latest and latest[1].failed and latest[1].request == meaning.call.request:
                meanings[latest[0]] = Omitted("failed request that was retried")
            latest = len(meanings), meaning.call
        meanings.append(meaning)
    if meanings and all(isinstance(meaning, Omitted) for meaning in meanings):
        counts = Counter(meaning.what for meaning in meanings if isinstance(meaning, Omitted))
        details = tuple(f"left out: {what} ({count:,})" for what, count in sorted(counts.items()))
        remedy = "Only chat APIs are read: OpenAI's, Anthropic's, Gemini's, Bedrock's and Ollama's."
        raise InputError(Diagnostic("holds no call of a model that can be read", where, "", details, remedy))
    steps = [spans.TraceSpan("", "", where, start=place) for place in range(len(meanings))]
    return LoggedRun(trace_entries(steps, lambda step: meanings[step.start]), where)


def _meaning(interaction: JsonObject) -> spans.Meaning:
    sent, received = as_object(interaction.get("request")), as_object(interaction.get("response"))
    status = count_of(as_object(received.get("status")).get("code", received.get("status_code")))
    if not (sent.get("uri") and status):
        raise ValueError("it lacks a request or a response")
    request = HttpRequest(as_text(sent.get("method")), as_text(sent["uri"]), _headers(sent), content := _body(sent))
    # LangChain's tests hide every address, and each model that Bedrock invokes has an API of its own.
    is_unnamed = "://" not in as_text(sent["uri"]) or bool(_INVOKE.search(as_text(sent["uri"])))
    if request.api is None and not (is_unnamed and isinstance(request.json, dict) and sent_items(request.json)):
        return Omitted(request.tool if "://" in as_text(sent["uri"]) else "request whose address is hidden")
    headers = _headers(received)
    body = _unpacked(_body(received), headers)
    if body.startswith((b"data:", b"event:")) and "text/event-stream" not in headers.get("content-type", ""):
        headers["content-type"] = "text/event-stream"  # They hide the headers too.
    response = stored(status, headers, body, request.credentials(), exact=False)
    whole = assembled(request.api, parts_of(response)) if request.api else assembled_by_shape(parts_of(response))
    if whole is None and status < 400:  # Such as an embedding, whose request looks the same.
        return Omitted("request to an API that isn't known")
    whole = whole or WholeResponse([], Usage())
    arguments = request.arguments() if request.api else with_plain_ids(request.json)
    call = ModelCall(whole.model or as_text(arguments.get("model")), whole.usage, failed=status >= 400)
    # Capture takes a model from the address, if the body names none, so a replay would ask for another request.
    call.request, call.response = arguments, response if request.api or "model" in arguments else None
    with suppress(ValueError, OverflowError):
        call.at = parsedate_to_datetime(headers.get("date", ""))
    reply = [Omitted(f"response with the status {status}")] if call.failed else whole.entries()
    return spans.TracedRequest(history_in(content.decode(errors="replace")), list(reply), call)


def _headers(message: JsonObject) -> dict[str, str]:
    given = as_object(message.get("headers"))
    return {as_text(name).lower(): ", ".join(map(as_text, as_list(values))) for name, values in given.items()}


def _body(message: JsonObject) -> bytes:
    """Find a body. Older versions kept httpx's under `content`, and some serializers keep JSON as `parsed_body`."""
    if "parsed_body" in message:
        return json.dumps(message["parsed_body"], default=str, skipkeys=True).encode()
    body = message.get("body", message.get("content"))
    body = body.get("string") if isinstance(body, dict) else body
    return body if isinstance(body, bytes) else as_text(body).encode(errors="replace")


def _unpacked(body: bytes, headers: dict[str, str]) -> bytes:
    """Decompress a body if it needs that. The header stays, whether or not it was decoded before it was recorded."""
    if events_in(body):
        return body
    with suppress(UnicodeDecodeError):
        return body.decode().encode()
    unpacker, encoding = zlib.decompressobj(_GZIP_OR_ZLIB), headers.get("content-encoding", "none")
    with suppress(zlib.error):
        content = unpacker.decompress(body, DEFAULT_LIMITS.line_bytes)
        if unpacker.eof:
            return content
    raise ValueError(f"its response isn't text, or whole gzip of at most 16 MiB (its content-encoding is {encoding})")
