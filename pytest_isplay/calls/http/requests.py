"""Which tool an HTTP request calls, and with what. No header and no credential is among its arguments."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Final, Self
from urllib.parse import unquote, urlsplit

from pytest_isplay.calls.http import endpoints, telemetry
from pytest_isplay.calls.http.bodies import body_of, fields_of, parsed, plain_body
from pytest_isplay.calls.http.credentials import credentials_in, is_credential, may_be_credential, without_credentials
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.sandbox.addresses import Address

COUNT_TOKENS: Final = f"{MODEL}.count_tokens"
_VARIABLE_SEGMENT: Final = re.compile(r"(?!v\d\w{0,8}$).*[\d@].*|.{25,}")
_HISTORIES: Final = ("messages", "input", "contents")
_IDS: Final = ("id", "call_id", "tool_call_id", "tool_use_id", "toolUseId")
_USERS_OWN: Final = ("input", "args", "arguments", "response", "output", "json", "result")


class HttpRequest:
    _endpoints: ClassVar[tuple[endpoints.Endpoint, ...]] = endpoints.ENDPOINTS
    _is_credential = staticmethod(is_credential)

    def __init__(self, method: str, url: str, headers: Mapping[str, str], content: bytes | None) -> None:
        """Parse a request. The names of the headers are in lower case. `content` is None if it wasn't read."""
        self.method, self._url, self.headers, self._content = method, url, headers, content
        self._parts, self.json = urlsplit(url), parsed(content or b"")
        self._target = f"{method} {unquote(self._parts.path)}"
        self._endpoint, self._in_path = endpoints.endpoint_of(self._target, headers, self.json, self._endpoints)
        self.api = self._endpoint.api if self._endpoint else None

    @classmethod
    def of(cls, library: Any, request: Any) -> Self:
        """A view of an httpx request, which it leaves as it is."""
        # Any other stream can be read only once.
        content = b"".join(request.stream) if isinstance(request.stream, library.ByteStream) else None
        return cls(str(request.method), str(request.url), dict(request.headers.items()), content)

    @classmethod
    def from_parts(cls, method: str, url: str, headers: Iterable[tuple[Any, Any]], content: bytes) -> Self:
        """Take a request as most clients hold it, with text or bytes in its headers."""
        return cls(method, url, {_text(name).lower(): _text(value) for name, value in headers}, content)

    def with_json(self, edit: Callable[[Json], Json]) -> tuple[Self, bytes]:
        """Give the same request with its JSON changed, and its new body."""
        content = json.dumps(edit(parsed(self._content or b""))).encode()
        return type(self)(self.method, self._url, self.headers, content), content

    @property
    def address(self) -> Address:
        return Address(self._parts.hostname or "", self._parts.port or (443 if self._parts.scheme == "https" else 80))

    @property
    def is_telemetry(self) -> bool:
        """Whether the request is telemetry. Traces go out on a timer, with ids of their own."""
        return telemetry.is_telemetry(self._target, self.headers)

    @property
    def asks_for_a_token(self) -> bool:
        fields = self._body if type(self._body) is dict else fields_of(self._parts.query)
        return endpoints.asks_for_a_token(self.tool, fields)

    @property
    def carries_mcp(self) -> bool:
        opens = type(self.json) is dict and "jsonrpc" in self.json and self.json.get("method") == "initialize"
        return opens or "mcp-protocol-version" in self.headers or "mcp-session-id" in self.headers

    @cached_property
    def tool(self) -> str:
        if self._endpoint:
            return MODEL if self.api else COUNT_TOKENS
        path = ("*" if _VARIABLE_SEGMENT.fullmatch(part) else part for part in unquote(self._parts.path).split("/"))
        return f"{self.method} {self._parts.hostname}{'/'.join(path)}"

    @property
    def effect(self) -> str:
        if self._endpoint:
            return "model" if self.api else "read"
        return "read" if self.method in ("GET", "HEAD") or self.asks_for_a_token else "unknown"

    def arguments(self) -> JsonObject:
        parts = urlsplit(without_credentials(self._url, self._is_credential))
        if self._endpoint:
            return self._in_path | (with_plain_ids(self.json) if self.method == "POST" else fields_of(parts.query))
        # A server on this machine gets another port in each run.
        is_local = Address(parts.hostname or "", 1).is_local
        host = parts.netloc.removesuffix(f":{parts.port}") if is_local else parts.netloc
        args: JsonObject = {"url": f"{parts.scheme}://{host}{parts.path}"}
        if self.asks_for_a_token:  # The rest is credentials, or signed with the time.
            return args
        if parts.query:
            args["query"] = fields_of(parts.query)
        if self._body is not MISSING:
            args["body"] = self._body
        return args

    @cached_property
    def _body(self) -> Json:
        return body_of(self._content, self.headers.get("content-type", "")) if self._content else MISSING

    def credentials(self) -> list[str]:
        """List the request's credentials, to be taken out of a response that repeats them."""
        # The body of any other request is stored, so its secrets are learnt when it is masked.
        fields = self._body if self.asks_for_a_token and type(self._body) is dict else {}
        return credentials_in(self._url, {**self.headers, **{name: str(value) for name, value in fields.items()}})


class FirstFormatRequest(HttpRequest):
    """A request as it is stored in a recording that names no clients."""

    _endpoints = endpoints.FIRST_ENDPOINTS
    _is_credential = staticmethod(may_be_credential)

    @property
    def is_telemetry(self) -> bool:
        return self.method == "POST" and self._parts.path.endswith(("/v1/traces", "/v1/traces/ingest"))

    @property
    def asks_for_a_token(self) -> bool:
        return False

    @cached_property
    def _body(self) -> Json:
        if self._content is None:
            return "[UNRECORDED:stream]"
        return plain_body(self._content, self.headers.get("content-type", "")) if self._content else MISSING


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def with_plain_ids(body: JsonObject) -> JsonObject:
    """Number the random ids of messages and tool calls, so that the same conversation is the same call."""
    numbers: dict[str, str] = {}

    def numbered(value: Json) -> Json:
        if type(value) is list:
            return list(map(numbered, value))
        if type(value) is not dict or value.get("type") == "item_reference":
            return value
        return {key: member(key, item) for key, item in value.items()}

    def member(key: str, item: Json) -> Json:
        if key in _IDS and type(item) is str:
            return numbers.setdefault(item, f"id-{len(numbers) + 1}")
        return item if key in _USERS_OWN else numbered(item)

    return {key: numbered(value) if key in _HISTORIES else value for key, value in body.items()}
