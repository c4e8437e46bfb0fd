"""A recorded output as the type that its tool returns."""

import sys
import typing
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, Final

import msgspec

from pytest_isplay.agents.encoding import message_of
from pytest_isplay.agents.tools import Tool
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, InputError
from pytest_isplay.model.values import Json, JsonObject, follow, thaw

_PLAIN: Final = (Any, object, NoneType, bool, int, str, list, dict, typing.Union, UnionType)


def decoded(tool: Tool, result: JsonObject) -> Any:
    """From the payload of a `tool.result`. Raises an InputError without a place."""
    if "unrecorded" in result and "output" not in result:
        cause = f"the result of `{tool.name}` wasn't recorded"
        raise InputError(Diagnostic(cause, details=(str(result["unrecorded"]),), remedy="Then record the run again."))
    output = _with_floats(result)
    try:
        return tool.decode(output) if tool.decode else _converted(output, _return_type(tool))
    except Exception as error:
        how = "its `decode`" if tool.decode else "its return annotation"
        details = (f"output: {show(result.get('output'))}", f"{type(error).__name__}: {_reason(error)}")
        remedy = "Correct the output, or give `@isplay.tool` a `decode=` that reads it."
        cause = f"this output of `{tool.name}` doesn't fit {how}"
        raise InputError(Diagnostic(cause, None, "", details, remedy)) from None


def _reason(error: Exception) -> str:
    if hasattr(error, "errors") and hasattr(error, "title"):  # pydantic's text abridges values, masked or not.
        return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return message_of(error)


def _with_floats(result: JsonObject) -> Json:
    holder = {"output": thaw(result.get("output"))}
    paths = result.get("floats")
    for path in paths if type(paths) is list else ():
        *above, last = ["output", *map(str, path)] if type(path) is list else [""]
        if type(number := follow(holder, (*above, last))) is int:  # An intervention may have changed it.
            parent = follow(holder, tuple(above))
            parent[int(last) if type(parent) is list else last] = float(number)
    return holder["output"]


def _return_type(tool: Tool) -> Any:
    def alone() -> None: ...

    # The parameters' annotations may name what only a type checker imports.
    alone.__annotations__ = {"return": tool.return_annotation}
    module = sys.modules.get(getattr(tool.function, "__module__", ""))
    return typing.get_type_hints(alone, vars(module) if module else {})["return"]


def _is_plain(kind: Any) -> bool:
    """Whether JSON gives it as it is. Such annotations are often loose, so they aren't enforced."""
    origin = typing.get_origin(kind) or kind
    return origin is typing.Literal or (origin in _PLAIN and all(map(_is_plain, typing.get_args(kind))))


def _converted(output: Json, kind: Any) -> Any:
    if output is None or _is_plain(kind):
        return output
    try:
        value = msgspec.convert(output, kind, strict=False, str_keys=True, dec_hook=_custom)
    except (TypeError, msgspec.ValidationError):
        if "pydantic" not in sys.modules:
            raise
        return sys.modules["pydantic"].TypeAdapter(kind).validate_python(output)  # It can tell a union's models apart.
    return output | value if typing.is_typeddict(kind) else value


def _custom(kind: Any, value: Json) -> Any:
    if issubclass(kind, PurePath):
        return kind(value)
    if not hasattr(kind, "model_validate"):
        raise TypeError(f"`{kind.__qualname__}` can't be made from JSON")
    aliased = any(field.alias or field.validation_alias for field in kind.model_fields.values())
    try:
        return kind.model_validate(value, **({"by_name": True} if aliased else {}))
    except ValueError as error:
        raise ValueError(_reason(error)) from None
