"""These tests need playwright, and a chromium on PATH."""

import shutil
from contextlib import contextmanager

import pytest


@pytest.fixture(scope="module")  # While it runs, playwright holds this thread's event loop.
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium isn't installed")
    with api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program)
        yield launched
        launched.close()


@contextmanager
def watched_page(browser, *files):
    """It must log nothing, and fetch nothing but those files."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 800})
    page, complaints, allowed = context.new_page(), [], [file.as_uri() for file in files]
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("dialog", lambda dialog: complaints.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda request: request.url in allowed or complaints.append(request.url))
    yield page
    context.close()
    assert complaints == []


@pytest.fixture
def report(browser, box):
    """`report(*arguments)` runs pytest and opens its report."""
    file = box.path / "report.html"

    def run_and_open(*arguments, **expected):
        box.pytest("--isplay-report=report.html", "--tb=no", *arguments, changes=["report.html"], **expected)
        page.goto(file.as_uri())
        return page

    with watched_page(browser, file) as page:
        yield run_and_open
