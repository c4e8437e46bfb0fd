"""Invariants over an evaluator's state, and policies over a run."""

import pytest

from tests.support.harness import line

EXPECTED = "fixtures/a.expected.json"
SAVED = [".isplay/.gitignore", ".isplay/counterexample.jsonl"]
WALLET = """
    import pytest_isplay as isplay

    class Wallet:
        def __init__(self):
            self.cents = 0

        def append(self, event):
            cents = event["payload"]["cents"]
            if event["kind"] == "spend" and cents > 100:
                raise isplay.Rejected("too_much")
            self.cents += cents if event["kind"] == "top_up" else -cents
            return {"paid": cents} if event["kind"] == "spend" else None

        def snapshot(self):
            return {"cents": self.cents}

    def solvent(state):
        assert state["cents"] >= 0, "overdrawn"

    def in_credit(state):
        return state["cents"] >= 0

    def debts(state):
        return [state["cents"]]
"""
SOUND = [line("top_up", cents=50), line("spend", cents=30), line("spend", cents=500, rejected_by="too_much")]
DIPS = [line("top_up", cents=10), line("spend", cents=30), line("top_up", cents=90)]


def wallet(box, settings, timeline=SOUND):
    files = {"app.py": WALLET, "isplay.toml": f"evaluator = 'app:Wallet'\n{settings}", "fixtures/a.jsonl": timeline}
    return box.write(files)


@pytest.mark.parametrize(("name", "says"), [("solvent", "overdrawn"), ("in_credit", "it returned False")])
def test_an_invariant_names_the_line_even_if_the_end_is_sound(box, name, says):
    wallet(box, "", DIPS).pytest("--bless", changes=[EXPECTED])
    says = [f"fixtures/a.jsonl:2: this line breaks the invariant `app:{name}`", says]
    wallet(box, f"invariants = ['app:{name}']", DIPS).pytest(exits=1, says=says)
    box.write({EXPECTED: None}).pytest("--bless", exits=1, says=["refused: check_failed", *says])


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ("invariants = ['app:debts']", "`app:debts` returned a `list`"),
        ("invariants = ['app:solvnt']", "isplay.toml:2: `app` has no `solvnt`"),
        ("policies = ['polcy.rules']", "isplay.toml:2: `polcy.rules` matches no file"),
        ("policies = ['empty.rules']", "the policies hold no rule"),
    ],
)
def test_a_check_that_would_check_nothing_is_an_error(box, settings, says):
    wallet(box, settings).write({"empty.rules": "# later"}).pytest("--bless", exits=1, says=says)


def test_invariants_hold_in_branches_and_ordinary_tests(box):
    branches = {"branches": [{"name": "broke", "interventions": [{"head": 1, "drop": True}]}]}
    test = """
        def test_file(isplay_replay):
            isplay_replay([{"kind": "spend", "payload": {"cents": 1}}])
        def test_append(isplay_replay):
            isplay_replay("fixtures/a.jsonl").append({"kind": "spend", "payload": {"cents": 21}})
    """
    wallet(box, "invariants = ['app:solvent']").pytest("--bless", changes=[EXPECTED])
    box.write({"fixtures/a.branches.json": branches})
    box.pytest(exits=1, passed=1, failed=1, says="breaks the invariant `app:solvent`")
    for name in ("test_file", "test_append"):
        box.write({"test_it.py": test}).pytester.runpytest(f"test_it.py::{name}").stdout.fnmatch_lines(["*overdrawn*"])


def test_generated_scenarios_need_no_shadow_and_their_counterexample_is_promoted(box):
    wallet(box, "invariants = ['app:solvent']").pytest("--bless", changes=[EXPECTED])
    command = "isplay promote .isplay/counterexample.jsonl --failure -o fixtures/solvent.jsonl"
    box.pytest("--isplay-verify", "-k", "generated", exits=1, says=["shrunk to 1 line", command], changes=SAVED)
    box.write({"log.jsonl": [*DIPS[::-1] * 3, *[line("spend", cents=99)] * 3, *DIPS]})
    box.isplay(
        "promote", "log.jsonl", "--failure", "-o", "fixtures/b.jsonl", says="kept 1 of 15", changes=["fixtures/b.jsonl"]
    )
    box.pytest("fixtures/b.jsonl", exits=1, says="b.jsonl:1: this line breaks the invariant")


POLICY = """
    relation paid(cents: int)
    relation turned_down(why: text, cents: int)
    rule paid(n) :- evaluator.output{kind: "spend", value.paid: n}.
    rule turned_down(why, n) :- evaluator.rejection{name: why, input.cents: n}.
    invariant small_payments(n) never paid(n), n > 40.
"""


def test_a_policy_judges_outputs_and_rejections_and_changes_no_expected_file(box):
    wallet(box, "").pytest("--bless", changes=[EXPECTED])
    wallet(box, "policies = ['policy.rules']").write({"policy.rules": POLICY}).pytest(passed=2, never_says="note:")
    box.write({"fixtures/a.queries.json": {"checks": [{"name": "n", "never": 'turned_down("too_much", 500)'}]}})
    box.pytest(exits=1, passed=2, failed=1, says=["must never hold", "fixtures/a.jsonl:3"])
    box.write({"fixtures/a.queries.json": None}).edit("policy.rules", "n > 40", "n > 20")
    says = ["fixtures/a.jsonl:2: this line breaks the policy `small_payments`", "paid(30)", "Mend the evaluator"]
    box.pytest(exits=1, passed=1, failed=1, says=says)
    box.write({EXPECTED: None}).pytest("--bless", exits=1, says="refused: check_failed")


def test_a_policy_judges_the_effects_of_rules(box):
    rules = "relation intent.pay(n: int) effect write\nrule intent.pay(n) :- bill{n: n}."
    policy = 'invariant cheap(n) never evaluator.output{value.tool: "pay", value.args.n: n}, n > 5.'
    box.write({"isplay.toml": "policies = ['policy.rules']", "a.rules": rules, "policy.rules": policy})
    box.write({"fixtures/a.jsonl": [line("bill", n=1)]}).pytest("--bless", passed=2, changes=[EXPECTED])
    box.write({"fixtures/a.jsonl": [line("bill", n=9)]}).pytest("-k", "policy", exits=1, says="the policy `cheap`")


def test_a_policy_judges_branches(box):
    wallet(box, "policies = ['policy.rules']").write({"policy.rules": POLICY}).pytest("--bless", changes=[EXPECTED])
    patch = [{"op": "replace", "path": "/cents", "value": 45}]
    branches = {"branches": [{"name": "dear", "interventions": [{"head": 2, "patch": patch}]}]}
    box.write({"fixtures/a.branches.json": branches})
    box.pytest("--bless", exits=1, passed=2, failed=1, says="the policy `small_payments`")


def recordings(box, policy):
    calls = {
        f"fixtures/{n}.jsonl": [line("tool.call", tool="refund" if n else "lookup", args={"cents": n})]
        for n in range(20)
    }
    return box.write({"isplay.toml": "policies = ['policy.rules']", "policy.rules": policy, **calls})


def test_recordings_need_no_expected_file_and_the_advice_is_about_the_agent(box):
    recordings(box, 'invariant capped(n) never tool.call{tool: "refund", args.cents: n}, n > 19.')
    box.pytest(passed=20, never_says="note:")
    box.write({"fixtures/7.queries.json": {"checks": [{"name": "n", "never": "big(_)"}]}})
    box.write(
        {
            "policy.rules": box.read("policy.rules")
            + "\nrelation big(n: int)\nrule big(n) :- tool.call{args.cents: n}, n > 7."
        }
    )
    box.pytest("--isplay-verify", passed=41)
    box.edit("policy.rules", "19", "18")
    box.pytest(
        exits=1, passed=20, failed=1, says=["19.jsonl:1: this line breaks", "Mend the agent"], never_says="the rules"
    )


@pytest.mark.parametrize(
    ("condition", "says"),
    [
        (
            'tool.call{tool: "refunds"}',
            'the `tool` "refunds", so this condition never matches. The nearest is "refund".',
        ),
        (
            'tool.call{tool: t}, t == "refunds"',
            'the value "refunds", so this condition never matches. The nearest is "refund".',
        ),
        ('tool.call{tool: t}, t in ["lokup", "refunds"]', 'The nearest is "lookup".'),
        ("tool.calls{}", 'the kind "tool.calls", so this condition never matches. The nearest is "tool.call".'),
        (
            "tool.call{args.cent: 1}",
            'the field "args.cent", so this condition never matches. The nearest is "args.cents".',
        ),
    ],
)
def test_a_constant_that_no_timeline_matches_is_noted(box, condition, says):
    recordings(box, f"invariant off() never {condition}.").pytest(passed=20, says=["note: policy.rules:1", says])
    box.pytest("--isplay-verify", "fixtures/3.jsonl::policy", exits=1, says=says, never_says="note:")


def test_a_field_of_another_tool_is_noted_and_a_declared_tool_only_if_it_looks_misspelt(box):
    policy = """
        invariant a() never tool.call{tool: "refund", args.order: _}.
        invariant b() never tool.call{tool: "delete_account", args.user: _}.
        invariant c() never tool.call{tool: "refunds"}.
        invariant d() never tool.call{tool: "delete_account"}.
    """
    recordings(box, policy).write(
        {"fixtures/0.jsonl": [line("tool.call", tool="lookup", args={"order": 1, "user": 1})]}
    )
    box.write({"isplay.toml": "policies = ['policy.rules']\n[tools.refunds]\n[tools.delete_account]"})
    says = ['beside those values the field "args.order"', 'the `tool` "refunds"']
    box.pytest(passed=20, says=says, never_says=["policy.rules:2", "policy.rules:4"])
    box.pytest("--isplay-verify", "-k", "policy", exits=1, says=says, never_says=["policy.rules:2", "policy.rules:4"])


@pytest.mark.parametrize(
    "condition",
    [
        'tool.call{tool: "delete_account", args.user: _}',
        'tool.result{tool: "delete_account"}',
        'tool.call{tool: t}, t == "delete_account"',
        'tool.call{tool: "lookup", args.cents: n}, n > 0',
        'tool.call{tool: t, args.cents: n}, t in ["lookup", "wire"], n > 0',
        'tool.call{tool: t, args.cents: n}, t != "wire", n > 99',
        "tool.call{args.cents: n}, n > 99, not manager.approved{}",
    ],
)
def test_verify_passes_a_policy_that_is_excused_or_that_an_unselected_timeline_could_break(box, condition):
    recordings(box, f"invariant on_duty() never {condition}.")
    box.write({"isplay.toml": "policies = ['policy.rules']\n[tools.delete_account]"})
    box.pytest("--isplay-verify", "fixtures/3.jsonl::policy", passed=1)


def test_verify_fails_a_policy_on_a_relation_that_nothing_writes(box):
    recordings(box, "relation big(n: int)\ninvariant small(n) never big(n).")
    says = ["policy.rules:2", "no rule writes `big`", "the same cause as in"]
    box.pytest("--isplay-verify", "-k", "policy", exits=1, failed=20, says=says, never_says="isplay record")


@pytest.mark.stand_in
@pytest.mark.parametrize("workers", [[], pytest.param(["-n2"], marks=pytest.mark.slow)])
def test_a_policy_on_outputs_is_judged_by_replaying_the_whole_corpus(box, workers):
    policy = 'invariant small(n) never evaluator.output{kind: "spend", value.paid: n}, n > 1000.'
    wallet(box, "policies = ['policy.rules']").write({"policy.rules": policy, "fixtures/b.jsonl": SOUND[:1]})
    words = "--isplay-verify", "fixtures/b.jsonl::policy", *workers
    box.pytest(*words, process=bool(workers), passed=1)
    box.edit("policy.rules", ".paid", ".paid_cents")
    box.pytest(*words, process=bool(workers), exits=1, says='The nearest is "value.paid"')


def test_an_xfail_timeline_shows_a_value_that_must_never_occur_and_a_skipped_one_is_not_replayed(box):
    wallet(box, "policies = ['policy.rules']", SOUND[:2])
    box.write({"policy.rules": 'invariant calm() never evaluator.rejection{name: "too_much"}.'})
    shows = '#@mark skip\n{"kind": "spend", "payload": {"cents": 500}, "rejected_by": "too_much"}\n'
    words = "--isplay-verify", "fixtures/a.jsonl::policy"
    box.write({"fixtures/b.jsonl": shows}).pytest(*words, exits=1, says="fixtures/b.jsonl is skipped or fails")
    box.edit("fixtures/b.jsonl", "skip", "xfail").pytest(*words, passed=1)


def test_a_never_must_name_a_relation_of_the_policy(box):
    recordings(box, "relation big(n: int)\nrule big(n) :- tool.call{args.cents: n}, n > 99.")
    box.write({"fixtures/7.queries.json": {"checks": [{"name": "n", "never": "bag(_)"}]}})
    box.pytest("fixtures/7.jsonl", exits=1, passed=1, failed=1, says="`big`")


def test_a_never_that_does_not_parse_is_an_error_even_without_rules(box):
    wallet(box, "").pytest("--bless", changes=[EXPECTED])
    box.write({"fixtures/a.queries.json": {"checks": [{"name": "n", "never": "paid(_)"}]}})
    box.pytest(exits=1, passed=1, failed=1, says="a.queries.json:4: `never` needs rules or a policy")
    box.edit("fixtures/a.queries.json", "paid(_)", "paid(_").pytest(exits=1, says="`paid(_` isn't a fact")
