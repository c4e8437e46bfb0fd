import json

import pytest

from pytest_isplay.model.canonical import digest
from tests.support.fake_secrets import fake_token
from tests.support.harness import line

TIMELINE, EXPECTED, QUERIES = (f"fixtures/review.{suffix}" for suffix in ("jsonl", "expected.json", "queries.json"))
TOKEN = fake_token()
PASSWORD = "-".join(["correct", "horse", "battery"])


@pytest.mark.parametrize(
    ("name", "old", "new", "evidence"),
    [
        (TIMELINE, "p-77", TOKEN, f"{TIMELINE}:6: a secret"),
        (TIMELINE, '"source": "manager"', f'"source": "manager", "password": "{PASSWORD}"', "at `password`"),
        (TIMELINE, '{"kind": "shop', f'# {TOKEN}\n{{"kind": "shop', "in a comment"),
        (QUERIES, '"caller": "llm"', f'"caller": "{TOKEN}"', "at `checks.2.caller`"),
        (
            "refunds.rules",
            "rule assert order(o, c,",
            f'rule assert order(o, concat(c, " {TOKEN[:9]}", "{TOKEN[9:]}"),',
            "in the output",
        ),
    ],
    ids=["payload", "envelope", "comment", "sidecar", "output"],
)
def test_a_secret_anywhere_refuses_and_is_never_shown(refunds, name, old, new, evidence):
    refunds.edit(name, old, new).write({EXPECTED: None})
    refunds.pytest(
        "--bless", "-k", "golden", exits=1, says=["refused: secret_found", evidence], never_says=[TOKEN, PASSWORD]
    )
    refunds.pytest("--isplay-verify", "-k", "redaction", exits=1, says=evidence, failed=1)


def test_an_allowed_fake_is_blessed_as_it_is_and_still_masked_in_print(refunds):
    refunds.write({"isplay.toml": f'[redact]\nallow = ["{digest(TOKEN)}"]', QUERIES: None}).edit(TIMELINE, "ada", TOKEN)
    refunds.pytest("--bless", TIMELINE, says="[REDACTED]", never_says=TOKEN, changes=[EXPECTED])
    assert TOKEN in refunds.read(EXPECTED)


EVALUATOR = """
import logging, sys
class It:
    def __init__(self): self.state = {}
    def append(self, observation):
        secret = observation["payload"].get("token") or observation["payload"]["password"]
        print(secret, file=sys.stderr)
        logging.error("saw %s", secret)
        if observation["kind"] == "raise":
            raise ValueError(f"can't use {secret}")
        self.state["note"] = f"copied {secret}"
        return [secret] * (200 if observation["kind"] == "long" else 1)
    def snapshot(self): return {**self.state, "filler": list(range(100))}
"""


@pytest.mark.parametrize("mode", [[], ["--bless", "--all"], ["--isplay-verify"], ["-s", "--full-trace", "-k", "cut"]])
def test_a_planted_secret_appears_nowhere(box, mode):
    secrets = {"token": TOKEN, "password": PASSWORD}
    for key, secret in secrets.items():
        for kind in ("raise", "keep", "long"):
            box.write({f"fixtures/{kind}_{key}.jsonl": [line(kind, **{key: secret})]})
        box.write({f"fixtures/keep_{key}.expected.json": {"format": 1, "state": {"note": "old"}, "outputs": []}})
        box.write({f"fixtures/cut_{key}.jsonl": json.dumps(line("keep", padding="x" * 150, **{key: secret}))[:-3]})
    test = """
        def test_it(isplay_replay):
            state = isplay_replay("fixtures/keep_password.jsonl").snapshot()
            assert not state
    """
    box.write({"isplay.toml": "evaluator = 'app:It'", "app.py": EVALUATOR, "test_it.py": test})
    pieces = [secret[start : start + 12] for secret in secrets.values() for start in (4, len(secret) - 12)]
    box.pytest(
        "-l",
        "-vv",
        "-rA",
        "--junitxml=out.xml",
        "-o",
        "junit_logging=all",
        *mode,
        exits=1,
        says="[REDACTED]",
        never_says=pieces,
        changes=["out.xml"],
    )
    written = [box.path / "out.xml", *(path for path in box.path.glob(".pytest_cache/**/*") if path.is_file())]
    assert [
        (path.name, piece) for path in written for piece in pieces if piece in path.read_text(encoding="utf-8")
    ] == []


def test_the_commands_mask_a_secret_that_only_an_evaluators_state_marks(box):
    code = f"""
        class It:
            n = 0
            def append(self, o): self.n += 1
            def snapshot(self): return {{"password": {PASSWORD!r} + str(self.n)}}
            def query(self, *_): return [self.snapshot()["password"]]
    """
    box.write({"isplay.toml": "evaluator = 'app:It'", "app.py": code, "x.jsonl": [line("a"), line("b")]})
    for command in (["replay", "x.jsonl"], ["replay", "x.jsonl", "--json"], ["query", "x.jsonl", "q", "--head", "1"]):
        box.isplay(*command, says="[REDACTED]", never_says=PASSWORD)


def test_a_configured_field_covers_a_flat_event_and_explain_knows_a_secret_column(box):
    rules = "relation r(password: text) rule r(v) :- e{v: v}."
    box.write({"isplay.toml": "[redact]\nfields = ['payload.card.number']", "x.rules": rules})
    box.write({"fixtures/a.jsonl": [{"kind": "x", "card": {"number": "7"}}], "b.jsonl": [line("e", v=PASSWORD)]})
    box.pytest("--bless", exits=1, says="at `card.number`")
    box.isplay("explain", "b.jsonl", "r(_)", says="[REDACTED]", never_says=PASSWORD)
