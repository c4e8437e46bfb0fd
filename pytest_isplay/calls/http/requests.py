"""Which tool an HTTP request calls, and with what. No header and no credential is among its arguments."""

import json
import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any, Final, Self
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from pytest_isplay.calls.replies import MODEL, Api
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.sandbox.addresses import Address

_CREDENTIAL: Final = re.compile(
    r"^(?!page|next|continuation|idempotency)(.*[-_])?"
    r"((api|app|access|auth|secret|session)?(key|token|secret)|sig|signature|auth|authorization|cookie|credentials?"
    r"|pass|password|pwd|jwt|appid|session|sessionid)$|^x-(amz|goog)-(date|expires)$"
)
_SHORTEST_CREDENTIAL: Final = 8
_VARIABLE_SEGMENT: Final = re.compile(r"(?!v\d\w{0,8}$).*[\d@].*|.{25,}")
_GEMINI: Final = re.compile(r"/([^/]+):(streamG|g)enerateContent$")
_ENDPOINTS: Final[list[tuple[str, Api, set[str]]]] = [
    ("/chat/completions", "chat", {"model", "messages"}),
    ("/responses", "responses", {"model", "input"}),
    ("/responses", "responses", {"prompt", "input"}),
    ("/messages", "anthropic", {"model", "messages"}),
]
_HISTORIES: Final = ("messages", "input", "contents")
_IDS: Final = ("id", "call_id", "tool_call_id", "tool_use_id")
_USERS_OWN: Final = ("input", "args", "arguments", "response", "output")


class HttpRequest:
    def __init__(self, method: str, url: str, headers: Mapping[str, str], content: bytes | None) -> None:
        """The names of the headers are in lower case. `content` is None if it can't be read."""
        self.method, self._url, self.headers, self._content = method, url, headers, content
        self._parts = urlsplit(self._url)
        self._json = parsed(self._content or b"")
        self.api = self._api() if self.method == "POST" and type(self._json) is dict else None

    @classmethod
    def of(cls, library: Any, request: Any) -> Self:
        """A view of an httpx request, which it leaves as it is."""
        # Any other stream can be read only once.
        content = b"".join(request.stream) if isinstance(request.stream, library.ByteStream) else None
        return cls(str(request.method), str(request.url), request.headers, content)

    @classmethod
    def from_parts(cls, method: str, url: str, headers: Iterable[tuple[Any, Any]], body: object) -> Self:
        """Take a request as most clients hold it: with text or bytes anywhere, and any body."""
        named = {_text(name).lower(): _text(value) for name, value in headers}
        body = body.encode(errors="replace") if isinstance(body, str) else b"" if body is None else body
        # Any other body can be read only once, and a multipart form has a random boundary.
        is_plain = not named.get("content-type", "").startswith("multipart/")
        return cls(method, url, named, bytes(body) if is_plain and isinstance(body, bytes | bytearray) else None)

    def with_json(self, edit: Callable[[Json], Json]) -> tuple[Self, bytes]:
        """Give the same request with its JSON changed, and its new body."""
        content = json.dumps(edit(parsed(self._content or b""))).encode()
        return type(self)(self.method, self._url, self.headers, content), content

    @property
    def address(self) -> Address:
        return Address(self._parts.hostname or "", self._parts.port or (443 if self._parts.scheme == "https" else 80))

    def _api(self) -> Api | None:
        if _GEMINI.search(unquote(self._parts.path)) and "contents" in self._json:
            return "gemini"
        fitting = (api for end, api, keys in _ENDPOINTS if self._parts.path.endswith(end) and keys <= self._json.keys())
        return next(fitting, None)

    @property
    def is_telemetry(self) -> bool:
        """Traces go out on a timer, with ids of their own."""
        return self._parts.path.endswith(("/v1/traces", "/v1/traces/ingest")) and self.method == "POST"

    @property
    def carries_mcp(self) -> bool:
        opens = type(self._json) is dict and "jsonrpc" in self._json and self._json.get("method") == "initialize"
        return opens or "mcp-protocol-version" in self.headers or "mcp-session-id" in self.headers

    @property
    def tool(self) -> str:
        if self.api:
            return MODEL
        path = ("*" if _VARIABLE_SEGMENT.fullmatch(part) else part for part in unquote(self._parts.path).split("/"))
        return f"{self.method} {self._parts.hostname}{'/'.join(path)}"

    @property
    def effect(self) -> str:
        return "model" if self.api else "read" if self.method in ("GET", "HEAD") else "unknown"

    def arguments(self) -> JsonObject:
        if self.api:
            named = _GEMINI.search(unquote(self._parts.path))
            in_path = {"model": named[1], **({"stream": True} if named[2] != "g" else {})} if named else {}
            return in_path | with_plain_ids(self._json)
        parts, body = urlsplit(without_credentials(self._url)), self._body()
        # A server on this machine gets another port in each run.
        host = (
            parts.netloc.removesuffix(f":{parts.port}") if Address(parts.hostname or "", 1).is_local else parts.netloc
        )
        return {
            "url": f"{parts.scheme}://{host}{parts.path}",
            **({"query": _fields(parts.query)} if parts.query else {}),
            **({} if body is MISSING else {"body": body}),
        }

    def _body(self) -> Json:
        if self._content is None:
            return "[UNRECORDED:stream]"
        if self._json is not MISSING or not self._content:
            return self._json
        try:
            text = self._content.decode()
        except UnicodeDecodeError:
            return f"sha256:{sha256(self._content).hexdigest()}"
        return _fields(text) if "form-urlencoded" in self.headers.get("content-type", "") else text

    def credentials(self) -> list[str]:
        """To be taken out of a response that repeats them."""
        pairs = [*self.headers.items(), *parse_qsl(self._parts.query), ("password", self._parts.password or "")]
        found = [word for name, value in pairs if is_credential(name) for word in re.split(r"[ ;]", value)]
        found += [value.partition("=")[2] for value in found]  # Cookies.
        scheme, _, encoded = self.headers.get("authorization", "").partition(" ")
        with suppress(ValueError):
            found += [b64decode(encoded).decode().partition(":")[2]] if scheme == "Basic" else []
        return sorted({word for word in found if len(word) >= _SHORTEST_CREDENTIAL}, key=len, reverse=True)


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def parsed(content: bytes | str) -> Json:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return MISSING


def is_credential(name: str) -> bool:
    return _CREDENTIAL.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()) is not None


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    query = parse_qsl(parts.query, keep_blank_values=True)
    kept = [pair for pair in query if not is_credential(pair[0])]
    netloc = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=netloc, query=parts.query if kept == query else urlencode(kept), fragment="").geturl()


def _fields(query: str) -> JsonObject:
    fields: dict[str, list[str]] = {}
    for name, value in parse_qsl(query, keep_blank_values=True):
        fields.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def with_plain_ids(body: JsonObject) -> JsonObject:
    """The ids of messages and tool calls are random, so they are numbered: the same conversation is the same call."""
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
