"""A recorded output as the type that its tool returns."""

import inspect
import json
import sys
import typing
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, Final

import msgspec
import msgspec.inspect

from pytest_isplay.calls.encoding import message_of
from pytest_isplay.calls.wrapped import Tool
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, InputError
from pytest_isplay.model.values import Json, JsonObject, follow, thaw

_PLAIN: Final = (Any, object, NoneType, bool, int, str, list, dict, typing.Union, UnionType)
_USERS_CODE: Final = ("model_validate", "__post_init__", "__attrs_attrs__", "__pydantic_validator__")


def decoded(tool: Tool, result: JsonObject) -> Any:
    """Rebuild a tool's return value from the payload of a `tool.result`. Raises an InputError without a place."""
    if "unrecorded" in result and "output" not in result:
        cause = f"the result of `{tool.name}` wasn't recorded"
        raise InputError(Diagnostic(cause, details=(str(result["unrecorded"]),), remedy="Then record the run again."))
    output = _with_floats(result)
    try:
        if tool.decode:
            return tool.decode(output)
        value = _converted(output, _return_type(tool))
        _unset(value, result.get("unset"))
        return value
    except Exception as error:
        how = "its `decode`" if tool.decode else "its return annotation"
        details = (f"output: {show(result.get('output'))}", f"{type(error).__name__}: {_reason(error)}")
        remedy = "Correct the output, or give `@isplay.tool` a `decode=` that reads it."
        cause = f"this output of `{tool.name}` doesn't fit {how}"
        raise InputError(Diagnostic(cause, None, "", details, remedy)) from None


def obstacle_to_replay(tool: Tool, value: Any, result: JsonObject) -> Diagnostic | None:
    """Say why a result won't replay, if it won't.

    It goes only as far as can be told without running users' code, which a live agent would notice.
    """
    if tool.decode or "output" not in result:
        return None
    try:
        kind = _return_type(tool)
        if _is_plain(kind):
            reason = "its keys aren't all text, and come back as text" if _has_other_keys(value) else ""
        else:
            parts = [getattr(part, "cls", None) for part in _parts(msgspec.inspect.type_info(kind), set())]
            if not any(hasattr(part, hook) for part in parts for hook in _USERS_CODE):
                _converted(_with_floats(result), kind)
            reason = ""
    except Exception as error:
        # msgspec refuses some unions that pydantic takes.
        reason = "" if isinstance(error, TypeError) and "union" in str(error).lower() else _reason(error)
    remedy = "Mend its return annotation, or give `@isplay.tool` an `encode=` and a `decode=`."
    return Diagnostic(f"the result of `{tool.name}` won't replay: {reason}", remedy=remedy) if reason else None


def _has_other_keys(value: Any) -> bool:
    if type(value) is dict:
        return any(not isinstance(key, str) or _has_other_keys(item) for key, item in value.copy().items())
    return type(value) is list and any(map(_has_other_keys, value))


def _parts(info: Any, seen: set[int]) -> Iterator[Any]:
    if isinstance(info, msgspec.Struct | tuple) and id(info) not in seen:
        seen.add(id(info))
        yield info
        for part in info if isinstance(info, tuple) else [getattr(info, name) for name in info.__struct_fields__]:
            yield from _parts(part, seen)


def _unset(value: Any, paths: Json) -> None:
    for path in paths if type(paths) is list else ():
        with suppress(LookupError, AttributeError, TypeError, ValueError):  # An intervention may have changed it.
            *above, name = path
            model = value
            for key in above:
                is_sequence = isinstance(model, list | tuple)
                model = model[int(key)] if is_sequence else (model if isinstance(model, dict) else vars(model))[key]
            field = type(model).model_fields[name]
            if field.default_factory or getattr(model, name) == field.default:
                model.model_fields_set.discard(name)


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
        if (keyed := _with_tuple_keys(output)) != output:
            return msgspec.convert(keyed, kind, strict=False, dec_hook=_custom)
        if "pydantic" not in sys.modules:
            raise
        return _validated(sys.modules["pydantic"].TypeAdapter(kind).validate_python, output)  # It tells models apart.
    return output | value if typing.is_typeddict(kind) else value


def _with_tuple_keys(value: Json) -> Any:
    if type(value) is dict:
        return {_key(key): _with_tuple_keys(item) for key, item in value.items()}
    return list(map(_with_tuple_keys, value)) if type(value) is list else value


def _key(text: str) -> Any:
    def tupled(item: Json) -> Any:
        return tuple(map(tupled, item)) if type(item) is list else item

    with suppress(ValueError):
        return tupled(json.loads(text)) if text.startswith("[") else text
    return text


def _validated(validate: Any, value: Json) -> Any:
    """Validate a value by its fields' names, which is how they are recorded at any depth.

    pydantic takes `by_name` from 2.11 on.
    """
    return validate(value, **({"by_name": True} if "by_name" in inspect.signature(validate).parameters else {}))


def _custom(kind: Any, value: Json) -> Any:
    if issubclass(kind, PurePath):
        return kind(value)
    if not hasattr(kind, "model_validate"):
        raise TypeError(f"`{kind.__qualname__}` can't be made from JSON")
    try:
        return _validated(kind.model_validate, value)
    except ValueError as error:
        raise ValueError(_reason(error)) from None
