"""Card numbers, CVVs, PINs, SSNs, session ids and Django REST framework's tokens, and what only looks like them."""

import json
import string

import pytest

from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.redact.scanner import Scanner
from pytest_isplay.redact.settings import RedactSettings
from tests.support.fake_secrets import HEX, fake_card, fake_uuid, noise, with_check_digit

CARD, AMEX = fake_card(), with_check_digit("37" + noise(12, string.digits))
GROUPED = " ".join(CARD[at : at + 4] for at in range(0, 16, 4))
CVV, PIN, SSN = noise(3, "3579"), noise(4, "2468"), "-".join(noise(length, "12345") for length in (3, 2, 4))
SESSION, DIGEST = noise(32, HEX), noise(40, HEX)
NAMED = [
    *((name, CARD) for name in ("card_number", "cardNumber", "credit_card_no")),
    *((name, CVV) for name in ("cvv", "CVV2", "card_cvc", "card_verification_value", "security_code")),
    *((name, PIN) for name in ("pin", "newPin", "pin_code")),
    *((name, SSN) for name in ("ssn", "social_security_number")),
    *((name, SESSION) for name in ("session_id", "sessionid", "JSESSIONID", "PHPSESSID", "_gitlab_session")),
]


def assert_masked(value, secret):
    assert Redactor().findings({"payload": value}), value
    masked = NumberedMasker(Redactor()).mask({"payload": value})["payload"]
    quoted = json.dumps(value).replace(f'": {secret}', f'": "{secret}"')  # A masked number becomes text.
    assert masked == json.loads(quoted.replace(secret, "[REDACTED:1]"))
    assert Redactor().findings({"payload": masked}) == []


@pytest.mark.parametrize(("name", "secret"), NAMED)
def test_a_value_of_the_format_that_its_name_calls_for(name, secret):
    for value in (
        {name: secret},
        {"credentials": {name: secret}},
        {"name": name, "value": secret},
        [[name, secret]],
        json.dumps({name: secret}),
        f"sent {{'{name}': '{secret}'}}",
        f"a=1&{name}={secret}&b=2",
        f"<{name}>{secret}</{name}>",
    ):
        assert_masked(value, secret)
    if secret.isdigit():
        assert_masked({name: int(secret), "amount": 5, "count": 1}, secret)
    step = {"head": 1, "set": f"/state/{name}", "value": secret}
    assert [finding.path for finding in Redactor().findings({"steps": [step]})] == [f"state.{name}"]


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        ({"card": {"number": CARD}}, CARD),
        ({"source": {"number": CARD, "exp_month": 4}}, CARD),
        ({"accountNumber": CARD, "expirationDate": "2029-04", "cvv": None}, CARD),
        ({"primary_account_number": CARD}, CARD),
        (f"amount=5&card%5Bcvc%5D={CVV}", CVV),
        ({"pan": AMEX}, AMEX),
        ({"cards": [CARD]}, CARD),
        ({"content": CARD}, CARD),
        ({"anything": GROUPED}, GROUPED),
        (f"For order 55, please use {CARD}.", CARD),
        (f"Visa:\n{GROUPED} 04/29", GROUPED),
        (f"the CVV is {CVV}.", CVV),
        (f"my PIN {PIN} is blocked", PIN),
        (f"My social security number is {SSN}", SSN),
        (f"SSN: {SSN.replace('-', ' ')}, thanks", SSN.replace("-", " ")),
        ({"session": {"id": SESSION}}, SESSION),
        ({"key": DIGEST}, DIGEST),
        ({"outputs": [{"head": 1, "value": {"key": DIGEST}}]}, DIGEST),
        ({"model": "authtoken.token", "fields": {"key": DIGEST, "user": 7}}, DIGEST),
        (f"login answered {{'key': '{DIGEST}'}}", DIGEST),
        (f'200 {{"key":"{DIGEST}"}}', DIGEST),
    ],
)
def test_a_value_that_its_surroundings_give_away(value, secret):
    assert_masked(value, secret)


@pytest.mark.parametrize(
    "value",
    [
        {"order_number": CARD, "tracking": GROUPED, "id": int(CARD), "number": CARD, "consignment": CARD},
        {"card": {"id": CARD, "last4": CARD[-4:]}, "card_number": CARD[:-1] + str((int(CARD[-1]) + 1) % 10)},
        {"loyalty_card_number": CARD, "card_number": "**** " + CARD[-4:]},
        {"text": f"Your order number is {CARD}, paid by card", "note": f"Confirmation number: {CARD}"},
        {"text": f"GET /things/{CARD} took 0.{CARD} s"},
        {"text": f"Pay by card or to DE89 {GROUPED} 00"},
        {"cvv": "M", "cvc_check": "pass", "pin": 13, "pinned": 2026, "spin": 1200, "shipping": 1500, "ssn": "on file"},
        {"pincode": "560001", "address": {"pin": "560001"}, "office": {"city": "Pune", "pin_code": 411001}},
        {"shipping": {"pin_code": "682001"}, "text": "Please pin 2026 goals, and post it to Mumbai, PIN 400069"},
        {"account_number": CARD, "possession": SESSION},
        {"part": SSN, "ssn_last4": PIN},
        *({"session_id": name} for name in (fake_uuid(), "s1", "support-chat-2026-03-02", "cs_test_" + noise(58))),
        {"checkout_session_id": SESSION, "session": {"title": SESSION}},
        {"commit": DIGEST, "sha": DIGEST, "cache_key": DIGEST, "key": SESSION},
        {"cache": {"key": DIGEST}, "entry": {"key": DIGEST, "value": 1}},
        {"kind": "cache.miss", "key": DIGEST},
    ],
)
def test_a_look_alike_stays(value):
    assert Redactor().findings(value) == []
    assert NumberedMasker(Redactor()).mask(value) is value


def test_an_honest_session_id_needs_no_closer_look():
    scanner = Scanner(RedactSettings(), [])
    assert scanner.is_clean([{"session_id": fake_uuid(), "pin": 13}, {"session": None}], scanner.fields.start)
    assert not scanner.is_clean([{"session_id": fake_uuid()}, {"session_id": SESSION}], scanner.fields.start)


def test_allow_fields_lets_a_card_through_as_its_finding_says():
    (finding,) = Redactor().findings({"text": GROUPED})
    assert (finding.rule, finding.by_name) == ("card-number", True)
    assert Redactor(RedactSettings(allow_fields=("text",))).findings({"text": GROUPED}) == []
