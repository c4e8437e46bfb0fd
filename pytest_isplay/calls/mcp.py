"""An MCP client's requests as calls. `tools/call` is a call of that tool, and any other is one of `mcp.METHOD`."""

import json
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Final

from pytest_isplay.calls.session import current, unguarded
from pytest_isplay.calls.wrapped import Invocation, Tool
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import Json, JsonObject, follow
from pytest_isplay.sandbox.patches import Patch

Method = Callable[..., Awaitable[Any]]
_OPENINGS: Final = ("initialize", "server/discover")
_READS: Final = ("resources/read", "prompts/get", "completion/complete", "ping", "logging/setLevel")
_UNCAPTURED: Final = Diagnostic(
    "the agent asks an MCP server, whose calls aren't captured", remedy='Add "mcp" to `capture`, and record again.'
)


class _Request(Invocation):
    def is_failure(self, output: Json) -> bool:
        return follow(output, ("isError",)) is True


async def _sent(send: Callable[[], Awaitable[Any]], method: str, params: Json, validate: Callable[[Json], Any]) -> Any:
    __tracebackhide__ = True
    session = current()
    if session is None:
        return await send()
    if "mcp" not in session.captures:
        session.escapes(_UNCAPTURED)
        return await send()
    # An opening's parameters name the library's version, and `_meta` holds traces and progress tokens.
    args = {} if method in _OPENINGS else {key: value for key, value in (params or {}).items() if key != "_meta"}
    if method == "tools/call":
        name, given = str(args.pop("name", "")), args.pop("arguments", None) or {}
        args = given | ({"_mcp": args} if args else {})
        tool = Tool(send, name, "unknown", lambda: args, _dumped, lambda output: validate(_tool_result(output)))
        return await session.call_async(_Request(tool, (), {}))
    is_handshake = method in _OPENINGS or method.endswith("/list")
    effect = "read" if is_handshake or method in _READS else "unknown"
    tool = Tool(send, f"mcp.{method}", effect, lambda: args, _dumped, validate)
    return await session.call_async(_Request(tool, (), {}, is_handshake=is_handshake))


def _dumped(message: Any) -> Json:
    if hasattr(message, "model_dump"):
        return message.model_dump(by_alias=True, mode="json", exclude_none=True)
    return message


def _tool_result(output: Json) -> JsonObject:
    """A stub or a tool fixture may give just what the tool returns."""
    if type(output) is dict and (type(output.get("content")) is list or "resultType" in output):
        return output
    return {
        "content": [{"type": "text", "text": output if type(output) is str else json.dumps(output, indent=2)}],
        "structuredContent": output if type(output) is dict else {"result": output},
    }


def _validator(kind: Any) -> Callable[[Json], Any]:
    return lambda output: (kind.validate_python if hasattr(kind, "validate_python") else kind.model_validate)(output)


def _send_request(plain: Method) -> Method:
    async def send_request(self: Any, request: Any, result_type: Any, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        send = partial(plain, self, request, result_type, *args, **kwargs)
        if current() is None:
            return await send()
        message = _dumped(request)
        return await _sent(send, message["method"], message.get("params"), _validator(result_type))

    return send_request


def _send_discover(plain: Method) -> Method:
    async def send_discover(self: Any, version: str) -> Any:
        return await _sent(partial(plain, self, version), "server/discover", {}, lambda output: output)

    return send_discover


def _request(plain: Method) -> Method:
    async def request(self: Any, method: Any, params: Any, **kwargs: Any) -> Any:
        send = partial(plain, self, method, params, **kwargs)
        if current() is None:
            return await send()
        dumped = vars(sys.modules[plain.__module__])["dump_payload"](params)
        return await _sent(send, method.name, dumped, _validator(method.result_type))

    return request


def _notification(plain: Method) -> Method:
    async def notify(*args: Any, **kwargs: Any) -> None:
        session = current()
        if session is None or session.is_live or "mcp" not in session.captures:
            await plain(*args, **kwargs)

    return notify


class _NoServer:
    """In place of a server's process, and of both of its pipes."""

    returncode = 0

    def __init__(self) -> None:
        self.stdin = self.stdout = self
        self._closed = sys.modules["anyio"].Event()

    async def send(self, data: bytes) -> None:
        pass

    async def receive(self, *_: object) -> bytes:
        await self._closed.wait()
        raise sys.modules["anyio"].EndOfStream

    async def aclose(self, *_: object) -> None:
        self._closed.set()

    async def wait(self) -> int:
        return 0

    async def __aenter__(self) -> "_NoServer":
        return self

    __aexit__ = aclose


def _start_server(plain: Method) -> Method:
    async def start(*args: Any, **kwargs: Any) -> Any:
        session = current()
        if session is None or "mcp" not in session.captures:
            return await plain(*args, **kwargs)
        if not session.is_live:
            return _NoServer()
        with unguarded(session.inside):
            return await plain(*args, **kwargs)

    return start


_HOOKS: Final = {
    "send_request": _send_request,
    "send_discover": _send_discover,
    "request": _request,
    "send_notification": _notification,
    "notify": _notification,
}
PATCHES = [Patch("mcp.client.session", f"ClientSession.{name}", hook) for name, hook in _HOOKS.items()]
PATCHES += [Patch("mcp.client.stdio", "_create_platform_compatible_process", _start_server)]
