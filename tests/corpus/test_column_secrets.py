"""A value that only a column's name, or only another fixture, marks as a secret."""

import pytest

from tests.support.fake_secrets import noise
from tests.support.harness import line

SECRET = noise(14)
CONFIG = """
agents.a = {rules = ["a.rules"], exports = ["login"], sources = ["a"]}
agents.b = {rules = ["b.rules"], sources = ["b"]}
composition.commute = ["a", "b"]
"""
FIRST = """
relation login(user: text, password: text)
rule assert login(u, p) :- on seen{u: u, v: p}.
"""
SECOND = """
relation early(user: text, word: text)
rule assert early(u, p) :- on ask{u: u}, login(u, p).
invariant small(u, p) never login(u, p), number{n: n}, n == 77.
query word_of(user: text) -> (word: text) :- login(user, word).
"""


@pytest.fixture
def logins(box):
    seen, ask = line("seen", u="ada", v=SECRET) | {"source": "a"}, line("ask", u="ada") | {"source": "b"}
    timeline = [seen, ask, line("number", n=1)]
    return box.write({"isplay.toml": CONFIG, "a.rules": FIRST, "b.rules": SECOND, "fixtures/a.jsonl": timeline})


@pytest.mark.parametrize("kind", ["observations", "facts", "projections", "graph"])
def test_exports_mask_it(logins, kind):
    logins.isplay("export", kind, says="[REDACTED]", never_says=SECRET)


def test_promotion_masks_it(logins):
    arguments = ("fixtures/a.jsonl", "--fact", "early(_, _)", "-o", "fixtures/new.jsonl")
    logins.isplay("promote", *arguments, says="masked 1 secret", never_says=SECRET, changes=...)
    assert SECRET not in logins.read("fixtures/new.jsonl")


def test_counterexamples_mask_it(logins):
    says = ["breaks the invariant `small`", "the order of `a` and `b` matters"]
    arguments = ("--isplay-verify", "isplay.toml", "--isplay-bundle=bundle.json")
    logins.pytest(*arguments, exits=1, says=says, never_says=SECRET, changes=...)
    assert SECRET not in logins.read("bundle.json") + logins.read(".isplay/counterexample.jsonl")


def test_a_value_borrowed_from_another_fixture_is_masked(box):
    rules = "invariant short(w) never said{word: w, loud: true}, len(w) > 9.\n"
    fixtures = {
        "fixtures/a.jsonl": [line("said", word="hello", loud=True)],
        "fixtures/b.jsonl": [line("set", password=SECRET), line("said", word=SECRET)],
    }
    box.write({"isplay.toml": "", "main.rules": rules, **fixtures})
    box.pytest("--isplay-verify", "isplay.toml", exits=1, says="a.jsonl:1, altered", never_says=SECRET, changes=...)
    assert SECRET not in box.read(".isplay/counterexample.jsonl")
