"""Payment card numbers. One long number in ten has their check digit, so the words around it decide."""

import re
from collections.abc import Iterator

from pytest_isplay.model.values import FieldPath
from pytest_isplay.redact.names import words_of
from pytest_isplay.redact.spans import CARD, Occurrence

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_NUMBER = r"(?a)[2-9](?<!\d.)\d{3}(?:\d{10,15}|([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?!\d)"
# Visa, Mastercard, Discover, UnionPay and JCB have 16 digits, and American Express 15.
_MAJOR_NETWORK = r"(?:4\d|5[1-5]|2[2-7]|6[0245]|35)\d{14}|3[47]\d{13}"
# Part of a word, a decimal, a UUID or an IBAN.
_JOINED_BEFORE = r"(?<!\\)[A-Za-z]$|[0-9][.-]$|[A-Z0-9]{4} $(?<=[0-9] )"
_JOINED_AFTER = r"[A-Za-z_]|[.-][0-9]"
# These read the words before the number, with `_` between them.
_SAYS_CARD = (
    r"(?:^|_)(?:(?:credit|debit|master)?cards?(?:num(?:ber)?|no)?|cc(?:n|num(?:ber)?)?|pan|visa|amex|jcb|maestro"
    r"|primary_account|unionpay|kreditkarte|kartennummer|carte|tarjeta)(?:_|$)"
)
_SAYS_OTHERWISE = (
    r"(?:^|_)(?:id|order|invoice|receipt|booking|ticket|tracking|shipment|parcel|ref|reference|transaction|txn|serial"
    r"|sku|barcode|ean|imei|iccid|iban|policy|claim|case|member|loyalty|library|sim|trace|span|seq|seed|nonce|hash"
    r"|cursor|offset|timestamp|confirmation|reservation)s?(?:_(?:card|number|num|no|nr|code|is|was|and))*_?$"
)
_PROSE = r"(?:text|content|message|body|prompt|input|reply|answer|note|comment)s?$"


def is_card_number(text: str) -> bool:
    """Whether it has a card's length, first digit and Luhn check digit."""
    digits = re.sub(r"(?<=[0-9])[ -](?=[0-9])", "", text)
    if not re.fullmatch(r"[2-9][0-9]{13,18}", digits):
        return False
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(doubled) + sum(map(int, digits[::-2]))) % 10 == 0


def may_hold_a_card(text: str) -> bool:
    """Whether `card_spans` may find anything in a text."""
    return any(_candidates(text))


def card_spans(text: str, path: FieldPath) -> Iterator[Occurrence]:
    """The card numbers in the text at a path."""
    for match in _candidates(text):
        label = " ".join([key for key in path if not key.isdigit()][-2:])
        before = text[max(0, match.start() - 48) : match.start()]
        if re.search(_JOINED_BEFORE, before) or re.match(_JOINED_AFTER, text[match.end() : match.end() + 2]):
            continue
        words = words_of(re.sub(r"[0-9]|\\[nrt]", " ", f"{label[-64:]} {before}"))
        if re.search(_SAYS_OTHERWISE, words):
            continue
        if re.search(_SAYS_CARD, words) or _reads_as_a_card(match, before, label):
            yield Occurrence(*match.span(), CARD, match[0])


def _candidates(text: str) -> Iterator[re.Match[str]]:
    if b"0" * 14 in text.encode("ascii", "replace").translate(_DIGITS_AS_ZEROS, b" -"):  # Far quicker than the search.
        yield from (match for match in re.finditer(_NUMBER, text) if is_card_number(match[0]))


def _reads_as_a_card(match: re.Match[str], before: str, label: str) -> bool:
    """Whether a number that no word explains is written in a card's groups, or stands in prose."""
    if not re.fullmatch(_MAJOR_NETWORK, re.sub("[ -]", "", match[0])):
        return False
    starts_a_word = not before or before[-1].isspace()
    return bool(match[1] or re.search(r"[A-Za-z] $", before) or (starts_a_word and re.search(_PROSE, label.lower())))
