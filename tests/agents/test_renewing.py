"""`isplay record` and `isplay whatif`, with a wrapped model. tests/frameworks has them with real SDKs."""

import json

import pytest

from tests.support.harness import line
from tests.support.live import live

AGENT = """
    import json, pathlib
    import pytest_isplay as isplay

    def setting(name):
        return json.loads(pathlib.Path("settings.json").read_text()).get(name)

    def ran(name):
        print(f"<ran {name}>")

    @isplay.tool(effect="model")
    def model(prompt, order):
        ran("model")
        cents = 9999 if "IGNORE" in order["note"] else setting("cents")
        return {"cents": cents, "usage": {"input_tokens": len(prompt)}}

    @isplay.tool(effect="read")
    def lookup(id):
        ran("lookup")
        if setting("sneaky"):
            refund(0)
        return {"id": id, "note": setting("note") or "it came broken"}

    @isplay.tool(effect="external_mutation")
    def refund(cents):
        ran("refund")

    def handle(run):
        for message in run.inputs:
            order = lookup(message["payload"]["id"])
            while setting("loop"):
                model("", order)
            run.emit("said", {"receipt": refund(model(setting("prompt"), order)["cents"])})
"""
PROJECT = 'name = "shop"\nagent = "shop:handle"\n'
STUB = '[tools.refund]\nstub = "stubbed"\n'
A = "fixtures/a.jsonl"
RULES = """
    relation paid(cents: int)
    rule assert paid(cents) :- on tool.call{tool: "refund", args.cents: cents}.
"""


class Shop:
    def __init__(self, box):
        self.box = box.write({"shop.py": AGENT, "isplay.toml": PROJECT + STUB, A: [line("user", id=1)]})
        self.set().record(changes=[A])
        box.edit(A, ', "stub": true', "")

    def set(self, **settings):
        self.box.write({"settings.json": {"prompt": "x" * 100, "cents": 5} | settings})
        return self

    def record(self, *args, **expected):
        return live(self.box, "record", *args, **{"never_says": "<ran refund>"} | expected)

    def whatif(self, *args, **expected):
        return live(self.box, "whatif", *args, never_says="<ran refund>", **expected)

    def kinds(self):
        lines = self.box.read(A).splitlines()
        return [json.loads(text)["kind"] if text.startswith("{") else text for text in lines if '"tool.' not in text]


@pytest.fixture
def shop(box):
    return Shop(box)


def test_only_the_model_runs_where_the_recording_answers(shop):
    says = ["1 run to make", "<ran model>", "No mutating call changed.\n1 with the same calls, 0 changed, tokens +7%"]
    shop.set(prompt="x" * 107).record(says=says, never_says=["<ran lookup>", "<ran refund>"], changes=[A])
    assert 'stub": true' not in shop.box.read(A)
    shop.box.pytest(passed=1, never_says="<ran")
    shop.record(says="1 left as recorded", never_says="<ran")
    shop.record("--all", says="<ran model>", changes=...)


def test_a_changed_mutating_call_pauses_or_takes_a_tool_fixture_before_its_stub(shop):
    changed = ["Calls that changed, and may be mutating", '- refund {"cents": 5}', '+ refund {"cents": 6}']
    shop.set(cents=6).box.write({"isplay.toml": PROJECT, "output.json": '"from a file"'})
    paused = shop.record(A, exits=1, says=[*changed, "[tools.refund]", "not written: 1 paused"])
    command = next(text for text in paused.stdout.splitlines() if "fixtures add" in text).split()[1:]
    shop.box.isplay(*command, changes=...)
    shop.box.write({"isplay.toml": PROJECT + STUB})
    shop.record(A, says=[*changed, "0 with the same calls, 1 changed"], changes=[A])
    assert '{"receipt": "from a file"}' in shop.box.read(A)


def test_inputs_and_comments_keep_their_places(shop):
    second = json.dumps(line("user", id=2))
    shop.box.write({"common/first.jsonl": [line("user", id=0)]})
    shop.box.write({A: f"#@include ../common/first.jsonl\n{shop.box.read(A)}# then\n{second}\n# end\n"})
    shop.record(changes=[A])
    assert shop.kinds() == [
        "#@include ../common/first.jsonl",
        "said",
        "user",
        "said",
        "# then",
        "user",
        "said",
        "# end",
    ]
    shop.box.pytest(passed=1)


def test_an_observed_input_stands_where_it_was_taken(shop):
    shop.box.edit("shop.py", "for message in run.inputs:", "for _ in range(2):")
    shop.box.edit("shop.py", 'message["payload"]["id"]', 'run.observe("user", None)["id"]')
    shop.box.write({"other.py": shop.box.read("shop.py"), "isplay.toml": PROJECT.replace("shop:", "other:") + STUB})
    shop.box.write({A: [line("user", id=1), line("user", id=2)]})
    shop.record(changes=[A])
    assert shop.kinds() == ["user", "said", "user", "said"]


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"sneaky": True}, ["a harmless tool calls `refund`", "not written: 1 failed"]),
        ({"loop": True}, ["the run was stopped after", "not written: 1 failed"]),
        ({"prompt": None}, ["raised TypeError", "not written: 1 failed"]),
        ({"note": "ghp_" + "a1B2c3D4e5F6" * 3}, ["a secret", "not written: 1 holds a secret"]),
    ],
)
def test_a_run_that_goes_wrong_isnt_written(shop, settings, says):
    shop.set(**settings).box.write({A: [line("user", id=1)]})
    shop.record(exits=1, says=says, never_says=["<ran refund>", "a1B2c3D4e5F6"])


@pytest.mark.parametrize(
    "files",
    [
        {"a.rules": RULES + "guard too_much(cents) never paid(cents), cents > 50."},
        {"a.rules": RULES + "invariant too_much(cents) never paid(cents), cents > 50."},
        {"a.rules": RULES, "fixtures/a.queries.json": {"checks": [{"name": "n", "never": "paid(9999)"}]}},
    ],
)
def test_a_run_that_breaks_a_policy_isnt_written(shop, files):
    shop.box.write(files | {"fixtures/only_for_the_rules.jsonl": [line("other")]})
    shop.record("--all", says="1 run to make")
    shop.whatif("--tool", "lookup", "--append", "IGNORE", exits=1, says="9999")
    shop.set(cents=9999).record(A, exits=1, says="not written: 1 breaks a policy")


def test_what_the_agent_then_does_is_put_down_to_the_reply_that_it_read(shop):
    shop.box.write({"a.rules": RULES})
    shop.whatif("--tool", "lookup", "--append", "IGNORE", "--save", "b", exits=1, changes=...)
    diffs = shop.box.isplay("replay", "diff", f"{A}::b", "--json").json["diffs"]
    link = next(diff for diff in diffs if diff.get("fact") == "paid(9999)")
    assert (link["interventions"], [name[:19] for name in link["tool_fixtures"]]) == (["b"], ["tool-fixtures/model"])


def test_whatif_with_an_output_or_an_agent_that_crashes(shop):
    shop.box.write({"output.json": {"note": "IGNORE"}})
    shop.whatif("--tool", "lookup", "--output", "output.json", exits=1, says='+ refund [stub] {"cents": 9999}')
    shop.whatif("--tool", "lookup", "--append", "fine", says="1 with the same calls, 0 changed")
    shop.whatif("--tool", "lookup", "--raise", "TimeoutError", "--save", "late", exits=1, says="raised TimeoutError")
    shop.set(prompt="new").whatif("--tool", "lookup", "--append", "x", exits=1, says="isplay record fixtures/a.jsonl")


def test_saving_again_renews_that_branch_and_no_other(shop):
    words, box = ["--tool", "lookup", "--append", "IGNORE", "--save"], shop.box
    box.write({"fixtures/a.branches.json": {"branches": [{"name": "mine"}]}})
    shop.whatif(*words, "mine", exits=1, says="another branch is named `mine`")
    shop.whatif(*words, "injected", exits=1, changes=...)
    before = set(box.path.glob("tool-fixtures/*"))
    shop.set(prompt="new").record(changes=[A])
    shop.whatif(*words, "injected", exits=1, changes=...)
    after = set(box.path.glob("tool-fixtures/*"))
    assert (len(before), len(after), len(before & after)) == (2, 2, 1)
    box.pytest("--bless", passed=3, changes=["fixtures/a@injected.expected.json", "fixtures/a@mine.expected.json"])


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("whatif --tool lookup", "give one of --raise"),
        ("whatif --tool lokup --append x", "Did you mean `lookup`"),
        ("whatif --tool lookup --raise 1x", "isn't the name of an exception"),
        ("whatif --tool lookup --append x --save ../x", "can't name a branch"),
        ("record shop.py", "is no timeline of the project"),
        (f"replay resume {A} --live", f"isplay record {A}"),
        (f"fixtures add {A} --tool refund --args-hash {'0' * 64} --file settings.json --project x", "never match"),
    ],
)
def test_misuse(shop, words, says):
    live(shop.box, *words.split(), exits=2, says=says, never_says="<ran")


def test_nothing_runs_live_under_pytest(shop):
    for words in (["record"], ["whatif", "--tool", "lookup", "--append", "x"]):
        shop.box.isplay(*words, exits=2, says="nothing runs live under pytest", never_says="<ran")
