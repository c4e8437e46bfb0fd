"""Each kind of secret is found and masked alike, and each kind of look-alike is left alone."""

import base64
import json
from urllib.parse import parse_qs, quote, urlencode

import pytest

from pytest_isplay.calls.pool import fits_masks, has_mask
from pytest_isplay.model.canonical import digest
from pytest_isplay.redact.encodings import fully_decoded
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Finding, Redactor
from pytest_isplay.redact.scanner import Scanner
from tests.redact.lists import tuning
from tests.redact.lists.material import Material, b64
from tests.support.fake_secrets import fake_token

SEEDS = range(3)


@pytest.mark.parametrize("kind", tuning.secrets(Material(0)))
def test_a_secret_is_found_and_masked(kind):
    for seed in SEEDS:
        secret, values = tuning.secrets(Material(seed))[kind]
        for value in values:
            assert Redactor().findings([value]), value
            masked = NumberedMasker(Redactor()).mask([value])
            assert Redactor().findings(masked) == [], masked
            shown = Redactor().mask_text(value) if isinstance(value, str) else Redactor().mask(value)
            assert secret[4:] not in fully_decoded(json.dumps([masked, shown])), masked
            assert fits_masks(masked, [value]), masked


@pytest.mark.parametrize("kind", tuning.honest(Material(0)))
def test_a_look_alike_is_left_alone(kind):
    for seed in SEEDS:
        values = tuning.honest(Material(seed))[kind]
        assert [value for value in values if Redactor().findings([value]) or Redactor().mask(value) != value] == []


def test_the_quick_test_hides_no_kind(monkeypatch):
    values = [value for _, values in tuning.secrets(Material(0)).values() for value in values]
    texts = [value for value in values if isinstance(value, str)]
    values += [f"{space}{text}{space}" for text in texts for space in '\n\t"é']
    quick = [Redactor().findings([value]) for value in values]
    monkeypatch.setattr(Scanner, "is_clean", lambda *_, **__: False)
    assert [Redactor().findings([value]) for value in values] == quick


def test_masked_encodings_still_decode():
    body = {"user": "ada", "password": "hunter2"}
    value = {"data": b64(body), "form": urlencode({"payload": json.dumps(body), "n": 1}), "copy": "was hunter2"}
    masked, expected = NumberedMasker(Redactor()).mask(value), {"user": "ada", "password": "[REDACTED:1]"}
    assert json.loads(base64.b64decode(masked["data"], validate=True)) == expected
    assert parse_qs(masked["form"]) == {"payload": [json.dumps(expected)], "n": ["1"]}
    assert masked["copy"] == "was [REDACTED:1]"
    assert Redactor().findings({"data": value["data"]}) == [Finding("data.password", "secret-name", digest("hunter2"))]
    assert Redactor().text_findings("\n" + value["data"]) == [(2, Finding("", "secret-name", digest("hunter2")))]


def test_base64_in_lines_stays_in_lines():
    text, masked = (json.dumps({"password": word, "note": "a b " * 40}).encode() for word in ("hunter2", "[REDACTED]"))
    assert Redactor().mask(base64.encodebytes(text).decode()) == base64.encodebytes(masked).decode()


def test_an_encoded_mask_is_counted_and_stands_for_its_secret_alone():
    masked = b64({"user": "ada", "password": "[REDACTED:4]"})
    assert NumberedMasker(Redactor(), json.dumps([masked])).mask(fake_token()) == "[REDACTED:5]"
    assert has_mask({"data": masked})
    assert fits_masks(masked, b64({"user": "ada", "password": "other"}))
    assert not fits_masks(masked, b64({"user": "bob", "password": "other"}))


@pytest.mark.parametrize(("times", "is_found"), [(3, True), (4, False)])
def test_decoding_stops(times, is_found):
    text = "password=hunter2"
    for _ in range(times):
        text = b64(text)
    assert bool(Redactor().findings([text])) is is_found


@pytest.mark.parametrize(
    "unit",
    [
        *("<password>", "<a ", "<password><![CDATA[", "--password ", "curl -u ", "mysql -p", '--token "', "-a", "%25"),
        *("cookie:", "cookie: a=b; ", "?sig=", "://" + "a" * 30, "password ", "token', '", "YWFh", "w/", "key\n"),
        *("pin ", "session=", "4" * 15 + " ", "4444 ", "-AQ.", "-t1.", "'key=' ", "A" * 21 + "b", "<a>" + " " * 999),
        quote(b64("token=a b ")) + " ",
    ],
)
def test_a_hostile_value_is_read_to_its_end(unit):
    # Anything quadratic would take minutes here.
    text = "@ token=" + unit * (2**16 // len(unit)) + "\n\n " + fake_token()
    assert Redactor().mask([text])[0].endswith("[REDACTED]")
