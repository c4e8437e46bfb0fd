"""Equal changes are said once, by plain pytest and by bless."""

import pytest

from pytest_isplay.compare.changes import ChangeLister
from pytest_isplay.compare.groups import grouped
from pytest_isplay.compare.snapshots import differences
from pytest_isplay.compare.values import Mismatch, aligned_mismatches
from pytest_isplay.model.values import MISSING
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.redact.settings import RedactSettings
from pytest_isplay.report.bundle.shape import change_groups, read_bundle
from tests.support.harness import line
from tests.support.shop import BUGGY, add_bug, add_currency, expected_files, shop

COMMON, RARE = "/state/orders/*/currency added, in 4 files", f"/state/orders/0/total 900 to 901, in 1 file ({BUGGY})"


def changes(name, old, new):
    return ChangeLister(name, Redactor(), 0).changes(old, new, differences(old, new, {}))


def groups(*pairs):
    """Of files whose states went from one thing to another."""
    found = (changes(f"{n:03}", {"state": old}, {"state": new}) for n, (old, new) in enumerate(pairs))
    return grouped(change for file in found for change in file)


def titles(*pairs):
    return [group.title for group in groups(*pairs)]


def test_plain_pytest_prints_a_change_whole_once_and_lists_the_rare_one_first(box):
    run = add_bug(add_currency(shop(box, 4))).pytest(
        "--isplay-bundle=b.json",
        exits=1,
        says=["differs as in fixtures/order_000.jsonl::golden", "total: expected 900, got 901", "isplay review"],
        changes=["b.json"],
        failed=4,
    )
    assert run.out.count("actual output:") == 1
    assert run.out.index(RARE) < run.out.index(COMMON)
    rare, common = change_groups(read_bundle(box.path / "b.json", "b.json"))
    assert (rare.files, common.files) == ([BUGGY], expected_files(4))
    assert f"{rare.id}  {RARE}" in run.out


def test_the_bless_summary_has_the_same_groups(box):
    add_bug(add_currency(shop(box, 4))).pytest("--bless", exits=1, says=["2 changes to review", COMMON, RARE])
    says = ["2 changes written, in 4 files", COMMON, RARE, f"updated {BUGGY}"]
    box.pytest("--bless", "--all", says=says, never_says="nothing -> ", changes=expected_files(4))


def test_tb_line_gives_a_line_for_each_failure(box):
    add_bug(shop(box, 3)).write({"fixtures/order_000.jsonl": "\n\n{", "fixtures/order_001.expected.json": None})
    lines = box.pytest("--tb=line", exits=1, failed=3).out.partition("FAILURES")[2].split("\n")
    assert lines[1].startswith("fixtures/order_000.jsonl:")
    assert lines[2:4] == [
        "fixtures/order_001.jsonl:1: fixtures/order_001.expected.json: this expected file is missing",
        "fixtures/order_002.jsonl:1: /state/orders/0/total 900 to 901",
    ]


def test_a_bug_at_a_later_step_does_not_hide_behind_the_first_difference(box):
    timeline = [line("order.placed", id="o-1", cents=1000), *(line("coupon.used", cents=n) for n in (100, -100))]
    shop(box, 0, "steps = true").write({"fixtures/a.jsonl": timeline})
    box.pytest("--bless", changes=["fixtures/a.expected.json"])
    add_currency(box).edit("shop.py", '-= payload["cents"]', '-= 2 * payload["cents"]')
    box.pytest(exits=1, says=["2 changes to review", "/state/orders/0/total 900 to 800, in 1 file"])


def test_keys_that_are_data_do_not_split_a_group():
    accounts = [{"ada": {"cents": 1}}, {"bob": {"cents": 2}, "eve": {"cents": 3}}, {"a-17": {"cents": 4}}]
    pairs = [({"by": old}, {"by": {key: {**old[key], "open": True} for key in old}}) for old in accounts]
    assert titles(*pairs) == ["/state/by/*/open added, in 3 files: true"]


def test_an_odd_value_stands_apart_from_the_usual_one():
    pairs = [({}, {"unit": unit}) for unit in ("EUR", "EUR", "EUR", "USD", None)]
    assert titles(*pairs) == [
        '/state/unit added, in 1 file: "USD"',
        "/state/unit added, in 1 file: null",
        '/state/unit added, in 3 files: "EUR"',
    ]


def test_values_that_are_each_files_own_are_one_group_whose_id_follows_them():
    pairs = [({}, {"tax": number}) for number in range(1, 31)]
    assert titles(*pairs) == ["/state/tax added, with 30 different values, in 30 files"]
    assert groups(*pairs)[0].id == groups(*reversed(pairs))[0].id != groups(*pairs[1:], ({}, {"tax": 31}))[0].id


@pytest.mark.parametrize(("files", "count"), [(20, 20), (21, 1)])
def test_changed_values_stay_apart_while_one_could_go_through_them(files, count):
    assert len(groups(*(({"total": n}, {"total": n + 1}) for n in range(files)))) == count


def test_an_id_does_not_depend_on_the_other_files():
    one, two = ({"a": [{"n": 1}]}, {"a": [{"n": 2}]}), ({"a": [0, {"n": 1}]}, {"a": [0, {"n": 2}]})
    assert groups(one)[0].id == groups(one, two)[0].id != groups(({"a": [{"n": 1}]}, {"a": [{"n": 3}]}))[0].id


def test_a_change_among_masked_values_is_listed_but_not_shown():
    old, new = ({"password": "hunter2-" + word, "n": n} for n, word in enumerate(("stale", "fresh")))
    assert sorted(titles((old, new))) == [
        '/state "[REDACTED]" to "[REDACTED]", in 1 file',
        "/state/n 0 to 1, in 1 file",
    ]


def test_the_rows_of_a_relation_that_is_named_as_a_secret_are_masked():
    redactor, secret = Redactor(RedactSettings(fields=("facts.vault",))), "hunter2-" + "stale"
    old, new = {"facts": {}}, {"facts": {"vault": [{"v": secret}]}}
    (change,) = ChangeLister("x", redactor, 0).changes(old, new, differences(old, new, {}))
    assert (change.verb, change.after) == ("added", '{"v": "[REDACTED]"}')


def test_thousands_of_changes_in_a_file_are_folded_and_still_decide_the_id():
    old, new = list(range(2000)), list(range(5000, 7000))
    found = changes("x", {"state": old}, {"state": new})
    assert (len(found), sum(change.places for change in found)) == (101, 2000)
    assert grouped(found)[0].id != grouped(changes("x", {"state": old}, {"state": [*new[:-1], -1]}))[0].id


def places(old, new):
    return list(aligned_mismatches(Mismatch((), old, new)))


@pytest.mark.parametrize("at", [0, 1])
def test_a_changed_row_is_paired_with_itself_beside_a_new_one(at):
    old, changed, other = {"id": 2, "by": "ada", "n": 1}, {"id": 2, "by": "ada", "n": 5}, {"id": 1, "by": "bob", "n": 5}
    rows = [changed]
    rows.insert(at, other)
    assert sorted(places([old], rows), key=lambda place: len(place.path)) == [
        ((at,), MISSING, other),
        ((1 - at, "n"), 1, 5),
    ]
    assert sorted(places(rows, [old]), key=lambda place: len(place.path)) == [((at,), other, MISSING), ((0, "n"), 5, 1)]


def test_a_long_list_of_repeated_values_is_lined_up():
    old = [0, 1] * 5000
    assert places(old, [*old[:7], 2, *old[7:-1]]) == [((7,), MISSING, 2), ((9999,), 1, MISSING)]


def test_lists_too_far_apart_are_compared_by_position():
    found = places([0] * 5002, [1] * 5001 + [0, 7])
    assert (len(found), found[0], found[-1]) == (5002, ((0,), 0, 1), ((5002,), MISSING, 7))


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (lambda n: (n * 1000, n * 1000 + 50), (17000, -17000)),
        (lambda n: (n * 1000, n * 1000 + 50), (17500, 17551)),
        (lambda n: (n * 1000, n * 1000 - 50), (20, -30)),
        (lambda n: (n * 137, round(n * 137 * 1.19)), (1000, 1070)),
        (lambda n: (f"{n}.10", f"{n}.60"), ("7.25", "8.75")),
        (lambda n: (n * 100, n * 100 + 7 * n % 31), (555, 550)),
        (lambda n: (n * 100, n * 100 + 7 * n % 31), (555, 55500)),
        (lambda n: (f"2026-03-{n:02}", f"2026-03-{n + 1:02}"), ("2026-05-01", "2026-06-01")),
        (lambda n: (f"Dear no{n},", f"Hello no{n},"), ("Dear Ada,", "Hello None,")),
        (lambda n: (f"a{n}", f"b{n}"), ("a0", "")),
    ],
    ids=["sign", "step", "below zero", "factor", "decimals", "direction", "size", "dates", "wording", "emptied"],
)
@pytest.mark.parametrize("count", [8, 29])
def test_what_changes_unlike_the_rest_stands_apart_and_comes_first(usual, odd, count):
    pairs = list(map(usual, range(1, count + 1)))
    assert not any(group.is_unlike for group in groups(*pairs))
    first, *rest = groups(*pairs, odd)
    assert first.files == [f"{count:03}"]
    assert "unlike the rest" in first.title
    assert not any(group.is_unlike for group in rest)


def test_an_added_value_unlike_the_rest_stands_apart():
    first, rest = groups(*(({}, {"fee": n}) for n in [*range(1, 30), -4]))
    assert (first.title, len(rest.files)) == ("/state/fee added, unlike the rest, in 1 file: -4", 29)


def test_what_is_unlike_the_rest_is_not_folded_away_in_a_long_file():
    old = {f"o-{n}": n for n in range(1, 400)}
    first, _ = groups((old, {key: n + 50 for key, n in old.items()} | {"o-99": -99}))
    assert first.title == "/state/o-99 99 to -99, unlike the rest, in 1 file"
