"""`@isplay.tool`: the boundary at which an agent is recorded and replayed."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast, overload

from pytest_isplay.calls.session import current
from pytest_isplay.model.diagnostics import UsageError, nearest
from pytest_isplay.model.evaluator import EFFECT_CLASSES
from pytest_isplay.model.values import Json, JsonObject

Function = TypeVar("Function", bound=Callable[..., Any])

declared_effects: set[tuple[str, str, str]] = set()
"""Each wrapped function's name, class and source file. A recording has no classes, and a replay may stop early."""


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    name: str
    effect: str
    key: Callable[..., Any] | None
    encode: Callable[[Any], Any] | None
    decode: Callable[[Any], Any] | None

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        try:
            return inspect.signature(self.function)
        except (TypeError, ValueError):  # Some built-in functions have none.
            return inspect.Signature()

    @property
    def return_annotation(self) -> Any:
        return Any if self.signature.return_annotation is self.signature.empty else self.signature.return_annotation


@dataclass
class Invocation:
    """One call of a wrapped function. A captured request is one too, and differs in what follows `kwargs`."""

    tool: Tool
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    attempt: Literal["only", "first", "again", "untold"] = "only"
    """Whether its client retries, and whether this is a retry. Some clients don't say."""
    is_handshake: bool = False
    """Whether a live run must make it, for the sake of a connection or a token."""

    def follow(self, value: Any, complete: Callable[[], None]) -> None:
        """Calls `complete` once all of the value can be encoded."""
        complete()

    def is_failure(self, output: Json) -> bool:
        """Whether this output is an error that is returned, and not raised."""
        return False

    def is_transient(self, output: Json) -> bool:
        """Whether a client may try again after this failure."""
        return False

    def offers(self, recorded: Iterable[Json]) -> list[str]:
        """Name the tools that may mutate, which a model's provider could run for this call.

        `recorded` has the payloads of the old recording.
        """
        return []

    def without_credentials(self, error: JsonObject) -> JsonObject:
        """Take this call's credentials out of the description of what it raised."""
        return error

    def edit_json(self, edit: Callable[[Json], Json]) -> None:
        """Change the JSON body of a request that is still to be sent. A function has none."""

    def run(self) -> Any:
        __tracebackhide__ = True
        return self.tool.function(*self.args, **self.kwargs)

    def arguments(self) -> dict[str, Any]:
        """Those that were passed, by name, without a method's `self` or `cls`."""
        try:
            bound = self.tool.signature.bind_partial(*self.args, **self.kwargs)
        except TypeError:  # The call is wrong, or the signature is. The function will tell which.
            return {**{str(place): value for place, value in enumerate(self.args)}, **self.kwargs}
        named: dict[str, Any] = {}
        for place, (name, value) in enumerate(bound.arguments.items()):
            if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                named |= value
            elif place or name not in ("self", "cls"):
                named[name] = value
        return named


@overload
def tool(function: Function, /, **options: Any) -> Function: ...


@overload
def tool(
    *,
    name: str | None = None,
    effect: str = "unknown",
    key: Callable[..., Any] | None = None,
    encode: Callable[[Any], Any] | None = None,
    decode: Callable[[Any], Any] | None = None,
) -> Callable[[Function], Function]: ...


def tool(  # type: ignore[misc]
    function: Any = None,
    /,
    *,
    name: str | None = None,
    effect: str = "unknown",
    key: Callable[..., Any] | None = None,
    encode: Callable[[Any], Any] | None = None,
    decode: Callable[[Any], Any] | None = None,
) -> Any:
    """Wrap a function so that `record` writes its calls down and `replay` answers them. Elsewhere it runs as it is.

    `key` takes the function's arguments and returns what identifies the call. `encode` turns a result into JSON, and
    `decode` turns that back; by default the return annotation says how. It may name dataclasses, pydantic models,
    enums, dates, decimals, UUIDs, paths, tuples, sets and containers of those. A result that doesn't fit is warned of
    while recording, unless finding that out would run your validators.

    A replay raises a recorded exception with its type, its message, its JSON arguments and attributes, and an httpx
    `request` or `response`. The type is looked for among loaded classes, so nothing is imported and no constructor
    runs. If it isn't loaded, a class of the same name stands in. An error in an imported log or a tool fixture is a
    RuntimeError, unless its output is like `{"type": "KeyError", "message": "..."}`. A LangGraph interrupt is raised
    again too, but the value that resumes it isn't compared.

    In a program or a spawned process that a replay starts, the function raises RuntimeError, as long as the variable
    ISPLAY_REPLAYING is passed on.
    """
    if effect not in EFFECT_CLASSES:
        raise UsageError.of(f"`{effect}` isn't an effect class", nearest(str(effect), EFFECT_CLASSES))
    for option, value in {"key": key, "encode": encode, "decode": decode}.items():
        if not (value is None or callable(value)):
            raise UsageError.of(f"`{option}` must be a function", f"Write {option}=lambda ...: ...")

    def decorate(function: Any) -> Any:
        if isinstance(function, staticmethod | classmethod):
            return type(function)(decorate(function.__func__))
        if not callable(function):
            raise UsageError.of("`tool` wraps a function", 'Give options by keyword: @isplay.tool(effect="read").')
        own_name = name or getattr(function, "__name__", None)
        if not isinstance(own_name, str) or own_name == "<lambda>":
            raise UsageError.of("this tool has no name to be recorded under", 'Give it one: name="search".')
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError.of(f"`{own_name}` is a generator, which has no one result", "Return a list of the items.")
        source = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_filename", "")
        declared_effects.add((own_name, effect, source))
        return _wrapper(Tool(function, own_name, effect, key, encode, decode))

    return decorate if function is None else decorate(function)


def _wrapper(tool: Tool) -> Callable[..., Any]:
    function = tool.function

    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        session = current(may_run=tool.effect == "none")
        return function(*args, **kwargs) if session is None else session.call(Invocation(tool, args, kwargs))

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        session = current(may_run=tool.effect == "none")
        if session is None:
            return await function(*args, **kwargs)
        return await session.call_async(Invocation(tool, args, kwargs))

    # A sync decorator in between still hands back the coroutine of the function under it.
    is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function), type(function).__call__)))
    return functools.wraps(function)(cast(Any, call_async if is_async else call))
