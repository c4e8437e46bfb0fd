import json

import pytest

from tests.support.harness import line

RULES = """
relation intent.lookup(id: text) effect read
relation intent.ship(id: text) effect external_mutation
relation intent.audit(id: text)
relation stock(id: text, units: int) key(id)
relation shipped(id: text)

rule assert intent.lookup(i) :- on order{id: i}.
rule retract intent.lookup(i) :- on tool.result{tool: "lookup", args.id: i}.
rule assert stock(i, n) :- on tool.result{tool: "lookup", status: "ok", args.id: i, output.units: n}.
rule intent.ship(i) :- stock(i, n), n > 0.
rule intent.audit(i) :- suspicion{id: i}.
rule assert shipped(i) :- on tool.result{tool: "ship", status: "ok", args.id: i}.

guard no_debts(i) never stock(i, n), n < 0.
invariant never_recalled(i) never shipped(i), recall{id: i}.

query units(id: text) -> (n: int) :- stock(id, n).
"""
ORDER = [
    line("order", id="a"),
    line("tool.result", tool="lookup", args={"id": "a"}, output={"units": 2}),
    line("tool.result", tool="ship", args={"id": "a"}, output="sent"),
    line("note", text="thanks"),
]


class Shop:
    """A project with one timeline, whose branch is `b`."""

    id = "fixtures/t.jsonl::b"
    other_item = {"id": "other-item", "head": 1, "patch": [{"op": "replace", "path": "/id", "value": "z"}]}  # noqa: RUF012

    def __init__(self, box):
        self.box = box.write({"isplay.toml": 'name = "shop"', "shop.rules": RULES, "fixtures/t.jsonl": ORDER})

    def branch(self, *interventions, timeline=None, **settings):
        branch = {"name": "b", "interventions": list(interventions), **settings}
        self.box.write({"fixtures/t.branches.json": {"branches": [branch]}})
        self.box.write({"fixtures/t.jsonl": timeline} if timeline else {})
        return self

    def fixture(self, name="f", **keys):
        content = {"projectId": "shop", "toolName": "lookup", "matcher": {"id": "z"}, "output": {"units": 0}}
        self.box.write({f"tool-fixtures/{name}.json": content | keys})
        return self

    def add(self, tool, output, *options, id=None, **expected):
        self.box.write({"output.json": json.dumps(output)})
        words = ("fixtures", "add", id or self.id, "--tool", tool, "--file", "output.json", *options)
        return self.box.isplay(*words, **{"changes": () if expected.get("exits") else ...} | expected)

    def get(self, **expected):
        return self.box.isplay("replay", "get", self.id, **expected)

    def record(self, exits=0):
        return self.box.isplay("analyze", self.id, "--json", exits=exits, changes=...).json

    def results(self):
        """The outputs that the branch saw, in order."""
        events = self.record()["events"]
        return [e["observation"]["payload"].get("output") for e in events if e["name"].startswith("tool.result")]


@pytest.fixture
def shop(box):
    return Shop(box)
