"""A small corpus with one of each kind of result, and the shipped schemas."""

import json
from importlib.resources import files

import jsonschema

from tests.support.fake_secrets import fake_token
from tests.support.harness import line

TOKEN = fake_token()
IBAN = "DE02120300000000202051"
"""Only the project's `[redact]` makes this one a secret."""

EVALUATOR = """
    import pathlib

    from helpers import check


    class Counter:
        def __init__(self):
            self.seen = {}

        def append(self, observation):
            check(observation, pathlib.Path(__file__), object())
            self.seen[observation["kind"]] = observation["payload"]

        def snapshot(self):
            return self.seen
"""
HELPERS = """
    def check(observation, *context):
        if observation["kind"] == "boom":
            raise ValueError(f"no good: {context}")
"""
BRANCHES = {
    "branches": [
        {
            "name": name,
            "interventions": [
                {"id": "ask-less", "head": 4, "patch": [{"op": "replace", "path": "/cents", "value": cents}]},
                {"head": 7, "drop": True},
            ],
        }
        for name, cents in (("smaller", 3000), ("paused", 2000))
    ]
}
TOOL_FIXTURE = {
    "projectId": "refunds",
    "toolName": "pay_refund",
    "matcher": {"request": "r-1", "order": "o-1", "cents": 3000},
    "output": {"payment": "p-invented"},
    "sideEffectClass": "external_mutation",
    "author": "finance",
}
_blessed = {}
"""The gate starts processes, so it is passed once for all tests."""


def order(name, customer="ada", **rest):
    return line("shop.order", id=name, customer=customer, cents=100, **rest)


def mixed_corpus(box):
    """Passes, a mismatch, secrets, a paused and a fixture-backed branch, and a nested evaluator that raises."""
    box.copy("tests/refunds").write(
        {
            "isplay.toml": 'name = "refunds"\n[redact]\nfields = ["**.iban"]\n[generate]\nscenarios = 5\n',
            "fixtures/review.branches.json": BRANCHES,
            "tool-fixtures/pay.json": TOOL_FIXTURE,
            "fixtures/changed.jsonl": [order("o-1"), line("shop.order_voided", id="o-1")],
            "nested/isplay.toml": 'evaluator = "counter:Counter"\n',
            "nested/counter.py": EVALUATOR,
            "nested/helpers.py": HELPERS,
            "nested/fixtures/fine.jsonl": [line("tick", n=1), line("tick", n=2)],
        }
    )
    if not _blessed:
        box.pytest("--bless", exits=1, says="3 files written, 1 refused", changes=...)
        _blessed.update({name: content for name, content in box.files().items() if name.endswith(".expected.json")})
    box.write(_blessed)
    changed = "".join(json.dumps(one) + "\n" for one in (order("o-1", "bob"), line("shop.order_voided", id="o-1")))
    return box.write(
        {
            "fixtures/changed.jsonl": f"# Someone else now.\n{changed}",
            "fixtures/leaky.jsonl": [order(TOKEN, IBAN, iban=IBAN)],
            "nested/fixtures/raises.jsonl": [line("tick", n=1), line("boom", password=TOKEN)],
        }
    )


def validator(name):
    schema = json.loads((files("pytest_isplay") / "schemas" / f"{name}.schema.json").read_text(encoding="utf-8"))
    return jsonschema.Draft202012Validator(schema)


def checks_of(bundle):
    """By the id that pytest gives each, from the corpus's top."""
    found = {}
    for project in bundle["projects"]:
        folder = "" if project["path"] == "." else f"{project['path']}/"
        for owner in [{"file": "isplay.toml", "checks": project["checks"]}, *project["fixtures"]]:
            found |= {f"{folder}{owner['file']}::{check['name']}": check for check in owner["checks"]}
    return found
