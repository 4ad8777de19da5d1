import pytest
from playwright.sync_api import expect

from progress_adapters.sources.scenarios import Chunk, chunks
from progress_adapters.web.server import demo_server
from tests.support import wait_until
from tests.web.looking import DESKTOP, PHONE, expect_status, overflows, shows_green, stage_statuses
from tests.web.serving import client_of, statuses

pytestmark = pytest.mark.slow
ALL_DONE = ["done"] * 3
ENDINGS = {
    "normal": ("succeeded", ALL_DONE),
    "tool-failure": ("failed", ["done", "failed"]),
    "duplicates": ("succeeded", ALL_DONE),
    "split": ("succeeded", ALL_DONE),
    "merged": ("succeeded", ALL_DONE),
    "truncated": ("incomplete", ALL_DONE),
}
# Notes all that the page ever shows, so that a test need not look at the right moment.
WITNESS = """() => {
  window.seen = [];
  const run = document.getElementById("run");
  const count = (selector) => run.querySelectorAll(selector).length;
  const note = () => seen.push([run.dataset.status ?? null, count("#stages li"), count("tbody tr")]);
  new MutationObserver(note).observe(run, {subtree: true, childList: true, attributes: true});
}"""


@pytest.fixture
def url():
    with demo_server() as url:
        yield url


@pytest.fixture
def stall(monkeypatch):
    """Makes scenarios hang after their first event, so that a slow test finds them still running."""

    def stall(*scenarios):
        def script(name, *after):
            return [chunks(name)[0], Chunk(600, b"")] if name in scenarios else chunks(name, *after)

        for module in ("sources.demo", "web.demo_routes"):
            monkeypatch.setattr(f"progress_adapters.{module}.chunks", script)

    return stall


def start(page, scenario, delivery="Replayed"):
    page.get_by_label("Scenario").select_option(scenario)
    page.get_by_role("radio", name=delivery).check()
    page.get_by_role("button", name="Start").click()


@pytest.mark.parametrize("scenario", ENDINGS)
def test_a_scenario_in_both_modes_and_sizes(scenario, url, visit):
    status, stages = ENDINGS[scenario]
    pages = []
    for delivery, title, width, scheme in [
        ("Replayed", f"demo {scenario}", PHONE, "dark"),
        ("HTTP", f"{url}/demo/{scenario}", DESKTOP, "light"),
    ]:
        page = visit(url, width=width, color_scheme=scheme)
        page.evaluate(WITNESS)
        start(page, scenario, delivery)
        pages.append((page, title))
    for page, title in pages:
        expect_status(page, status)
        seen = page.evaluate("seen")
        assert any(then == "running" and rows for then, rows, _ in seen)
        assert all(then == "succeeded" for then, _, products in seen if products)
        assert {then for then, _, _ in seen} <= {None, "idle", "running", status}
        assert max(rows for _, rows, _ in seen) == len(stages)
        assert stage_statuses(page) == stages
        assert page.locator("#title").inner_text() == title
        assert page.locator(".label").first.inner_text() == "Understanding the request 理解需求"
        assert page.locator("tbody tr").count() == (3 if status == "succeeded" else 0)
        assert shows_green(page) == (status == "succeeded")
        assert page.get_by_role("button", name="Retry").is_visible() == (status == "incomplete")
        assert ("duplicates dropped" in page.inner_text("#run")) == (scenario == "duplicates")
        assert "saved file" not in page.inner_text("#run")
        assert not overflows(page)


def test_the_other_endings_and_a_retry(url, visit, stall):
    cases = [
        ("truncated", "incomplete", "Result not completely returned"),
        ("invalid-result", "failed", "products.0.price"),
        ("cancelled", "cancelled", "An operator stopped it."),
        ("needs-input", "needs_input", "Pay $18.90"),
    ]
    pages = [visit(url) for _ in cases]
    for page, (scenario, _, _) in zip(pages, cases, strict=True):
        start(page, scenario)
    for page, (_, status, words) in zip(pages, cases, strict=True):
        expect_status(page, status)
        expect(page.locator("[aria-live]")).to_contain_text(words)
        assert not shows_green(page)
    stall("truncated")
    pages[0].get_by_role("button", name="Retry").click()
    expect_status(pages[0], "running")


def test_the_keyboard_starts_stops_and_resets(url, visit, stall):
    stall("normal")
    page = visit(url)
    for key in ("Tab", "Tab", "ArrowRight", "Tab", "Enter"):
        page.keyboard.press(key)
    expect_status(page, "running")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect_status(page, "cancelled")
    assert "running" not in stage_statuses(page)
    expect(page.get_by_role("button", name="Start")).to_be_focused()
    page.reload()
    expect_status(page, "cancelled")
    expect(page.get_by_role("radio", name="HTTP")).to_be_checked()
    page.get_by_role("button", name="Reset").press("Space")
    expect(page.locator("#run")).to_be_hidden()
    assert page.url == f"{url}/"


def test_a_reload_keeps_the_scenario(url, visit):
    page = visit(url)
    page.get_by_label("Scenario").select_option("parallel")
    page.reload()
    expect(page.get_by_label("Scenario")).to_have_value("parallel")
    page.get_by_role("button", name="Reset").click()
    expect(page.get_by_label("Scenario")).to_have_value("normal")


def test_back_brings_the_scenario_back_with_its_run(url, visit):
    page = visit(url)
    for scenario, status in ("cancelled", "cancelled"), ("tool-failure", "failed"):
        start(page, scenario)
        expect_status(page, status)
    page.go_back()
    expect_status(page, "cancelled")
    expect(page.get_by_label("Scenario")).to_have_value("cancelled")


def test_the_demo_s_question_is_answered(url, visit):
    page = visit(url)
    start(page, "question")
    page.get_by_role("button", name="Yes").click()
    expect_status(page, "succeeded")


def test_an_old_run_never_reaches_the_new_one(url, visit, stall):
    stall("parallel", "duplicates")
    page = visit(url)
    start(page, "normal")
    expect_status(page, "succeeded")
    held = []
    page.route("**/page/demos/parallel*", lambda route: held.append(route))
    start(page, "parallel")
    assert page.locator("#run").is_hidden()
    assert page.locator("tbody tr").count() == 0
    start(page, "duplicates")
    expect_status(page, "running")
    start(page, "needs-input")
    page.evaluate(WITNESS)
    held[0].continue_()  # the answer to an earlier Start comes last
    expect_status(page, "needs_input")
    assert {then for then, _, _ in page.evaluate("seen")} <= {None, "idle", "running", "needs_input"}
    with client_of(url) as client:
        left = ["cancelled", "cancelled", "needs_input", "succeeded"]
        wait_until(lambda: sorted(statuses(client).values()) == left)
