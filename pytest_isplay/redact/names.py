"""Which names announce a secret, and which values under them are one."""

import enum
import functools
import re

from pytest_isplay.redact.spans import MASK


class Secrecy(enum.IntEnum):
    NONE = 0
    POSSIBLE = 1
    """A name with other uses, such as `token`: the value must look like a credential too."""
    CERTAIN = 2
    CONFIGURED = 3


NAME_HINTS = ("pass", "pwd", "secret", "token", "key", "auth", "credential", "cookie")
"""Each `NAME_ENDING` starts with one of these."""

NAME_ENDING = (
    r"(?:pass(?:word|wd|phrase|code|)|pwd|secret|token|key(?:[_-]?base)?|auth(?:orization)?|credential|cookie)"
    r"s?(?:[_-]?(?:confirmation|confirm|value|[0-9]{1,2}))?"
)
"""How every secret name ends, in lower case."""

# These read a name in lower case, with `_` between its words.
_CERTAIN = (
    r"(?:pass_?(?:word|wd|phrase|code)|secret|(?:db|user|admin|smtp|mysql)_?(?:pass|pwd)"
    r"|(?:api|secret|private|secret_?access|signing|encryption|master|account|subscription|shared_?access)_?key(?:_?base)?"
    r"|(?:access|refresh|auth|api|bearer|session|security|secret|private|bot|(?<![a-z])id)_?token)$"
)
_POSSIBLE = r"(?:token|authorization|credential|(?<![a-z])(?:pass|pwd|auth|cookie)|(?:access|app|auth|license)_?key)$"
_HARMLESS = (
    r"^(?:is|has|use|uses|needs|requires?|show|max|min|num|n|total)_"
    r"|(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|idempotency|client|request"
    r"|cancel|cancellation|progress|fencing|lock|change|start|end|stop|first|last|per|eos|bos|pad|unk|boarding)_?(?:token|pass)$"
)
_SUFFIX = r"(?:(?<!s)s)?(?:_?(?:confirmation|confirm|value|[0-9]{1,2}))?$"

_SCHEME = r"(?i)(?:bearer|basic|token|bot|digest|negotiate|ntlm|api-?key)(?: +|$)"
_PLACEHOLDER = (
    r"[\s*.\u2022\u2026-]*|[xX]{3,}|<[A-Za-z _-]*>|\$?\{\{?[\w .!:\[\]'-]*\}\}?|\$[A-Z_]+|%(?:\(\w+\))?[sr]"
    r"|(?i:\[?(?:redacted|filtered|masked|volatile)\]?|null|none|true|false)|\[ID:\d+\]"
)
_NOT_A_CREDENTIAL = (
    r"[a-z_.-]{,19}|[A-Z_.-]{,19}|[A-Z][a-z-]{,19}|[a-z]{1,15}(?:[_.-][a-z]{1,15}){1,9}|[0-9.:TZ+-]{,15}|(?:/|https?://).*"
    r"|sha\d+:[0-9a-f]+|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|(?:call|toolu)_\w+"
)


def secrecy(name: str) -> Secrecy:
    """How a key, header or variable of this name is treated, in any case style."""
    return _secrecy(name[-64:])


@functools.lru_cache(maxsize=4096)
def _secrecy(name: str) -> Secrecy:
    if not re.search(NAME_ENDING + "$", name.lower()):
        return Secrecy.NONE
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower()
    stem = re.sub(_SUFFIX, "", words, count=1)
    if re.search(_HARMLESS, stem):
        return Secrecy.NONE
    if re.search(_CERTAIN, stem):
        return Secrecy.CERTAIN
    if not words.endswith("tokens") and re.search(_POSSIBLE, stem):
        return Secrecy.POSSIBLE
    return Secrecy.NONE


def secret_start(value: str, level: Secrecy) -> int | None:
    """Where the secret starts in a value under a name, past any `Bearer`; None if there is none."""
    scheme = re.match(_SCHEME, value)
    start = scheme.end() if scheme else 0
    rest = value[start:]
    if not value.strip() or MASK.fullmatch(rest):
        return None
    if level is Secrecy.CONFIGURED:
        return 0
    if re.fullmatch(_PLACEHOLDER, rest):
        return None
    return start if scheme or level is Secrecy.CERTAIN or looks_like_credential(rest) else None


def looks_like_credential(value: str) -> bool:
    """Whether this is neither words, nor a short number, nor a well-known kind of identifier."""
    unbroken = value.replace("; ", ";")  # Cookies.
    return len(value) >= 8 and not re.search(r"\s", unbroken) and not re.fullmatch(_NOT_A_CREDENTIAL, value)
