import re

import pytest

from pytest_isplay.cli.main import main

TIMELINE, EXPECTED = "fixtures/review.jsonl", "fixtures/review.expected.json"
ASK = ("query", TIMELINE, "refundable", "--param", "customer=ada")


@pytest.mark.parametrize("flags", [[], ["--python"]])
def test_init_writes_a_project_that_verifies_and_overwrites_nothing(box, flags):
    box.isplay("init", *flags, says="Now run: pytest", changes=...)
    box.pytest("--isplay-verify", "--bless", "--all", says="0 files written")
    box.isplay("init", *flags, exits=2, says="a project already")
    box.write({"isplay.toml": None}).isplay("init", *flags, exits=2, says="exists already")


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_command_has_help(box, name):
    box.isplay(name, "--help", says=f"Usage: isplay {name}")


def test_help_groups_every_command_by_job_with_the_everyday_ones_first(box):
    _, _, listing = box.isplay("--help").stdout.partition("Show this message and exit.\n\n")
    jobs = {part.partition(":")[0]: re.findall(r"(?m)^  (\w+)  +\S", part) for part in listing.split("\n\n")}
    assert next(iter(jobs.items())) == ("Every day", ["init", "test", "review", "verify", "replay"])
    assert jobs["Agents"] == ["record", "whatif"]
    assert sorted(name for names in jobs.values() for name in names) == sorted(main.list_commands(None))
    assert "..." not in listing


@pytest.mark.stand_in
@pytest.mark.slow
def test_test_runs_the_fixtures_alone_whatever_testpaths_says(refunds):
    refunds.write({"pytest.ini": "[pytest]\ntestpaths = tests", "tests/test_other.py": "import absent_module"})
    refunds.isplay("test", says="5 passed")
    refunds.edit(EXPECTED, "5000", "1").isplay("test", "-k", "golden", exits=1, says="1 failed")
    refunds.isplay("test", "--bless", TIMELINE, changes=[EXPECTED])
    refunds.isplay("test", "--no-such-option", exits=2)


@pytest.mark.stand_in
def test_verify_gives_json(refunds):
    result = refunds.edit(EXPECTED, "5000", "1").isplay("verify", "--json", TIMELINE, exits=1).json
    by_check = {record["check"]: record for record in result["results"]}
    assert (result["ok"], by_check["shadow"]["status"], by_check["golden"]["code"]) == (False, "passed", "mismatch")
    assert by_check["golden"]["problems"][0]["command"] == ["pytest", "--bless", TIMELINE]


def test_outside_a_project_is_misuse(box):
    box.write({"x.jsonl": "{}"})
    box.isplay("test", exits=2, says="isplay init")
    assert box.isplay("replay", "x.jsonl", "--json", exits=2).json["ok"] is False


def test_replay_shows_each_step(refunds):
    says = [
        "head 5  review.approved",
        '- decision.review_required.refund("r-1")',
        "opens pay_refund",
        "rejected by within_price",
    ]
    refunds.isplay("replay", TIMELINE, says=says)
    assert refunds.isplay("replay", TIMELINE, "--json").json["snapshot"] == refunds.json(EXPECTED)
    refunds.edit(TIMELINE, '"cents": 4000', '"cents": 4').isplay(
        "replay", TIMELINE, exits=1, says="isn't what this line's"
    )
    refunds.edit(TIMELINE, '"ok"', '"fine"').isplay("replay", TIMELINE, exits=1, says=["head 5", f"{TIMELINE}:6:"])


def test_replay_shows_an_evaluators_changes(box):
    says = ["/state/accounts/ada/cents: 0 -> 18000", 'output: {"email": "ada"', "rejected by overdraft\n"]
    box.copy("example_project/ledger").isplay("replay", "fixtures/transfers.jsonl", says=says)


def test_query(refunds):
    refunds.isplay(*ASK, "--caller", "support", says=['{"order": "o-1", "left": 3000}', "1 row at head 8"])
    assert refunds.isplay(*ASK, "--caller", "support", "--head", "5", "--json").json["rows"][0]["left"] == 12000
    assert refunds.isplay(*ASK, "--json", exits=1).json["denied"] == "forbidden"
    refunds.isplay(*ASK, "--caller", "support", "--head", "9", exits=1, says="unknown_head")
    refunds.isplay("query", TIMELINE, "refundable", "--param", "customer=12", "--caller", "support", says="0 rows")
    refunds.isplay(*ASK, "--param", "oops", exits=2, says="NAME=VALUE")
