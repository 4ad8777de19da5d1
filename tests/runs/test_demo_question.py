"""The demo scenario that asks: in the terminal, on the page, and where no answer can come."""

import json

import pytest
from playwright.sync_api import expect

from progress_adapters.web.server import demo_server
from tests.support import COMMAND, command, wait_until
from tests.tui.terminal import Terminal
from tests.web.conftest import browser, visit  # noqa: F401
from tests.web.looking import expect_status
from tests.web.serving import client_of

QUESTION = "Pay $18.90 for the tea sampler?"


@pytest.mark.parametrize("options", [[], ["--http"]])
def test_with_no_way_back_it_needs_input(options):
    view = json.loads(command("demo", "question", "--format", "json", *options).stdout)
    assert (view["status"], view["error"]["message"], view["warnings"]) == ("needs_input", QUESTION, [])


@pytest.mark.slow
def test_the_terminal_view_takes_an_answer():
    with Terminal(*COMMAND, "demo", "question") as terminal:
        terminal.wait_for("←→ choose")
        assert QUESTION in terminal.text
        terminal.press("n")
        assert terminal.exit_code() == 0
        assert "I have ordered nothing." in terminal.scrollback


@pytest.mark.slow
def test_the_page_takes_an_answer(visit, tmp_path):  # noqa: F811
    with demo_server() as url:
        page = visit(f"{url}/?demo=question")
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_role("group", name=QUESTION)).to_be_visible()
        page.screenshot(path=tmp_path / "asking.png")
        page.get_by_role("button", name="Yes").click()
        expect_status(page, "succeeded")
        expect(page.locator("#result")).to_contain_text("Tea sampler")


@pytest.mark.slow
def test_a_demo_takes_one_answer_that_fits():
    def answer(run_id, typed):
        form = {"stage": asked["stage"], "mark": asked["mark"], "typed": {"": typed}}
        return client.post(f"/page/runs/{run_id}/answer", json=form).status_code

    with demo_server() as url, client_of(url) as client:
        asking, other = (client.post(f"/page/demos/{name}").json()["id"] for name in ("question", "normal"))
        [asked] = wait_until(lambda: client.get(f"/page/runs/{asking}/screen").json()["questions"])
        assert [answer(asking, typed) for typed in ("perhaps", "no", "yes")] == [422, 200, 409]
        assert [answer(run_id, "yes") for run_id in (other, "absent")] == [409, 404]
