"""Opens reports from a file in real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from report_samples import finding, run_of, showcase

from zerodim.reports import output
from zerodim.reports.merge import merge

PATIENCE = 300_000
"""Milliseconds. It only keeps a broken page from hanging the tests."""
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def launched(playwright):
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    executable = executable or shutil.which("google-chrome")
    if not executable:
        pytest.fail("these tests need Chromium on PATH (on Debian: apt-get install chromium)")
    return playwright.chromium.launch(executable_path=executable, args=OFFLINE, timeout=PATIENCE)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launched(playwright)


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens results, and fails the test if the page errs or asks for anything but itself."""
    context = browser.new_context(
        viewport={"width": 1280, "height": 720}, permissions=["clipboard-read", "clipboard-write"]
    )
    context.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    page = context.new_page()
    address = (tmp_path / "index.html").as_uri()
    trouble, requests = [], set()
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: requests.add(request.url))

    def open_page(results, fragment="", size=(1280, 720)):
        page.set_viewport_size({"width": size[0], "height": size[1]})
        output.write(results, tmp_path)
        page.goto(address + fragment)
        return page

    yield open_page
    context.close()
    assert (trouble, requests) == ([], {address})


def two_targets():
    return merge([showcase(), run_of(finding("fill.crash.a@meta"), target="meta", ops=["fill_"])])


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def cards(page):
    return page.locator("#operators .card").all()


def cell(page, op, column):
    row = page.locator("#matrix tr[data-op]", has=page.get_by_text(op, exact=True))
    return row.locator("td").nth(page.locator("#matrix thead th").all_inner_texts().index(column))
