"""Requests as the timeline that a person would have written, with names for clients, values and passwords."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Final
from urllib.parse import unquote, unquote_plus

from pytest_isplay.live.browsing.exchanges import WebExchange, fields_of
from pytest_isplay.live.browsing.origins import Use, ValueSource, hint_for, is_token, origin_of
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.world.placeholders import Placeholders
from pytest_isplay.world.script import ANSWERS, EXPECT, SAVE
from pytest_isplay.world.tokens import SecretFinder

_LONG_PAUSE: Final = timedelta(minutes=1)
_TICK: Final = timedelta(seconds=1)
_PASSWORD: Final = re.compile(r"pass(word|wd|phrase)|(^|[_-])(pass|pwd)\d?$", re.IGNORECASE)
_IDENTITY: Final = re.compile(r"e-?mail|user(_?name)?|login|identity|account", re.IGNORECASE)
_BRACES: Final = re.compile(r"\{\{( *[\w.-]+ *)\}\}")


@dataclass(eq=False)
class _Client:
    """A cookie jar, or whoever holds a token. One that never sends back what it was given stays a stranger."""

    identity: str = ""
    is_known: bool = False
    authorization: str = ""


@dataclass
class _Line:
    kind: str
    client: _Client
    fields: JsonObject
    at: datetime | None
    saves: JsonObject = field(default_factory=dict)


class SessionTranscript:
    """The timeline that a browser's exchanges make.

    It grows by one exchange at a time. A later one may give an earlier line a `$save` or an `as`.
    """

    def __init__(self, project: Project, path: Path, included: Placeholders, after: datetime | None) -> None:
        """Start an empty transcript.

        `included` has the values of the timeline that this one goes on from, which ends at the time `after`.
        """
        self._project, self._path, self._clock, self._last_at = project, path, after, after
        self.exchanges: list[WebExchange] = []
        self.files: dict[Path, bytes] = {}
        """The uploads that aren't text."""
        self.find_elsewhere: Callable[[Use], ValueSource | None] = lambda _: None
        """Asked about a token that no output has."""
        self._lines: list[_Line] = []
        self._included, self._names = included, dict[object, str]()
        self._fakes = dict(included.fakes)
        self._holders: dict[str, _Client] = {}
        """By each cookie and token."""
        self._typed: set[str] = set()
        """What clients came up with themselves. An output that repeats it isn't its origin."""
        self._secrets = SecretFinder(project.config.redact)

    def add(self, exchange: WebExchange) -> None:
        fields = fields_of(exchange.request, is_django=self._project.config.app == "django")
        client = self._client(exchange, fields.get("headers", {}).get("Authorization", ""))
        identity = _identity_in(fields)
        client.identity = client.identity or identity
        self._keep_bytes(fields)
        headers = self._headers(client, fields.pop("headers", {}))
        spelt = {key: self._spelt(value, "", is_typed=key == "json") for key, value in fields.items()}
        stated = {"kind": self._kind(exchange), **({"headers": headers} if headers else {}), **spelt}
        stated = self._without_secrets(stated, identity or client.identity or "secret")
        stated |= {ANSWERS: exchange.answers} if exchange.answers else {}
        stated |= {EXPECT: {"status": exchange.output["status"]}} if 400 <= exchange.output["status"] < 500 else {}
        self._lines.append(_Line(stated.pop("kind"), client, stated, self._time(exchange.at)))
        self.exchanges.append(exchange)
        self._holders |= {f"{name}={value}": client for name, value in exchange.output.get("cookies", {}).items()}

    def lines(self, taken: frozenset[str] = frozenset()) -> Iterator[JsonObject]:
        """Yield the timeline's observations.

        `taken` has the names of the included timeline's clients, whose cookies these don't have.
        """
        names: dict[_Client, str] = {}
        for line in self._lines:
            stated: JsonObject = {self._project.kind_field: line.kind}
            if line.client.is_known:
                if line.client not in names:
                    names[line.client] = _free(line.client.identity or "user", {*taken, *names.values()})
                stated["as"] = names[line.client]
            if line.at:
                stated[self._project.config.clock or "at"] = line.at.isoformat().replace("+00:00", "Z")
            yield stated | line.fields | ({SAVE: line.saves} if line.saves else {})

    def _client(self, exchange: WebExchange, authorization: str) -> _Client:
        """Find the client that made a request.

        The longest cookie that is known decides, since two people may both have `lang=en`.
        """
        held = sorted(exchange.cookies, key=len, reverse=True) + ([authorization] if authorization else [])
        client = next((self._holders[each] for each in held if each in self._holders), _Client())
        client.is_known = bool(held)
        for each in held:
            self._holders.setdefault(each, client)
        return client

    def _headers(self, client: _Client, headers: dict[str, str]) -> JsonObject:
        authorization, spelt = headers.pop("Authorization", ""), {}
        if authorization != client.authorization:  # A client keeps the last that it sent.
            client.authorization = authorization
            scheme, space, token = authorization.rpartition(" ")
            if origin := origin_of(Use(token, "token"), self.exchanges):
                client.identity = client.identity or self._lines[origin.line].client.identity
            spelt["Authorization"] = f"{scheme}{space}{self._named(Use(token, 'token')) or token}"
        return spelt | {name: self._spelt(value, name) for name, value in headers.items()}

    def _kind(self, exchange: WebExchange) -> str:
        path, mark, query = exchange.request.url.raw_path.decode().partition("?")
        segments = path.split("/")
        uses = (Use(unquote(each), hint_for(segments[:at]), in_path=True) for at, each in enumerate(segments))
        path = "/".join(self._named(use) or each for use, each in zip(uses, segments, strict=True))
        pairs = (pair.partition("=") for pair in query.split("&"))
        query = "&".join(name + sign + (self._named(Use(unquote_plus(v), name)) or v) for name, sign, v in pairs)
        return f"{exchange.request.method} {path}{mark}{query}"

    def _spelt(self, value: Json, key: str, *, is_typed: bool = False) -> Json:
        if isinstance(value, dict):
            return {name: self._spelt(item, name, is_typed=is_typed) for name, item in value.items()}
        if isinstance(value, list):
            return [self._spelt(item, key, is_typed=is_typed) for item in value]
        if type(value) in (str, int) and (named := self._named(Use(value, key, is_typed=is_typed))):
            return named
        return _BRACES.sub(lambda match: f"{{{{literal.{match[1].strip()}}}}}", value) if type(value) is str else value

    def _named(self, use: Use) -> str | None:
        """Give the placeholder for a value that the application came up with, and have its origin save it."""
        text, saved = str(use.value), self._included.saved
        if not text or text in self._typed or text in self._fakes:
            return None
        key = (use.value, use.is_typed) if use.is_opaque else (use.value, use.is_typed, use.stem)
        for name in (name for name in saved if str(saved[name]) == text and (use.is_opaque or use.stem in name)):
            self._names.setdefault(key, name)
        if key not in self._names:
            origin = origin_of(use, self.exchanges) or self._elsewhere(use)
            if origin is None:
                self._typed.update([text] if use.is_opaque else [])
                return None
            saves, wanted = self._lines[origin.line].saves, re.sub(r"^[\d_]+|\W", "", use.stem.replace("-", "_"))
            known = next((name for name, capture in saves.items() if capture == origin.capture), None)
            self._names[key] = known or _free(wanted or "value", {*saved, *self._names.values()})
            saves[self._names[key]] = origin.capture
        return f"{{{{{self._names[key]}}}}}"

    def _elsewhere(self, use: Use) -> ValueSource | None:
        is_password = _PASSWORD.search(use.hint) and not use.in_path
        return self.find_elsewhere(use) if is_token(str(use.value)) and not is_password else None

    def _without_secrets(self, stated: JsonObject, owner: str) -> JsonObject:
        passwords = list(_passwords(stated, ""))
        others = [found for found in self._secrets.secrets_in(stated, lambda text, _: text) if found not in passwords]
        for secret in (*passwords, *others):
            if "{{" not in secret and secret not in self._fakes:
                taken = {placeholder[len("{{fake.") : -2] for placeholder in self._fakes.values()}
                self._fakes[secret] = f"{{{{fake.{_free(owner, taken)}}}}}"
        # A password such as `accounts` is replaced only where it is a whole value.
        within = [secret for secret in self._fakes if secret in others or Use(secret, "").is_opaque]

        def faked(value: Json, key: str) -> Json:
            if isinstance(value, dict):
                return {name: faked(item, name) for name, item in value.items()}
            if isinstance(value, list):
                return [faked(item, key) for item in value]
            if (text := str(value)) in self._fakes and (_PASSWORD.search(key) or text in within):
                return self._fakes[text]
            for secret in sorted(within, key=len, reverse=True) if type(value) is str else ():
                value = value.replace(secret, self._fakes[secret])
            return value

        return dict(faked(stated, ""))

    def _keep_bytes(self, fields: JsonObject) -> None:
        """Put an upload that isn't text in a file beside the timeline. A line has no place for such a body."""
        if type(fields.get("body")) is bytes:
            fields["body"] = ""
        for each in fields.get("files", {}).values():
            for file in (file for file in (each if type(each) is list else [each]) if type(file["text"]) is bytes):
                name = re.sub(r"[^\w.-]", "_", PureWindowsPath(file["name"]).name)
                path = self._path.with_name(f"{self._path.stem}-files") / f"{len(self.files) + 1}-{name}.bin"
                self.files[path], file["path"] = file.pop("text"), self._project.name_of(path)

    def _time(self, at: datetime) -> datetime | None:
        """Give the time that a line must state: the first line's, and that after a long pause."""
        at, last, clock = at.replace(microsecond=0), self._last_at, self._clock
        is_stated = last is None or clock is None or (at - last >= _LONG_PAUSE and at > clock)
        self._last_at, self._clock = at, at if is_stated or clock is None else clock + _TICK
        return at if is_stated else None


def _passwords(value: Json, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (found for name, item in value.items() for found in _passwords(item, name))
    elif isinstance(value, list):
        yield from (found for item in value for found in _passwords(item, key))
    elif type(value) is str and value and _PASSWORD.search(key):
        yield value


def _identity_in(fields: JsonObject) -> str:
    """Name whoever signs up or logs in with this request."""
    body = fields.get("form") or fields.get("json")
    if type(body) is not dict or not any(_passwords(body, "")):
        return ""
    names = (value for key, value in body.items() if _IDENTITY.fullmatch(key) and type(value) is str)
    return re.sub(r"^[\d_]+|[^a-z0-9_]", "", next(names, "").partition("@")[0].lower())[:20]


def _free(name: str, taken: set[str]) -> str:
    return next(each for each in (name if n == 1 else f"{name}{n}" for n in count(1)) if each not in taken)
