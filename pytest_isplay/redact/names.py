"""Which names announce a secret, and how surely."""

import enum
import functools
import re


class Secrecy(enum.IntEnum):
    NONE = 0
    CARD = enum.auto()
    """This and the next five each call for a value of one format, such as three or four digits under `cvv`."""
    CVV = enum.auto()
    PIN = enum.auto()
    SSN = enum.auto()
    SESSION = enum.auto()
    HEX_TOKEN = enum.auto()
    FAINT = enum.auto()
    """A name that is mostly innocent, such as `SHOP_KEY`: the value must be long and random."""
    POSSIBLE = enum.auto()
    """A name with other uses, such as `token`: the value must look like a credential too."""
    LIKELY = enum.auto()
    """The same, but a UUID counts, as under `DEPLOY_TOKEN`."""
    ISSUED = enum.auto()
    """A key or a token that a machine makes up: any value but a name of two words, such as `customer-managed`."""
    CERTAIN = enum.auto()
    CONFIGURED = enum.auto()

    @property
    def is_format(self) -> bool:
        """Whether only a value of one format is a secret."""
        return Secrecy.NONE < self < Secrecy.FAINT


NAME_HINTS = (
    *("pass", "pw", "secret", "token", "key", "auth", "cred", "cookie", "psk", "_pat", "bearer"),
    *("card", "cv", "pin", "ssn", "security", "sess"),
)
"""Each `NAME_ENDING` starts with one of these."""

_QUALIFIER = (
    r"confirmation|confirm|value|string|plain(?:text)?|b(?:ase)?64|hex|pem|[0-9]{1,2}"
    r"|production|prod|staging|dev|live|new|old|primary|secondary|backup|db|admin|root|data|openai|anthropic|github"
)
NAME_ENDING = (
    r"(?:pass(?:wor[dt]|wd|phrase|code|)|pwd?|psk|_pat|bearer|secret|token|key(?:[_-]?base)?|auth(?:orization|entication)?"
    r"|(?:card|security)[ _-]?(?:code|number|num|no|verification(?:_?code)?)|cv[vcn]|pin(?:[ _-]?(?:code|number))?|ssn"
    rf"|sess(?:ion)?(?:[ _.-]?id)?|cred(?:ential)?|cookie)s?(?:[_-]?(?:{_QUALIFIER}))?"
)
"""How every secret name ends, in lower case."""

# These read a name in lower case, with `_` between its words.
_SUFFIX = rf"((?<!s)s)?(?:_?(?:{_QUALIFIER}))?$"
_HARMLESS = (
    r"^(?:is|has|use|uses|needs|requires?|show|max|min|num|n|total)_"
    r"|(?:^|_)(?:hashed|checksum|digest|masked|redacted|partial)_(?:api_)?(?:token|secret|key)$"
    r"|(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|resume|idempotency|request"
    r"|cancel|cancellation|progress|fencing|lock|change|start|end|stop|first|last|per|eos|bos|pad|unk|boarding"
    r"|after|before|update|offset|forward|backward"
    r"|delta|skip|scroll|sequence|version|concurrency|correlation|dedupe?|deduplication|tracking"
    r"|cart|checkout|card|payment|payment_?method|public|design|starting|marker|watermark|etag|consistency)_?(?:token|pass)$"
    r"|(?:public|pub|publishable|site|idempotency|cache|partition|sort|primary|foreign|object|s3|routing|dedupe?|row"
    r"|hash|range|shard|lock|lookup|project|issue|web_?socket|host|gpg|kms|storage|file|request|surrogate)_?key$"
)
_ABOUT_A_SECRET = (
    r"(?:^|_)(?:forgot|forgotten|reset|change|changed|update|invalid|wrong|incorrect|weak|missing|expired|remember"
    r"|enter|hide|toggle|rotate|revoke|create|delete|copy|label|error|image_pull|tls|existing)"
    r"_(?:your_)?(?:password|secret|api_?key)$"
)
_CERTAIN = (
    r"(?:pass_?(?:wor[dt]|wd|phrase|code)|secret"
    r"|(?:db|user|admin|root|smtp|mail|ftp|ssh|proxy|bind|mysql|redis|require|store|key)_?(?:pass|pwd?)"
    r"|(?:api|secret|private|secret_?access|signing|encryption|shared_?access)_?key(?:_?base)?"
    r"|(?:access|refresh|auth|api|bearer|session|security|secret|private|bot|(?<![a-z])id)_?token)$"
)
_LIKELY = (
    r"(?:(?<!client)_token|authorization|_(?:pass|pwd?)|(?<![a-z])(?:psk|bearer)"
    r"|(?:access|app|application|auth|license|master|subscription|functions|admin)_?key)$"
)
_POSSIBLE = r"(?:token|(?<![a-z])(?:pass|pwd?|auth|authentication|cookie|cred)|credential|account_?key)$"
_PROVIDER_KEY = (
    r"(?:^|_)(?:open_?ai|anthropic|claude|gemini|google|maps|azure|aws|gcp|heroku|cohere|mistral|groq|deepseek|together"
    r"|openrouter|hf|llm|serp|serper|exa|tavily|pinecone|stripe|twilio|sendgrid|mailgun|datadog|algolia|supabase)_?key$"
)
_FAINT = (
    r"_pat$|^x_.*_key$|(?:^|_)(?:service|role|server|client|consumer|developer|deploy|write|ingest|integration|sdk"
    r"|webhook|hmac|jwt|aes|fernet|crypto|cipher|shared|preshared|session|ssh|ssl|tls|priv|recovery|unseal|stream|rest"
    r"|transaction|merchant|partner|management|activation|registration|wallet|sign|signature|decryption)_?key$"
)
_FORMATS = {
    Secrecy.CARD: r"(?<!loyalty_)(?<!library_)(?<!sim_)card_?(?:number|num|no)$",
    Secrecy.CVV: r"(?:^|_|card)cv[vcn]$|(?:card|security)_?code$|card_?verification(?:_?code)?$",
    # India's postal code is a `pincode`.
    Secrecy.PIN: r"(?:^|_)(?<!map_)(?<!gpio_)(?<!postal_)(?<!version_)m?pin(?:_code|_?number)?$",
    Secrecy.SSN: r"(?:^|_)ssn$|security_?(?:number|num|no)$",
    Secrecy.SESSION: r"(?<!pos)(?<!ob)(?<!as)sess(?:ion)?(?:_?id)?$",
}
_NO_LOGIN = (
    r"(?:^|_)(?:chat|conversation|agent|thread|checkout|payment|upload|game|replay|analytics|tracking|trace|debug)_sess"
)


def secrecy(name: str) -> Secrecy:
    """How a key, header or variable of this name is treated, in any case style."""
    return _secrecy(name[-64:])


def is_identifier(name: str) -> bool:
    """Whether a name such as `project_key` or `sync_token` is known to hold no secret."""
    return re.search(_HARMLESS, words_of(name)) is not None


@functools.lru_cache(maxsize=4096)
def words_of(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower()


def secrecy_before(text: str, end: int) -> Secrecy:
    """Return the secrecy of the name that ends here in a text."""
    return _secrecy_of_tail(text[max(0, end - 64) : end])


@functools.lru_cache(maxsize=4096)
def _secrecy_of_tail(tail: str) -> Secrecy:
    # Read backwards. `key`, `code`, `number` and `id` take the word before them, as in "API key".
    backwards = re.match(r"(?:(?i:yek|edoc|rebmun|di)[ .](?=\w))?[\w-]*", tail[::-1])
    name = backwards[0][::-1] if backwards else ""
    escape = tail.removesuffix(name)[-1:]  # The `n` of `\n` and the `5B` of `%5B` aren't part of the name.
    return secrecy(name[1:] if escape == "\\" else name[2:] if escape == "%" and name[:1].isdigit() else name)


@functools.lru_cache(maxsize=4096)
def _secrecy(name: str) -> Secrecy:
    name = name.rstrip("]'\"")  # A form's `user[password]`, or a selector.
    if not re.search(NAME_ENDING + "$", name.lower()):
        return Secrecy.NONE
    words = words_of(name)
    stem, plural, _ = re.split(_SUFFIX, words, maxsplit=1)
    if re.search(_HARMLESS, stem) or name in ("ClientToken", "clientToken"):  # AWS's idempotency token.
        return Secrecy.NONE
    if re.search(_ABOUT_A_SECRET, stem):
        return Secrecy.POSSIBLE
    if re.search(_CERTAIN, stem):
        if not stem.endswith(("secret", "key", "base", "token")):
            return Secrecy.CERTAIN
        return Secrecy.LIKELY if plural and stem.endswith("secret") else Secrecy.ISSUED  # `secrets` often lists names.
    if words.endswith("tokens"):
        return Secrecy.FAINT if words == "tokens" else Secrecy.NONE
    if re.search(f"{_LIKELY}|{_PROVIDER_KEY}", stem) or name == "TOKEN":
        return Secrecy.LIKELY
    if re.search(_POSSIBLE, stem):
        return Secrecy.POSSIBLE
    is_variable_or_header = (name.isupper() and stem.endswith("_key")) or name.endswith("-Key")
    return Secrecy.FAINT if is_variable_or_header or re.search(_FAINT, stem) else _format_of(stem)


def _format_of(stem: str) -> Secrecy:
    if re.search(_NO_LOGIN, stem):
        return Secrecy.NONE
    return next((level for level, name in _FORMATS.items() if re.search(name, stem)), Secrecy.NONE)
