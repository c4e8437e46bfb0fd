"""An MCP client's requests as calls. `tools/call` is a call of that tool, and any other is one of `mcp.METHOD`."""

import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Final

from pytest_isplay.calls import mcp_servers
from pytest_isplay.calls.session import current
from pytest_isplay.calls.wrapped import Invocation, Tool
from pytest_isplay.model.values import Json, JsonObject, follow
from pytest_isplay.sandbox.patches import Patch

Method = Callable[..., Awaitable[Any]]
_OPENINGS: Final = ("initialize", "server/discover")
_READS: Final = ("resources/read", "prompts/get", "completion/complete", "ping", "logging/setLevel")
_PROGRESS: Final = "_progress"
"""The key of an output, or the attribute of an error, that lists the progress which came before it."""
_OPTIONS: Final = ("request_read_timeout_seconds", "metadata", "progress_callback")
"""The last parameters of `send_request`."""


class _Request(Invocation):
    def is_failure(self, output: Json) -> bool:
        return follow(output, ("isError",)) is True


class _Progress:
    """Keeps what a request's progress callback is told, and tells it that again in a replay."""

    def __init__(self, callback: Method | None) -> None:
        self._callback = callback
        self._heard: list[Json] = []
        self._recorded: list[Json] = []

    async def send(self, send: Method) -> Any:
        __tracebackhide__ = True
        try:
            return await (send(progress_callback=self._hear) if self._callback else send())
        except Exception as error:
            vars(error).update(self._noted())
            raise

    async def _hear(self, progress: float, total: float | None, message: str | None) -> None:
        assert self._callback is not None
        self._heard.append([progress, total, message])
        await self._callback(progress, total, message)

    def _noted(self) -> JsonObject:
        return {_PROGRESS: list(self._heard)} if self._heard else {}

    def encode(self, result: Any) -> Json:
        return _dumped(result) | self._noted()

    def without(self, output: Json) -> Json:
        """Take the recorded progress out of an output, or out of an error's attributes."""
        if type(output) is not dict or type(output.get(_PROGRESS)) is not list:
            return output
        self._recorded = output[_PROGRESS]
        return {key: value for key, value in output.items() if key != _PROGRESS}

    async def repeat(self) -> None:
        if self._callback is None or self._heard:
            return
        for step in self._recorded:
            with suppress(Exception):  # The SDK only logs what a callback raises.
                progress, total, message = step
                await self._callback(float(progress), None if total is None else float(total), message)


async def _sent(
    client: Any,
    send: Method,
    method: str,
    params: Json,
    validate: Callable[[Json], Any],
    callback: Method | None = None,
) -> Any:
    __tracebackhide__ = True
    session, progress = current(), _Progress(callback)
    if session is None:
        return await send()
    if "mcp" not in session.captures:
        session.escapes(mcp_servers.UNCAPTURED)
        return await send()
    name, args = _named(method, params or {}, mcp_servers.server_of(client), mcp_servers.has_several(session))

    def decode(output: Json) -> Any:
        output = progress.without(output)
        return validate(_tool_result(output) if method == "tools/call" else output)

    tool = Tool(partial(progress.send, send), name, effect_of(method), lambda: args, progress.encode, decode)
    try:
        result = await session.call_async(_Request(tool, (), {}, is_handshake=_is_handshake(method)))
    except Exception as error:
        progress.without(vars(error))
        _restore(error)
        await progress.repeat()
        raise
    await progress.repeat()
    return result


def _is_handshake(method: str) -> bool:
    return method in _OPENINGS or method.endswith("/list")


def effect_of(method: str) -> str:
    return "read" if _is_handshake(method) or method in _READS else "unknown"


def _named(method: str, params: JsonObject, server: str | None, has_others: bool) -> tuple[str, JsonObject]:
    """Give a request's tool and arguments. An opening names its server, and so does all else once there are several."""
    if method in _OPENINGS:  # Its parameters name the library's version.
        return f"mcp.{method}", {"server": server} if server else {}
    args = {key: value for key, value in params.items() if key != "_meta"}  # That holds traces and progress tokens.
    if server and has_others:
        args["server"] = server
    if method != "tools/call":
        return f"mcp.{method}", args
    name, given = str(args.pop("name", "")), args.pop("arguments", None) or {}
    return name, given | ({"_mcp": args} if args else {})


def _restore(error: Exception) -> None:
    """Give a recorded error of the protocol's its `error` as an object again. The SDK and agents read its code."""
    if type(data := vars(error).get("error")) is dict:
        with suppress(LookupError, ValueError):
            vars(error)["error"] = vars(sys.modules["mcp.shared.exceptions"])["ErrorData"].model_validate(data)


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
        if current() is None:
            return await plain(self, request, result_type, *args, **kwargs)
        options = dict(zip(_OPTIONS, args, strict=False)) | kwargs
        send, message = partial(plain, self, request, result_type, **options), _dumped(request)
        validate, callback = _validator(result_type), options.get("progress_callback")
        return await _sent(self, send, message["method"], message.get("params"), validate, callback)

    return send_request


def _send_discover(plain: Method) -> Method:
    async def send_discover(self: Any, version: str) -> Any:
        return await _sent(self, partial(plain, self, version), "server/discover", {}, lambda output: output)

    return send_discover


def _request(plain: Method) -> Method:
    async def request(self: Any, method: Any, params: Any, **kwargs: Any) -> Any:
        send = partial(plain, self, method, params, **kwargs)
        if current() is None:
            return await send()
        dumped, validate = vars(sys.modules[plain.__module__])["dump_payload"](params), _validator(method.result_type)
        return await _sent(self, send, method.name, dumped, validate, kwargs.get("progress_callback"))

    return request


def _notification(plain: Method) -> Method:
    async def notify(*args: Any, **kwargs: Any) -> None:
        session = current()
        if session is None or session.is_live or "mcp" not in session.captures:
            await plain(*args, **kwargs)

    return notify


_HOOKS: Final = {
    "send_request": _send_request,
    "send_discover": _send_discover,
    "request": _request,
    "send_notification": _notification,
    "notify": _notification,
}
PATCHES = [Patch("mcp.client.session", f"ClientSession.{name}", hook) for name, hook in _HOOKS.items()]
PATCHES += mcp_servers.PATCHES
