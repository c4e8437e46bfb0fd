"""`allow_fields`, and the new kinds through real runs."""

import json

import msgspec
import pytest

from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.redact.settings import RedactSettings
from tests.redact.lists.material import b64
from tests.support.fake_secrets import fake_token, noise
from tests.support.harness import line

ALLOWING = RedactSettings(allow_fields=("payload.game", "**.hints.*.token"), fields=("**.pin",))
EVALUATOR = """
import base64, json
class It:
    def append(self, event):
        self.seen = dict(event["payload"])
        if "data" in self.seen:
            self.seen["data"] = json.loads(base64.b64decode(self.seen["data"], validate=True))
    def snapshot(self): return self.seen
"""


@pytest.mark.parametrize(
    "value",
    [
        {"payload": {"game": {"secret": "giraffe", "say": "password=giraffe1"}, "guess": "giraffe"}},
        {"game": json.dumps({"secret": "giraffe"})},
        {"state": {"hints": [{"token": noise(20)}]}},
        {"hints.a.token": noise(20)},
    ],
)
def test_an_allowed_field_is_neither_found_nor_masked(value):
    assert Redactor().findings(value) != []
    redactor = Redactor(ALLOWING)
    assert redactor.mask(value) is value
    assert NumberedMasker(redactor).mask(value) is value
    assert redactor.findings(value) == []


@pytest.mark.parametrize(
    "game", [{"secret": fake_token()}, {"secret": "redis://:sesame@db"}, {"pin": "a"}, {"secret": "hunter2"}]
)
def test_it_lets_through_nothing_that_is_secret_for_another_reason(game):
    redactor = Redactor(ALLOWING)
    redactor.learn({"password": "hunter2"})
    (finding,) = redactor.findings({"payload": {"game": game}})
    assert not finding.by_name


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"allow_fields": ["a..b"]}, "empty segment"),
        ({"allow_fields": ["**"]}, "covers every field"),
        ({"allow_fields": ["payload"]}, "covers every field"),
        ({"allow_fields": ["a"], "fields": ["a"]}, "in both"),
    ],
)
def test_bad_settings(table, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(table, RedactSettings)


@pytest.fixture
def project(box):
    return box.write({"isplay.toml": "evaluator = 'app:It'", "app.py": EVALUATOR})


def test_the_remedy_names_the_field_and_works(project):
    project.write({"fixtures/a.jsonl": [line("round", words=[{"secret": "giraffe"}])]})
    remedies = [f'add "{root}.words.*.secret" to `allow_fields`' for root in ("payload", "state")]
    project.pytest("--bless", exits=1, says=remedies)
    table = '[redact]\nallow_fields = ["payload.words.*.secret", "state.words.*.secret"]'
    project.write({"isplay.toml": f"evaluator = 'app:It'\n{table}"})
    project.pytest("--bless", changes=["fixtures/a.expected.json"])
    project.write({"fixtures/a.jsonl": [line("round", words=[{"secret": fake_token()}])]})
    project.pytest("--bless", "--all", exits=1, says="github-token", never_says="allow_fields")


def test_what_bless_refuses_is_masked_and_then_blessed(project):
    key, cookie, password = (noise(24, seed=seed) for seed in range(3))
    headers = [["x-api-key", key], ["Cookie", f"sessionid={cookie}"]]
    project.write({"fixtures/a.jsonl": [line("push", headers=headers, data=b64({"password": password}))]})
    places = ["payload.headers.0.1", "payload.headers.1.1", "payload.data.password"]
    project.pytest("--bless", exits=1, says=places, never_says=[key, cookie, password])
    project.isplay("redact", "fixtures/a.jsonl", says="masked 3 secrets", changes=["fixtures/a.jsonl"])
    project.pytest("--bless", changes=["fixtures/a.expected.json"])
    assert project.json("fixtures/a.expected.json")["state"] == {
        "headers": [["x-api-key", "[REDACTED:1]"], ["Cookie", "[REDACTED:2]"]],
        "data": {"password": "[REDACTED:3]"},
    }


def test_base64_that_a_mask_brings_to_light_is_masked_too(box):
    password, other = noise(9, seed=1), noise(9, seed=2)
    lines = [line("a", password=password), line("a", text=password + b64(f"password={other}"))]
    code = "class It:\n    n = 0\n    def append(self, o): self.n += 1\n    def snapshot(self): return self.n\n"
    box.write({"isplay.toml": 'evaluator = "app:It"', "app.py": code, "fixtures/a.jsonl": lines})
    box.isplay("redact", "fixtures/a.jsonl", says="masked 2 secrets", changes=["fixtures/a.jsonl"])
    box.pytest("--bless", changes=["fixtures/a.expected.json"])
