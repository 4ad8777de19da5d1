"""What the tests of the served and the saved page both look for."""

from playwright.sync_api import expect

from tests.support import sse

PHONE, DESKTOP = 360, 1280
MARKUP = '</script><!--<script><img src=x onerror="alert(1)"><a href="/">$style</a>'
UNBROKEN = "W" * 200
HOSTILE = sse(
    ("progress", {"stage": "__proto__", "status": "running", "label": MARKUP, "detail": UNBROKEN * 5}),
    *(
        ("progress", {"stage": f"{n}", "parent": f"{n - 1}", "status": "done", "label": UNBROKEN})
        for n in range(30)
    ),
    ("text", {"delta": f"{MARKUP}\u202e{UNBROKEN}"}),
    (
        "result",
        {MARKUP: [{MARKUP: MARKUP, **{f"{n}{UNBROKEN}": 2**63 + 1 for n in range(7)}}], "a": {"b": MARKUP}},
    ),
)


def expect_status(page, status):
    expect(page.locator("#run")).to_have_attribute("data-status", status)


def stage_statuses(page):
    return page.locator("#stages li").evaluate_all("rows => rows.map(row => row.dataset.status)")


def overflows(page):
    """Sideways, whether that makes the page scroll or is cut off."""
    return page.locator("html, #run").evaluate_all("all => all.some(e => e.scrollWidth > e.clientWidth)")


def shows_green(page):
    colours = page.locator("#run *").evaluate_all(
        "all => all.map(e => getComputedStyle(e).color.match(/\\d+/g).map(Number))"
    )
    return any(green > 1.3 * max(red, blue) for red, green, blue, *_ in colours)


def expect_hostile_run_as_text(page):
    expect_status(page, "succeeded")
    for selector in (".label", "#text", "#result h4", "#result td"):
        assert page.locator(selector).first.inner_text().startswith(MARKUP)
    assert page.locator("#result td").last.inner_text() == "9223372036854775809"
    assert page.locator("#run :is(img, script, a:not(#next-run))").count() == 0
    assert not overflows(page)
