"""Secrets on a command line, as text or as a list of arguments: `--password x`, `curl -u ada:x`."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from pytest_isplay.model.values import Json
from pytest_isplay.redact.names import Secrecy, secrecy
from pytest_isplay.redact.secret_values import secret_start
from pytest_isplay.redact.spans import NAMED, Occurrence

_FLAG = re.compile(r"-(?:(?<![\w-]-)|(?<=\\[nrtbf]-))-?[A-Za-z][\w-]{0,63}")
# White space, or what lies between two items of a printed list.
_ARGUMENT = r"""(?:\\?["'], ?(?=\\?["'])|[ \t]{1,8}|=)(?:\\?(["'])((?:(?!\\?\1).){1,2048})|(?!-)([^\s"'`\\]+))"""
_USER_FLAGS = ("-u", "-U", "--user", "--proxy-user", "-a", "--auth")
_TAKES_USER_AND_PASSWORD = r"\b(?:curl|https?(?= ))\b"
# A short flag means a password only to some programs.
_PASSWORD_FLAGS = {
    "-p": r"\b(?:sshpass|(?:docker|podman|az|oc|cf|registry)\W{1,5}login|mongo(?:sh|dump|restore)?)\b(?!.*\bssh\b)",
    "-P": r"\b(?:sqlcmd|bcp|mosquitto_[ps]ub|ipmitool)\b",
    "-a": r"\b(?:redis|valkey)-cli\b",
    "-w": r"\bldap[a-z]+\b",
}
_TAKES_JOINED_PASSWORD = r"\b(?:mysql|mariadb)(?:-?dump|admin)?[\"'\\, ]+-"
_PROSE = r"(?:flag|option|argument|parameter|is|was|to|or|and|for|with|instead|when|if|in|must|[a-z]+ing|[A-Z_]+)\W?"


def has_secret_flag(text: str) -> bool:
    """Whether `command_spans` or `argument_spans` may find anything in a text."""
    flags = _FLAG.findall(text)
    return bool(flags) and any(map(_may_take_a_secret, flags))


def command_spans(text: str) -> Iterator[Occurrence]:
    reached = 0
    for flag in _FLAG.finditer(text):
        if flag.start() < reached or not _may_take_a_secret(flag[0]):
            continue
        start, end, level = _value(text, flag)
        if level and (skipped := secret_start(text[start:end], level)) is not None:
            yield Occurrence(start + skipped, end, NAMED, text[start + skipped : end])
            reached = end
        elif end - start > 256:
            reached = end - 64  # No long stretch is read twice.


def argument_spans(items: Sequence[Json]) -> dict[int, list[Occurrence]]:
    """The secrets in a list that is a command line, by the index of their item."""
    words = [item if isinstance(item, str) else "-" for item in items]
    if not any(isinstance(item, str) and item.startswith("-") for item in items):
        return {}
    line = " ".join(re.sub(r"""[\s"'`\\]""", "\0", word) for word in words)  # Each item stays one argument.
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    found = defaultdict(list)
    for span in command_spans(line):
        index = bisect_right(starts, span.start) - 1
        start, end = span.start - starts[index], span.end - starts[index]
        secret = words[index][start:end]
        is_whole_argument = "\0" not in line[starts[index] : span.start]  # Else it is a script, which is read as text.
        if is_whole_argument and secret_start(secret, Secrecy.CERTAIN) == 0:
            found[index].append(Occurrence(start, end, NAMED, secret))
    return found


def _may_take_a_secret(flag: str) -> bool:
    return flag in _USER_FLAGS or flag in _PASSWORD_FLAGS or flag.startswith("-p") or bool(secrecy(flag))


def _value(text: str, flag: re.Match[str]) -> tuple[int, int, Secrecy]:
    """Where the flag's value lies, and how secret it is."""
    name = flag[0]
    before = text[max(0, flag.start() - 300) : flag.start() + 1].replace("\\\n", "")
    command = re.split(r"\n|&&|[|;] ", before)[-1]
    if name.startswith("-p") and re.search(_TAKES_JOINED_PASSWORD, command):
        joined = re.compile(r"""(["'](?!,))?((?(1)[^"'\n]{0,200}|[^\s"'`\\]*))""").match(text, flag.start() + 2)
        return (*joined.span(2), Secrecy.CERTAIN) if joined else (0, 0, Secrecy.NONE)
    argument = re.compile(_ARGUMENT).match(text, flag.end())
    if not argument:
        return 0, 0, Secrecy.NONE
    start, end = argument.span(2 if argument[1] else 3)
    value = text[start:end]
    if name in _USER_FLAGS and ":" in value and re.search(_TAKES_USER_AND_PASSWORD, command):
        user, _, password = re.sub(r"(?<=\[REDACTED):", "_", value).partition(":")
        if value in ("user:pass", "user:password", "username:password"):
            return start, end, Secrecy.NONE
        # Some services take a key as the user, and no password.
        return (end - len(password), end, Secrecy.CERTAIN) if password else (start, start + len(user), Secrecy.LIKELY)
    if name in _PASSWORD_FLAGS:
        return start, end, Secrecy.CERTAIN if re.search(_PASSWORD_FLAGS[name], command) else Secrecy.NONE
    if argument[0].startswith("=") or re.match(r"--(?:no|ask|prompt|with)-", name) or value.startswith("-"):
        return start, end, Secrecy.NONE  # `--password=x` is a pair like any other.
    level = Secrecy.LIKELY if name == "--token" else secrecy(name)
    if name == "--secret" or re.fullmatch(_PROSE, value):
        level = min(level, Secrecy.LIKELY)
    return start, end, level
