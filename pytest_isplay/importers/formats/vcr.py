"""A vcrpy cassette, in YAML or JSON, as one run: its calls of models, read as capture reads them."""

import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime

from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.calls.http.responses import parts_of, stored
from pytest_isplay.calls.messages.bodies import history_in
from pytest_isplay.calls.messages.entries import Entry, ModelCall, Omitted, as_list, as_object, as_text
from pytest_isplay.calls.messages.responses import assembled
from pytest_isplay.importers import spans
from pytest_isplay.importers.hook import Format, Run, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import count_of
from pytest_isplay.importers.traces import trace_entries
from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.model.values import Json, JsonObject

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_AGAIN = "Restore it, or record it again."


@hookimpl
def isplay_log_format() -> Format:
    return Format("vcr", _recognises, _runs)


def _recognises(value: Json) -> bool:
    cassette = as_object(value)
    return "interactions" in cassette and cassette.keys() <= {"interactions", "version"}


def _runs(records: Iterator[Record]) -> Iterator[Run]:
    for cassette, where in records:
        if "version" not in cassette:  # YAML that is cut off at the end of a line still parses.
            raise InputError.of("this cassette is cut off: it lacks the `version` at its end", _AGAIN, where)
        yield Run(_entries(as_list(cassette["interactions"]), where), where)


def _entries(interactions: list[Json], where: Location) -> list[Entry]:
    """Each interaction is a span of its own, so that the histories are joined as a trace's are."""
    meanings: list[spans.Meaning] = []
    latest = None
    for number, interaction in enumerate(interactions, 1):
        try:
            meaning = _meaning(as_object(interaction))
        except ValueError as error:
            remedy = "Record it again, with `decode_compressed_response=True`."
            raise InputError.of(
                f"interaction {number} of this cassette can't be read: {error}", remedy, where
            ) from None
        if isinstance(meaning, spans.Request) and meaning.call:
            if latest and latest[1].failed and latest[1].request == meaning.call.request:
                meanings[latest[0]] = Omitted("failed request that was retried")
            latest = len(meanings), meaning.call
        meanings.append(meaning)
    steps = [spans.TraceSpan("", "", where, start=place) for place in range(len(meanings))]
    return trace_entries(steps, lambda step: meanings[step.start])


def _meaning(interaction: JsonObject) -> spans.Meaning:
    sent, received = as_object(interaction.get("request")), as_object(interaction.get("response"))
    status = count_of(as_object(received.get("status")).get("code", received.get("status_code")))
    if not (sent.get("uri") and status):
        raise ValueError("it lacks a request or a response")
    request = HttpRequest(as_text(sent.get("method")), as_text(sent["uri"]), _headers(sent), content := _body(sent))
    if request.api is None:
        return Omitted(request.tool)
    headers = _headers(received)
    response = stored(status, headers, _unpacked(_body(received), headers), request.credentials(), exact=False)
    parts, arguments = parts_of(response), request.arguments()
    summary = assembled(request.api, parts)
    model = summary.model or as_text(arguments.get("model"))
    call = ModelCall(model, summary.usage, failed=status >= 400, request=arguments, response=response)
    with suppress(ValueError, OverflowError):
        call.at = parsedate_to_datetime(headers.get("date", ""))
    reply = [Omitted(f"response with the status {status}")] if call.failed else summary.entries()
    return spans.Request(history_in(content.decode(errors="replace")), list(reply), call)


def _headers(message: JsonObject) -> dict[str, str]:
    given = as_object(message.get("headers"))
    return {as_text(name).lower(): ", ".join(map(as_text, as_list(values))) for name, values in given.items()}


def _body(message: JsonObject) -> bytes:
    """Older versions kept httpx's under `content`, and some projects' serializers keep JSON under `parsed_body`."""
    if "parsed_body" in message:
        return json.dumps(message["parsed_body"], default=str, skipkeys=True).encode()
    body = message.get("body", message.get("content"))
    body = body.get("string") if isinstance(body, dict) else body
    return body if isinstance(body, bytes) else as_text(body).encode(errors="replace")


def _unpacked(body: bytes, headers: dict[str, str]) -> bytes:
    """The header stays, whether or not the body was decoded before it was recorded."""
    with suppress(UnicodeDecodeError):
        return body.decode().encode()
    unpacker, encoding = zlib.decompressobj(_GZIP_OR_ZLIB), headers.get("content-encoding", "none")
    with suppress(zlib.error):
        content = unpacker.decompress(body, DEFAULT_LIMITS.line_bytes)
        if unpacker.eof:
            return content
    raise ValueError(f"its response isn't text, or whole gzip of at most 16 MiB (its content-encoding is {encoding})")
