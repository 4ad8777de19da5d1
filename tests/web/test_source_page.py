import re
import subprocess

import pytest
from playwright.sync_api import expect

from progress_adapters.sources.base import Notice
from progress_adapters.sources.files import File
from tests.support import FIXTURES, free_port, sse, wait_until
from tests.web.looking import DESKTOP, HOSTILE, PHONE, expect_hostile_run_as_text, expect_status, overflows
from tests.web.serving import DONE, RESULT, RUNNING, Tap, serve_command, serving, tap_with

pytestmark = pytest.mark.slow


def test_stages_and_text_update_in_place(visit):
    tap = Tap()
    with serving(tap) as client:
        page = visit(client.base_url)
        expect_status(page, "idle")
        tap.send(sse(RUNNING, ("text", {"delta": "One"})))
        expect(page.locator("#text")).to_have_text("One")
        row = page.locator("#stages li").element_handle()
        tap.send(sse(DONE, ("text", {"delta": " two"}), first_id=3))
        expect(page.locator("#text")).to_have_text("One two")
        expect(page.locator("[aria-live]")).to_have_text("query: done")
        assert row.get_attribute("data-status") == "done"
        tap.send(sse(("text", {"delta": "Anew", "reset": True}), RESULT, first_id=5))
        expect(page.locator("#text")).to_have_text("Anew")
        expect(page.locator("#result .pair > *")).to_have_text(["answer", "42"])


def test_a_long_run_folds_finished_stages_but_no_other(visit):
    finished = [("progress", {"stage": f"s{n}", "status": "done"}) for n in range(300)]
    text = "".join(f"line {n}\n" for n in range(2000))
    with serving(tap_with(sse(RUNNING, *finished, ("text", {"delta": text})))) as client:
        page = visit(client.base_url)
        expect(page.locator("#stages li")).to_have_count(201)
        expect(page.locator("#stages li").first).to_have_attribute("data-status", "running")
        page.get_by_role("button", name="earlier finished stages (100)").click()
        expect(page.locator("#stages li")).to_have_count(301)
        page.get_by_role("button", name="As sent").click()
        assert page.text_content("#text") == text


def test_time_goes_on_while_nothing_arrives(visit, monkeypatch):
    monkeypatch.setattr("progress_adapters.web.page_routes.WAITING_HINT_SECONDS", 1)
    tap = tap_with(b'{"id":1,"event":"progress","data":{"stage":"a","status":"running"},"at":5}\n')
    with serving(tap) as client:
        page = visit(client.base_url)
        expect(page.locator("#hint")).to_have_text(re.compile(r"Still waiting for ([2-9]|\d\d) s"))
        expect(page.locator("#stages .time")).to_have_text(re.compile(r"^([2-9]|\d\d)\.\ds$"))
        tap.send(Notice("Reconnecting in 1 s"))
        expect(page.locator("#hint")).to_have_text("Reconnecting in 1 s")


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_hostile_text_stays_text(width, visit):
    with serving(tap_with(HOSTILE)) as client:
        page = visit(client.base_url, width=width)
        expect_hostile_run_as_text(page)
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>'")


def test_runs_are_listed_and_chosen_behind_a_token(visit):
    paths = [str(FIXTURES / name) for name in ("minagent.sse", "error-plain-text.sse")]
    with serving(*map(File, paths), token="s3+cret") as client:
        page = visit(f"{client.base_url}/?token=s3%2Bcret", width=PHONE)
        expect_status(page, "succeeded")
        page.get_by_role("link", name="Failed").click()
        expect_status(page, "failed")
        page.reload()
        expect(page.locator("[aria-current] bdi")).to_have_text("error-plain-text.sse")
        assert not overflows(page)
        page.evaluate("location.hash = 'run=gone'")
        expect(page.get_by_role("alert")).to_contain_text("The server has no run with this id.")
        expect(page.locator("#run")).to_be_hidden()


def test_a_killed_server_is_reported_and_found_again(visit, tmp_path):
    port, path = free_port(), tmp_path / "run.sse"
    path.write_bytes(sse(RUNNING, DONE, RESULT))
    with serve_command("-", port=port, stdin=subprocess.PIPE) as (process, url):
        process.stdin.write(sse(RUNNING))
        process.stdin.flush()
        page = visit(url)
        expect_status(page, "running")
        process.kill()
    expect(page.get_by_role("alert")).to_contain_text("connection to the server was lost")
    expect(page.locator("#run")).to_have_class("stale")
    with serve_command(path, port=port):
        expect_status(page, "succeeded")
        expect(page.locator("#problem")).to_be_hidden()


def test_a_request_that_goes_silent_is_made_anew(visit):
    with serving(tap := tap_with(sse(RUNNING))) as client:
        page = visit("about:blank")
        page.clock.install()
        page.goto(str(client.base_url))
        expect_status(page, "running")
        with page.expect_request("**/screen?*"):
            page.route("**/screen?*", lambda route: None)
            tap.send(sse(("text", {"delta": "News"}), first_id=2))  # ends the request that is being held
        wait_until(lambda: page.clock.fast_forward(16_000) or page.is_visible("#run.stale"))
        page.unroute("**/screen?*")
        wait_until(lambda: page.clock.fast_forward(2_000) or not page.is_visible("#run.stale"))
