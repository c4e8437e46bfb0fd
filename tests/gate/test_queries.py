import json

import pytest

from pytest_isplay.model.canonical import digest

TIMELINE, EXPECTED, QUERIES = (f"fixtures/review.{suffix}" for suffix in ("jsonl", "expected.json", "queries.json"))
ASK = {"name": "mine", "query": "refundable", "params": {"customer": "ada"}, "caller": "support"}
ROWS = [{"order": "o-1", "left": 3000}]


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('"head": 5', '"head": 6', "/left: expected 12000, got 3000"),
        ('"head": 5', '"head": 9', "denied: unknown_head"),
        ('"left": 12000}', '"left": 12001}', "/left: expected 12001"),
        ('"left": 12000}', '"lft": 12000}', "Did you mean `left`?"),
        ('"caller": "support"', '"caller": "llm"', "should be answered, but was denied: forbidden"),
        ('"rows": [{"order": "o-1", "left": 3000}]', '"rows": []', "unexpected"),
        ('"row": {"order": "o-1", "left": 3000}', '"row": {"order": "o-2", "left": 3000}', "doesn't give"),
        ("9000)", "9001)", "facts: expected"),
        (', "refunded(\\"o-1\\", \\"r-1\\", 9000)"', "", "facts: expected"),
        ('"refunded(', '"refundd(', "Did you mean `refunded`?"),
        ("[1]", "[2]", "counts: expected 2"),
        ('receipt(\\"o-1\\", _, _)', 'receipt(\\"o-2\\", _, _)', "absent: expected"),
        ('"denied": "forbidden"', '"denied": "bad_parameter"', "should be denied as `bad_parameter`"),
        ('"caller": "llm"', '"caller": "auditor"', "was answered"),
        ("o-9", "o-1", f"must never hold, but does at head 5 ({TIMELINE}:5)"),
        ("intent.pay_refund(_, ", "intent.pay_refund(", "has 3 columns"),
        ("intent.pay_refund(_, ", "intent.pay_refund(r, ", "holds a variable"),
        ("intent.pay_refund", "intent.pay_refnd", "Did you mean `intent.pay_refund`?"),
    ],
)
def test_changing_one_expectation_fails_that_item_and_blocks_bless(refunds, old, new, says):
    refunds.edit(QUERIES, old, new).pytest(exits=1, says=[says, f"{QUERIES}:"], passed=4, failed=1)
    refunds.write({EXPECTED: None}).pytest("--bless", "--all", exits=1, says="refused: query_check_failed")


def test_a_digest_may_stand_for_the_rows(refunds):
    refunds.write({QUERIES: {"checks": [{**ASK, "digest": digest(ROWS)}]}}).pytest(passed=2)
    refunds.write({QUERIES: {"checks": [{**ASK, "digest": digest([])}]}}).pytest(
        exits=1, says="digest of `refundable` differs"
    )


def test_bless_fills_in_what_is_left_open_and_nothing_else(refunds):
    stated = refunds.json(QUERIES)["checks"]
    refunds.write({QUERIES: {"checks": [*stated, {**ASK, "support": True}]}})
    refunds.pytest(exits=1, says="doesn't state what it expects", passed=5, failed=1)
    refunds.pytest("--bless", "-k", "mine", exits=1, failed=1)
    refunds.pytest("--bless", changes=[QUERIES], passed=6)
    assert refunds.json(QUERIES)["checks"] == [*stated, {**ASK, "rows": ROWS, "support": stated[1]["support"]}]
    refunds.pytest("--bless", passed=6)


def test_one_replay_serves_all_of_a_fixtures_checks(refunds):
    mapper = "import pytest_isplay as i\n@i.mapper('policy.changed', emits=[])\ndef m(o): print('a replay')"
    refunds.write({"isplay.toml": "mappers = ['m.py']", "m.py": mapper}).edit(
        TIMELINE, ', "rejected_by": "within_price"', ""
    )
    assert refunds.pytest("-s", "-k", "query", passed=4).out.count("a replay") == 1


def test_a_check_that_an_evaluator_cannot_answer_never_passes(box):
    checks = [{"name": "a", "never": "x()"}, {"name": "b", "query": "q", "rows": []}]
    checks.append({"name": "c", "query": "q", "rows": [], "support": True})
    box.isplay("init", "--python", changes=...)
    box.write({"fixtures/first_order.queries.json": {"checks": checks}})
    says = ["`never` needs rules", "no `query` method", "`support` needs rules"]
    box.pytest(says=says, exits=1, passed=1, failed=3)
    box.pytest("--bless", "--all", says=[*says, "refused: query_check_failed"], exits=1)


def test_breaking_a_rule_of_the_example_says_which_condition_and_line(box):
    box.copy("example_project").edit("rules/payout.rules", "n <= most", "n > most")
    says = ["rules/payout.rules:16", "needs `n > most`, but n = 24000 (fixtures/stale_provider_data.jsonl:7)"]
    box.pytest("fixtures/stale_provider_data.jsonl::golden", exits=1, says=says)


RELAY, RELAY_EXPECTED = "fixtures/query-relay.jsonl", "fixtures/query-relay.expected.json"
REFRESH = ("--bless", "--refresh-recorded-digests", RELAY)


@pytest.fixture
def relay(refunds):
    refunds.isplay(
        "fixture",
        "template",
        "query-relay",
        "refundable",
        "--from",
        TIMELINE,
        "--param",
        "customer=ada",
        changes=[RELAY],
    )
    refunds.pytest("--bless", RELAY, changes=[RELAY_EXPECTED])
    return refunds


def test_the_template_needs_no_arguments_and_never_overwrites(refunds):
    refunds.isplay("fixture", "template", "query-relay", "refundible", exits=2, says="Did you mean `refundable`?")
    refunds.isplay("fixture", "template", "query-relay", "refundable", changes=[RELAY])
    refunds.pytest("--bless", RELAY, changes=[RELAY_EXPECTED])
    refunds.isplay("fixture", "template", "query-relay", "refundable", exits=1, says="exists already")


def test_a_comment_or_an_unrelated_rule_makes_nothing_stale(relay):
    relay.edit("refunds.rules", "  left = paid", "  # What remains.\n  left   = paid").edit(
        "refunds.rules", "n > 0", "n >= 1"
    )
    relay.pytest(RELAY, passed=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_refresh_mends_a_stale_digest_and_changes_no_other_byte(relay, encoding):
    text = "# mine\r\n" + relay.read(RELAY).replace("\n", "\r\n").replace('"query_digest": ', '"query_digest" :  ')
    old = json.loads(text.splitlines()[-1])["payload"]["query_digest"]
    relay.write({RELAY: text.encode(encoding)}).edit("refunds.rules", "n != m", "not n == m")
    relay.pytest(RELAY, exits=1, says=[f"{RELAY}:11: `query_digest` is stale", old, "--refresh-recorded-digests"])
    relay.pytest("--bless", RELAY, exits=1, says="refused: stale_query_result")
    relay.pytest(*REFRESH, says="refreshed the digests on line 11", changes=[RELAY])
    new = json.loads(relay.files()[RELAY].decode(encoding).splitlines()[-1])["payload"]["query_digest"]
    assert relay.files()[RELAY] == text.replace(old, new).encode(encoding)
    relay.pytest(RELAY, passed=1)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('"q-9", "query"', '"q-1", "query"', ['`request_id` is "q-9", but no earlier query.request']),
        ('"left": 3000', '"left": 2999', ["`rows/0/left`", "recorded: 2999", "replayed: 3000"]),
        ('"head": 8', '"head": 5', ["`rows/0/left`", "replayed: 12000"]),
        ('"head": 8', '"head": 10', ["`head` is 10"]),
        ('"caller": "support"', '"caller": "llm"', ["denied: forbidden"]),
        ('"result_digest"', '"other"', ["`result_digest` is missing"]),
    ],
)
def test_a_refresh_refuses_what_a_person_must_acknowledge(relay, old, new, says):
    relay.edit("refunds.rules", "n != m", "not n == m").edit(RELAY, old, new)
    relay.pytest(*REFRESH, exits=1, says=["refused: stale_query_result", f"{RELAY}:10:", *says])


def test_a_refresh_needs_the_rest_of_the_gate(relay):
    relay.edit("refunds.rules", "n != m", "not n == m").edit(RELAY, ', "rejected_by": "within_price"', "")
    relay.pytest(*REFRESH, exits=1, says="refused: rejection_mismatch")


def test_the_api_mints_pairs_that_verify_denials_too(refunds):
    import pytest_isplay as isplay

    world = isplay.load().world()
    pairs = [
        half
        for caller in ("support", "llm")
        for half in world.query_observations("refundable", {"customer": "a"}, caller=caller)
    ]
    assert pairs[3]["payload"]["denied"] == "forbidden"
    refunds.write({RELAY: pairs}).pytest("--bless", RELAY, changes=[RELAY_EXPECTED])
    refunds.edit(RELAY, "forbidden", "bad_parameter").pytest(RELAY, exits=1, says='replayed: "forbidden"')
