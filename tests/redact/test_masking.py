import hashlib
import json
import random

import msgspec
import pytest

from pytest_isplay.model.canonical import digest
from pytest_isplay.redact.numbering import MASK, NumberedMasker
from pytest_isplay.redact.redactor import Finding, Redactor
from pytest_isplay.redact.scanner import Scanner
from pytest_isplay.redact.settings import RedactSettings
from tests.support.fake_secrets import SHAPES, fake_token, noise

CARD = "4" + noise(15, "0123456789")
SETTINGS = RedactSettings(fields=("payload.card.number", "**.pin"), patterns={"acme": "^acme_[0-9a-f]{4}"})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"patterns": {"a": "("}}, "`a` isn't a regular expression"),
        ({"patterns": {"a": "x*"}}, "`a` matches empty text"),
        ({"allow": ["hunter2"]}, "entry 1 of `allow` isn't a digest"),
        ({"fields": ["a..b"]}, "empty segment"),
        ({"field": []}, "unknown field"),
    ],
)
def test_bad_settings(table, message):
    with pytest.raises(msgspec.ValidationError, match=message) as raised:
        msgspec.convert(table, RedactSettings)
    assert "hunter2" not in str(raised.value)


def test_fields_and_patterns():
    redactor = Redactor(SETTINGS)
    value = {"payload": {"card": json.dumps({"number": CARD}), "number": 1}, "a": [{"pin": 12}], "b": "acme_00ff"}
    assert redactor.findings(value) == [
        Finding("payload.card.number", "field", digest(CARD)),
        Finding("a.0.pin", "field", digest(12)),
        Finding("b", "acme", digest("acme_00ff")),
    ]
    assert redactor.mask({"pin": {"a": [1, None, "x"]}}) == {"pin": {"a": ["[REDACTED]", None, "[REDACTED]"]}}
    assert redactor.mask_text(f'{{"card": {{"number": "{CARD[:9]}') == '{"card": {"number": "[REDACTED]'
    assert redactor.mask([f"bad line: number={CARD}"]) == ["bad line: number=[REDACTED]"]


@pytest.mark.parametrize("allowed", [digest("hunter2"), "sha256:" + hashlib.sha256(b"hunter2").hexdigest()])
def test_an_allowed_fake_is_no_finding_but_is_masked(allowed):
    redactor = Redactor(RedactSettings(allow=(allowed,)))
    redactor.learn({"password": "hunter2"})
    assert redactor.findings({"password": "hunter2", "note": "hunter2"}) == []
    assert redactor.text_findings("password=hunter2") == []
    assert redactor.findings({"password": "hunter22"}) != []
    assert redactor.mask_text("it was hunter2") == "it was [REDACTED]"


@pytest.mark.parametrize("secret", ["sesame", "hunter2", CARD, 'it\'s "é"\\\n ok', "пароль!"])
@pytest.mark.parametrize("spell", [str, repr, ascii, json.dumps, lambda text: repr(json.dumps(text))])
def test_a_learnt_secret_is_known_out_of_context(secret, spell):
    redactor = Redactor()
    assert redactor.findings({"note": secret}) == []
    redactor.learn({"password": secret})
    for indent in range(4):
        text = " " * indent + spell(secret)
        assert redactor.mask_text(text).strip(" '\"") == "[REDACTED]"
        assert redactor.findings({"note": text}) == [Finding("note", "secret-name", digest(secret))]


def test_a_learnt_number_is_known_as_text_and_as_a_number():
    redactor = Redactor(SETTINGS)
    redactor.learn({"pin": int(CARD)})
    assert redactor.mask([int(CARD), f"card{CARD}", 1]) == ["[REDACTED]", "card[REDACTED]", 1]


def test_short_and_common_secrets_do_not_spread():
    redactor = Redactor()
    redactor.learn([{"password": secret} for secret in ("a", "test", "password", "123456", "REDACTED1", "DACTED")])
    text = "a test of password 91234567 [REDACTED]"
    assert redactor.mask_text(text) == text


def test_thousands_of_learnt_secrets():
    redactor, secrets = Redactor(), [noise(8 + seed % 9, seed=seed) for seed in range(2000)]
    redactor.learn([{"password": secret} for secret in secrets])
    assert redactor.mask_text(" ".join(secrets)) == " ".join(["[REDACTED]"] * 2000)


def test_masked_keys_never_collide():
    masked = Redactor().mask({fake_token(1): 1, fake_token(2): 2, "[REDACTED]": 3})
    assert list(masked.values()) == [1, 2, 3]
    assert masked["[REDACTED]"] == 3
    assert all(map(MASK.match, masked))


@pytest.mark.parametrize("style", [{}, {"separators": (",", ":")}, {"indent": 2}])
def test_json_in_a_string_stays_json_in_its_own_style(style):
    text = json.dumps({"password": 1234, "big": 2**70}, **style)
    assert Redactor().mask(text) == json.dumps({"password": "[REDACTED]", "big": 2**70}, **style)


def test_numbering():
    masker = NumberedMasker(Redactor(), 'x [REDACTED:7] [REDACTED] "[REDACTED:2]"')
    masker.learn({"password": "hunter2"})
    assert masker.mask(["was hunter2", fake_token()]) == ["was [REDACTED:8]", "[REDACTED:9]"]
    assert masker.mask({"Authorization": "Bearer " + fake_token()}) == {"Authorization": "Bearer [REDACTED:9]"}
    assert masker.mask_text("# password='hunter2' api_key='b'") == "# password='[REDACTED:8]' api_key='[REDACTED:10]'"
    assert masker.count == 3
    clean = {"a": ['{"password":  "[REDACTED:2]"}']}
    assert masker.mask(clean) is clean


NAMES = ["a", "payload", "card", "number", "pin", "password", "API Key", "token", "name", "value", fake_token()]
PIECES = [*NAMES, *" \n\t\"'\\=:,é[@", ": ", "Bearer ", "x://u:", "hunter2", "acme_00ff", "[REDACTED:1]", "a1b2c3d4e5"]


def random_value(rng, depth=4):
    kind = rng.randrange(6 if depth else 3)
    if kind == 0:
        return rng.choice([None, True, 12, 1.5, "", rng.choice(list(SHAPES.values()))])
    if kind < 3:
        return "".join(rng.choices(PIECES, k=rng.randrange(1, 6)))
    if kind == 3:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    members = {rng.choice(NAMES): random_value(rng, depth - 1) for _ in range(rng.randrange(3))}
    return members if kind == 4 else json.dumps(members)


@pytest.mark.parametrize("settings", [RedactSettings(), SETTINGS])
def test_masked_values_have_no_findings_and_masking_is_idempotent(settings):
    rng, redactor = random.Random(1), Redactor(settings)
    for _ in range(1000):
        value = random_value(rng)
        assert redactor.findings(NumberedMasker(redactor).mask(value)) == [], value
        masked, text = redactor.mask(value), redactor.mask_text(json.dumps(value))
        assert redactor.mask(masked) == masked, value
        assert redactor.mask_text(text) == text, value


@pytest.mark.parametrize("settings", [RedactSettings(), SETTINGS])
def test_the_quick_test_hides_nothing(settings, monkeypatch):
    rng = random.Random(2)
    values = [[random_value(rng)] for _ in range(1500)]

    def results(value):
        redactor = Redactor(settings)
        redactor.learn({"password": "hunter2"})
        return redactor.findings(value), redactor.mask(value)

    quick = list(map(results, values))
    monkeypatch.setattr(Scanner, "is_clean", lambda *_, **__: False)
    for value, expected in zip(values, quick, strict=True):
        assert results(value) == expected, value


def test_a_value_that_was_clean_is_looked_at_again_elsewhere_or_with_more_knowledge():
    word = noise(24)
    value = {"password": "", "note": word}  # It fails the quick test.
    assert Redactor().findings(value) == Redactor().findings({"order": value}) == []
    assert Redactor().findings({"passwords": value}) != []
    assert Redactor(RedactSettings(patterns={"ours": word[:8]})).findings(value) != []
    (redactor := Redactor()).learn({"api_key": word})
    assert redactor.mask(value) == {"password": "", "note": "[REDACTED]"}


def test_a_value_with_a_secret_is_never_remembered_as_clean():
    value = {"body": {"password": noise(24)}}
    Redactor().learn(value)
    assert [finding.path for finding in Redactor().findings(value)] == ["body.password"]


@pytest.mark.parametrize(
    "pointer", ["password", "a/0/api_key", "passwords/3", "user/session_id", "x/dob", "cvv", "name"]
)
@pytest.mark.parametrize("settings", [RedactSettings(), RedactSettings(fields=("**.dob",))])
def test_the_quick_test_hides_nothing_in_steps(monkeypatch, pointer, settings):
    values = [noise(24), 123, {"value": noise(24)}, [noise(24)], None]
    outputs = [{"steps": [{"head": 1, "set": f"/state/{pointer}", "value": value}]} for value in values]
    quickly = [list(Redactor(settings).findings(output)) for output in outputs]
    monkeypatch.setattr(Scanner, "is_clean", lambda *_, **__: False)
    monkeypatch.setattr(Scanner, "fingerprint", lambda *_: None)
    assert quickly == [list(Redactor(settings).findings(output)) for output in outputs]
    assert any(quickly) == (pointer != "name" and (pointer != "x/dob" or bool(settings.fields)))
