"""An app's own user at the page: answering, stopping and finding runs, on a phone."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import date, datetime
from enum import IntEnum
from typing import Annotated, Literal

import psutil
import pytest
import uvicorn
from playwright.sync_api import expect
from pydantic import AfterValidator, BaseModel, Field, field_validator
from starlette.applications import Starlette
from starlette.routing import Mount

from progress_adapters import Emitter, Runs
from progress_adapters.emitter.questions import Questions
from progress_adapters.stores import control
from progress_adapters.web import page_routes
from progress_adapters.web.document import words
from progress_adapters.web.server import in_background, listen
from tests.support import free_port, require_module, wait_until
from tests.web.looking import PHONE, expect_status, overflows, shows_green

pytestmark = pytest.mark.slow


class Priority(IntEnum):
    LOW = 1
    VERY_HIGH = 2


class Order(BaseModel):
    item: str = Field(description="As in the catalogue")
    weight: float = Field(1, le=30)
    note: str | None
    priority: Priority
    colours: list[Literal["red", "green"]] = ["red"]
    due: date

    @field_validator("item")
    @classmethod
    def is_in_stock(cls, item):
        if item == "moon":
            raise ValueError("The moon is sold out.")
        return item


def ask_each(emit, *questions):
    return [emit.ask(message, answer_type=kind, timeout=120) for message, kind in questions]


def carry_on(emit, answer, state):
    return f"The answer was {answer}."


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


@pytest.fixture
def runs(url):
    runs = Runs(url, on_answer=carry_on)
    yield runs
    for run in runs.list(status="running"):
        runs.stop(run.run_id)


@contextmanager
def served(runs, port=0, authorize=lambda *_: True, **options):
    app = Starlette(routes=[Mount("/progress", runs.app(authorize=authorize, **options))])
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0.01))
    with listen("127.0.0.1", port) as listener, in_background(server, listener) as address:
        yield f"{address}/progress/"


@pytest.fixture
def site(runs):
    with served(runs) as address:
        yield address


class Viewer:
    """Opens pages on a phone, in one language."""

    def __init__(self, visit, locale, language):
        self._visit, self._locale, self._words = visit, locale, words(language)

    def open(self, address, **options):
        return self._visit(address, width=PHONE, locale=self._locale, **options)

    def __getitem__(self, key):
        return self._words[key]

    def button(self, page, key):
        return page.get_by_role("button", name=self[key], exact=True)


@pytest.fixture
def viewer(request, visit):
    """Reads Chinese unless a test says otherwise, since a word that missed the table would be English."""
    return Viewer(
        visit, *{"en": ("en-GB", "en"), "zh": ("zh-CN", "zh-Hans")}[getattr(request, "param", "zh")]
    )


in_each_language = pytest.mark.parametrize("viewer", ["en", "zh"], indirect=True)


def result_of(runs, run_id):
    return wait_until(lambda: runs.view(run_id).result)


@pytest.mark.parametrize(
    ("way", "viewer"),
    [("double click", "en"), ("slow double click", "zh"), ("held Enter", "en"), ("click begun before", "zh")],
    indirect=["viewer"],
)
def test_a_press_answers_only_the_question_that_it_was_meant_for(way, runs, site, viewer):
    kind = str if way == "held Enter" else bool  # a held Enter needs a control that has the focus
    run_id = runs.start(ask_each, ("Save a draft?", kind), ("Delete all files?", kind))
    page = viewer.open(f"{site}#run={run_id}")
    first = page.get_by_role("textbox") if kind is str else viewer.button(page, "choice.true")
    first.hover()
    if way == "held Enter":
        first.focus()
        page.keyboard.down("Enter")
    elif way == "click begun before":
        page.mouse.down()
        runs.answer(run_id, None, True)
    else:
        page.mouse.down()
        page.mouse.up()
    if way == "double click":
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    expect(page.locator(".question legend")).to_have_text("Delete all files?")
    expect(page.locator(".question button").first).to_be_enabled()
    if way == "held Enter":
        first.focus()
        for _ in range(5):
            page.keyboard.down("Enter")
        page.keyboard.up("Enter")
        first.fill("no")
        page.keyboard.press("Enter")
    else:
        first.hover()
        if way == "slow double click":
            page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        viewer.button(page, "choice.false").click()
    assert result_of(runs, run_id) == (["", "no"] if kind is str else [True, False])


def test_whoever_answers_is_told_whether_that_answer_was_used(runs, site, viewer):
    run_id = runs.start(ask_each, ("Buy it?", bool))
    quick, slow = (viewer.open(f"{site}#run={run_id}") for _ in range(2))
    held = []
    slow.route("**/answer", lambda route: held.append(route))
    with slow.expect_request("**/answer"):
        viewer.button(slow, "choice.false").click()
    viewer.button(quick, "choice.true").click()
    expect_status(slow, "succeeded")
    held[0].continue_()
    expect(quick.locator("#outcome-words")).to_have_text(viewer["used"])
    expect(slow.locator("#outcome-words")).to_have_text(viewer["not_used"])
    expect(slow.locator("#outcome-answer")).to_contain_text(viewer["choice.false"])
    assert result_of(runs, run_id) == [True]


@in_each_language
def test_a_model_is_a_form_that_keeps_what_was_typed_and_works_by_keyboard(runs, site, viewer):
    axe = require_module("axe_playwright_python.sync_playwright").Axe()
    other = runs.start(lambda emit: "done")
    run_id = runs.start(ask_each, ("What shall I order?", Order))
    page = viewer.open(f"{site}#run={run_id}")
    page.get_by_label("Item").focus()
    for typed in "moon", ".5", "42":
        page.keyboard.type(typed)
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    for key in "Tab", "Tab", "Space", "Enter":
        page.keyboard.press(key)
    expect(page.locator(".field-date .refusal")).to_have_text(viewer["wrong.required"])
    expect(page.get_by_label("Due")).to_be_focused()
    assert not axe.run(page).response["violations"]
    assert not overflows(page)
    page.get_by_label("Due").fill("2026-03-01")
    page.keyboard.press("Enter")
    sold_out = viewer["refused.invalid_answer"].format("The moon is sold out.")
    expect(page.locator(".field-text .refusal")).to_have_text(sold_out)
    expect(page.get_by_label("Item")).to_be_focused()
    page.get_by_label("Weight").fill("31")
    page.keyboard.press("Enter")
    too_much = viewer["misfits"]["{0} is greater than the maximum of {1}."].format(31, 30)
    expect(page.locator(".field-number .refusal")).to_contain_text(too_much)
    page.get_by_label("Weight").fill(".5")

    page.get_by_role("link", name=other).click()
    expect_status(page, "succeeded")
    page.go_back()
    expect(page.get_by_label("Item")).to_have_value("moon")
    page.reload()
    expect(page.get_by_label("Very high")).to_be_checked()
    page.get_by_label("Item").fill("tea")
    page.keyboard.press("Enter")
    order = {"item": "tea", "weight": 0.5, "note": "42", "priority": 2, "colours": ["red", "green"]}
    assert result_of(runs, run_id) == [order | {"due": "2026-03-01"}]


def test_an_answer_that_a_slow_validator_refuses_brings_the_form_back(runs, site, viewer, monkeypatch):
    monkeypatch.setattr(control, "_LONGEST_WAIT_SECONDS", 0.1)
    checked = threading.Event()

    def slowly(item):
        checked.wait(60)
        return Order.is_in_stock(item)

    run_id = runs.start(ask_each, ("What?", Annotated[str, AfterValidator(slowly)]))
    page, other = (viewer.open(f"{site}#run={run_id}") for _ in range(2))
    page.get_by_role("textbox").fill("moon")
    page.keyboard.press("Enter")
    for each in page, other:
        expect(each.locator(".sent")).to_have_text(viewer["sent"])
    checked.set()
    expect(page.locator("#outcome-words")).to_have_text(viewer["not_accepted"])
    expect(page.get_by_role("textbox")).to_have_value("moon")
    other.get_by_role("textbox").fill("tea")
    other.keyboard.press("Enter")
    assert result_of(runs, run_id) == ["tea"]


def test_the_library_s_messages_are_translated_and_an_agent_s_are_not(url, runs, site, viewer):
    with Emitter(url, run_id="own") as emit:
        emit.error("The agent failed. The shop has closed.")
    run_id = runs.start(lambda emit: 1 / 0)
    page = viewer.open(f"{site}#run={run_id}")
    cause = "智能体运行失败。原因见其日志。 (internal_error)"
    expect(page.locator("#cause")).to_have_text(cause)
    expect(page.locator("#run-list .cause")).to_have_text([cause, "The agent failed. The shop has closed."])


def test_a_run_that_is_not_on_the_list_s_page_goes_when_it_is_deleted(url, runs, site, viewer):
    with Emitter(url, run_id="old") as emit:
        emit.result("ok")
    runs.queue("later")
    page = viewer.open(f"{site}#run=old")
    chip = page.locator('#statuses [data-state="idle"]')
    chip.press("Enter")
    expect(page.locator(".run-name")).to_have_text(["later"])
    expect(chip).to_be_focused()
    expect_status(page, "succeeded")
    runs.delete("old")
    expect(page.get_by_role("alert")).to_contain_text(viewer["refused.not_found"])


def test_each_plain_kind_of_answer(runs, site, visit):
    typed = {str | None: "12", int: str(2**60 + 1), list[str]: "a, b\nc", datetime: "2026-03-01T14:30"}
    run_id = runs.start(
        ask_each, ("Colour?", Priority), *((f"Next {n}?", kind) for n, kind in enumerate(typed))
    )
    page = visit(f"{site}#run={run_id}", timezone_id="Asia/Kolkata")
    page.get_by_role("button", name="Very high").click()
    for number, text in enumerate(typed.values()):
        form = page.get_by_role("group", name=f"Next {number}?")
        form.locator("input, textarea").fill(text)
        form.get_by_role("button", name="Send").click()
    assert result_of(runs, run_id) == [2, "12", 2**60 + 1, ["a, b", "c"], "2026-03-01T14:30:00+05:30"]


def test_a_question_shows_its_deadline_and_then_that_no_answer_came(runs, site, viewer):
    opened = threading.Event()
    run_id = runs.start(lambda emit: opened.wait(60) and emit.ask("Go on?", answer_type=bool, timeout=4))
    page = viewer.open(f"{site}#run={run_id}")
    expect(page.locator("#run")).to_be_visible()
    opened.set()
    expect(page.get_by_role("timer")).to_contain_text(max(viewer["deadline"].split("{0}"), key=len).strip())
    expect(page.locator("#headline")).to_contain_text(viewer["verdict.no_answer"])
    assert "Traceback" not in page.inner_text("body")


@in_each_language
def test_what_waits_comes_first_and_a_store_is_searched_and_paged(url, runs, site, viewer, monkeypatch):
    monkeypatch.setattr(page_routes, "_PAGE", 4)
    asking = runs.start(ask_each, ("Buy it?", bool), title="Find a lamp")
    wait_until(lambda: runs.questions(asking))
    with Emitter(url, run_id="broken") as emit:
        emit.error("The shop has closed.", code="shop_closed")
    for number in range(6):
        with Emitter(url, run_id=f"job-{number}") as emit:
            emit.result("ok")
    page, waiting = viewer.open(site), viewer["status.waiting"]
    names = page.locator(".run-name")
    expect(names).to_have_text(["Find a lamp", "job-5", "job-4", "job-3", "job-2"])
    expect(page.locator("#run-list a").first).to_contain_text(waiting)
    expect(page.locator("#headline")).to_have_text(waiting)
    expect(page).to_have_title(f"{waiting} · Find a lamp")
    expect(viewer.button(page, "choice.true")).to_be_in_viewport(ratio=0.99)
    viewer.button(page, "next").press("Enter")
    expect(names).to_have_text(["Find a lamp", "job-1", "job-0", "broken"])
    for search in "has closed", "SHOP_CLOSED", "lamp":
        page.get_by_role("searchbox").fill(search)
        expect(names).to_have_text(["Find a lamp" if search == "lamp" else "broken"])
    page.get_by_role("searchbox").fill("")
    viewer.button(page, "status.failed").click()
    expect(page.locator("#run-list .cause")).to_have_text(["The shop has closed. (shop_closed)"])
    assert not overflows(page)


def test_sent_is_seen_by_every_tab(url, runs, site, viewer, monkeypatch):
    taken, outcome = threading.Event(), Questions.outcome
    monkeypatch.setattr(Questions, "outcome", lambda *given: taken.wait(60) and outcome(*given))
    run_id = runs.start(ask_each, ("Buy it?", bool))
    page, other = (viewer.open(f"{site}#run={run_id}") for _ in range(2))
    expect(viewer.button(other, "choice.true")).to_be_visible()
    viewer.button(page, "choice.true").click()
    expect(other.locator(".sent")).to_have_text(viewer["sent"])
    page.reload()
    expect(page.locator(".sent")).to_have_text(viewer["sent"])
    expect(viewer.button(page, "choice.true")).to_be_hidden()
    taken.set()


def test_stopping_is_seen_by_every_tab_until_the_worker_has_stopped(url, site, viewer):
    script = f"from progress_adapters import Emitter\nwith Emitter({url!r}, run_id='job') as emit:"
    with subprocess.Popen(
        [sys.executable, "-c", script + " emit.ask('Buy it?', answer_type=bool)"]
    ) as worker:
        page, other = (viewer.open(f"{site}#run=job") for _ in range(2))
        try:
            expect(viewer.button(other, "choice.true")).to_be_visible()
            psutil.Process(worker.pid).suspend()
            viewer.button(page, "stop").click()
            expect(other.locator("#stop-run")).to_have_text(viewer["stopping"])
            page.reload()
            expect(page.locator("#headline")).to_have_text(viewer["status.stopping"])
            expect(page.locator(".question")).to_have_count(0)
            psutil.Process(worker.pid).resume()
            expect_status(page, "cancelled")
        finally:
            worker.kill()


@in_each_language
def test_an_answer_to_a_paused_run_leads_on_to_the_next(runs, site, viewer):
    paused = runs.start(lambda emit: emit.pause("Buy it?", answer_type=bool), title="Find a lamp")
    page, other = (viewer.open(f"{site}#run={paused}") for _ in range(2))
    expect_status(other, "needs_input")
    expect(other.locator("#headline")).to_have_text(viewer["status.waiting"])
    expect(page.locator("#stages .facts")).to_have_text(viewer["stage.waiting"])
    viewer.button(page, "choice.true").click()
    for each in page, other:
        expect(each.locator("#result")).to_have_text("The answer was True.")
        assert paused not in each.url
    expect(page.locator("#outcome-words")).to_have_text(viewer["used"])
    page.go_back()
    expect(page.locator("#headline")).to_have_text(viewer["status.answered"])
    expect(page.locator("#stages .facts")).to_have_text(viewer["stage.answered"])
    expect(page.locator('#statuses [data-state="needs_input"]')).to_have_count(0)
    page.locator('#statuses [data-state="answered"]').click()
    expect(page.locator("#run-list a")).to_have_attribute("data-state", "answered")
    assert not shows_green(page)
    page.get_by_role("link", name=viewer["next_run"]).click()
    expect_status(page, "succeeded")


@pytest.mark.parametrize("hold", [0.5, 60], ids=["staying", "coming back"])
def test_refusals_are_plain_and_signing_out_clears_the_page(hold, url, runs, viewer, monkeypatch, tmp_path):
    monkeypatch.setattr(page_routes, "HOLD_SECONDS", hold)
    for run_id in "..", "odd":
        with Emitter(url, run_id=run_id) as emit:
            emit.result("ok")
    signed_in = [True]

    def authorize(request, run_id, action):
        return {}[run_id] if run_id == "odd" else signed_in[0]

    with served(runs, authorize=authorize) as site:
        page = viewer.open(f"{site}#run=unknown")
        expect(page.get_by_role("alert")).to_contain_text(viewer["refused.not_found"])
        assert str(tmp_path) not in page.content()
        page.goto(f"{site}#run=odd")
        expect(page.get_by_role("alert")).to_have_text(viewer["refused.authorize_failed"])
        page.get_by_role("link", name="..").click()
        expect_status(page, "succeeded")
        signed_in[0] = False
        if hold == 60:
            page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.get_by_role("alert")).to_have_text(viewer["refused.forbidden"])
        expect(page.locator("#run, #runs").filter(visible=True)).to_have_count(0)


def test_a_stop_that_found_no_server_is_told_until_the_server_is_back(runs, viewer):
    port, run_id = free_port(), runs.start(ask_each, ("Buy it?", bool))
    with served(runs, port) as site:
        page = viewer.open(f"{site}#run={run_id}")
        expect(viewer.button(page, "stop")).to_be_visible()
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/stop")):
        viewer.button(page, "stop").click()
    expect(page.locator("#problem")).to_have_text(viewer["refused.lost"])
    with served(runs, port):
        expect(page.locator("#problem")).to_be_hidden()
        viewer.button(page, "stop").click()
        expect_status(page, "cancelled")


def test_a_waiting_run_shows_its_true_time(url, runs, site, visit, monkeypatch):
    now = time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() - 3600)
        run_id = runs.start(lambda emit: emit.ask("Buy it?", answer_type=bool, timeout=7200))
        wait_until(lambda: runs.questions(run_id))
    expect(visit(f"{site}#run={run_id}").locator("#elapsed")).to_have_text("1h00m")


def test_an_idle_page_has_one_request_open_and_makes_no_other(runs, site, visit, monkeypatch):
    monkeypatch.setattr(page_routes, "HOLD_SECONDS", 0.5)
    page = visit(f"{site}#run={runs.start(ask_each, ('Buy it?', bool))}")
    expect(page.get_by_role("button", name="Yes")).to_be_visible()
    asked = []
    page.on("request", lambda request: asked.append(request.url.partition("?")[0].rpartition("/")[2]))
    wait_until(lambda: page.wait_for_timeout(100) or asked[-3:] == ["changes"] * 3)
