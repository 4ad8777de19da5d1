"""The page shows what the server says now, of the run that the address names."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from progress_adapters.sources.files import File
from progress_core import EndOfInput
from progress_core.view import PREVIEW
from tests.support import FIXTURES, free_port, sse
from tests.web.looking import expect_status
from tests.web.serving import ERROR, RESULT, RUNNING, lines, serve_command, serving, tap_with

pytestmark = pytest.mark.slow
CANCELLED = ("stop", {"reason": "cancelled"})


@pytest.mark.parametrize(
    ("before", "status", "after"),
    [
        (sse(RESULT), "succeeded", sse(ERROR)),
        (lines(("job", CANCELLED)), "cancelled", lines(("job", ERROR))),
        (lines(("monday", RESULT)), "succeeded", lines(("tuesday", ERROR))),
    ],
    ids=["no id", "the same id", "another id"],
)
def test_an_ended_run_greys_without_its_server_and_gives_way_to_the_next(before, status, after, visit):
    port = free_port()
    with serving(tap_with(before), port=port) as client:
        page = visit(client.base_url)
        expect_status(page, status)
    expect(page.locator("#run")).to_have_class("stale")
    expect(page).to_have_title(re.compile("^Disconnected · "))
    with serving(tap_with(after), port=port):
        expect_status(page, "failed")
        expect(page).to_have_title(re.compile("^Failed · "))
        expect(page.locator("#problem")).to_be_hidden()


def test_a_restart_that_the_page_slept_through_is_noticed(visit, tmp_path):
    port, path = free_port(), tmp_path / "run.sse"
    page = visit("about:blank")
    page.clock.install(time=0)
    for answer in ("first", "second"):  # the same id, status and times
        path.write_bytes(sse(("result", answer)))
        with serve_command(path, port=port, stdin=subprocess.DEVNULL) as (_, url):
            page.goto(url) if answer == "first" else page.clock.resume()
            expect(page.locator("#result")).to_have_text(answer)
            page.clock.pause_at(3600 if answer == "first" else 7200)


def test_a_link_waits_for_its_run_and_lets_go_of_one_that_the_server_lacks(visit):
    port, tap = free_port(), tap_with(lines(("other", RUNNING)))
    with serving(tap, port=port) as client:
        page = visit(f"{client.base_url}/#run=job")
        expect(page.get_by_role("alert")).to_contain_text("no run with this id")
        tap.send(lines(("job", RESULT)))
        expect_status(page, "succeeded")
        expect(page.locator("#problem")).to_be_hidden()
    with serving(tap_with(lines(("other", RUNNING))), port=port):
        expect(page.get_by_role("alert")).to_contain_text("no run with this id")
        expect(page.locator("#run")).to_be_hidden()
        assert (page.title(), page.url.partition("#")[2]) == ("agent-progress", "run=job")


def test_the_address_names_the_run_on_screen(visit):
    tap = tap_with()
    with serving(tap) as client:
        page = visit(client.base_url)
        expect(page).to_have_url(re.compile("#run=1$"))
        tap.send(lines(("first", RESULT), ("second", ERROR)))
        expect(page).to_have_url(re.compile("#run=first$"))
        page.get_by_role("link", name="second").click()
        expect_status(page, "failed")
        page.evaluate("""() => new MutationObserver(() => window.flashed ||= !empty.hidden)
            .observe(empty, {attributes: true})""")
        page.go_back()
        expect_status(page, "succeeded")
        page.evaluate("location.hash = ''")
        expect(page).to_have_url(re.compile("#run=first$"))
        assert not page.evaluate("window.flashed")


def test_retry_is_offered_once_it_can_help_and_back_undoes_it(visit, tmp_path):
    path = tmp_path / "run.sse"
    path.write_bytes(sse(RUNNING))
    with serving(File(str(path))) as client:
        page = visit(client.base_url)
        expect_status(page, "incomplete")
        assert page.locator("#retry").is_hidden()
        path.write_bytes(sse(RUNNING, RESULT))
        page.get_by_role("button", name="Retry").click()
        expect_status(page, "succeeded")
        page.go_back()
        expect_status(page, "incomplete")


def test_a_refused_get_is_told_in_the_viewer_s_language_and_retried(visit):
    refusal = "The server answered HTTP 403 Forbidden. Check the credentials. It said: <b>$& {0}"
    tap = tap_with(EndOfInput(refusal, code="http_status"), sse(RESULT))
    tap.repeat = "safe"
    with serving(tap) as client:
        page = visit(f"{client.base_url}/?lang=zh")
        expect(page.locator("#cause")).to_have_text(
            "服务器返回了 HTTP 403 Forbidden。请检查凭据。返回内容：<b>$& {0}"
        )
        page.get_by_role("button", name="重试").press("Enter")
        expect_status(page, "succeeded")


def test_a_question_that_differs_only_in_its_preview_is_another(visit):
    def asking(command):
        question = {"message": "Allow it?", "schema": {"type": "boolean", PREVIEW: command}}
        return "progress", {"stage": "ask", "status": "running", "question": question}

    tap = tap_with(sse(asking("ls")))
    with serving(tap) as client:
        page = visit(client.base_url)
        expect(page.locator(".preview")).to_have_text("ls")
        tap.send(sse(asking("git push"), first_id=2))
        expect(page.locator(".preview")).to_have_text("git push")


def test_a_run_that_says_it_was_truncated_has_no_retry():
    cut, truncated = tap_with(sse(RUNNING), EndOfInput()), tap_with(sse(("stop", {"reason": "truncated"})))
    cut.repeat = truncated.repeat = "safe"
    with serving(cut, truncated) as client:
        for run_id, is_offered in [("tap", True), ("tap (2)", False)]:
            client.get(f"/runs/{run_id}/events")
            assert client.get(f"/page/runs/{run_id}/screen").json()["can_retry"] == is_offered


def test_a_cut_last_line_is_reported(visit, tmp_path):
    path = tmp_path / "runs.jsonl"
    path.write_text(lines(("a", RESULT)) + '{"run": "b", "event": "err')
    with serving(File(str(path))) as client:
        page = visit(client.base_url)
        expect_status(page, "succeeded")
        expect(page.locator('#run-list [data-status="incomplete"]')).to_contain_text("cut off")
        assert str(tmp_path) not in page.content()


def test_more_tabs_than_connections_all_follow_a_live_run(browser):
    tap = tap_with(sse(RUNNING))
    with serving(tap) as client, browser.new_context(reduced_motion="reduce") as window:
        tabs = [window.new_page() for _ in range(8)]
        for tab in tabs:
            tab.goto(str(client.base_url))
            expect_status(tab, "running")
        tap.send(sse(RESULT, first_id=2))
        for tab in tabs:
            expect_status(tab, "succeeded")


def test_the_page_asks_for_a_missing_token_and_keeps_the_link(visit):
    paths = [str(FIXTURES / name) for name in ("minagent.sse", "error-plain-text.sse")]
    with serving(*map(File, paths), token="a+b&c#d%41") as client:
        page = visit(f"{client.base_url}/#run=error-plain-text.sse")
        page.get_by_label("Enter the token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
        page.get_by_label("Enter the token").fill("a+b&c#d%41")
        page.keyboard.press("Enter")
        expect_status(page, "failed")
