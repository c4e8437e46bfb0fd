import json

import pytest

from tests.support.fake_secrets import SHAPES
from tests.support.harness import line
from tests.support.proofs import EVALUATOR, HELPERS, IBAN, TOKEN, mixed_corpus, order

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = '</script><!-- <img src=x onerror="alert(1)"> {{ 7*7 }} &amp;'


def open_tab(page, fixture, tab):
    page.locator("#entries a", has_text=fixture).click()
    expect(page.locator("h2")).to_contain_text(fixture)
    page.locator(f"#tab-{tab}").click()
    expect(page.locator(f"#tab-{tab}")).to_have_attribute("aria-current", "page")


def test_a_failure_comes_first_and_leads_to_its_line(box, report):
    mixed_corpus(box)
    page = report(exits=1)
    expect(page.locator("h2")).to_have_text("4 checks failed.")
    expect(page.locator("#entries .symbol")).to_have_text(["✕", "✕", "✕", "✕", "✓", "–", "–"])  # noqa: RUF001
    page.locator("a.failure", has_text="changed.jsonl").click()
    expect(page.locator(".check").first).to_contain_text('expected "ada", got "bob"')
    expect(page.locator(".check.skipped", has_text="shadow")).to_contain_text("runs only under verify")
    page.get_by_text("Go to line 3").click()
    expect(page.locator(".removed")).to_have_text('order("o-1", "bob", 100)')
    page.go_back()
    expect(page.locator(".command")).to_have_text("pytest --bless fixtures/changed.jsonl")


def test_stepping_shows_what_each_head_changed(refunds, report):
    page = report()
    open_tab(page, "review.jsonl", "timeline")
    expect(page.locator(".fact")).to_have_text(["auto_limit(5000)"])
    page.get_by_text("Next").click()
    expect(page.locator(".fact")).to_have_text(['order("o-1", "ada", 12000)'])
    page.get_by_text("Every fact after this line").click()
    expect(page.locator("details .fact")).to_have_text(["auto_limit(5000)", 'order("o-1", "ada", 12000)'])
    page.locator(".step", has_text="review.approved").click()
    expect(page.locator(".opened")).to_contain_text("pay_refund")
    page.reload()
    expect(page.locator(".position")).to_have_text("Line 5 step 5 of 8")
    page.locator(".step", has_text="rejected").click()
    page.get_by_role("button", name="within_price").click()
    expect(page.locator(".node.aggregate").first).to_contain_text("sum = 13000 over 2 matches")


def test_a_proof_is_a_picture_that_ends_in_lines(refunds, report):
    page = report()
    open_tab(page, "review.jsonl", "timeline")
    page.locator(".step", has_text="review.approved").click()
    page.get_by_role("button", name="intent.pay_refund").click()
    expect(page.locator(".level").nth(1)).to_contain_text("decision.approved.refund")
    assert page.locator(".picture path").get_attribute("d").count("M") == page.locator(".node").count() - 1
    assert page.locator(".picture path").bounding_box()["height"] > 100
    page.locator("a.node", has_text="vision.receipt").click()
    expect(page.locator(".position")).to_have_text("Line 3 step 3 of 8")


def test_a_wide_proof_unfolds(box, report):
    rules = "relation total(n: int)\nrule total(n) :- done{}, n = count { tick{} }."
    box.write({"isplay.toml": "", "a.rules": rules, "fixtures/a.jsonl": [*[line("tick")] * 8, line("done")]})
    page = report(exits=1)
    open_tab(page, "a.jsonl", "timeline")
    page.locator(".step").last.click()
    page.get_by_role("button", name="total(8)").click()
    page.get_by_text("Show 2 more").click()
    expect(page.locator(".node.match")).to_have_count(8)


def test_a_branch_stands_beside_its_base(box, report):
    mixed_corpus(box)
    page = report(exits=1)
    open_tab(page, "review.jsonl", "branches")
    expect(page.locator("dl").first).to_contain_text("paused")
    expect(page.locator("td.absent").last).to_have_text("not reached")
    page.locator(".choices a", has_text="smaller").click()
    expect(page.locator("td.backed")).to_contain_text("tool fixture: analyst fixture")
    expect(page.locator("td.backed")).to_contain_text("p-invented")
    base, _, branch = page.locator("tr.altered").first.locator("td").all_inner_texts()
    assert ("9000" in base, "3000" in branch, "ask-less" in branch) == (True, True, True)
    expect(page.locator("dl").last).to_contain_text("conditional on")


def test_an_evaluators_steps_go_up_to_its_error(box, report):
    mixed_corpus(box)
    page = report(exits=1)
    open_tab(page, "raises.jsonl", "timeline")
    expect(page.locator(".notice")).to_contain_text(
        "nested/fixtures/raises.jsonl:2: `counter:Counter.append` raised ValueError"
    )
    expect(page.locator(".step[aria-current] .kind")).to_have_text("boom")
    page.get_by_text("Previous").click()
    expect(page.locator(".altered")).to_contain_text('/state/tick: nothing → {"n": 1}')


def test_coverage_and_a_partial_run_show(refunds, report):
    page = report("-k", "golden")
    expect(page.locator(".verdict")).to_have_text("incomplete · partial run")
    expect(page.locator("#entries a", has_text="review").get_by_role("img")).to_have_attribute(
        "aria-label", "incomplete"
    )
    expect(page.locator("tr", has_text="refunds.rules:9")).to_contain_text("never fired")
    expect(page.locator("tr", has_text="refundable")).to_contain_text("never checked")


def test_the_keyboard_is_enough(refunds, report):
    page = report()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("/", "r", "e", "v", "ArrowDown", "ArrowDown", "Enter")
    expect(page.locator("h2")).to_contain_text("review.jsonl")
    press("Tab", "Tab", "Enter")
    expect(page.locator(".position")).to_have_text("Line 1 step 1 of 8")
    press("ArrowRight", "Tab", "Tab", "Tab", "End", "ArrowUp")
    expect(page.locator(".step:focus")).to_contain_text("rejected")
    press("Tab", "Enter")
    expect(page.locator(".node.violation")).to_contain_text("within_price")


def test_light_and_dark_follow_the_system(refunds, report):
    page, colours = report(), []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.append(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
    assert colours == ["rgb(255, 255, 255)", "rgb(20, 23, 28)"]


def test_markup_shows_as_text(refunds, report):
    patch = [{"op": "replace", "path": "/id", "value": MARKUP + "!"}]
    refunds.write(
        {
            "isplay.toml": f"name = {json.dumps(MARKUP)}",
            "fixtures/&lt;b&gt;.jsonl": [order(MARKUP, "\u202egnp.exe"), line(MARKUP, **{MARKUP: 2**63 - 1})],
            "fixtures/&lt;b&gt;.queries.json": {"checks": [{"name": MARKUP, "never": "order(_, _, _)"}]},
            "fixtures/&lt;b&gt;.branches.json": {
                "branches": [{"name": "b", "interventions": [{"id": MARKUP, "head": 1, "patch": patch}]}]
            },
        }
    )
    page, quoted = report(exits=1), json.dumps(MARKUP)
    expect(page.locator("h1")).to_contain_text(MARKUP)
    open_tab(page, "&lt;b&gt;.jsonl", "checks")
    expect(page.locator(".check h3", has_text="query")).to_have_text(f"query[{MARKUP}]")
    page.locator("#tab-branches").click()
    expect(page.locator(".comparison .tag")).to_have_text(MARKUP)
    page.locator("#tab-timeline").click()
    page.locator(".fact").click()
    expect(page.locator(".node").first).to_contain_text(f'order({quoted}, "\\u202egnp.exe", 100)')
    page.locator(".step", has_text=MARKUP).click()
    expect(page.locator(".payload")).to_contain_text(f"{quoted}: {2**63 - 1}")
    expect(page.locator("img")).to_have_count(0)


def test_no_secret_is_in_the_file_even_where_a_value_is_cut(box, report):
    mixed_corpus(box)
    long = [line("note", text="x " * (980 + at) + f"password={TOKEN} and {IBAN}", iban=IBAN) for at in range(25)]
    shaped = [order(f"o-{name}", secret) for name, secret in SHAPES.items()]
    changing = [line("login", password="hunter2"), line("login", password="abc"), line("login", password=None)]
    box.write({"fixtures/long.jsonl": long, "fixtures/shaped.jsonl": shaped, "nested/fixtures/state.jsonl": changing})
    page = report(exits=1)
    text = box.read("report.html")
    assert [secret for secret in (TOKEN[:12], IBAN, "hunter2", '"abc"', *SHAPES.values()) if secret in text] == []
    open_tab(page, "long.jsonl", "timeline")
    expect(page.locator(".payload")).to_contain_text("[REDACTED]")


def test_a_long_timeline_is_kept_around_its_failure(refunds, report):
    lines = [order(f"o-{number}") for number in range(1, 1001)]
    lines[599]["rejected_by"] = "within_price"
    refunds.write({"fixtures/long.jsonl": lines})
    page = report(exits=1)
    open_tab(page, "long.jsonl", "timeline")
    expect(page.locator(".position")).to_have_text("Line 600 step 600 of 1,000")
    expect(page.locator(".notice").first).to_contain_text("Abridged to 351 of 1,000 steps")
    expect(page.locator(".steps .gap")).to_have_text(["324 steps left out", "325 steps left out"])
    page.locator(".fact").click()
    expect(page.locator("a.node")).to_contain_text("line 600")


def test_a_thousand_fixtures_open_and_say_what_was_abridged(box, report):
    box.write({"isplay.toml": 'evaluator = "counter:Counter"', "counter.py": EVALUATOR, "helpers.py": HELPERS})
    expected = {"format": 1, "observations": 1, "state": {"tick": {}}, "outputs": [], "violations": []}
    for number in range(1000):
        box.write({f"fixtures/{number:03}.jsonl": [line("tock" if number == 900 else "tick")]})
        box.write({f"fixtures/{number:03}.expected.json": expected})
    page = report("-q", exits=1, process=True)
    expect(page.locator(".notice")).to_contain_text("of 1,000 fixtures, this page leaves out the timeline of 799.")
    expect(page.locator("#entries .name").first).to_have_text("fixtures/900.jsonl")
    open_tab(page, "900.jsonl", "timeline")
    expect(page.locator(".step")).to_contain_text("tock")
    page.get_by_label("Filter fixtures").fill("999")
    expect(page.locator("#entries .name")).to_have_count(1)
    open_tab(page, "999.jsonl", "timeline")
    expect(page.locator(".command")).to_have_text("isplay test fixtures/999.jsonl --report=one.html")
