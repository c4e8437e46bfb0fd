"""A line's `$answers`: what its calls get, in place of the stubs."""

import re
from typing import Final

from pytest_isplay.calls.http.jwts import with_stand_ins
from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.calls.http.responses import chunks_of, is_response
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import InputError, counted, did_you_mean, nearest
from pytest_isplay.model.values import Json, JsonObject

TIMEOUT: Final = "timeout"
"""The answer that makes a call raise its client's own exception for a timeout."""

_REQUEST: Final = re.compile(r"(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +(\S.*)", re.IGNORECASE)
_BODIES: Final = ("json", "text", "base64", "events")
_KEYS: Final = ("status_code", "headers", *_BODIES, "charset", "spelling", "broken_by", "expiries")
_FORM: Final = 'Write a response, as in {"status_code": 402, "json": {"error": "declined"}}, or "timeout".'


class Answers:
    """The answers that a line gives, by tool.

    One answer serves every call of the line, and a list has one for each call in turn.
    """

    def __init__(self, given: JsonObject) -> None:
        """Check the answers. Raises an InputError without a place."""
        self._given, self._used = given, dict.fromkeys(given, 0)
        for tool, answer in given.items():
            if answer == []:
                raise InputError.of(f"the list of answers for `{tool}` is empty", "For an empty list, write [[]].")
            if request := _REQUEST.fullmatch(tool):
                _check_name(tool, request[1], request[2])
            for each in (answer if type(answer) is list else [answer]) if request or tool == MODEL else ():
                _check_answer(each, f"the answer for `{tool}`")

    def __contains__(self, tool: str) -> bool:
        return tool in self._given

    def take(self, tool: str) -> Json:
        """Give the next answer for a tool. Raises an InputError if its list is used up."""
        answer = self._given[tool]
        self._used[tool] += 1
        if type(answer) is not list:
            return answer
        if self._used[tool] > len(answer):
            cause = f"`$answers` has {counted(len(answer), 'answer')} for `{tool}`, and the line calls it again"
            raise InputError.of(cause, "Add one to the list. An answer that isn't in a list serves every call.")
        return answer[self._used[tool] - 1]

    def misspelling_of(self, tool: str) -> str | None:
        """Find a name that no call has used yet, and that is close to this one."""
        return next((name for name in self._given if not self._used[name] and did_you_mean(name, [tool])), None)

    def check_used(self, called: set[str]) -> None:
        """Raise an InputError for an answer that is left over."""
        for tool, answer in self._given.items():
            if not (used := self._used[tool]):
                remedy = nearest(tool, called - self._given.keys())
                remedy = remedy or "Remove it. A request that a mock answers is no call."
                raise InputError.of(f"`$answers` has an answer for `{tool}`, which this line didn't call", remedy)
            if type(answer) is list and used < len(answer):
                cause = f"`$answers` has {len(answer)} answers for `{tool}`, and the line made {counted(used, 'call')}"
                raise InputError.of(cause, "Remove those that are left over.")


def _check_name(tool: str, method: str, target: str) -> None:
    try:
        meant = HttpRequest(method.upper(), target if "://" in target else f"//{target}", {}, b"").tool
    except ValueError:
        meant = ""
    if target.startswith("/") or not meant:
        raise InputError.of(f"`{tool}` in `$answers` names no host", "Write it like `POST pay.invalid/v1/charges`.")
    if meant != tool:
        cause = f"`{tool}` in `$answers` isn't how a request is named: by method, host and path, with `*` for an id"
        raise InputError.of(cause, f"Did you mean `{meant}`?")


def _check_answer(answer: Json, name: str) -> None:
    """Raise an InputError unless an answer can serve as an HTTP response.

    Like a stub, it may be just the JSON body, unless that reads as a response with a slip in it.
    """
    if is_response(answer):
        check_response(answer, name)
    elif type(answer) is dict:
        statuses = [key for key, value in answer.items() if type(value) is int and key.lower().startswith("status")]
        if statuses or "status_code" in answer or (answer and answer.keys() <= {*_KEYS, "body", TIMEOUT}):
            raise InputError.of(f"{name} has no number under `status_code`", _FORM)
    elif answer != TIMEOUT and type(answer) is not list:
        raise InputError.of(f"{name} is {show(answer)}", did_you_mean(str(answer).lower(), [TIMEOUT]) or _FORM)


def check_response(response: JsonObject, name: str) -> None:
    """Raise an InputError unless a response that a user wrote can be given as it stands."""
    for key in (key for key in response if key not in _KEYS):
        remedy = did_you_mean(key, _KEYS) or "Put the body under `json`, `text` or `base64`."
        raise InputError.of(f"`{key}` isn't a key of a response, in {name}", remedy)
    if not 200 <= response["status_code"] <= 599:
        raise InputError.of(f"{name} has the status {response['status_code']}", "Give one from 200 to 599.")
    if len(bodies := [key for key in _BODIES if key in response]) > 1:
        raise InputError.of(f"{name} has both `{bodies[0]}` and `{bodies[1]}`", "Keep one.")
    headers = response.get("headers", {})
    if type(headers) is not dict or not all(
        re.fullmatch(r"[\w-]+", key, re.ASCII) and type(value) is str and value.isascii() and value.isprintable()
        for key, value in headers.items()
    ):
        raise InputError.of(f"the `headers` of {name} aren't names with ASCII text", 'Write {"retry-after": "5"}.')
    try:
        chunks_of(with_stand_ins(response))
    except (LookupError, TypeError, ValueError, AttributeError):
        remedy = "`text` takes text, `base64` bytes in Base64, and `events` a list of objects with `data`."
        raise InputError.of(f"the body of {name} can't be read", remedy) from None
