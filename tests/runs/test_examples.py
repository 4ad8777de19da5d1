"""The examples of the guide to web apps."""

import runpy
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from progress_adapters.web.server import listen, url_of
from tests.runs.works import ended, question
from tests.support import ROOT, require_module
from tests.web.conftest import browser, visit  # noqa: F401
from tests.web.looking import expect_status
from tests.web.serving import client_of

EXAMPLES = ROOT / "docs" / "examples"
pytestmark = pytest.mark.slow


@contextmanager
def web_app(listener, folder):
    """The example under uvicorn, until a SIGTERM. Requests wait in the socket while it starts."""
    descriptor = listener.fileno()
    script = (
        f"import socket, sys, uvicorn; sys.path.insert(0, {str(EXAMPLES)!r})\n"
        "server = uvicorn.Server(uvicorn.Config('web_app:app', log_level='warning'))\n"
        f"server.run([socket.socket(fileno={descriptor})])"
    )
    call = [sys.executable, "-c", script]
    with subprocess.Popen(call, cwd=folder, pass_fds=[descriptor], stderr=subprocess.PIPE) as process:
        try:
            yield
        finally:
            process.terminate()
            assert b"Traceback" not in (errors := process.stderr.read()), errors.decode()


def test_the_web_app_in_a_browser(visit, runs, tmp_path):  # noqa: F811
    def order(product):
        page.goto(url)
        page.get_by_role("button", name=f"Find a {product}").click()
        expect(page.locator("#stages")).to_contain_text(f"Looking for a {product}")
        return page.url.partition("#run=")[2]

    with listen("127.0.0.1", 0) as listener:
        url = url_of(listener)
        with web_app(listener, tmp_path):
            page = visit(url)
            answered = order("lamp")
            page.reload()
            expect(page.get_by_role("group", name="Buy the lamp for $19?")).to_be_visible()
            page.reload()
            expect_status(page, "running")
            page.screenshot(path=tmp_path / "asking.png")
            page.get_by_role("button", name="Yes").click()
            expect_status(page, "succeeded")

            stopped = order("desk")
            page.get_by_role("button", name="Stop", exact=True).click()
            expect_status(page, "cancelled")
            interrupted = order("lamp")

        with web_app(listener, tmp_path), client_of(url) as client:
            page.goto(url)
            page.get_by_role("link", name="History").click()
            expect(page.locator("#runs a[href*='#run=']")).to_have_count(3)
            expect(page.locator("#run")).to_contain_text("The worker was shut down")
            for run_id, status in (stopped, "cancelled"), (answered, "succeeded"):
                page.locator(f"#runs a[href$='{run_id}']").click()
                expect_status(page, status)
            expect(page.locator("#result")).to_contain_text("South")
            page.screenshot(path=tmp_path / "history.png")
            assert client.get("/progress/runs", headers={"host": "other.example"}).status_code == 403

    assert [run.run_id for run in runs.list()] == [interrupted, stopped, answered]
    assert runs.view(answered).result == {"shop": "South", "price": 19, "placed": True}


@pytest.mark.parametrize("answer", [True, False, "stop"])
def test_a_graphs_interrupt_is_a_question_of_the_same_run(runs, answer):
    require_module("langgraph")
    run_id = runs.start(runpy.run_path(str(EXAMPLES / "langgraph_approval.py"))["buy"], "lamp")
    stage = question(runs, run_id)
    waiting = runs.view(run_id)
    assert (waiting.status, waiting.stages[-1].question.message) == ("running", "Buy the lamp for $19?")
    if answer == "stop":
        runs.stop(run_id)
        assert ended(runs, run_id).status == "cancelled"
    else:
        runs.answer(run_id, stage, answer)
        view = ended(runs, run_id)
        assert (view.status, view.result) == ("succeeded", {"product": "lamp", "price": 19, "placed": answer})
        assert [stage.label for stage in view.stages].count("quote") == 1
        assert view.warnings == ()
