"""A timeline's line as a request, and the clients that send them."""

import mimetypes
import re
from collections.abc import Collection
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from typing import Any, Final

import httpx

from pytest_isplay.model.diagnostics import InputError, did_you_mean, nearest
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import Json, JsonObject, type_name

ORIGIN: Final = "https://testserver"
"""With TLS, so that `Secure` cookies come back and nothing redirects to it."""

_KIND: Final = re.compile(r"([A-Z][A-Z-]*) +(?:https?://[^/?#\s]*|(?=/))(.*)")
_TYPES: Final = {"as": str, "headers": dict, "form": dict, "files": dict, "body": str, "json": object}
_FILE_FORMS: Final = 'Write a path from the project\'s folder, or {"name": "a.txt", "text": "...", "type": "..."}.'


class _OneSite(DefaultCookiePolicy):
    """Every request goes to the application, whichever domain it gives its cookies."""

    def _any_domain(self, *_: Any, **__: Any) -> bool:
        return True

    set_ok_domain = return_ok_domain = domain_return_ok = _any_domain


class Client:
    """Someone who keeps their cookies, and the last `Authorization` that they sent."""

    def __init__(self) -> None:
        self._cookies = httpx.Cookies(CookieJar(_OneSite()))
        self._authorization: str | None = None

    def sign(self, request: httpx.Request) -> None:
        """Add what the client has kept. An empty `Authorization` makes it forget that."""
        self._authorization = request.headers.pop("authorization", self._authorization)
        if self._authorization:
            request.headers["authorization"] = self._authorization
        self._cookies.set_cookie_header(request)

    def receive(self, response: httpx.Response) -> None:
        self._cookies.extract_cookies(response)


def check_keys(fields: JsonObject, known: Collection[str]) -> None:
    """Refuse a key that would be ignored."""
    for key in fields:
        if key not in known:
            remedy = did_you_mean(key, [*known, "$save", "$expect", "$answers", "at"]) or nearest(key, known)
            raise InputError.of(f"this line can't have `{key}`", remedy)


def request_of(kind: str, fields: JsonObject, root: Path, jobs: Collection[str]) -> httpx.Request:
    """Build the request of a line. `fields` are its keys, less its kind and its time."""
    if not (parts := _KIND.fullmatch(kind.strip())):
        remedy = did_you_mean(kind, jobs) or 'Write it like "POST /orders/?page=2", or name a function under `jobs`.'
        raise InputError.of(f"`{kind}` is neither a request nor a job", remedy)
    if unfilled := re.search(r"\{\{ *([\w.-]+) *\}\}", kind):
        remedy = f'Save it on an earlier line, as with "$save": {{"{unfilled[1]}": "body.id"}}.'
        raise InputError.of(f"no line saves {unfilled[0]}", remedy)
    _check_fields(fields)
    headers = {name: _text(value) for name, value in fields.get("headers", {}).items()}
    content = fields.get("body")
    defaults = {"accept": "*/*", "user-agent": "testclient"}
    if "json" in fields:
        content, defaults["content-type"] = one_line(fields["json"]), "application/json"
    form = {name: list(map(_text, _each(value))) for name, value in fields.get("form", {}).items()}
    files = [(name, _file(one, root)) for name, value in fields.get("files", {}).items() for one in _each(value)]
    try:
        sent = httpx.Headers(defaults, encoding="utf-8")
        sent.update(httpx.Headers(headers, encoding="utf-8"))
        return httpx.Request(parts[1], ORIGIN + parts[2], headers=sent, content=content, data=form, files=files)
    except httpx.InvalidURL as error:
        raise InputError.of(f"the path can't be requested: {error}", "Percent-encode it.") from None


def _check_fields(fields: JsonObject) -> None:
    check_keys(fields, _TYPES)
    for key, value in fields.items():
        if not isinstance(value, _TYPES[key]):
            raise InputError.of(f"`{key}` takes {type_name(_TYPES[key]())}, not {type_name(value)}")
    bodies = [key for key in ("json", "body", "form", "files") if key in fields]
    if bodies[1:] and bodies != ["form", "files"]:
        raise InputError.of(f"a request can't have both `{bodies[0]}` and `{bodies[1]}`", "Remove one of them.")


def _each(value: Json) -> list[Json]:
    return value if type(value) is list else [value]


def _text(value: Json) -> str:
    return value if type(value) is str else "" if value is None else one_line(value)


def _file(stated: Json, root: Path) -> tuple[str, bytes, str]:
    parts = {"path": stated} if type(stated) is str else stated
    if not (type(parts) is dict and set(map(type, parts.values())) == {str} and ("path" in parts) != ("text" in parts)):
        raise InputError.of("a file of `files` needs a path or a text", _FILE_FORMS)
    check_keys(parts, ("path", "text", "name", "type"))
    if "text" in parts:
        name, content = "file.txt", parts["text"].encode()
    else:
        path = (root / parts["path"].replace("\\", "/")).resolve()
        if not (path.is_relative_to(root.resolve()) and path.is_file()):
            raise InputError.of(f"the project has no file `{parts['path']}` to upload", _FILE_FORMS)
        name, content = path.name, path.read_bytes()
    name = parts.get("name", name)
    # A new table, since the module's own is read from the machine's files.
    guessed = mimetypes.MimeTypes().guess_type(name)[0]
    return name, content, parts.get("type", guessed or "application/octet-stream")
