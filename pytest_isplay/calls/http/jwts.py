"""A masked JWT whose expiry the agent reads. Its times are stored beside it, and a replay makes a token of them."""

import json
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from typing import Final

from pytest_isplay.calls.http.bodies import parsed
from pytest_isplay.calls.http.streams import put
from pytest_isplay.model.pointers import pointer, segments
from pytest_isplay.model.values import Json, JsonObject, follow, leaves, thaw
from pytest_isplay.redact.spans import MASK

EXPIRIES: Final = "expiries"
_TIMES: Final = ("exp", "iat", "nbf")
_JWT: Final = re.compile(r"eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]*", re.ASCII)


def expiries_in(response: JsonObject) -> list[JsonObject]:
    """List the place and the times of each value that is a JWT. Its other claims may say who the user is."""
    found = []
    for path, value in leaves(response):
        if type(value) is str and (token := _JWT.fullmatch(value)):
            with suppress(ValueError):
                claims = parsed(urlsafe_b64decode(token[1] + "=="))
                if times := {name: claims[name] for name in _TIMES if type(follow(claims, (name,))) in (int, float)}:
                    found.append({"at": pointer(path), **times})
    return found


def with_stand_ins(response: JsonObject) -> JsonObject:
    """Put an unsigned token in the place of each masked one."""
    if EXPIRIES not in response:
        return response
    given: JsonObject = thaw(response)
    for expiry in given.pop(EXPIRIES):
        path = segments(expiry.pop("at"))
        if type(mask := follow(given, path)) is str and MASK.fullmatch(mask):
            put(given, path, f"{_encoded({'alg': 'none', 'typ': 'JWT'})}.{_encoded(expiry | {'jti': mask})}.")
    return given


def _encoded(value: Json) -> str:
    return urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")
