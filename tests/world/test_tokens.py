import base64
import random
from urllib.parse import quote

import pytest

from pytest_isplay.world.tokens import tokens_in

LOWER = "abcdefghijklmnopqrstuvwxyz0123456789"


def urlsafe(dice, size):
    return base64.urlsafe_b64encode(dice.randbytes(size)).decode().rstrip("=")


KINDS = {
    "hex": lambda dice: dice.randbytes(8).hex(),
    "urlsafe": lambda dice: urlsafe(dice, 16),
    "base64": lambda dice: base64.b64encode(dice.randbytes(32)).decode(),
    "session": lambda dice: "".join(dice.choices(LOWER, k=32)),
    "prefixed": lambda dice: "ord_" + "".join(dice.choices(LOWER, k=16)),
    "jwt": lambda dice: f"eyJ{urlsafe(dice, 20)}.{urlsafe(dice, 40)}.{urlsafe(dice, 32)}",
}


@pytest.mark.parametrize("kind", KINDS)
def test_chance_does_not_decide_whether_a_token_is_found_whole(kind):
    dice = random.Random(1)
    for token in (KINDS[kind](dice) for _ in range(2000)):
        assert [found.text for found in tokens_in(f"Open /a?next=%2Fb&t={token} now")] == [token]
        for safe in ("/", ""):
            assert [found.text for found in tokens_in(f"/a?t={quote(token, safe)}")] == [token]


@pytest.mark.parametrize("prefix", ["$argon2id$v=19$m=65536,t=3,p=4$", "pbkdf2_sha256$9$", "scrypt:9:8:1$", "$2b$12$"])
def test_a_password_hash_is_one_credential(prefix):
    text = f"{prefix}salt${urlsafe(random.Random(1), 24)}"
    assert list(tokens_in(text)) == [(text, True)]


def test_words_names_and_times_are_no_tokens():
    text = "LOGIN_BAD_CREDENTIALS my-first-post-2026 getUserEmailAddress"
    assert list(tokens_in(f"{text} 2026-03-02T09:00:00Z access-control-allow-origin")) == []
