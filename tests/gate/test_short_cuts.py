"""Where the gate saves work, what it would have found is still found."""

import json

import pytest

from pytest_isplay.gate.checks import rollback
from pytest_isplay.gate.determinism.protocol import Reply
from pytest_isplay.gate.outcomes import OwnWords, joined
from pytest_isplay.model.jsontext import duplicate_key
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.redact.settings import RedactSettings
from pytest_isplay.world.steps import edits
from tests.support.fake_secrets import fake_token
from tests.support.harness import line

LEAKY = """
import pytest_isplay as isplay

class Leaky:
    def __init__(self):
        self.leaks = 0

    def append(self, observation):
        self.leaks += observation["payload"]["leaks"]
        raise isplay.Rejected("no")

    def snapshot(self):
        return {"leaks": self.leaks}
"""


@pytest.mark.parametrize(
    "output", [{"a": True}, {"a": 1.5}, {"a": 2**70}, {"a": "\ud800\t\n"}, {"a": 1, "b": 1}, None], ids=ascii
)
def test_a_reply_is_taken_for_the_likely_output_only_if_it_is_that(output):
    assert json.dumps(Reply.of(Reply(output).line(), {"a": 1}).output) == json.dumps(output)
    assert Reply.of(Reply(output).line(), output).output is output


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (r'{"a": 1, "a": "\u0022\u0022"}', "a"),
        (r'{"a": 1, "\u0061": 2}', "a"),
        ('{"x": [{"b": "", "b": 100000000000000000000000}]}', "b"),
        (r'{"a": "\ud800", "a": 1}', "a"),
        (r'{"a": "\"a\": \u0022", "b": {"a": 1}}', None),
    ],
)
def test_counting_quotes_misses_no_duplicate_key(text, key):
    assert duplicate_key(text) == key


@pytest.mark.parametrize("payload", [{"note": fake_token()}, {"card": "4111"}], ids=["token", "field"])
@pytest.mark.parametrize("number", [1, 32, 33, 70])
def test_one_secret_among_many_values_is_a_suspect_under_its_own_number(payload, number):
    values = [{"payload": payload if at == number else {"n": at}} for at in range(1, 71)]
    redactor = Redactor(RedactSettings(fields=("payload.card",)))
    assert [at for at, value in redactor.suspects(values) if redactor.findings(value)] == [number]


def test_a_note_is_our_own_only_if_all_of_it_is():
    assert isinstance(joined([OwnWords("ours"), ""]), OwnWords)
    assert not isinstance(joined([OwnWords("ours"), "quoted"]), OwnWords)


def test_bless_samples_dear_rejections_of_every_sort_and_verify_checks_them_all(box, monkeypatch):
    def with_a_leak_in(kind):
        lines = [line("put", leaks=0, rejected_by="no")] * 100
        lines[1] = line(kind, leaks=1, rejected_by="no")
        return box.write({"fixtures/a.jsonl": lines})

    box.write({"isplay.toml": 'evaluator = "leaky:Leaky"', "leaky.py": LEAKY})
    refusal = "rejected, but it changed /state/leaks"
    with_a_leak_in("put").pytest("--bless", exits=1, says=refusal)
    monkeypatch.setattr(rollback, "_BYTES_OF_STATE", 0)
    with_a_leak_in("rare").pytest("--bless", exits=1, says=refusal)
    with_a_leak_in("put").pytest("--bless", says="21 of 100 rejections", changes=["fixtures/a.expected.json"])
    box.pytest("--isplay-verify", "-k", "rollback", exits=1, says=refusal)


def test_steps_tell_true_from_one_beside_another_change():
    found = list(edits({"a": {"n": 1}, "b": 1, "c": 1}, {"a": {"n": True}, "b": 2, "c": 1}))
    assert json.dumps(found) == json.dumps([{"set": "/a/n", "value": True}, {"set": "/b", "value": 2}])
