"""Reads a HAR of calls of a model, as Polly.JS or a proxy writes it, as one run."""

from base64 import b64decode
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.calls.messages.entries import Omitted, as_list, as_object, as_text, decoded
from pytest_isplay.importers.formats.vcr import run_of
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record, read_records
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject


class HarPair(msgspec.Struct, rename="camel"):
    name: str
    value: str = ""
    file_name: str | None = None


class HarContent(msgspec.Struct, rename="camel"):
    mime_type: str | None = None
    text: str | None = None
    encoding: str | None = None
    params: list[HarPair] = []
    is_binary: bool = msgspec.field(default=False, name="_isBinary")

    def decoded(self) -> bytes:
        """Give the body. Polly.JS keeps a compressed one as a JSON array of chunks, and once wrote them in hex."""
        text = self.text or ""
        if self.encoding != "base64" and not self.is_binary:
            return text.encode(errors="replace")
        chunks = map(as_text, as_list(decoded(text))) if text.startswith("[") else [text]
        return b"".join(b64decode(chunk) if self.encoding == "base64" else bytes.fromhex(chunk) for chunk in chunks)


class _Request(msgspec.Struct, rename="camel"):
    method: str
    url: str
    headers: list[HarPair] = []
    post_data: HarContent | None = None


class _Response(msgspec.Struct):
    status: int = 0
    headers: list[HarPair] = []
    content: HarContent = msgspec.field(default_factory=HarContent)


class HarEntry(msgspec.Struct, rename="camel"):
    started_date_time: datetime
    request: _Request
    response: _Response = msgspec.field(default_factory=_Response)


class _Log(msgspec.Struct):
    entries: list[HarEntry]


class _Har(msgspec.Struct):
    log: _Log


@hookimpl
def isplay_log_format() -> Format:
    return Format("har", lambda value: "entries" in as_object(as_object(value).get("log")), _runs)


def har_entries(har: Json) -> list[HarEntry]:
    """Give a HAR's HTTP requests in order of time, which is then in UTC. Raises ValueError if it is malformed."""
    try:
        entries = msgspec.convert(har, _Har, strict=False).log.entries
    except msgspec.ValidationError as error:
        raise ValueError(error) from None
    for entry in entries:
        at = entry.started_date_time
        entry.started_date_time = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    asked = (entry for entry in entries if entry.request.url.startswith(("http:", "https:")))
    return sorted(asked, key=lambda entry: entry.started_date_time)


def is_of_model_calls(path: Path, limits: Limits) -> bool:
    """Whether most of a HAR's POSTs ask a model on another machine, so that it is no web application's."""
    try:
        entries = har_entries(next(read_records(path, path.name, limits)).value)
        posts = [_interaction(entry)["request"] for entry in entries if entry.request.method == "POST"]
        requests = [HttpRequest("POST", post["uri"], {}, post["body"]) for post in posts]
        return 2 * sum(bool(each.api) and not each.address.is_local for each in requests) > len(requests)
    except (ValueError, RecursionError, InputError):  # Whichever reads it will say why.
        return False


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    for har, where in records:
        try:
            entries = har_entries(har)
            answered = [_interaction(entry) for entry in entries if entry.response.status > 0]
        except ValueError as error:
            raise InputError.of(f"this isn't a HAR that can be read: {error}", "Export it again.", where) from None
        yield from [Omitted("unanswered request")] * (len(entries) - len(answered))
        yield run_of(answered, where, "request {} of this HAR", "Record it again, with `Accept-Encoding: gzip`.")


def _interaction(entry: HarEntry) -> JsonObject:
    """Give an entry in the shape that a cassette has."""
    sent, received = entry.request, entry.response
    asked = {"method": sent.method, "uri": sent.url, "headers": {pair.name: pair.value for pair in sent.headers}}
    headers = {"content-type": received.content.mime_type} | {
        pair.name.lower(): pair.value for pair in received.headers
    }
    return {
        "request": asked | {"body": sent.post_data.decoded() if sent.post_data else b""},
        "response": {"status_code": received.status, "headers": headers, "body": received.content.decoded()},
    }
