"""`isplay review`, driven by keys."""

import time

import pytest

from tests.support.harness import line
from tests.support.shop import BUGGY, add_bug, add_currency, expected_files, shop

pytest.importorskip("termios")
from tests.support.terminal import Terminal

# Forking is followed at once by exec.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*forkpty:DeprecationWarning")]


def changed_since(box, before):
    after = box.files()
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


@pytest.mark.stand_in
def test_one_key_accepts_the_common_change_and_the_hidden_bug_goes_on_failing(box):
    before = add_bug(add_currency(shop(box, 200))).files()
    screen = Terminal(box.path, "review")
    rare = screen.question()
    assert "[1/2] /state/orders/0/total 900 to 901, in 1 file" in rare
    assert 'fixtures/order_002.jsonl:2\n  | {"kind": "coupon.used"' in rare
    assert b"\x1b[32m  + /state/orders/0/total: 901" in screen.raw
    screen.press("d")
    assert '+      {"currency": "EUR", "id": "o-2-0", "total": 901}' in screen.question()
    screen.press("r")
    assert "[2/2] /state/orders/*/currency added, in 200 files" in screen.question()
    screen.press("a")
    assert screen.exit_status() == 1
    assert "review: 199 files written, 1 left" in screen.text
    assert changed_since(box, before) == [file for file in expected_files(200) if file != BUGGY]
    box.pytest(exits=1, says="total: expected 900, got 901", passed=199, failed=1)


@pytest.mark.stand_in
def test_an_output_that_changed_while_it_was_shown_is_not_written(box):
    screen = Terminal(add_currency(shop(box, 1)).path, "review")
    screen.question()
    before = box.edit("shop.py", '"EUR"', '"DOLLAR"').files()
    screen.press("a")
    assert screen.exit_status() == 1
    assert "has changed since it was shown" in screen.text
    assert changed_since(box, before) == []


def test_rules_give_the_line_and_the_reason_and_quitting_writes_nothing(refunds):
    before = refunds.edit("fixtures/review.expected.json", "5000", "1").files()
    screen = Terminal(refunds.path, "review")
    shown = screen.question()
    assert "/facts/auto_limit/*/cents 1 to 5000" in shown
    assert "fixtures/review.jsonl:1\n" in shown
    assert "auto_limit(5000) holds" in shown
    screen.press("q")
    assert screen.exit_status() == 1
    assert changed_since(refunds, before) == []


def test_a_refusal_is_shown_in_place_and_an_orphan_goes_only_when_asked(box):
    add_currency(shop(box, 1), '__import__("os").getpid()')
    before = box.write({"fixtures/x.expected.json": "{}", "fixtures/y.queries.json": "{}"}).files()
    screen = Terminal(box.path, "review")
    screen.question()
    screen.press("a")
    assert "refused: nondeterministic" in (shown := screen.question())
    assert "fixtures/x.expected.json is an orphan" in shown
    screen.press("s")
    assert "DELETE" in screen.question()
    screen.press("a")
    assert screen.exit_status() == 1
    assert changed_since(box, before) == ["fixtures/y.queries.json"]


@pytest.mark.stand_in
def test_a_rename_is_followed_by_the_changes_to_the_moved_file(box):
    add_currency(shop(box, 2))
    (box.path / "fixtures/order_001.jsonl").rename(box.path / "fixtures/two.jsonl")
    screen = Terminal(box.path, "review")
    assert "fixtures/order_001.expected.json -> fixtures/two.expected.json" in screen.question()
    screen.press("a")
    assert "currency added, in 2 files" in screen.question()
    screen.press("a")
    assert screen.exit_status() == 0
    box.pytest(passed=2)


def test_a_rejected_rename_leaves_an_orphan_and_a_new_file(box):
    (shop(box, 1).path / "fixtures/order_000.jsonl").rename(box.path / "fixtures/one.jsonl")
    before, screen = box.files(), Terminal(box.path, "review")
    for shown in ("renamed", "fixtures/one.expected.json is new", "is an orphan"):
        assert shown in screen.question()
        screen.press("r")
    assert screen.exit_status() == 1
    assert changed_since(box, before) == []


def test_ctrl_c_during_the_gate_leaves_each_file_old_or_new(box):
    before = add_currency(shop(box, 100)).files()
    screen = Terminal(box.path, "review")
    screen.question()
    screen.press("a")
    screen.until("through the gate")
    deadline = time.monotonic() + 200
    while "EUR" not in box.read(expected_files(1)[0]):
        assert time.monotonic() < deadline
        screen.skim()
    screen.type("\x03")
    assert screen.exit_status() == 1
    written = changed_since(box, before)
    assert written == expected_files(len(written))
    assert "refused" not in screen.text
    box.pytest(exits=1, never_says="isn't", passed=len(written), failed=100 - len(written))


def test_users_text_stays_text(box):
    add_currency(shop(box, 0), 'payload["id"]').edit("shop.py", '"currency"', '"[bold]\\x1b[2J\\nkey"')
    box.write({"fixtures/a\x1b[2J.jsonl": [line("order.placed", id="\x9b2J[/x]", cents=1)]})
    output = {"format": 1, "observations": 1, "state": {"orders": [{"id": "", "total": 1}]}}
    box.write({"fixtures/a\x1b[2J.expected.json": {**output, "outputs": [], "violations": []}})
    screen = Terminal(box.path, "review")
    for key in "dsq":
        screen.question()
        screen.press(key)
    assert screen.exit_status() == 1
    assert "[bold]\\u001b[2J\\nkey added" in screen.text
    assert b"\x1b[2J" not in screen.raw
    assert "\x9b".encode() not in screen.raw
