"""Secrets in a standard wrapping: private keys, HTTP credentials and URLs."""

import base64
import re
from collections.abc import Iterator

from pytest_isplay.redact.names import Secrecy
from pytest_isplay.redact.secret_values import is_stand_in, looks_like_credential, secret_start
from pytest_isplay.redact.spans import Occurrence, span_of

ENVELOPE_HINTS = ("key", "bearer", "basic", "@", "=")
"""The folded text holds one of these wherever `envelope_spans` finds anything."""

_BEGIN = r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_END = r"-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# Between the lines of a key: line breaks (raw, escaped or pretty-printed), and the margin of a comment or a report.
_GAP = r"""(?:[\s#>|]|\\{1,16}[nr](?:['"],?\n[E ]{0,200}['"])?|(?<=\n)[E+-] ){0,200}"""
_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\\"]{0,200}"
_KEY_LINE = rf"{_GAP}(?:({_END})|{_HEADER}|((?:[A-Za-z0-9+/=]+|\\{{1,16}}/|\.\.\.){{1,200}}))"
_URL_PASSWORD = r""":\\{0,8}/\\{0,8}/(?:\[REDACTED[:0-9]*\]|[^\s:/"'\\\[]*):(?![0-9]+[?#,])([^\s/"\\]+)@"""
_URL_USER = r""":\\{0,8}/\\{0,8}/([\w.~%+=-]{20,})(?::[^\s/"\\@]*)?@(?![\w.-]{0,80}sentry|[\w.:-]{1,80}/[0-9]+\b)"""
_SIGNATURE = r"(?:x-amz-|x-goog-|x-oss-|oauth_)?signature|sig|hmac"
_PARAMETER = rf"(?:[?&;]|\\u0026)(?:({_SIGNATURE})|(token|jsessionid|phpsessid)|key|code|appid)=([\w%+/=.~-]{{16,}})"
# The addresses of Go's MySQL driver and of Oracle's have no `//`.
_DRIVER_PASSWORD = (
    r""":(?<=\w:)(?<!\[REDACTED:)([^\s:"'@\\]{1,128})@(?:tcp|unix)\(|:(?:thin|oci):\w{1,64}/([^\s"'@\\]{1,128})@"""
)
_SAMPLE_LOGIN = r"(?i)//(?:(?:my)?user(?:name)?)?:(?:my)?pass(?:word)?@"


def envelope_spans(text: str, folded: str) -> Iterator[Occurrence]:
    if "private key" in folded:
        yield from _private_keys(text)
    if "bearer" in folded:
        for match in re.finditer(r"bearer(?: {1,8}|%20)([\w.~+/-]*[\w~+/-]=*)", folded):
            token = text[match.start(1) : match.end()]
            if len(token) <= 16 and text.startswith(("...", "\u2026", "***"), match.end()):  # Cut short already.
                continue
            if looks_like_credential(token, Secrecy.LIKELY) or (len(token) >= 32 and not is_stand_in(token)):
                yield Occurrence(*match.span(1), "bearer-credential", token)
    if "basic " in folded:
        for match in re.finditer(r"(?i:basic) {1,8}([A-Za-z0-9+/]{6,}=*)", text):
            if _is_user_and_password(match[1]):
                yield span_of(match, "basic-credential", 1)
    yield from _url_spans(text, folded)


def _url_spans(text: str, folded: str) -> Iterator[Occurrence]:
    if "@" in text:
        for match in re.finditer(_URL_PASSWORD, text):
            if secret_start(match[1], Secrecy.CERTAIN) is not None and not re.search(_SAMPLE_LOGIN, match[0]):
                yield span_of(match, "url-password", 1)
        for match in re.finditer(_DRIVER_PASSWORD, text):
            group = 1 if match[1] else 2
            if match[group] not in ("pass", "password") and secret_start(match[group], Secrecy.CERTAIN) is not None:
                yield span_of(match, "url-password", group)
        for match in re.finditer(_URL_USER, text):  # But not a Sentry DSN, whose key is public.
            if looks_like_credential(match[1], Secrecy.FAINT):
                yield span_of(match, "url-token", 1)
    if "=" in text:
        for match in re.finditer(_PARAMETER, folded):
            value = text[match.start(3) : match.end()]
            if looks_like_credential(value, Secrecy.LIKELY if match[2] else Secrecy.FAINT):
                yield Occurrence(*match.span(3), "url-signature" if match[1] else "url-token", value)


def _private_keys(text: str) -> Iterator[Occurrence]:
    """Yield each private key, up to its END line or as far as its lines go. A BEGIN line by itself is no secret."""
    begin, key_line = re.compile(_BEGIN), re.compile(_KEY_LINE)
    end = 0
    while opening := begin.search(text, end):
        end = position = opening.end()
        short_lines = 0
        while short_lines < 4 and (line := key_line.match(text, position)):
            position = line.end()
            if line[1]:
                end = position
                break
            # A short line ends the key or starts the prose after it. It is the key's if nothing follows.
            is_short = line[2] is not None and len(line[2]) < 16
            short_lines = short_lines + 1 if is_short else 0
            if not is_short or (short_lines == 1 and text[position : position + 1] in ("", "\n", '"', "'", "\\")):
                end = position
        if end > opening.end():
            spelling = text[opening.start() : end]
            secret = re.sub(r"\\+([nr/]?)", lambda escape: {"n": "\n", "r": "\r"}.get(escape[1], escape[1]), spelling)
            yield Occurrence(opening.start(), end, "private-key", secret)


def _is_user_and_password(encoded: str) -> bool:
    try:
        decoded = base64.b64decode(encoded + "==").decode()
    except ValueError:
        return False
    return ":" in decoded and decoded.isprintable() and (len(encoded) % 4 == 0 or len(encoded) > 16)
