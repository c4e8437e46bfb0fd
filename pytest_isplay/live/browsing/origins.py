"""Finding where an earlier line's output gave a value, and the `$save` that would read it there."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Final, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from pytest_isplay.live.browsing.exchanges import WebExchange
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import Json, JsonObject, leaves, same
from pytest_isplay.world.script import saved_by
from pytest_isplay.world.tokens import UUID, tokens_in

_ID_KEY: Final = re.compile(r"(^|[_-])(id|pk|uuid|uid|slug|key|code|number|ref)s?$|[a-z]Ids?$")
_SHAPES: Final = (r"\d+", r"[\w-]+", r'[^\s/?&#"<>]+', r"[\w.~-]*[\w-]", r"\S+")
_PARTS: Final = ("headers", "body", "mail", "calls", "cookies")
_LINK: Final = re.compile(r'https?://[^\s"<>]+')


class Use(NamedTuple):
    value: str | int
    hint: str
    """The key that it stands under, or the segment of the path before it."""
    in_path: bool = False
    is_typed: bool = False
    """Whether it is in JSON, where a number and its text differ."""

    @property
    def stem(self) -> str:
        """What it is the id of: `order` for `orders` and for `order_id`."""
        words = re.sub(r"(?<=.)([_-](id|pk)s?|Ids?)$", "", self.hint).lower()
        return re.sub(r"ies$", "y", words) if words.endswith("ies") else re.sub(r"(?<=[^s])s$", "", words)

    @property
    def is_opaque(self) -> bool:
        """Whether it is too unusual to occur twice by chance."""
        text = str(self.value)
        return is_token(text) or (len(text) >= 6 and bool(re.search(r"\d", text)) and " " not in text)


class ValueSource(NamedTuple):
    line: int
    """Which of the exchanges, from 0."""
    capture: Json
    """As `$save` takes it."""


def is_token(text: str) -> bool:
    return any(tokens_in(text)) or re.search(UUID, text) is not None


def origin_of(use: Use, earlier: Sequence[WebExchange]) -> ValueSource | None:
    """Prefer the request that made a thing to a page that lists it, where its place may differ in a replay."""
    if not (use.is_opaque or use.in_path or _ID_KEY.search(use.hint) or type(use.value) is int):
        return None
    unrelated = []
    for index in sorted(range(len(earlier)), key=lambda at: (earlier[at].request.method == "GET", -at)):
        exchange = earlier[index]
        for path, found in _savable(exchange.output):
            if str(found) == str(use.value):
                capture = _whole(use, path, found)
                if capture and (use.is_opaque or _is_its_id(use, exchange, path)):
                    return ValueSource(index, capture)
                if capture and path == "body.id" and exchange.request.method != "GET":
                    unrelated.append(ValueSource(index, capture))
            elif type(found) is str and (capture := _within(use, exchange.output, path, found)):
                return ValueSource(index, capture)
    return unrelated[0] if len(unrelated) == 1 and (use.in_path or _ID_KEY.search(use.hint)) else None


def origin_like(use: Use, replayed: Sequence[JsonObject]) -> ValueSource | None:
    """Find a mailed link of the same shape in a replay's outputs, for a value whose own mail isn't known."""
    found = []
    for index, output in reversed(list(enumerate(replayed))):
        for path, text in _savable({key: output.get(key, []) for key in ("mail", "calls")}):
            for other in _uses_in_links(str(text)):
                if is_token(str(other.value)) and (capture := _within(other, output, path, str(text))):
                    distance = abs(len(str(other.value)) - len(str(use.value)))
                    if other.hint == use.hint or (distance <= 2 and not use.in_path):
                        found.append((other.hint != use.hint, ValueSource(index, capture)))
    return min(found, key=lambda each: each[0])[1] if found else None


def _uses_in_links(text: str) -> Iterator[Use]:
    for link in map(urlsplit, _LINK.findall(text)):
        segments = list(map(unquote, link.path.split("/")))
        yield from (Use(segment, hint_for(segments[:at]), True) for at, segment in enumerate(segments) if segment)
        for name, _, value in (pair.partition("=") for pair in link.query.split("&")):
            yield Use(unquote(value), name)


def hint_for(segments: Sequence[str]) -> str:
    """Give the last of a path's segments that is a word."""
    return next((each for each in reversed(segments) if re.fullmatch(r"[a-z][a-z_-]{2,24}", each)), "")


def _savable(output: JsonObject) -> Iterator[tuple[str, str | int]]:
    for path, value in leaves({part: output[part] for part in _PARTS if part in output}):
        if type(value) in (str, int) and path[:2] != ("headers", "set-cookie"):
            yield ".".join(path), value


def _is_its_id(use: Use, exchange: WebExchange, path: str) -> bool:
    key = path.rpartition(".")[2]
    if not (_ID_KEY.search(key) and use.stem):
        return False
    owner = hint_for(exchange.request.url.path.split("/"))
    return use.stem in (Use("", name).stem for name in (*path.split(".")[1:], *([owner] if len(key) < 5 else [])))


def _whole(use: Use, path: str, found: str | int) -> Json:
    if not use.is_typed or type(found) is type(use.value):
        return path
    return {"from": path, "match": ".+"} if type(use.value) is str else None


def _within(use: Use, output: JsonObject, path: str, text: str) -> Json:
    """Make a capture for a part of a text. It goes by the words before the value, and is tried out."""
    value = use.value
    if type(value) is not str or not value or not (use.is_opaque or (use.in_path and value.isdigit())):
        return None
    spellings = "|".join(map(re.escape, {value, quote(value, safe=""), quote(value)}))
    lead = "" if use.is_opaque else f"(?<=/{re.escape(use.hint)}/)"
    for match in re.finditer(rf"{lead}(?<![\w-])(?:{spellings})(?![\w-])", text):
        before = text[max(0, match.start() - 80) : match.start()]
        # Only a word, and no other id, since that may differ in a replay.
        near = re.search(r"[/?&]?\b[a-z][a-z_-]+\W{1,3}$", before) or re.search(r"/[a-z_-]+/[^\s/]+/$", before)
        words = re.sub(r"(?<=\w/)[^/]+(?=/$)", "\0", near[0]) if near else ""
        prefix = re.sub(r"\\([ &-])", r"\1", re.escape(words)).replace("\0", "[^/]+")
        for shape in _SHAPES[:1] if value.isdigit() else _SHAPES[1:] if ":" not in value else _SHAPES[2:]:
            capture = {"from": path, "match": f"{prefix}({shape})"}
            with suppress(IsplayError):
                if same(saved_by(capture, output), value):
                    return capture
    return None
