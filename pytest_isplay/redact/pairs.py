"""Secrets that text gives away by name: `"password": "x"`, `api_key='x'`, `PASSWORD=x`, `<password>x</password>`."""

import functools
import json
import re
from collections.abc import Callable, Iterator

from pytest_isplay.redact.members import KEY_IN_TEXT, paired
from pytest_isplay.redact.names import NAME_ENDING, Secrecy, secrecy, secrecy_before
from pytest_isplay.redact.secret_values import has_format, is_stand_in, looks_like_credential, secret_start
from pytest_isplay.redact.spans import FIELD, NAMED, Occurrence, span_of

_QUOTE = r"""\\{0,15}["'`]"""
_ASSIGNMENT = r"[ \t]{0,40}(?:=>|:=|=(?!=)|:(?!:))[ \t]{0,40}| is:? "
SEPARATOR = rf"(?:{_QUOTE}\]?)?(?P<separator>{_ASSIGNMENT})"
# Built-in names have looser separators too, which `_as_separated` trusts less.
_ANY_SEPARATOR = (
    rf"(?:\]|%5d|\*\*)?(?:{_QUOTE}\]?)?(?P<separator>"
    rf"""(?<=auth)=?\({_QUOTE}[^"'\\]{{1,80}}{_QUOTE}, ?(?P<login>)"""
    rf"|(?P<below>: ?(?:[|>][-+]?)?\r?\n[ \t]{{0,40}}(?=[^\s:]{{8,2048}}(?:[\r\n]|$)))"
    rf"|(?P<aside>(?: (?:for|of) [\w .@-]{{1,40}}?| \([\w ]{{1,20}}\))(?: is:?|:) )"
    rf"|: &?(?:str|string|text|secretstr)\?? = (?=[bru]?{_QUOTE})"
    rf"|(?P<verb>(?:'s| (?:should|will|would) be) (?=[^\s\d]{{0,64}}\d))"
    rf"|:\*\* |{_ASSIGNMENT}"
    rf"|,?(?:\s|\\n){{0,40}}(?<!\w)(?:{_QUOTE}|\w{{1,20}}:)?value(?:{_QUOTE})?(?:=|: ?)"
    rf"""|(?P<comma>(?<=["']), ?(?=b?{_QUOTE}))"""
    rf"""|(?P<space>(?<!["'`\]])(?: to| was)? (?={_QUOTE}|[^\s\d]{{0,64}}\d)))"""
)
AFTER_A_NAME = r"""["'`\\:=\]%<>,*(]| (?:is|to|was|for|of|should|will|would|\()| {1,40}[:=\\"'`v]| [^\s\d]{0,64}\d"""
"""In JSON text, this follows each name that ends a string or has any of the separators after it."""
_ELEMENT = (
    r"<(?:[\w.-]{1,40}:)?([\w.-]{1,64})(\s[^<>]{0,400})?>"
    r"\s*(?!\s)(?:<!\[CDATA\[([^<>]*)\]\]>\s*|([^<>]*))<\\?/(?:[\w.-]{1,40}:)?\1"
)
_NAME_AND_VALUE = r">([\w. -]{1,64})</\w{1,20}>\s*<(?:string|[Vv]alue)>([^<>]*)<"
_NAME_ATTRIBUTE = r"""\b(?:name|key)=\\?["']([\w.\[\]-]{1,64})\\?["']"""
_FORM_PART = rf"form-data; {_NAME_ATTRIBUTE}(?:\r?\n|\\r\\n){{2}}([^\r\n\\]+)"
_NEXT_COOKIE = r"""; ?([\w.$%-]{1,64}=[^\s"'`\\,;]*)"""
_OPENING = r"""(?:\[ ?|(?:Secret(?:Str|Bytes)?|Some|String::from)\()?[bru]?(?:\"\"(?=\"\w))?(\\{0,15})(["'`])"""
_BARE = r"""(?i:(?:bearer|basic|token|bot) +)?[^\s"'`\\,;&]*"""
_CODE = (
    r"[\[{(|>=<]|\$[{(]|!(?:vault|Ref|Sub|GetAtt|secret)$|\*[a-z_-]+$|\d{1,3}-\d{1,3}$"
    r"|\$\w+(?:\[|->)|[A-Z]\w*<[A-Z]?[a-z]{2}|sha256:|(?:str|int|bytes|text|string|undefined)\W*$"
    r"|[A-Za-z_][\w.]*[(\[](?:\w*|.*[)\]]:?)$|[A-Za-z_]\w*\.[\w.]+[(\[]|[a-z_]+\.[A-Za-z_.]+[)\]}:]*$"
)
# After `"Enter your password: `, a quote closes a string instead of opening one.
_AFTER_A_STRING = r"""[,:;?)\]}]+(?:[\s"'\\{]|$)| [+%] """
_STATUS = r"(?i:\w+(?:ed|ing|ory|able|str)|optional|incorrect|invalid|unknown|mismatch)"


@functools.cache
def _patterns() -> tuple[re.Pattern[str], ...]:
    return tuple(map(re.compile, (f"({NAME_ENDING}){_ANY_SEPARATOR}", _OPENING, _AFTER_A_STRING, _BARE)))


def named_spans(text: str, folded: str) -> Iterator[Occurrence]:
    """The values of built-in secret names."""

    def level(match: re.Match[str]) -> Secrecy:
        if match[1] == "token" and "logprob" in folded[match.end() : match.end() + 200]:
            return Secrecy.NONE
        if text.startswith(":?", match.end(1)):  # The message of `${PASSWORD:?required}`.
            return Secrecy.NONE
        if re.search(r"arn:aws[\w:-]*:$", folded[max(0, match.start() - 64) : match.start()]):
            return Secrecy.NONE
        return secrecy_before(text, match.end(1))

    yield from _values(text, _patterns()[0].finditer(folded), level, NAMED)
    if "cookie" in folded:
        yield from _cookies(text, folded)
    if "key" in text:
        yield from (span_of(match, NAMED, 1) for match in re.finditer(KEY_IN_TEXT, text))
    if "<" in text:
        yield from _elements(text)
    if "form-data" in text:
        for part in re.finditer(_FORM_PART, text):
            yield from _span(part[2], part.start(2), secrecy(part[1]))
    if "identified by " in folded:
        passwords = re.finditer(r"identified by(?P<separator> )(?=')", folded)
        yield from _values(text, passwords, lambda _: Secrecy.CERTAIN, NAMED)


def has_secret_element(text: str) -> bool:
    return "<" in text and any(map(secrecy, re.findall(r"<(?:[\w.-]{1,40}:)?([\w.-]{1,64})", text)))


def _elements(text: str) -> Iterator[Occurrence]:
    for element in re.finditer(_ELEMENT, text):
        group = 4 if element[3] is None else 3
        value, level = element[group].rstrip(), secrecy(element[1])
        if not level and (attribute := re.search(_NAME_ATTRIBUTE, element[2] or "")):
            level = paired(secrecy(attribute[1]), value)
        yield from _span(value, element.start(group), level)
    for pair in re.finditer(_NAME_AND_VALUE, text):
        yield from _span(pair[2], pair.start(2), secrecy(pair[1]))


def _span(value: str, start: int, level: Secrecy) -> Iterator[Occurrence]:
    if level and (skipped := secret_start(value, level)) is not None:
        yield Occurrence(start + skipped, start + len(value), NAMED, value[skipped:])


def _cookies(text: str, folded: str) -> Iterator[Occurrence]:
    """Those after the first of a header, which is the value of a name like any other."""
    reached, following = 0, re.compile(_NEXT_COOKIE)
    for header in re.finditer(r"""cookie[:=] ?[^\s"'`\\;]*""", folded):
        reached = max(reached, header.end())
        while cookie := following.match(text, reached):
            reached = cookie.end()
            if looks_like_credential(cookie[1], Secrecy.POSSIBLE):
                yield Occurrence(*cookie.span(1), NAMED, cookie[1])


def field_spans(text: str, names: re.Pattern[str]) -> Iterator[Occurrence]:
    """The values of configured fields, where `names` matches a field's last segment and a separator."""
    return _values(text, names.finditer(text), lambda _: Secrecy.CONFIGURED, FIELD)


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _values(
    text: str, names: Iterator[re.Match[str]], level_of: Callable[[re.Match[str]], Secrecy], rule: str
) -> Iterator[Occurrence]:
    _, opening, after_a_string, bare = _patterns()
    reached = 0  # No stretch is read twice.
    for name in names:
        if name.end() < reached or not (level := level_of(name)):
            continue
        if quote := opening.match(text, name.end()):
            if not _is_quoted(text, name) and (after_a_string.match(text, quote.end()) or _closes(text, quote)):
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
        level = _as_separated(level, name, value, is_quoted=bool(quote))
        skipped = secret_start(value, level) if level else None
        if skipped is not None:
            yield Occurrence(start + skipped, reached, rule, value[skipped:])
        elif reached - start < 256:
            reached = start


def _closes(text: str, quote: re.Match[str]) -> bool:
    """Whether this quote ends a string that the name is in, as in `grep 'api_key=' src/`."""
    if text[quote.end() : quote.end() + 1].isalnum():
        return False
    before, mark, inside = text[max(0, quote.start() - 200) : quote.start()].rpartition(quote[2])
    is_alike = mark and len(before) - len(before.rstrip("\\")) == len(quote[1])
    opens = re.search(r"(?:^|[\s(\[{=,:][bfru]?)\\*$", before) and re.match(r"[\w^?&-]", inside)
    return bool(is_alike and opens)


def _as_separated(level: Secrecy, name: re.Match[str], value: str, *, is_quoted: bool) -> Secrecy:
    """A comma or a space says less than `=` does."""
    separator = name.groupdict()
    if separator.get("login") is not None:  # `auth=("ada", "x")`
        return paired(Secrecy.CERTAIN, value) if is_quoted else Secrecy.NONE
    if separator.get("comma"):
        opens_a_pair = re.search(r"""[(\[] ?b?\\*["'][\w-]*$""", name.string[max(0, name.start() - 64) : name.start()])
        return paired(level, value) if opens_a_pair else min(paired(level, value), Secrecy.FAINT)
    if level is Secrecy.PIN and separator.get("space") == " ":  # "Pin 2026 goals", or the end of an Indian address.
        is_postal = len(value) == 6 and name.string.endswith((", ", "- "), 0, name.start())
        return Secrecy.NONE if is_postal or re.fullmatch(r"20[0-3][0-9]", value) else level
    if any(map(separator.get, ("space", "aside", "below", "verb"))):
        if not name[1].startswith(("passw", "passph", "pw")) or level <= Secrecy.FAINT:
            return min(level, Secrecy.FAINT)
        return paired(level, value) if is_quoted else Secrecy.POSSIBLE
    return level


def _closing(text: str, start: int, quote: str, escapes: int) -> int:
    """Where a quoted value ends, given how many backslashes its opening quote had; else where its line does."""
    for match in re.compile(rf"(?<!\\)(\\*){quote}|[\r\n]").finditer(text, start):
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


def _formatted(text: str, start: int, value: str, level: Secrecy) -> str:
    """An unquoted value, if it has the format that its name calls for."""
    if level is Secrecy.SSN and (spaced := re.match(r"[0-9]{3} [0-9]{2} [0-9]{4}\b", text[start : start + 12])):
        return spaced[0]
    value = value.rstrip("!")
    return value if has_format(value, level) else ""


def _bare_value(text: str, start: int, end: int, name: re.Match[str], level: Secrecy) -> str:
    """An unquoted value, or nothing where it reads as source code or as the rest of a sentence."""
    value = text[start:end].rstrip(")]}.:?")
    past_scheme = text[start:end].rpartition(" ")[2]
    if level.is_format:
        return _formatted(text, start, value, level)
    if "[REDACTED" in value or re.match(_CODE, past_scheme) or is_stand_in(past_scheme):
        return ""
    if not re.fullmatch(r"[^\W\d]+(?:-[^\W\d]+){0,9}!?", value):
        if value.isdigit() and level is not Secrecy.CONFIGURED and name[1].endswith(("words", "keys", "tokens")):
            return ""  # A count.
        is_short = len(value) < 4 and (value.isdigit() or not _is_quoted(text, name))
        return value if not is_short or level is Secrecy.CONFIGURED else ""
    # A plain word counts as `PASSWORD=word`, or as `password: word` with nothing after it.
    following = text[start + len(value) : start + len(value) + 1]
    if secrecy(value):
        return ""
    if len(value) >= 20 and looks_like_credential(value, Secrecy.FAINT):
        return value
    if name["separator"] == "=":
        return "" if following in (",", ")") else value
    alone = name["separator"].strip(" \t*") == ":" and following in ("", "\r", "\n", "\\", '"')
    return value if alone and len(value) >= 8 and value.count("-") != 1 and not re.fullmatch(_STATUS, value) else ""
