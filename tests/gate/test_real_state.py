"""The settings for an evaluator with real state, through real runs."""

import datetime
import json

import pytest
import time_machine

import pytest_isplay as isplay
from tests.support.harness import line

EXPECTED = "fixtures/a.expected.json"
BANK = """
import datetime, uuid

class BankError(Exception): ...
class Overdrawn(BankError): ...

class Bank:
    def __init__(self):
        self.accounts, self.attempts, self.started = {}, 0, datetime.datetime.now()

    def append(self, observation):
        payload = observation["payload"]
        if observation["kind"] == "open":
            self.accounts[key := uuid.uuid4()] = {"cents": 0, "opened": datetime.datetime.now()}
            return {"url": f"/accounts/{key}"}
        account = self.accounts[uuid.UUID(payload["to"])]
        if account["cents"] + payload["cents"] < 0:
            raise Overdrawn
        account["cents"] += payload["cents"]

    def snapshot(self):
        return {"accounts": dict(sorted(self.accounts.items())), "started": self.started, "attempts": self.attempts}

    def query(self, name, params, caller):
        return {"of": params["of"], "cents": self.accounts[uuid.UUID(params["of"])]["cents"], "trace": uuid.uuid4()}
"""
SETTINGS = 'evaluator = "bank:Bank"\nclock = "at"\ngenerated_ids = ["uuid"]\nsteps = true\n'
LINES = [
    line("open"),
    line("open") | {"at": "2026-03-02T10:00:00+01:00"},
    line("credit", to="[ID:2]", cents=5),
    line("credit", to="[ID:1]", cents=-1, rejected_by="Overdrawn") | {"at": 1800000000},
    line("credit", to="[ID:2]", cents=-5),
]


def bank(box, settings="", lines=LINES):
    return box.write({"isplay.toml": SETTINGS + settings, "bank.py": BANK, "fixtures/a.jsonl": lines})


def tiny(box, settings, snapshot="self.seen", append="self.seen = o", lines=None):
    code = (
        "import asyncio, dataclasses, datetime, random, time, uuid\nclass It:\n    seen = 0\n"
        f"    async def append(self, o): {append}\n    def snapshot(self): return {snapshot}\n"
        "    def query(self, name, params, caller): return [params, self.snapshot()]\n"
    )
    files = {"isplay.toml": f'evaluator = "app:It"\n{settings}', "app.py": code}
    return box.write({**files, "fixtures/a.jsonl": lines or [line("a")]})


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_ids_the_clock_and_exceptions_bless_with_a_shadow_and_a_query(box):
    check = {"name": "balance", "query": "balance", "params": {"of": "[ID:2]"}, "head": 3}
    box.write({"twin.py": "from bank import Bank\nclass Twin(Bank): pass"})
    bank(box, 'shadow = "twin:Twin"').write({"fixtures/a.queries.json": {"checks": [check]}})
    box.pytest("--bless", changes=[EXPECTED, "fixtures/a.queries.json"])
    assert box.json("fixtures/a.queries.json")["checks"][0]["rows"] == {"of": "[ID:2]", "cents": 5, "trace": "[ID:3]"}
    expected = box.json(EXPECTED)
    assert expected["state"]["accounts"] == {
        "[ID:1]": {"cents": 0, "opened": "2000-01-01T00:00:00"},
        "[ID:2]": {"cents": 0, "opened": "2026-03-02T09:00:00"},
    }
    assert expected["outputs"][1] == {"head": 2, "value": {"url": "/accounts/[ID:2]"}}
    assert expected["violations"] == [{"head": 4, "name": "Overdrawn", "row": {}}]
    assert expected["steps"][3] == {"head": 3, "set": "/state/accounts/[ID:2]/cents", "value": 5}
    assert box.isplay("query", "fixtures/a.jsonl", "b", "--param", "of=[ID:1]", "--json").json["rows"]["of"] == "[ID:1]"
    box.isplay("replay", "fixtures/a.jsonl", says=["/state/accounts/[ID:2]/cents: 0 -> 5", "rejected by Overdrawn"])


def test_a_bug_in_the_middle_names_its_line_and_bless_says_so_too(box):
    bank(box, lines="# Two accounts.\n" + "".join(json.dumps(each) + "\n" for each in LINES))
    box.pytest("--bless", changes=[EXPECTED])
    box.edit("bank.py", '+= payload["cents"]', '+= 2 * payload["cents"]')
    says = ["the first line that differs is fixtures/a.jsonl:4", "/state/accounts/[ID:2]/cents: expected 5, got 10"]
    box.pytest(exits=1, says=says)
    box.pytest("--bless", exits=1, says=says)


@pytest.mark.parametrize(
    ("steps", "says"),
    [(None, "the file has none"), (3, "don't fit together"), ([{"head": 0, "remove": "/x/y"}], "don't fit together")],
)
def test_steps_that_are_missing_or_damaged_fail(box, steps, says):
    tiny(box, "steps = true").pytest("--bless", changes=[EXPECTED])
    content = {key: value for key, value in (box.json(EXPECTED) | {"steps": steps}).items() if value is not None}
    box.write({EXPECTED: content}).pytest(exits=1, says=says)


def test_a_branch_has_the_timelines_ids_and_exceptions(box):
    drop = {"id": "no-credit", "head": 3, "drop": True}
    bank(box).write({"fixtures/a.branches.json": {"branches": [{"name": "b", "interventions": [drop]}]}})
    box.pytest("--bless", changes=[EXPECTED, "fixtures/a@b.expected.json"])
    assert [each["head"] for each in box.json("fixtures/a@b.expected.json")["violations"]] == [3, 4]


def test_an_exception_is_a_rejection_only_if_something_says_so(box):
    bank(box, lines=[line("open"), line("credit", to="[ID:1]", cents=-1)])
    box.pytest(exits=1, says="raised Overdrawn")
    box.isplay(
        "promote",
        "fixtures/a.jsonl",
        "--violation",
        "Overdrawn",
        "-o",
        "fixtures/b.jsonl",
        changes=["fixtures/b.jsonl"],
    )
    box.write({"isplay.toml": SETTINGS + 'rejections = ["bank:BankError"]'})
    box.pytest("fixtures/a.jsonl", exits=1, says="rejected by `Overdrawn`, but `rejected_by` declares nothing")


def test_rollback_ignores_what_it_is_told_to_and_the_passing_of_time(box):
    bank(box).edit("bank.py", "raise Overdrawn", "self.attempts += 1; raise Overdrawn")
    box.edit("bank.py", '"started": self.started', '"now": datetime.datetime.now()')
    box.pytest("--bless", exits=1, says=["rejected, but it changed /state/attempts", "rollback_ignores"])
    box.write({"isplay.toml": SETTINGS + 'rollback_ignores = ["/state/attempts"]'}).pytest(
        "--bless", changes=[EXPECTED]
    )


def test_production_keeps_its_clock_and_its_ids(box):
    bank(box, 'rejections = ["bank:BankError"]')
    with isplay.load().world() as world:
        key = world.append(line("open")).output["url"].removeprefix("/accounts/")
        assert not world.append(line("credit", to=key, cents=-1)).accepted
        with pytest.raises(isplay.IsplayError, match="raised ValueError"):
            world.append(line("credit", to="[ID:1]", cents=1))
        snapshot = world.snapshot()
    assert snapshot["state"]["accounts"][key]["opened"].startswith(str(datetime.date.today().year))
    assert "steps" not in snapshot


def test_a_test_can_go_on_with_ids_and_exceptions(box):
    test = """
        def test_it(isplay_replay, isplay_snapshot):
            world = isplay_replay("fixtures/a.jsonl")
            assert world.append({"kind": "open", "payload": {}}).output == {"url": "/accounts/[ID:3]"}
            lost = {"kind": "credit", "payload": {"to": "0" * 32, "cents": 1}, "rejected_by": "KeyError"}
            assert not world.append(lost).accepted
            assert world == isplay_snapshot
    """
    bank(box).write({"test_it.py": test})
    box.pytest("test_it.py", "--snapshot-update", changes=["__snapshots__/test_it/test_it.json"])
    box.pytest("test_it.py", passed=1)


def test_the_clock_wins_over_a_freeze_and_lets_timeouts_end(box):
    tiny(box, 'clock = "payload.at"', "time.time()", "await asyncio.sleep(0.001)", [line("a", at=12.5), line("b")])
    with time_machine.travel(10**9, tick=False):
        assert box.isplay("replay", "fixtures/a.jsonl", "--json").json["snapshot"]["state"] == 12.5
        assert datetime.date.today().year == 2001


@pytest.mark.parametrize("at", ["soon", 1_800_000_000_000, True, []])
def test_a_time_that_is_none_names_its_line(box, at):
    tiny(box, 'clock = "at"', lines=[line("a"), line("a") | {"at": at}])
    box.pytest(exits=1, says=["fixtures/a.jsonl:2", "isn't a time"])


def test_sets_and_unordered_lists_are_ordered_after_masking(box):
    rows = "[{'id': key, 'name': name} for key, name in sorted((uuid.uuid4(), name) for name in 'abcd')]"
    state = f"{{'rows': {rows}, 'set': {{(random.random(), name) for name in 'abc'}}}}"
    settings = 'volatile = ["/state/set/*/0", "/state/rows/*/id", "/outputs/*/value"]\nunordered = ["/state/rows"]'
    tiny(box, settings, state, "return random.random()").pytest("--bless", changes=[EXPECTED])
    assert [row["name"] for row in box.json(EXPECTED)["state"]["rows"]] == list("abcd")
    assert box.json(EXPECTED)["state"]["set"] == [["[VOLATILE]", name] for name in "abc"]
    box.isplay("replay", "fixtures/a.jsonl", says='output: "[VOLATILE]"')


def test_the_rows_of_a_query_may_be_unordered(box):
    tiny(box, 'unordered = ["/queries/q/1"]', "[2, 1]")
    assert box.isplay("query", "fixtures/a.jsonl", "q", "--json").json["rows"] == [{}, [1, 2]]


def test_floats_within_the_tolerance_pass_everywhere_and_leave_the_file_alone(box):
    noisy = "1 + random.random() * 1e-12"
    tiny(box, 'steps = true\nshadow = "twin:Twin"', f"[{noisy}]", f"return {noisy}")
    box.write({"twin.py": "from app import It\nclass Twin(It): pass"})
    box.write({"fixtures/a.queries.json": {"checks": [{"name": "q", "query": "q", "rows": [{}, [1]]}]}})
    box.pytest("--bless", exits=1, says="repeated replays differ")
    box.edit("isplay.toml", "steps", "tolerance = 1e-9\nsteps").pytest("--bless", changes=[EXPECTED])
    box.pytest("--bless", "fixtures/a.jsonl")
    box.edit("app.py", "return [1 +", "return [1.001 +").pytest(exits=1, says="it differs before any line", failed=2)


@pytest.mark.parametrize(
    ("state", "settings"),
    [
        ("{'password': X}", ""),
        ("{'api_keys': [X]}", ""),
        ("{'header': {'name': 'X-Api-Key', 'value': X}}", ""),
        ("{'pair': ['X-Api-Key', X]}", ""),
        ("{'command': ['login', '--password', X]}", ""),
        ("{'jwk': {'kty': 'oct', 'k': X * 3}}", ""),
        ("{'manifest': {'kind': 'Secret', 'data': {'smtp': X * 3}}}", ""),
        ("{'user': {'pin': X}}", "[redact]\nfields = ['state.user.pin']"),
    ],
)
def test_a_secret_that_only_the_steps_hold_is_refused_and_masked(box, state, settings):
    state = state.replace(" X", " ('zq' + 'x7' if self.seen == 1 else '')").replace(
        "[X]", "['zq' + 'x7'][: self.seen % 2]"
    )
    tiny(box, f"steps = true\n{settings}", state, "self.seen += 1", [line("a"), line("b")])
    box.pytest("--bless", exits=1, says="a secret", never_says="zqx7")
    box.pytest(exits=1, says="[REDACTED]", never_says="zqx7")


def test_a_token_beside_a_logprob_may_change_at_each_step(box):
    pieces = ["Hello", "internationalization", "base64encode", "XMLHttpRequest", "."]
    state = f"{{'token': {pieces}[self.seen], 'logprob': -0.1}}"
    tiny(box, "steps = true", state, "self.seen += 1", [line("a")] * 4).pytest("--bless", changes=[EXPECTED])
    box.pytest()


@pytest.mark.parametrize("otherwise", ["{'password': None}", "None"])
def test_a_refusal_in_the_steps_names_the_field_to_allow(box, otherwise):
    state = f"{{'game': {{'password': 'zq' + 'x7'}} if self.seen == 1 else {otherwise}}}"
    tiny(box, "steps = true", state, "self.seen += 1", [line("a"), line("b")])
    box.pytest("--bless", exits=1, says='add "state.game.password" to `allow_fields`')
    box.edit("isplay.toml", "true", "true\n[redact]\nallow_fields = ['state.game.password']")
    box.pytest("--bless", changes=[EXPECTED])


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_integers_of_any_size_stay_exact(box):
    big = 2**200 + 1
    tiny(box, "steps = true", append="self.seen = o['payload']['n'] + 1; return self.seen", lines=[line("a", n=big)])
    check = {"name": "q", "query": "q", "params": {"n": -big}}
    box.write({"fixtures/a.queries.json": {"checks": [check]}})
    box.pytest("--bless", changes=[EXPECTED, "fixtures/a.queries.json"])
    assert box.json("fixtures/a.queries.json")["checks"][0]["rows"] == [{"n": -big}, big + 1]
    box.isplay("query", "fixtures/a.jsonl", "q", "--param", f"n={big}", says=f'{{"n": {big}}}')
    box.edit(EXPECTED, f'"state": {big + 1}', f'"state": {big}').pytest(exits=1, says=f"expected {big}, got {big + 1}")
    box.write({"fixtures/a.jsonl": '{"kind": "a", "n": ' + "9" * 5000 + "}"}).pytest(exits=1, says="4,300 digits")


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ('generated_ids = ["("]', "isn't a regular expression"),
        ('generated_ids = ["uuid", "x*"]', "`x\\*` matches empty text"),
        ('generated_ids = ["/output/*/value/id"]', "isn't a place"),
        ('unordered = ["rows"]', "isn't a place"),
        ('rollback_ignores = ["/outputs"]', "isn't a place"),
        ('rejections = ["app:It"]', "isn't an exception class"),
        ("tolerance = -1", "tolerance"),
    ],
)
def test_a_wrong_setting_is_named(box, settings, says):
    tiny(box, settings)
    with pytest.raises(isplay.LoadError, match=f"isplay.toml:2: .*{says}"):
        isplay.load()


def test_these_settings_need_an_evaluator(box):
    box.write({"isplay.toml": 'clock = "at"'})
    with pytest.raises(isplay.LoadError, match="`clock` is for your own evaluator"):
        isplay.load()


@pytest.mark.slow
def test_invariants_on_a_growing_state_are_bounded(box):
    limit = "\n[limits]\nreread_bytes = 10_000"
    tiny(box, "invariants = ['builtins:bool']" + limit, "'x' * self.seen", "self.seen += 1", [line("a")] * 149)
    box.pytest("--bless", changes=[EXPECTED])
    box.write({"fixtures/a.jsonl": [line("a")] * 400})
    cause = "reading the state after every line, for `invariants`, exceeds the limit `reread_bytes`"
    for options in ([], ["--bless"]):
        box.pytest(*options, exits=1, says=["a.jsonl:150: ", cause, "split the timeline"])
    box.write({"isplay.toml": 'evaluator = "app:It"' + limit}).pytest("--bless", "--all", changes=[EXPECTED])
