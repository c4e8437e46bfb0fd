"""Keeping credentials out of a recording: those in a request's URL and headers, and in a response's headers."""

import re
from base64 import b64decode
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Final
from urllib.parse import parse_qsl, urlencode, urlsplit

from pytest_isplay.redact.names import Secrecy, is_identifier, secrecy
from pytest_isplay.redact.secret_values import cookie_secrecy, looks_like_credential
from pytest_isplay.redact.spans import REDACTED

_CREDENTIAL: Final = re.compile(
    r"^(?!page|next|continuation|idempotency)(.*[-_])?"
    r"((api|app|access|auth|secret|session)?(key|token|secret)|sig|signature|auth|authorization|cookie|credentials?"
    r"|pass|password|pwd|jwt|appid|session|sessionid)$|^x-(amz|goog)-(date|expires)$"
)
_OTHER_KEY: Final = re.compile(r"(?i:(?!user|client|account).+[-_]key)|(?!user|client|account).*[a-z]Key")
_SHORTEST: Final = 8
_PREFERENCE: Final = re.compile(r"(.*[-_.])?(lang|language|locale|tz|timezone|theme|currency|country|region)", re.I)
_NEXT_COOKIE: Final = re.compile(r", (?=[^\s;,=]+=)")
_URL: Final = re.compile(r"(?<=<)[^>]*|^[^<].*")
_LEFT_OUT: Final = re.compile(
    # Of the connection, and of the bytes as they were sent: a body is stored decompressed and masked.
    r"connection|keep-alive|transfer-encoding|trailer|upgrade|alt-svc|content-encoding"
    r"|content-md5|(content-|repr-)?digest|x-amz-(crc32|checksum-.*)|x-goog-hash"
    # For browsers.
    r"|content-security-policy.*|nel|report-to|reporting-endpoints"
    # Whose account paid for the model.
    r"|openai-(organization|project)|anthropic-(organization|workspace)-id"
)


def may_be_credential(name: str, value: str = "") -> bool:
    """Judge a header or a query's parameter by its name alone."""
    return _CREDENTIAL.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()) is not None


def is_credential(name: str, value: str) -> bool:
    """Judge more closely: `project_key` is none, and `shop_key` is one only if its value looks it."""
    if not may_be_credential(name) or is_identifier(name):
        return False
    return not _OTHER_KEY.fullmatch(name) or bool(secrecy(name)) or looks_like_credential(value, Secrecy.LIKELY)


def without_credentials(url: str, is_hidden: Callable[[str, str], bool] = is_credential) -> str:
    parts = urlsplit(url)
    query = parse_qsl(parts.query, keep_blank_values=True)
    kept = [pair for pair in query if not is_hidden(*pair)]
    netloc = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=netloc, query=parts.query if kept == query else urlencode(kept), fragment="").geturl()


def credentials_in(url: str, headers: Mapping[str, str]) -> list[str]:
    """List a request's credentials, the longest first, to be taken out of a response that repeats them."""
    parts = urlsplit(url)
    pairs = [*headers.items(), *parse_qsl(parts.query), ("password", parts.password or "")]
    found = [word for name, value in pairs if is_credential(name, value) for word in re.split(r"[ ;]", value)]
    found = [word for word in found if not _is_preference(word)]
    found += [value.partition("=")[2] for value in found]  # Cookies.
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        found += [b64decode(encoded).decode().partition(":")[2]] if scheme == "Basic" else []
    return sorted({word for word in found if len(word) >= _SHORTEST}, key=len, reverse=True)


def stored_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Give a response's headers as they are stored. One that came twice has its values joined by commas."""
    named = {name.lower(): value for name, value in headers.items()}
    if "content-encoding" in named:
        named.pop("content-length", None)
    return {name: _masked_header(name, value) for name, value in named.items() if not _LEFT_OUT.fullmatch(name)}


def cookies_in(header: str) -> list[str]:
    """Part the values of `set-cookie` that were joined. A date has a comma too."""
    return _NEXT_COOKIE.split(header)


def _masked_header(name: str, value: str) -> str:
    if name == "set-cookie":
        return ", ".join(map(_masked_cookie, cookies_in(value)))
    if is_credential(name, value) or name.endswith(("session-id", "authentication-info")) or secrecy(name):
        return value if value in ("true", "false") else REDACTED
    if name in ("link", "location", "content-location") or value.startswith(("http://", "https://")):
        try:
            return _URL.sub(lambda url: without_credentials(url[0]), value)
        except ValueError:
            return REDACTED
    return value


def _masked_cookie(cookie: str) -> str:
    """A cookie of any name may be a login, so only a short value or a preference is kept."""
    pair, semicolon, attributes = cookie.partition(";")
    name, equals, value = pair.rpartition("=") if "=" not in pair else pair.partition("=")
    is_plain = len(value) < _SHORTEST and cookie_secrecy(name) <= Secrecy.FAINT and not may_be_credential(name)
    if is_plain or not value or _is_preference(pair):
        return cookie
    return f"{name}{equals}{REDACTED}{semicolon}{attributes}"


def _is_preference(pair: str) -> bool:
    name, equals, value = pair.partition("=")
    return bool(equals and _PREFERENCE.fullmatch(name)) and not looks_like_credential(value, Secrecy.FAINT)
