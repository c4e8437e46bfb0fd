"""A response as a line's output."""

import re
from typing import Final

import httpx

from pytest_isplay.model.values import JsonObject
from pytest_isplay.web.bodies import body_of

_NOISE: Final = re.compile(
    # Of the transport, or derived from the body.
    r"date|server|connection|keep-alive|transfer-encoding|content-(length|encoding|language)|vary|etag|last-modified"
    r"|expires|age|accept-ranges|x-powered-by"
    # Timings and request ids.
    r"|(.*-)?(time|timing|runtime|duration|elapsed|latency)(-.*)?|.*(request|correlation|trace|span)-?id|trace.*|.*-trace"
    # The same on every page.
    r"|x-(frame-options|content-type-options|xss-protection)|(referrer|permissions|cross-origin-.*)-policy"
    r"|content-security-policy.*|strict-transport-security"
)
_SHORTEST_CREDENTIAL: Final = 16
_SHOWN_BY_THE_BODY: Final = ("application/json", "text/html")


def output_of(response: httpx.Response) -> tuple[JsonObject, JsonObject]:
    """Return what is stored, and the same with every header and each cookie's value."""
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    body = body_of(response.content, media_type, response.charset_encoding)
    headers: JsonObject = dict(response.headers)
    if cookies := response.headers.get_list("set-cookie"):
        headers["set-cookie"] = sorted(map(_without_expiry, cookies))
    kept = {name: value for name, value in headers.items() if not _NOISE.fullmatch(name)}
    if media_type in _SHOWN_BY_THE_BODY or not response.content:
        kept.pop("content-type", None)
    stored = {"status": response.status_code, "headers": kept, "body": body}
    whole = {**stored, "headers": headers, "cookies": dict(map(_name_and_value, cookies))}
    if not response.content:
        del stored["body"]
    return stored, whole


def cookie_values(output: JsonObject) -> list[str]:
    """Return those that may be credentials. A short one is a choice, such as a language."""
    return [value for value in output.get("cookies", {}).values() if len(value) >= _SHORTEST_CREDENTIAL]


def _name_and_value(cookie: str) -> tuple[str, str]:
    name, _, value = cookie.partition(";")[0].partition("=")
    return name.strip(), value.strip('" ')


def _without_expiry(cookie: str) -> str:
    """Drop `Expires` where `Max-Age` overrules it."""
    return re.sub(r"(?i); *expires=[^;]*", "", cookie) if re.search(r"(?i); *max-age=", cookie) else cookie
