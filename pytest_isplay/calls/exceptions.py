"""A tool's exception as JSON, and back. A file never makes us import a module or run a class's own code."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Final

from pytest_isplay.calls.encoding import Encoder, message_of
from pytest_isplay.calls.http.responses import from_attribute, to_attribute
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Json, JsonObject, thaw

_INTERRUPT: Final = "langgraph.errors:GraphInterrupt"


def described(error: BaseException, encoder: Encoder) -> JsonObject:
    kind, message = type(error), message_of(error)
    description: JsonObject = {"type": _name(kind), "message": message}
    if kind.__module__ != "builtins":
        description["bases"] = [_name(base) for base in kind.__mro__[1:] if issubclass(base, Exception)]
    args = OSError.__reduce__(error)[1] if isinstance(error, OSError) else error.args  # With the file's name.
    if isinstance(error, ExceptionGroup):
        args, description["exceptions"] = error.args[:1], [described(each, encoder) for each in error.exceptions]
    with suppress(InputError):
        if (plain := encoder.plain(args, "")) != [message]:
            description["args"] = plain
    for name, value in vars(error).items():
        with suppress(Exception):
            if http := to_attribute(value):
                description.setdefault("http", {})[name] = encoder.plain(http, "")
        if isinstance(value, OSError) and not vars(value):  # Such as the `reason` of a URLError.
            description.setdefault("os_errors", {})[name] = described(value, encoder)
        with suppress(InputError):
            plain = encoder.plain(value, "")
            description.setdefault("attributes", {})[name] = plain
    return description


def rebuilt(output: Json) -> Exception:
    """An imported log or a tool fixture may give any value as an error's output. That becomes a RuntimeError."""
    if not (type(output) is dict and type(output.get("type")) is str and type(output.get("message")) is str):
        return RuntimeError(output if type(output) is str else show(output))
    name, message = output["type"], output["message"]
    args, attributes = _member(output, "args", [message]), _member(output, "attributes", {})
    for attribute, stored in _member(output, "http", {}).items():
        with suppress(Exception):  # Its library isn't loaded.
            attributes[attribute] = from_attribute(stored)
    attributes |= {attribute: rebuilt(stored) for attribute, stored in _member(output, "os_errors", {}).items()}
    if members := _member(output, "exceptions", []):
        args = [*args[:1], list(map(rebuilt, members))]
    if name == _INTERRUPT:
        with suppress(Exception):  # LangGraph reads these as objects, to stop its graph and ask.
            args = [tuple(sys.modules["langgraph.types"].Interrupt(**each) for each in args[0])]
    for candidate in (name, *map(str, _member(output, "bases", []))):
        with suppress(Exception):  # Some classes can be neither made nor derived from.
            if kind := _loaded(candidate):
                error = _instance(kind, args, attributes)
                if candidate == name and message_of(error) == message:
                    return error
                return _instance(_lookalike(kind, name, message), args, attributes)
    return _instance(_lookalike(RuntimeError, name, message), args, attributes)


def _member(output: JsonObject, key: str, default: Any) -> Any:
    return thaw(output[key]) if type(output.get(key)) is type(default) else default


def _name(kind: type) -> str:
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}:{kind.__qualname__}"


def _descendants(kind: type[Exception]) -> Iterator[type[Exception]]:
    if "_isplay_lookalike" not in vars(kind):
        yield kind
        for child in type.__subclasses__(kind):
            yield from _descendants(child)


def _loaded(name: str) -> type[Exception] | None:
    module, _, own = name.rpartition(":")
    namesakes = [kind for kind in _descendants(Exception) if kind.__qualname__ == own]
    found = [kind for kind in namesakes if _name(kind) == name]
    if not found and module == "__main__":  # Recorded by a script, which is now imported by its name.
        found = [kind for kind in namesakes if kind.__module__ != "builtins"]
    # A module that was loaded twice leaves its first classes behind.
    live = [kind for kind in found if getattr(sys.modules.get(kind.__module__), "__dict__", {}).get(own) is kind]
    return next(reversed(live or found), None)


def _instance(kind: type[Exception], args: list[Json], attributes: JsonObject) -> Exception:
    builtin: Any = next(base for base in kind.__mro__ if base.__module__ == "builtins" and issubclass(base, Exception))
    error: Exception = builtin.__new__(kind, *args)
    with suppress(TypeError):  # Its arguments weren't recorded, as the bytes of a UnicodeDecodeError aren't.
        builtin.__init__(error, *args)
    vars(error).update(attributes)
    return error


def _lookalike(base: type[Exception], name: str, message: str) -> type[Exception]:
    """Caught as `base`, and printed as the original."""
    module, _, own = name.rpartition(":")
    members = {"__module__": module or "builtins", "__qualname__": own, "__str__": lambda _: message}
    return type(own.rpartition(".")[2].replace("\0", ""), (base,), {**members, "_isplay_lookalike": True})


def raise_recorded(invocation: Invocation, result: JsonObject) -> None:
    """Raise the exception that a result holds, if it holds one."""
    __tracebackhide__ = True
    if result.get("status", "ok") == "error" and not invocation.is_failure(result.get("output")):
        raise rebuilt(result.get("output"))
