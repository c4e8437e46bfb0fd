import json
from itertools import permutations

import pytest

from tests.support.proofs import checks_of, order

GOLDEN = "fixtures/review.jsonl::golden"


def shard(box, name, *arguments, **expected):
    box.pytest(f"--isplay-bundle={name}", *arguments, changes=[name], **expected)
    return name


def merge(box, *names, **expected):
    return box.isplay("export", "bundle", "--merge", *names, **expected)


def test_shards_merge_to_the_whole_in_any_order_and_grouping(mixed):
    whole = mixed.read(shard(mixed, "whole.json", exits=1))
    parts = [
        shard(mixed, "a.json", "nested", exits=1),
        shard(mixed, "b.json", "fixtures", "-k", "golden", exits=1),
        shard(mixed, "c.json", "fixtures/review.queries.json", "-k", "not golden", exits=1),
    ]
    assert {merge(mixed, *names, exits=1).stdout for names in permutations(parts)} == {whole}
    merge(mixed, *parts[:2], "-o", "ab.json", exits=1, says="only part of the corpus ran", changes=["ab.json"])
    assert merge(mixed, "ab.json", "c.json", "c.json", exits=1).stdout == whole


def test_shards_of_a_project_that_does_not_load_merge_to_the_whole(refunds):
    refunds.write({"more.rules": "rule nope(1)."})
    parts = [shard(refunds, f"{at}.json", "-k", words, exits=1) for at, words in enumerate(["golden", "not golden"])]
    assert merge(refunds, *parts, exits=1).stdout == refunds.read(shard(refunds, "whole.json", exits=1))


@pytest.mark.parametrize(
    "loser",
    [{"status": "failed", "code": "mismatch"}, {"status": "skipped", "reason": "expected_failure"}],
)
def test_a_failure_wins_over_a_pass(loser, refunds):
    content = refunds.json(shard(refunds, "passed.json"))
    checks_of(content)[GOLDEN].update(loser)
    refunds.write({"failed.json": content})
    for names in permutations(["passed.json", "failed.json"]):
        merged = merge(refunds, *names, exits=int(loser["status"] == "failed")).json
        assert checks_of(merged)[GOLDEN] == {"name": "golden", **loser}


def test_the_verdict_is_worked_out_afresh(refunds):
    refunds.write({"a.json": refunds.json(shard(refunds, "a.json", GOLDEN)) | {"status": "passed", "partial": False}})
    merged = merge(refunds, "a.json").json
    assert (merged["status"], merged["partial"]) == ("incomplete", True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"more.rules": "relation extra(n: int)"}, "different packages, whose rules differ"),
        ({"nested/helpers.py": "def check(*_): pass"}, "different packages in nested/, whose modules differ"),
        ({"nested/isplay.toml": None}, "different packages, in the projects (., nested) and (.)"),
        ({"fixtures/changed.jsonl": [order("o-2")]}, "the timeline fixtures/changed.jsonl differs"),
        ({"fixtures/new.jsonl": [order("o-2")]}, "only one has the timeline fixtures/new.jsonl"),
        ({"fixtures/changed.expected.json": None}, "expected files of fixtures/changed.jsonl differ"),
        ({"tool-fixtures/pay.json": None}, "tool-fixtures/ differ"),
    ],
)
def test_shards_of_different_corpora_are_refused(change, message, mixed):
    shard(mixed, "a.json", GOLDEN)
    shard(mixed.write(change), "b.json", GOLDEN)
    merge(mixed, "a.json", "b.json", "-o", "all.json", exits=1, says=["b.json: can't be merged with a.json", message])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[1]", "isn't a verification bundle"),
        ('{"export": "bun', "isn't valid JSON"),
        (json.dumps({"export": "bundle", "format": 2}), "upgrade pytest-isplay"),
        (json.dumps({"export": "bundle", "format": 1}), "missing the key `status`"),
    ],
)
def test_only_bundles_merge(content, message, box):
    merge(box.write({"a.json": content}), "a.json", exits=1, says=["a.json:1", message])


def test_a_missing_shard_is_misuse(box):
    merge(box, exits=2, says="nothing to merge")
    merge(box, "shard-*.json", exits=2, says="shard-*.json: there is no such file")
