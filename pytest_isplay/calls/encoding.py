"""An agent's values as JSON. What has no JSON form leaves a mark and a complaint, and never an exception."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from types import GeneratorType
from typing import Any, Final

import msgspec

from pytest_isplay.calls.opaque import described, mark
from pytest_isplay.calls.wrapped import Invocation, Tool
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import Diagnostic, InputError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.libraries import is_lazy
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject

_LEVELS_ABOVE_A_VALUE: Final = 3  # The observation, its payload and `args`.
_JSON_TYPES: Final = (type(None), bool, int, float, str, list, dict)
_MEND_ARGUMENT: Final = "Or leave it out: `@isplay.tool(key=...)` picks what identifies a call."
_MEND_RESULT: Final = "Or give `@isplay.tool` an `encode=` and a `decode=`."

UNREAD: Final = mark("generator")
"""Stands for a value that is or holds one."""


class _GeneratorError(InputError):
    pass


class Encoder:
    def __init__(self, limits: Limits, complain: Callable[[Diagnostic], None]) -> None:
        self._limits = msgspec.structs.replace(limits, nesting=max(1, limits.nesting - _LEVELS_ABOVE_A_VALUE))
        self._complain = complain

    def arguments(self, invocation: Invocation) -> Json:
        tool, named = invocation.tool, invocation.arguments()
        if tool.key:
            try:
                named = tool.key(*invocation.args, **invocation.kwargs)
            except Exception as error:
                remedy = "It is called with the same arguments as the function."
                self._complain(Diagnostic(f"the `key` of `{tool.name}` raised {_told(error)}", remedy=remedy))
                return mark("key")
        if not _has_fields(named):
            return self._argument(named, f"the key of `{tool.name}`")
        return {
            name: self._argument(value, f"the argument `{name}` of `{tool.name}`", _MEND_ARGUMENT)
            for name, value in named.items()
        }

    def _argument(self, value: Any, name: str, mend: str = "") -> Json:
        try:
            return self.plain(value, name, mend)
        except _GeneratorError as error:
            return self._marked(value, error)
        except InputError as error:
            state, is_whole = described(value, lambda part: self.plain(part, name))
            if not is_whole:
                self._complain(error.diagnostics[0])
            return state

    def value(self, value: Any, name: str) -> Json:
        try:
            return self.plain(value, name)
        except InputError as error:
            return self._marked(value, error)

    def _marked(self, value: Any, error: InputError) -> str:
        self._complain(error.diagnostics[0])
        return UNREAD if isinstance(error, _GeneratorError) else mark(type(value).__name__)

    def payload(self, payload: Any, kind: str) -> Json:
        """Encode a payload field by field, so that one with no JSON form doesn't cost the others theirs."""
        if not _has_fields(payload):
            return self.value(payload, f"the payload of `{kind}`")
        fields = dict.copy(payload).items()  # Another thread may be changing it.
        return {name: self.value(value, f"the field `{name}` of `{kind}`") for name, value in fields}

    def result(self, tool: Tool, value: Any) -> JsonObject:
        """The fields of a `tool.result` that hold it."""
        try:
            encoded = _encoded(tool, value)
            output = self.plain(encoded, f"the result of `{tool.name}`", _MEND_RESULT)
        except InputError as error:
            self._complain(problem := error.diagnostics[0])
            return {"unrecorded": f"{problem.cause}. {problem.remedy}"}
        if not (type(value) in _JSON_TYPES or tool.decode or tool.return_annotation is not Any):
            cause = f"`{tool.name}` returns a `{type(value).__qualname__}`, which a replay gives back as plain JSON"
            self._complain(Diagnostic(cause, remedy="Annotate its return type, or give `@isplay.tool` a `decode=`."))
        result: JsonObject = {"output": output}
        for hint, path in _hints(encoded, output, []):
            result.setdefault(hint, []).append(path)
        return result

    def plain(self, value: Any, name: str, mend: str = "") -> Json:
        """Convert a value to plain JSON. Raises an InputError, whatever the value's own code raises."""
        try:
            plain = to_json(value, name, self._limits, vet=self._vet)
            if len(one_line(plain)) > self._limits.line_bytes:
                raise self._limits.exceeded("line_bytes", f"the size of {name}")
        except _GeneratorError:
            cause = f"{name} is or holds a generator, which reading would use up"
            raise _GeneratorError.of(cause, f"Make it a list. {mend}".strip()) from None
        except InputError as error:
            problem = error.diagnostics[0]
            raise InputError(replace(problem, remedy=f"{problem.remedy} {mend}".strip())) from None
        except Exception as error:
            remedy = f"Convert it to plain values first. {mend}".strip()
            raise InputError.of(f"reading {name} raised {_told(error)}", remedy) from None
        return plain

    def _vet(self, part: Any) -> None:
        """Refuse a value that reading would use up or load, since the agent must find each as it left it."""
        if isinstance(part, GeneratorType):
            raise _GeneratorError
        if is_lazy(part):
            cause = f"reading a `{type(part).__name__}` would ask its database, or use up its rows"
            raise InputError.of(cause, "Load it first, into a list or a dict.")


def _has_fields(value: Any) -> bool:
    return isinstance(value, dict) and all(type(name) is str for name in dict.copy(value))


def unmarked(plain: Json, original: Any) -> Any:
    """A payload with the agent's own values in place of the marks, which are only for the file."""
    if type(plain) is dict and _has_fields(original):
        return {name: unmarked(value, original.get(name, value)) for name, value in plain.items()}
    return original if plain in (UNREAD, mark(type(original).__name__)) else plain


def _encoded(tool: Tool, value: Any) -> Any:
    try:
        return tool.encode(value) if tool.encode else value
    except Exception as error:
        remedy = "It is called with what the function returned."
        raise InputError.of(f"the `encode` of `{tool.name}` raised {_told(error)}", remedy) from None


def _hints(value: Any, plain: Json, path: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield where 21.0 became 21, and which fields of a pydantic model were never set.

    Both show in an agent's prompt.
    """
    if isinstance(value, float) and type(plain) is int:
        yield "floats", path
    elif type(plain) is list and isinstance(value, list | tuple):
        for index, pair in enumerate(zip(value, plain, strict=False)):
            yield from _hints(*pair, [*path, str(index)])
    elif type(plain) is dict:
        members = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        given = value.model_fields_set if hasattr(type(value), "model_fields_set") else members
        yield from (("unset", [*path, key]) for key in plain if key in members and key not in given)
        for key, item in plain.items():
            yield from _hints(members.get(key), item, [*path, key])


def message_of(error: BaseException) -> str:
    try:
        return str(error).encode(errors="replace").decode()
    except Exception:
        return ""


def _told(error: Exception) -> str:
    return f"{type(error).__name__}: {message_of(error)}"
