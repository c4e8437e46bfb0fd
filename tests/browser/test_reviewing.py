"""What a reviewer asks of the report: whether it refunded, what a request did, what is odd, and where it crashed."""

from urllib.parse import urlencode

import pytest

from tests.browser.conftest import watched_page
from tests.browser.mixed_run import LONG, MARKUP, PASSWORD, SEEDED, TOKEN, mixed_report

expect = pytest.importorskip("playwright.sync_api").expect
pytest.importorskip("sqlalchemy")

SALE, CRASH = "site/fixtures/sale.jsonl", "site/fixtures/crash.jsonl"
STUBBED, UNCLASSED = "a stub answered", "may change the world: no class"
MUTATION = "changes the world: external_mutation"
CUT_OFF = """() => {
    const found = new Set();
    const look = () => {
        for (const _ of [1, 2, 3]) {
            for (const more of document.querySelectorAll("button.more")) more.click();
            for (const details of document.querySelectorAll("details:not([open])")) {
                details.open = true;
                details.dispatchEvent(new Event("toggle"));
            }
        }
        for (const node of document.querySelectorAll("body, #masthead *, nav *, main *:not(svg, path)")) {
            const { left, right } = node.getBoundingClientRect();
            const overflows = node.clientWidth > 0 && node.scrollWidth > node.clientWidth + 6;
            if (left < 0 || right > innerWidth || overflows) found.add(`${location.hash} ${node.className}`);
        }
    };
    showList(true);
    look();
    let views = 0;
    for (const entry of report.entries.filter(({ path }) => !/order\\d/.test(path))) {
        navigate(route(entry));
        for (const tab of [...document.querySelectorAll(".tabs a")].map((link) => link.getAttribute("href"))) {
            navigate(tab);
            look();
            views++;
        }
    }
    return [views, [...found]];
}"""


@pytest.fixture(scope="module")
def file(tmp_path_factory, bytecode):
    return mixed_report(tmp_path_factory.mktemp("mixed"))


@pytest.fixture(scope="module")
def visit(browser, file):
    with watched_page(browser, file) as page:

        def go(width=1280, **address):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(f"{file.as_uri()}#{urlencode(address)}")
            return page

        yield go


def texts(locator):
    return [" ".join(text.split()) for text in locator.all_inner_texts()]


def test_wrapped_calls_have_their_classes_though_the_replay_never_reached_them(visit):
    page = visit(fixture="desk/fixtures/run.jsonl", view="conversation")
    expect(page.locator(".effects b")).to_have_text("2 recorded calls may change the world.")
    assert texts(page.locator(".effects .marks")) == [
        f"refund {MUTATION} {STUBBED} line 5",
        f"notify {UNCLASSED} no stub line 7",
    ]
    expect(page.locator(".effects li").last).to_contain_text(MARKUP)
    assert texts(page.locator(".turn > header")) == [
        "Tool lookup agent failed here line 3",
        f"Tool refund {MUTATION} {STUBBED} line 5",
        f"Tool notify {UNCLASSED} no stub line 7",
    ]
    page.locator(".effects .line").first.click()
    expect(page.locator(".changes > header .tag")).to_have_text(MUTATION)
    assert texts(page.locator(".step:has(.mutating) .head")) == ["5", "7"]


def test_a_class_is_its_own_projects_even_before_the_agent_has_run(visit):
    page = visit(fixture="ruled/fixtures/run.jsonl", view="conversation")
    assert texts(page.locator(".effects .tool")) == ["notify"]


@pytest.mark.parametrize(("cents", "blame"), [(5, ""), (6, "agent failed here ")])
def test_a_marked_tests_requests_are_marked(visit, cents, blame):
    page = visit(fixture=f"marked/recordings/test_shop/test_refund[{cents}].jsonl", view="conversation")
    assert texts(page.locator(".turn > header")) == [
        "Tool GET shop.invalid/order line 1",
        f"Tool POST shop.invalid/refund {UNCLASSED} {STUBBED} {blame}line 3",
    ]


def test_it_claims_no_more_than_the_recording_shows(visit):
    page = visit(fixture="logs/fixtures/reads.jsonl", view="conversation")
    expect(page.locator(".effects")).to_have_text("No recorded call changes the world.")
    visit(fixture="logs/fixtures/fails.jsonl", view="conversation")
    assert texts(page.locator(".effects .marks")) == [
        f"{LONG} {UNCLASSED} no stub error line 1",
        "delete changes the world: write no result line 3",
    ]


def test_a_web_timeline_shows_who_sent_what_and_what_came_of_it(visit):
    page = visit(fixture=SALE, view="requests")
    assert texts(page.locator(".request > header")) == [
        "ada POST /orders 200 line 1",
        "ada POST /orders/1/pay 200 line 2",
        "ada POST /orders/1/pay 200 line 3",
        f"a stranger GET /{LONG} 404 line 4",
        f"{LONG} POST /orders 200 line 5",
        "job purge line 6",
    ]
    order, pay, again, _, _, purge = page.locator(".request").all()
    new, seeded = texts(order.locator(".row"))
    assert new.startswith("new sale id 1")
    assert f'note "{MARKUP}"' in new
    assert seeded == 'changed stock sku "lamp" items → 8 code → null'
    assert texts(pay.locator(".row")) == ['changed sale id 1 status "held" → "paid"']
    assert texts(again.locator(".row")) == []
    assert texts(purge.locator(".row")) == ["deleted sale id 1", "deleted sale id 2", 'deleted stock sku "desk"']
    pay.get_by_text("<b>Paid</b>").click()
    expect(pay.locator(".mail pre")).to_have_text("Thanks.")
    assert texts(pay.locator(".call .marks")) == [
        f"GET rates.invalid/today 200 {STUBBED}",
        f"POST pay.invalid/charges 200 {MUTATION} {STUBBED}",
    ]
    assert texts(again.locator(".call .marks"))[1] == f"POST pay.invalid/charges 202 {MUTATION} answered by $answers"
    expect(page.locator("img")).to_have_count(0)


def test_no_secret_is_in_the_page_nor_a_value_that_only_the_database_had(file):
    text = file.read_text(encoding="utf-8")
    assert [secret for secret in (TOKEN, PASSWORD, SEEDED) if secret in text] == []


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("failed shadow", ["order3"]),
        ("Shadow FAILED", ["order3"]),
        ("failed shad order", ["order3"]),
        ("failed agent", ["run", "test_refund[6]"]),
        ("passed agent", ["run", "test_refund[5]"]),
        ("passed shadow order1", ["order10", "order11", "order12"]),
        ("passed shadow order3", []),
        ("skipped shadow site", ["crash", "sale"]),
        ("skipped shadow prices", []),
        ("failed branch", [LONG]),
        ("passed", ["test_refund[5]"]),
        ("failed marked/", ["test_refund[6]"]),
        ("failed replay", ["crash"]),
        ("failed_pay", ["failed_payment"]),
    ],
)
def test_a_status_in_the_filter_is_that_of_the_check_beside_it(visit, words, found):
    names = visit(filter=words).locator("#entries .name").all_text_contents()
    assert sorted(name.rpartition("/")[2].removesuffix(".jsonl") for name in names) == found


def test_the_overview_opens_with_the_odd_change_and_the_common_ones(visit):
    page = visit()
    odd, common = page.locator("main > section").all()[:2]
    expect(odd.locator("h3")).to_have_text("Unlike the rest")
    assert texts(odd.locator("li")) == ["700", "-1", "prices/fixtures/order7.jsonl"]
    assert texts(common.locator("summary")) == [
        "12 files /state/currency added",
        "11 files /state/cents changed, with 11 different values",
    ]
    expect(common.locator("li.added")).to_be_in_viewport()
    assert page.locator(".change").count() < 14  # Twelve more changes are each in one file.


def test_coverage_says_that_it_counts_only_rules(visit):
    coverage = visit().locator("section", has_text="Coverage of rules")
    expect(coverage).to_contain_text("It counts rules, guards and queries only. It says nothing of Python code")
    expect(coverage).to_contain_text("site has no rules")


def test_a_crash_shows_its_line_even_in_an_included_file(visit):
    page = visit()
    page.locator("section", has_text="Failures").get_by_role("button").click()
    page.locator("a.failure", has_text="site/start.jsonl:2: the application raised KeyError").click()
    expect(page.locator(".excerpt")).to_have_text('{"kind": "GET /crash", "headers": {"x-note": "[REDACTED]"}}')
    page.get_by_text("Go to site/start.jsonl:2").click()
    assert texts(page.locator(".step.blamed[aria-current] .kind")) == ["GET /crash"]
    expect(page.locator(".changes")).to_contain_text("The replay stopped in this line")
    page.locator("#tab-requests").click()
    expect(page.locator(".request.blamed")).to_contain_text("the replay stopped here")
    expect(page.locator("main")).to_contain_text("The replay didn't reach 1 more line.")


def test_a_branch_goes_by_the_lines_of_its_base(visit):
    page = visit(fixture=f"logs/fixtures/{LONG}.jsonl", view="timeline")
    expect(page.locator(".step .head")).to_have_text(["2", "4", "6"])
    page.locator("#tab-branches").click()
    expect(page.locator("td:first-child .head")).to_have_text(["line 2", "line 4", "line 6"])
    expect(page.locator("td:last-child .head")).to_have_text(["line 2", "line 4", "new", "line 6"])
    expect(page.locator("dl").first).to_contain_text("insert before line 6")
    expect(page.locator("dl").first).to_contain_text("First divergenceat line 6")
    expect(page.locator("main")).not_to_contain_text("step 2")


def test_nothing_is_cut_off_on_a_phone(visit):
    views, cut_off = visit(width=360).evaluate(CUT_OFF)
    assert views > 30
    assert cut_off == []
