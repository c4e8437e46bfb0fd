"""What an object or a list says about the secrecy of its members, beyond their own names."""

import re
from collections.abc import Sequence

from pytest_isplay.model.values import FieldPath, Json, JsonObject
from pytest_isplay.redact.commands import argument_spans
from pytest_isplay.redact.names import Secrecy, secrecy, words_of
from pytest_isplay.redact.secret_values import cookie_secrecy, has_format, looks_like_credential
from pytest_isplay.redact.spans import MASK

_LABEL_KEYS = (
    "name",
    "key",
    "Name",
    "Key",
    "header",
    "field",
    "label",
    "path",
    "selector",
    "ParameterKey",
    "OptionName",
)
_VALUE_KEYS = frozenset(
    {"value", "values", "Value", "stringValue", "StringValue", "ParameterValue"}
    | {"old_value", "new_value", "oldValue", "newValue", "currentValue", "defaultValue"}
)
# Beside these, a `token` is a piece of text or a currency.
_BESIDE_A_PLAIN_TOKEN = ("logprob", "logprobs", "start_offset", "lemma", "chain", "chain_id", "chainId", "symbol")
# These read the words of an object's keys, its `kind` and its parent.
_OF_A_CARD = r"(?:^|_)(?:cv[vc]2?|exp|expiry|expiration|cardholder)(?:_|$)"
_OF_AN_ADDRESS = r"(?:^|_)(?:address|street|city|district|shipping|delivery)(?:_|$)"
_OF_A_DIGEST = r"(?:^|_)(?:cached?|commit|blob|object|bucket|etag|size|ttl|hit|value|count)s?(?:_|$)"
_PRIVATE_JWK_KEYS = ("k", "d", "p", "q", "dp", "dq", "qi")
_FORMAT_BY_SIBLINGS = {"key", "number", "account_number", "accountNumber", "pin", "pin_code", "pinCode"}
# Every key for which `_own` looks at the siblings.
_JUDGED_BY_SIBLINGS = frozenset(
    {"secret_id", "SecretID", "text", "token", "client_token", "data", "stringData", *_PRIVATE_JWK_KEYS}
    | _FORMAT_BY_SIBLINGS
)
# These read a key's words.
_THE_SECRET_ITSELF = (
    r"old|new|current|previous|plain(?:_?text)?|clear(?:_?text)?|raw|text|confirm(?:ation)?|first|second"
)
_DESCRIPTION = (
    r"(?:^|_)(?:u?u?id|sid|name|type|kind|title|label|description|format|pattern|ref|ur[il]|arn|path|file|at|by|date"
    r"|time|version|status|state|algorithm|alg|prefix|suffix|hint|last_?4|fingerprint|digest|sha\d*|hash|checksum|etag"
    r"|user|username|owner|email|host|scope|region|crt|cert|code|message|error)s?$"
)
_CAPTIONS = (
    r"(?:^|_)(?:errors?|labels|placeholders|hints|messages|translations|i18n|validation|rules|columns|types"
    r"|selectors|locators)$"
)
KEY_IN_TEXT = r"""\{\\?["']key\\?["']: ?\\?["']([0-9a-f]{40})\\?["'](?:\}|, ?\\?["']user)"""
"""Django REST framework's answer to a login."""


def member_levels(value: JsonObject, path: FieldPath, level: Secrecy) -> list[Secrecy]:
    """One for each member of an object that lies at this path, under a name of this level."""
    if level is Secrecy.CONFIGURED:
        return [level] * len(value)
    if len(value) > 2 and all(type(item) is int for item in value.values()):  # A tally.
        return [own if (own := _own(key, value, "")).is_format else Secrecy.NONE for key in value]
    parent = words_of(next((segment for segment in reversed(path[-2:]) if not segment.isdigit()), "")[-64:])
    labels = _labels(value)
    if level and parent.endswith(("cookie", "cookies")):
        if labels:
            return [cookie_secrecy(labels[0]) if key in _VALUE_KEYS else secrecy(key) for key in value]
        return [level if key in _VALUE_KEYS else cookie_secrecy(key) for key in value]
    labelled = _stronger(label_secrecy(value), level, value.get("value")) if labels else level
    levels = [
        labelled if key in _VALUE_KEYS else _stronger(_own(key, value, parent), _inherited(key, level, parent), item)
        for key, item in value.items()
    ]
    if any(levels) and path and not path[-1].isdigit() and re.search(_CAPTIONS, parent):
        return [min(level, Secrecy.FAINT) for level in levels]
    return levels


def label_secrecy(value: JsonObject) -> Secrecy:
    """Headers and attributes often come as {"name": "Authorization", "value": ...}."""
    return max(map(secrecy, _labels(value)), default=Secrecy.NONE)


def swayed_by_siblings(value: JsonObject) -> list[str]:
    """The keys that would be more or less of a secret by themselves, such as a `token` beside a `logprob`."""
    keys = (key for key in _JUDGED_BY_SIBLINGS if key in value)
    return [key for key in keys if _own(key, value, "") != _own(key, {key: value[key]}, "")]


def has_labelled_item(items: Sequence[Json]) -> bool:
    """Whether one item marks another as a secret, as a header's name or a command's flag does."""
    return any(item_levels(items, Secrecy.NONE)) or bool(argument_spans(items))


def may_hold_an_unnamed_secret(dump: str) -> bool:
    """Whether JSON text has a member that its siblings or its parent may make a secret, though no name does."""
    if "key" in dump and re.search(KEY_IN_TEXT, dump):
        return True
    if '"kty"' in dump or '"secret_id"' in dump or '"SecretID"' in dump:
        return True
    keys = re.findall(r'"key":(?:"([^"]*)"(?<!\\")|.)', dump) if '"key":' in dump else ()
    return any(not key or looks_like_credential(key, Secrecy.FAINT) or " " in key for key in keys)


def item_levels(items: Sequence[Json], level: Secrecy) -> list[Secrecy]:
    """Headers also come as ["Authorization", ...], in pairs or in one flat list."""
    levels = [level] * len(items)
    for index in range(1, len(items), 2):
        name, item = items[index - 1], items[index]
        if isinstance(name, str) and re.fullmatch(r"\w[\w.\[\]-]{0,63}", name) and (named := secrecy(name)):
            is_pair = len(items) == 2 and isinstance(item, str)
            levels[index] = max(level, paired(named, str(item)) if is_pair else min(named, Secrecy.LIKELY))
    return levels


def paired(level: Secrecy, value: str) -> Secrecy:
    """The level of what follows a name in a list, where it may be just another name: ["password", "email"]."""
    value = MASK.sub("", value)
    if re.fullmatch(r"[A-Za-z_-]{1,40}[0-9]?", value) and secrecy(value):
        return Secrecy.NONE
    return min(level, Secrecy.LIKELY) if re.fullmatch(r"[A-Za-z_ .-]*|[a-z]+(?:_[a-z0-9]+)+|\W*", value) else level


def _labels(value: JsonObject) -> list[str]:
    return [label for label in map(value.get, _LABEL_KEYS) if isinstance(label, str)]


def _stronger(own: Secrecy, inherited: Secrecy, item: Json) -> Secrecy:
    """A PIN under `credentials` is a secret, though it doesn't look like a credential."""
    return own if _fits(item, own) else max(own, inherited)


def _fits(item: Json, level: Secrecy) -> bool:
    return level.is_format and type(item) in (str, int) and has_format(str(item), level)


def _is_about(topic: str, siblings: JsonObject, parent: str) -> bool:
    holder = "" if parent == "value" else parent  # Every output and every step lies under that name.
    names = (holder, str(siblings.get("kind", "")), *siblings)
    return any(re.search(topic, words_of(name[-64:])) for name in names)


def _own_format(key: str, siblings: JsonObject, parent: str) -> Secrecy:
    """The level of a key whose siblings tell a secret from a digest, a postal code or an order's number."""
    item = siblings[key]
    if key == "key":
        is_digest = _fits(item, Secrecy.HEX_TOKEN) and _is_about(_OF_A_DIGEST, siblings, parent)
        named = min(secrecy(f"{parent}_key"), Secrecy.FAINT)  # As under `encryption` or `stripe`.
        return named or (Secrecy.NONE if is_digest else Secrecy.HEX_TOKEN)
    if key.lower().endswith("number"):
        return Secrecy.CARD if _fits(item, Secrecy.CARD) and _is_about(_OF_A_CARD, siblings, parent) else Secrecy.NONE
    is_postal = _fits(item, Secrecy.PIN) and len(str(item)) == 6 and _is_about(_OF_AN_ADDRESS, siblings, parent)
    return Secrecy.NONE if is_postal else Secrecy.PIN


def _own(key: str, siblings: JsonObject, parent: str) -> Secrecy:
    if key in _FORMAT_BY_SIBLINGS:
        return _own_format(key, siblings, parent)
    if key in ("secret_id", "SecretID") and ("role_id" in siblings or "AccessorID" in siblings):  # Vault and Consul.
        return Secrecy.LIKELY
    if key == "text" and isinstance(text := siblings[key], str):  # What a browser types into a field.
        label = siblings.get("selector", siblings.get("field"))
        return paired(secrecy(label), text) if isinstance(label, str) else Secrecy.NONE
    if key == "token" and any(other in siblings for other in _BESIDE_A_PLAIN_TOKEN):
        return Secrecy.NONE
    if key == "client_token" and ("accessor" in siblings or "policies" in siblings):  # Vault's, which may be a UUID.
        return Secrecy.LIKELY
    if key in ("data", "stringData") and siblings.get("kind") == "Secret":  # Kubernetes.
        return Secrecy.CERTAIN
    if key in _PRIVATE_JWK_KEYS and "kty" in siblings:
        return Secrecy.POSSIBLE
    return secrecy(key)


def _inherited(key: str, level: Secrecy, parent: str) -> Secrecy:
    """An object under a secret name may hold the secret, or only describe it, as a schema does."""
    if level.is_format:
        is_itself = re.fullmatch(_THE_SECRET_ITSELF, key) or (level is Secrecy.SESSION and key in ("id", "key"))
        return level if is_itself else Secrecy.NONE
    if level and key in ("access", "refresh", "basic", "jwt"):
        return Secrecy.POSSIBLE
    if level < Secrecy.POSSIBLE:
        return Secrecy.NONE
    words = words_of(key[-64:])
    if words == "key":
        return min(level, Secrecy.LIKELY)
    if re.search(_DESCRIPTION, words):
        return Secrecy.NONE
    if level >= Secrecy.LIKELY and re.fullmatch(_THE_SECRET_ITSELF, words):
        return level
    if level >= Secrecy.ISSUED or parent.endswith(("secrets", "keys")):
        return Secrecy.POSSIBLE
    return Secrecy.FAINT if parent.endswith(("credentials", "creds")) else Secrecy.NONE
