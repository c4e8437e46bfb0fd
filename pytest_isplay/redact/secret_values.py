"""Which values under a secret name are a secret, and which only stand in for one or speak of one."""

import re

from pytest_isplay.redact.cards import is_card_number
from pytest_isplay.redact.names import Secrecy, secrecy
from pytest_isplay.redact.spans import MASK

_JUDGED = 2048
"""A longer value is judged by its start."""

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_SCHEME = r"(?i)(?:bearer|basic|token|bot|digest|negotiate|ntlm|api-?key|ssws|splunk)(?: +|$)|(?:key|oauth) (?=\S{16})"
_OTHER_SCHEME = r"[A-Za-z][\w-]{1,29} (?=\S{20,}$)"
_PLACEHOLDER = (
    r"[\s*.\u2022\u2026#?!-]*|[xX]{3,}|<[A-Za-z _-]*>|<[\w .:-]{1,40}>|\[[A-Za-z _-]{1,40}\]|%5B[A-Z]{1,40}%5D"
    r"|\$?\{\{?[\w .!:\[\]'-]*\}\}?|\$?\{\{.{1,200}\}\}|[$#]\{[^{}]{1,200}\}|\$\([^()]{1,200}\)"
    r"|\$(?:env:)?[A-Z_]+|\$[A-Z]+(?:_[A-Z0-9]+)+|\$[a-z_]+|\$\d|[:@][a-z_]{1,30}|%(?:\(\w+\))?[sr]|%[A-Z_]+%|__[A-Z_]+__|\[ID:\d+\]"
    r"|(?i:[*_(-]{0,5}(?:redacted|filtered|masked|volatile|scrubbed|hidden|removed|sensitive(?: value)?)[*_)-]{0,5}"
    r"|null|none|nil|n/a|true|false|todo|tbd|placeholder|(?:change|replace)[_ -]me"
    r"|(?:dummy|example|sample|fake)(?:[_-]?(?:api[_-]?)?(?:key|token|secret|password|value))?|not[_-]needed"
    r"|(?:(?:access|api|auth|bearer|refresh)[_-]?)?(?:token|key)|client[_-]?secret"
    r"|(?:[a-z0-9]{1,8}[_-]){0,3}(?:your|insert|paste|replace[_-]with)[_ -][a-z_ -]{1,50}|[a-z_-]{1,40}[_-]here)"
)
# What is left of a value that someone else has masked: `****1234`, `sk-...9xQz`.
_MASKED = (
    r"[\w.-]{0,16}(?:[*\u2022\u25cf]{3}|\.\.\.|\u2026|[xX]{4})[*\u2022\u25cfxX. _-]*(?:[\w-]{0,6}|[<(][\w ]{1,30}[>)])"
    r"|[A-Z_]{0,30}(?:HIDDEN|REDACTED|MASKED|REMOVED)[A-Z_]{0,40}"
)
# Where a secret is kept, and not the secret.
_REFERENCE = (
    r"(?:arn:aws[\w-]*:|op://|vault:|env:|os\.environ|process\.env\.|secretref:|ref\+|file:|projects/[\w-]+/|ENC\[).*"
    r"|\[?[A-Za-z_.]{3,40}[(\[](?:['\"][\w.-]{1,64}['\"])?[)\]]\]?"
    r"|@Microsoft\.KeyVault\(.*|[a-z]{2,15}(?:[/_-][a-z]{2,15}){0,4}/[a-z_-]{2,30}"
    r"|[A-Z]{1,15}(?:_[A-Z]{1,15}[0-9]?){0,6}_(?:KEY|TOKEN|SECRET|PASSWORD)"
    r"|[\w./-]{1,200}\.(?:pem|key|json|p12|pfx|txt|env|ya?ml)"
)
_PUBLIC = r"(?:pk_(?:live|test)_|pk-lf-|phc_)[\w-]+"
_PATH = r"(?:(?:~|\.\.?)?/|[A-Za-z]:[\\/]|\\\\)[\w .@\\/()~-]*"
_STATUS = (
    r"(?i)(?:(?:not|un|in)[ _-]?)?(?:set|valid|required|optional|missing|present|provided|configured|changed|updated"
    r"|created|deleted|rotated|revoked|expired|reset|enabled|disabled|active|verified|accepted|rejected|failed|pending"
    r"|correct|wrong|weak|strong|medium|empty|blank|ok|yes|no|on|off|known|mismatch|clicked|skipped|found|used|error"
    r"|string|str|text|boolean|encrypted|hashed|stored|available|too[ _-]?(?:short|long|weak|common))"
    r"|(?-i:[a-z]{4,12}ed)|done|complete|absent|default|primary|secondary|read|write|\d{4}-\d\d-\d\d(?:T[\d.:Z+-]+)?"
    r"|varchar\(\d+\)|(?:required|nullable|string)\|.*|(?:[a-z_]{1,20}\.){1,4}(?:required|invalid|label|password\w*)"
)
_LABEL = (
    r"Password:?|(?i:passwort|kennwort|mot de passe|contrase\u00f1a|senha|wachtwoord|has\u0142o|l\u00f6senord"
    r"|\u043f\u0430\u0440\u043e\u043b\u044c)"
)
_UNSPACED_LABEL = r"^\D*(?:\u30d1\u30b9\u30ef\u30fc\u30c9|\u5bc6[\u7801\u78bc]|\ube44\ubc00\ubc88\ud638)"
_MESSAGE = (
    r"(?i)\b(?:must|should|cannot|can't|required|invalid|incorrect|wrong|weak|char(?:acter)?s?|field|enter|please"
    r"|blank|too (?:short|long|common)|at least|match|expired|rotated|missing|provided|not set|end(?:s|ing) in)\b"
)
_TOPIC = rf"\b(?:(?i:passwords?|secret|token|key|auth\w*)|{_LABEL})\b"
_IDENTIFIER = (
    r"[a-z_.-]{,19}|[A-Z_.-]{,19}|[A-Z]?[a-z-]{,19}[,.:;!?]?|[0-9.:TZ+-]{,15}|\d{4}-\d\d-\d\d[\d.:TZ+-]*|https?://.*"
    r"|[A-Z]?[a-z]{2,15}(?:[A-Z][a-z]{2,15}){1,5}|(?i:oauth[12][\w.]{0,20})|[\w.+-]{1,64}@[a-z0-9.-]+\.[a-z]{2,}"
    r"|[A-Z]{1,6}(?:[_-][0-9]{1,10}){1,3}|EC-[A-Z0-9]{17}|sha\d+:[0-9a-f]+"
    r"|0x[0-9a-fA-F]{40}|(?:call|toolu|[bc]?tok|pm|card|src|cus|ch|pi|iauth|txn|acct)_\w+"
)
_WORD = r"[A-Z]?[a-z]{1,15}[0-9]{0,2}|[A-Z]{1,15}[0-9]{0,3}|[0-9]{1,4}"
_TWO_WORDS = (
    r"(?!(?i:.*(?:secret|key|token|pass)))(?:[a-z]{2,12}[_.-](?:[a-z]{2,12}|[0-9]{1,4})|[A-Z]{2,12}_[A-Z]{2,12})"
)
_COOKIE = r"([\w.$%-]{1,64})=(?!=|$)([^;]*)"
_SESSION_COOKIE = r"(?i)sess|sid$|auth|token|jwt|login|logged|remember|identity"
_HARMLESS_COOKIE = (
    r"(?i)_(?:ga|gid|gat|gcl|fb[pc]|hj|pk_|uet|cl[cs]k|_utm|_cf|cfuvid|_stripe)|ajs_|amp_|mp_|awsalb|optanon"
    r"|.*(?:consent|visitor|anonymous)|(?:expires|path|domain|max-age|samesite)$"
)
_FORMATS = {
    Secrecy.CVV: r"[0-9]{3,4}",
    Secrecy.PIN: r"[0-9]{4,8}",
    Secrecy.SSN: r"(?!000)[0-9]{3}[ -]?[0-9]{2}[ -]?[0-9]{4}",
    Secrecy.HEX_TOKEN: r"[0-9a-f]{40}",  # Django REST framework's.
}
# A UUID, a ULID, a MongoDB id, or a provider's id for a conversation or a checkout.
_PUBLIC_SESSION = (
    rf"{_UUID}|^0[0-9A-HJKMNP-TV-Z]{{25}}$|^[0-9a-f]{{24}}$|^(?:cs|bps|ses|sesn|sess|session|conv|chat|thread|run)[_-]"
)


def secret_start(value: str, level: Secrecy) -> int | None:
    """Where the secret starts in a value under a name, past any `Bearer`; None if there is none."""
    if level.is_format:
        return 0 if has_format(value, level) else None
    scheme = re.match(_SCHEME, value)
    start = scheme.end() if scheme else 0
    if not value.strip() or MASK.fullmatch(value, start):
        return None
    if level is Secrecy.CONFIGURED:
        return 0
    rest = value[start : start + _JUDGED]
    if level is Secrecy.ISSUED and not scheme and re.fullmatch(f"{_TWO_WORDS}|[0-9]{{1,3}}", rest):
        return None
    if scheme or level >= Secrecy.ISSUED:
        return None if is_stand_in(rest) or _speaks_of_a_secret(rest) else start
    if level is Secrecy.LIKELY and (scheme := re.match(_OTHER_SCHEME, rest)):
        start, rest = scheme.end(), rest[scheme.end() :]
    return start if looks_like_credential(rest, level) else None


def has_format(value: str, level: Secrecy) -> bool:
    """Whether the value is what a name such as `cvv` or `session_id` calls for."""
    value = value[:_JUDGED]
    if level is Secrecy.CARD:
        return is_card_number(value)
    if level is Secrecy.SESSION:
        if len(value) < 20 or re.search(_PUBLIC_SESSION, value):
            return False
        return bool(re.fullmatch(r"[\w%+/:.=|-]+", value)) and _is_opaque(value, Secrecy.FAINT)
    return bool(re.fullmatch(_FORMATS[level], value))


def is_stand_in(value: str) -> bool:
    """A placeholder, a mask, a reference or a publishable key."""
    return bool(re.fullmatch(f"{_PLACEHOLDER}|{_MASKED}|{_REFERENCE}|{_PUBLIC}", value[:_JUDGED]))


def looks_like_credential(value: str, level: Secrecy) -> bool:
    """Whether this is neither words, nor a short number, nor a well-known kind of identifier."""
    value = value[:_JUDGED]
    if len(value) < 8 or not level or is_stand_in(value):
        return False
    if re.match(_COOKIE, value):
        cookies = re.findall(rf"(?:^|[;,] ?){_COOKIE}", value)
        return any(
            _is_opaque(content.strip('"'), min(cookie_secrecy(name), Secrecy.LIKELY)) for name, content in cookies
        )
    return _is_opaque(value, level)


def cookie_secrecy(name: str) -> Secrecy:
    if re.match(_HARMLESS_COOKIE, name[:64]):
        return Secrecy.NONE
    return Secrecy.LIKELY if re.search(_SESSION_COOKIE, name) else max(secrecy(name), Secrecy.FAINT)


def _is_opaque(value: str, level: Secrecy) -> bool:
    if len(value) < 8 or not level or re.search(r"\s", value) or is_stand_in(value):
        return False
    if re.fullmatch(_UUID, value):
        return level >= Secrecy.LIKELY
    if re.fullmatch(_IDENTIFIER, value) or _is_path(value) or _is_words(value):
        return False
    return level > Secrecy.FAINT or _is_random(value)


def _is_random(value: str) -> bool:
    """Random text changes between capitals, small letters and digits far more often than words do."""
    parts = re.findall(r"[A-Za-z0-9]+", value)
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+", value)
    is_choppy = len(runs) - len(parts) >= 4 and sum(map(len, runs)) < 4 * len(runs)
    return len(value) >= 16 and (is_choppy or any(len(part) >= 24 for part in parts))


def _is_words(value: str) -> bool:
    """Such as `pro_monthly` or `prod/db-2`. Letters beyond ASCII are words too: no provider issues them."""
    parts = re.findall(r"[^_.:/|=,+()\[\]<>-]+", value)
    is_unpronounceable = re.search(r"[b-df-hj-np-tv-xz]{6}", value)
    are_words = parts != [value] and all(re.fullmatch(_WORD, part) for part in parts) and not is_unpronounceable
    return are_words or not value.isascii()


def _is_path(value: str) -> bool:
    is_base64 = re.fullmatch(r"/[A-Za-z0-9/]+", value) and value != value.lower() and _is_random(value)
    return bool(re.fullmatch(_PATH, value)) and not is_base64


def _speaks_of_a_secret(value: str) -> bool:
    """A status, a label, a form's error, an endpoint or a key file's path."""
    is_file = re.match(r"(?:~|\.\.?)?/(?:[a-z._-]+|Users)/|[A-Za-z]:\\", value) and _is_path(value)
    if is_file or re.fullmatch(_STATUS, value) or re.fullmatch(_LABEL, value):
        return True
    if re.search(_UNSPACED_LABEL, value):
        return True
    if re.fullmatch(r"https?://[a-z0-9./_-]+", value) and not _is_random(value):
        return True
    if re.fullmatch(r"[A-Za-z_]+", value) and "_" in value:  # An error's code.
        return bool(re.search(_MESSAGE, value.replace("_", " ")))
    words = value.split()
    if len(words) < 2 or any(len(word) > 24 for word in words):
        return False
    is_caption = value[0].isupper() and (re.search(_TOPIC, value) or (len(words) > 2 and value.endswith(".")))
    return bool(is_caption or re.search(_MESSAGE, value))
