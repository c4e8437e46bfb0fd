"""The report as a newcomer reads it: on the example project with one rule flipped, by link, and on a phone."""

import json
import shlex
from urllib.parse import urlencode

import pytest

from tests.browser.conftest import watched_page
from tests.browser.example_runs import TOKEN, Runs

expect = pytest.importorskip("playwright.sync_api").expect

REVIEW, HAPPY = "shop/fixtures/human_review.jsonl", "shop/fixtures/happy_path.jsonl"
STALE, LOGINS = "shop/fixtures/stale_provider_data.jsonl", "shop/sessions/fixtures/logins.jsonl"
PARCEL, CHAT = "shop/agent/fixtures/lost_parcel.jsonl", "shop/chat/fixtures/parcel.jsonl"
PAYMENT = 'intent.pay_claim("c-1", 160000, 1)'
PHONE, DESKTOP = 360, 1280
OUT_OF_SIGHT = """nodes => nodes.filter(node => {
    const own = node.getBoundingClientRect(), frame = node.closest(".picture, main").getBoundingClientRect();
    return own.left < Math.max(frame.left, 0) || own.right > Math.min(frame.right, innerWidth);
}).map(node => node.textContent)"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory, bytecode):
    return Runs(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def tab(browser, runs):
    with watched_page(browser, runs.calm, runs.flipped) as page:
        yield page


@pytest.fixture
def visit(tab, runs):
    def afresh(file=runs.flipped, width=DESKTOP, hash=None, **address):
        tab.goto("about:blank")
        tab.set_viewport_size({"width": width, "height": 700})
        tab.goto(f"{file.as_uri()}#{hash or urlencode(address)}")
        return tab

    return afresh


def test_a_link_opens_the_same_fixture_after_a_rerun(visit, runs):
    page = visit()
    page.locator("#entries a", has_text="transfers").click()
    place = page.locator("#entries a").all_inner_texts().index(page.locator("#entries [aria-current]").inner_text())
    visit(runs.calm, hash=page.url.partition("#")[2])
    expect(page.locator("h2")).to_have_text("✓shop/ledger/fixtures/transfers.jsonl")
    expect(page.locator("#entries a").nth(place)).not_to_contain_text("transfers")


def test_the_address_keeps_the_filter_and_the_proof_and_back_returns(visit):
    page = visit(fixture=REVIEW, view="timeline")
    page.get_by_label("Filter fixtures").fill("human")
    page.locator(".step", has_text="llm.reply").first.click()
    page.get_by_role("button", name=PAYMENT).click()
    page.reload()
    expect(page.get_by_label("Filter fixtures")).to_have_value("human")
    expect(page.locator("#entries .name")).to_have_text([REVIEW])
    page.locator("a.node", has_text="ocr.invoice").click()
    expect(page.locator(".position b")).to_have_text("Line 6")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".position b")).to_have_text("Line 4")
    page.go_back()
    expect(page.locator(".position b")).to_have_text("Line 6")
    page.go_back()
    expect(page.locator(".node").first).to_contain_text(PAYMENT)
    expect(page.locator("a.node", has_text="ocr.invoice")).to_be_in_viewport()
    expect(page.get_by_label("Filter fixtures")).to_have_value("human")


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ({"fixture": "old/happy_path.jsonl"}, "no fixture named old/happy_path.jsonl"),
        ({"hash": "3/timeline/5"}, "names no fixture"),
        ({"fixture": HAPPY, "check": "query[<b>]"}, "no check query[<b>]"),
        ({"fixture": HAPPY, "view": "timeline", "line": 99}, "no step at line 99"),
        ({"fixture": HAPPY, "view": "timeline", "line": 2, "proof": "paid(1)"}, "no proof of paid(1)"),
        ({"fixture": STALE, "view": "branches", "branch": "gone"}, "no branch gone"),
    ],
)
def test_an_unknown_name_is_said(visit, address, said):
    expect(visit(**address).locator(".notice").first).to_contain_text(said)


def test_on_a_phone_coverage_is_readable_and_the_list_is_behind_a_button(visit):
    page = visit(width=PHONE)
    assert page.locator(".coverage td", has_text="guard within_cover").bounding_box()["width"] > 300
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    expect(page.locator("#entries")).to_be_hidden()
    page.get_by_role("button", name="Fixtures").click()
    page.locator("#entries a", has_text="happy_path").click()
    expect(page.locator("h2", has_text="happy_path")).to_be_in_viewport()


@pytest.mark.parametrize("width", [PHONE, 800, DESKTOP])
def test_no_proof_is_cut_off(visit, width):
    page = visit(width=width, fixture=REVIEW, view="timeline", line=7, proof=PAYMENT)
    expect(page.locator(".node").first).to_be_in_viewport()
    assert page.locator(".node").count() > 10
    assert page.locator(".node").evaluate_all(OUT_OF_SIGHT) == []


def test_every_fact_shows_and_stays_open_at_the_next_step(visit):
    page = visit(fixture=REVIEW, view="timeline", line=13)
    page.get_by_text("Every fact after this line").click()
    page.get_by_text("Next").click()
    expect(page.locator(".position b")).to_have_text("Line 14")
    facts = page.locator("details[open] .fact")
    assert facts.count() > 12
    expect(page.locator("main summary")).to_have_text(f"Every fact after this line ({facts.count()})")
    assert page.locator(".changes").evaluate("panel => panel.scrollHeight <= panel.clientHeight")
    page.get_by_role("button", name="auto_limit").click()
    expect(page.locator(".proof h3")).to_have_text("Proof at line 2")


def test_a_new_nested_fixture_shows_its_output_and_a_command_that_works(visit, runs):
    page = visit(fixture=CHAT)
    expect(page.locator(".problem .place")).to_have_text("shop/chat/fixtures/parcel.expected.json")
    shown = json.loads(page.locator(".output").inner_text())
    program, *arguments = shlex.split(page.locator(".command").inner_text())
    assert program == "pytest"
    runs.pytest(*arguments)
    assert json.loads((runs.folder / "shop/chat/fixtures/parcel.expected.json").read_bytes()) == shown


def test_a_failures_link_lands_on_it_and_a_new_branch_shows_its_output(visit):
    page = visit()
    page.locator("section", has_text="Failures").get_by_role("button").click()
    page.locator("a.failure", has_text="branch[newer-reference]").click()
    expect(page.locator(".check:focus h3").first).to_have_text("branch[newer-reference]")
    expect(page.locator(".check:focus h3").first).to_be_in_viewport()
    expect(page.locator(".check:focus .output")).to_contain_text('"metrics"')
    page.go_back()
    expect(page.locator("a.failure", has_text="branch[newer-reference]")).to_be_in_viewport()


def test_an_evaluators_steps_are_numbered_by_line_and_show_the_whole_state_masked(visit, runs):
    page = visit(fixture=LOGINS, view="timeline")
    expect(page.locator(".step .head")).to_have_text(["3", "5"])
    page.get_by_text("The whole state after this line").click()
    hidden = {"password": "[REDACTED]"}
    assert json.loads(page.locator(".state").inner_text()) == {"users": {"ada": hidden}}
    page.get_by_text("Next").click()
    assert json.loads(page.locator(".state").inner_text()) == {"users": {"ada": hidden, "bob": hidden}}
    text = runs.flipped.read_text(encoding="utf-8")
    assert (TOKEN in text, "hunter22" in text) == (False, False)


def test_skipped_checks_are_named_linked_and_found_by_the_filter(visit):
    page = visit()
    expect(page.locator(".skips", has_text="by a mark")).to_contain_text("golden in shop/sessions/fixtures/later.jsonl")
    page.locator(".skips summary", has_text="provenance").click()
    page.locator(".skips a", has_text="policy_bypass").click()
    expect(page.locator(".check.skipped:focus h3")).to_have_text("provenance")
    everything = page.locator("#entries .name").count()
    page.get_by_label("Filter fixtures").fill("skipped")  # Without verify, each has some.
    expect(page.locator("#entries .name")).to_have_count(everything)
    page.get_by_label("Filter fixtures").fill("ledger skipped rollback")
    expect(page.locator("#entries .name")).to_have_text(["shop/ledger/fixtures/transfers.jsonl"])
    expect(page.locator("#entries .matched")).to_have_text("rollback")


def test_a_failed_branch_shows_nothing_green(visit):
    page = visit(fixture=PARCEL, view="branches")
    expect(page.locator("dd").first).to_contain_text("failedthe replay differs from this expected file")
    expect(page.locator("main .passed")).to_have_count(0)
    page.get_by_text("See the failure").click()
    expect(page.locator(".check:focus h3")).to_have_text("branch[delivered]")


def test_a_proof_shows_the_comparison_that_decided_it(visit):
    page = visit(fixture=REVIEW, view="timeline", line=7, proof=PAYMENT)
    expect(page.locator(".node", has_text="payout.rules:16")).to_contain_text("n > most with n = 160000, most = 50000")
    visit(fixture=HAPPY, view="timeline", line=8).get_by_role("button", name="review_required").click()
    expect(page.locator(".absence", has_text="no decision.approved")).to_contain_text("needs n > most, but n = ")


def test_a_calm_report_says_that_ordinary_tests_are_left_out(visit, runs):
    page = visit(runs.calm)
    expect(page.locator("h2")).to_have_text("No fixture check failed, but not every one ran.")
    expect(page.locator(".scope")).to_contain_text("Ordinary tests are left out.")
    expect(page.locator(".notice.failed")).to_contain_text("1 ordinary test failed in this run.")
    expect(visit().locator(".notice.failed")).to_have_count(0)


def test_the_overview_groups_equal_changes_with_the_rare_ones_first(visit):
    page = visit()
    others = page.locator("section", has_text="the rarest first")
    others.locator("> button").click()
    counts = [int(text.split()[0]) for text in others.locator(".change .tag").all_inner_texts()]
    assert counts == sorted(counts)
    assert counts[0] == 1 < counts[-1]
    change = page.locator(".change", has_text="/state/accounts/*/bank added")
    change.locator("details").evaluate("details => details.open = true")
    expect(change.locator("li.added")).to_have_text('"b"')
    change.get_by_role("link").click()
    expect(page.locator(".check:focus .place")).to_have_text("shop/ledger/fixtures/transfers.expected.json")


def test_a_captured_run_reads_as_a_conversation_with_tokens(visit):
    page = visit(fixture=CHAT, view="conversation", width=PHONE)
    speakers = ["User", "System prompt", "Model", "Tool", "Tool", "Model", "Agent"]
    expect(page.locator(".turn > header > b")).to_have_text(speakers)
    expect(page.locator(".by-user .speech")).to_have_text("Order <b>o-1</b> never came.")
    expect(page.locator(".by-model").first).to_contain_text('lookup_order {"order_id": "o-1"}')
    expect(page.locator(".by-tool header code")).to_have_text(["lookup_order", "stock"])  # Only one is wrapped.
    expect(page.locator(".tokens")).to_have_text(["600 tokens in, 20 out", "1,500 tokens in, 20 out"])
    expect(page.locator(".usage")).to_contain_text("2,140 tokens")
    assert page.locator(".turn").evaluate_all(OUT_OF_SIGHT) == []
    page.locator(".by-agent .line").click()
    expect(page.locator(".changes h3").first).to_have_text("assistant.message")


def test_a_run_with_no_captured_model_is_a_conversation_too(visit):
    page = visit(fixture=PARCEL, view="conversation")
    expect(page.locator(".usage")).to_have_text("3 tool calls")
    expect(page.locator(".by-agent .speech")).to_have_text("Refunded. Your receipt is r-o-1.")
    expect(visit(fixture=HAPPY).locator(".tabs a")).to_have_text(["checks", "timeline"])
