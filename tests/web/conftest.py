import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")  # no wider: while it lasts, Playwright's event loop is the running one
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens pages. None may raise, show a dialog or run into its Content-Security-Policy."""
    pages, faults = [], []

    def open_page(url, *, width=1280, **options):
        # Spinners are costly without a GPU.
        page = browser.new_page(viewport={"width": width, "height": 800}, reduced_motion="reduce", **options)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog) or dialog.dismiss())
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.goto(str(url))
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
