"""Secrets that text gives away by name: `"password": "x"`, `api_key='x'`, `PASSWORD=x`."""

import functools
import json
import re
from collections.abc import Callable, Iterator

from pytest_isplay.redact.names import NAME_ENDING, Secrecy, secrecy, secret_start
from pytest_isplay.redact.spans import Occurrence

NAMED = "secret-name"
FIELD = "field"

SEPARATOR = (
    r"""(?:\\{0,15}+["'`]\]?)?"""
    r"(?P<separator>[ \t]{0,40}+(?:=>|:=|=(?!=)|:(?!:))[ \t]{0,40}+| is:? )"
)
_OPENING = r"""(?:\[ ?|Secret(?:Str|Bytes)\()?[bru]?(\\{0,15}+)(["'`])"""
_BARE = r"""(?i:(?:bearer|basic|token|bot) +)?[^\s"'`\\,;&]*"""
_CODE = (
    r"[\[{(|>=<]|\$\{|sha256:|(?:str|int|bytes|text|string|undefined)\W*$"
    r"|[A-Za-z_][\w.]*+[(\[](?:\w*|.*[)\]]:?)$|[a-z_]\w*+\.[\w.]++[(\[]|[a-z_]++\.[A-Za-z_.]++[)\]}:]*$"
)
# After `"Enter your password: `, a quote closes a string instead of opening one.
_AFTER_A_STRING = r"""[,:)\]}]++(?:[\s"'\\{]|$)| [+%] """
_STATUS = r"(?i:\w+(?:ed|ing|ory|able|str)|optional|incorrect|invalid|unknown|mismatch)"


@functools.cache
def _patterns() -> tuple[re.Pattern[str], ...]:
    return tuple(map(re.compile, (f"({NAME_ENDING}){SEPARATOR}", r"[\w-]*", _OPENING, _AFTER_A_STRING, _BARE)))


def named_spans(text: str, folded: str) -> Iterator[Occurrence]:
    """The values of built-in secret names."""
    ending, word, *_ = _patterns()

    def level(match: re.Match[str]) -> Secrecy:
        end = match.end(1)
        backwards = text[max(0, end - 64) : end][::-1]
        name = backwards[: _end(word, backwards, 0)]
        escaped = backwards[len(name) : len(name) + 1] == "\\"  # The `n` of `\n` isn't part of the name.
        return secrecy(name[::-1][escaped:])

    return _values(text, ending.finditer(folded), level, NAMED)


def field_spans(text: str, names: re.Pattern[str]) -> Iterator[Occurrence]:
    """The values of configured fields, where `names` matches a field's last segment and a separator."""
    return _values(text, names.finditer(text), lambda _: Secrecy.CONFIGURED, FIELD)


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _values(
    text: str, names: Iterator[re.Match[str]], level_of: Callable[[re.Match[str]], Secrecy], rule: str
) -> Iterator[Occurrence]:
    _, _, opening, after_a_string, bare = _patterns()
    reached = 0  # No stretch is read twice.
    for name in names:
        if name.end() < reached or not (level := level_of(name)):
            continue
        if quote := opening.match(text, name.end()):
            if not _is_quoted(text, name) and after_a_string.match(text, quote.end()):
                continue
            start = quote.end()
            reached = _closing(text, start, quote[2], len(quote[1]))
            value = _unescape(text[start:reached], len(quote[1]))
        else:
            start = name.end()
            reached = _end(bare, text, start)
            value = _bare_value(text, start, reached, name, level)
            if not value:
                reached = min(reached, max(start, reached - 64))  # Another pair may end this stretch.
                continue
            reached = start + len(value)
        skipped = secret_start(value, level)
        if skipped is not None:
            yield Occurrence(start + skipped, reached, rule, value[skipped:])
        elif reached - start < 256:
            reached = start


def _closing(text: str, start: int, quote: str, escapes: int) -> int:
    """Where a quoted value ends, given how many backslashes its opening quote had; else where its line does."""
    for match in re.compile(rf"(?<!\\)(\\*+){quote}|[\r\n]").finditer(text, start):
        if match[1] is None or len(match[1]) < escapes:
            return match.start()
        if len(match[1]) % (2 * escapes + 2) == escapes:
            return match.end() - 1 - escapes
    return len(text)


def _unescape(value: str, escapes: int) -> str:
    for _ in range((escapes + 1).bit_length() if "\\" in value else 0):
        try:
            value = json.loads(f'"{value}"')
        except ValueError:
            return re.sub(r"\\([\\'])", r"\1", value)
    return value


def _is_quoted(text: str, name: re.Match[str]) -> bool:
    return text[name.start("separator") - 1] in "\"']"


def _bare_value(text: str, start: int, end: int, name: re.Match[str], level: Secrecy) -> str:
    """An unquoted value, or nothing where it reads as source code or as the rest of a sentence."""
    value = text[start:end].rstrip(")]}.:?")
    if "[REDACTED" in value or re.match(_CODE, text[start:end]):
        return ""
    if not re.fullmatch(r"[^\W\d]+(?:-[^\W\d]+){0,9}!?", value):
        return value if len(value) >= 4 or _is_quoted(text, name) or level is Secrecy.CONFIGURED else ""
    # A plain word counts as `PASSWORD=word`, or as `password: word` with nothing after it.
    following = text[start + len(value) : start + len(value) + 1]
    if secrecy(value):
        return ""
    if name["separator"] == "=":
        return "" if following in (",", ")") else value
    alone = name["separator"].strip() == ":" and following in ("", "\r", "\n", "\\", '"')
    return value if alone and len(value) >= 8 and "-" not in value and not re.fullmatch(_STATUS, value) else ""
