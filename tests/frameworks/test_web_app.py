"""The web-app guide's example: its server, its worker and two users' browsers."""

import json
import os
import runpy
import signal
import subprocess
import sys
from contextlib import contextmanager
from uuid import uuid4

import httpx2
import pytest
from playwright.sync_api import expect

from progress_adapters import Runs
from progress_adapters.web.server import listen, url_of
from tests.frameworks.looking import ended, question_of
from tests.support import ROOT, require_module
from tests.web.conftest import browser, visit  # noqa: F401
from tests.web.looking import expect_status

EXAMPLES = ROOT / "docs" / "examples"
USERS = {"ann": "her password", "bob": "his password"}
pytestmark = pytest.mark.slow


@pytest.fixture
def runs(tmp_path):
    yield (opened := Runs(f"sqlite:///{tmp_path}/runs.db"))
    opened.shutdown()


@contextmanager
def program(folder, *arguments, **options):
    env = os.environ | {"PYTHONPATH": str(EXAMPLES), "SHOP_USERS": json.dumps(USERS)}
    with open(folder / "log", "ab") as log:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=env, stderr=log, **options)
    try:
        yield
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()


def server(folder, listener):
    """Requests wait in the socket while it starts."""
    script = (
        "import socket, uvicorn\n"
        "server = uvicorn.Server(uvicorn.Config('web_app:app', log_level='warning'))\n"
        f"server.run([socket.socket(fileno={listener.fileno()})])"
    )
    return program(folder, "-c", script, pass_fds=[listener.fileno()])


def worker(folder):
    return program(folder, "-m", "huey.bin.huey_consumer", "web_app.queue", "--max-delay", "0.2")


def test_two_users_a_queue_and_an_approval_after_a_restart(visit, runs, tmp_path):  # noqa: F811
    require_module("huey")
    require_module("langgraph.checkpoint.sqlite")

    def logged_in(name):
        return visit(url, http_credentials={"username": name, "password": USERS[name]})

    def run_shown(page):
        page.wait_for_url("**/progress/#run=*")
        return page.url.partition("#run=")[2]

    def runs_of(name):
        return [run.run_id for run in runs.list(labels={"user": name})]

    with listen("127.0.0.1", 0) as listener:
        url = url_of(listener).rstrip("/")
        with server(tmp_path, listener):
            ann, bob = logged_in("ann"), logged_in("bob")
            # A browser may drop the first of two quick submissions, so the same request is sent for certain.
            lamp = ann.get_by_role("button", name="Find a lamp")
            lamp.evaluate("button => fetch(button.formAction, {method: 'POST'}).then(() => {})")
            lamp.dblclick()
            asked = run_shown(ann)
            expect_status(ann, "idle")
            bob.get_by_role("button", name="Find a desk").click()
            stopped = run_shown(bob)
            bob.get_by_role("button", name="Stop", exact=True).click()
            expect_status(bob, "cancelled")
            with worker(tmp_path):
                expect(ann.get_by_role("group", name="Buy the lamp for $19?")).to_be_visible(timeout=90_000)
                assert ended(runs, asked).status == "needs_input"
            ann.screenshot(path=tmp_path / "asking.png")
            assert (runs_of("ann"), runs_of("bob")) == ([asked], [stopped])

        with server(tmp_path, listener), httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
            his, address = ("bob", USERS["bob"]), f"/progress/runs/{asked}"
            [stage] = runs.questions(asked)
            assert client.get("/progress/runs", auth=("bob", "wrong")).status_code == 401
            assert asked not in client.get("/progress/runs", auth=his).text
            assert client.get(f"{address}/events", auth=his).status_code in (403, 404)
            answer = client.post(f"{address}/answer", json={"stage": stage, "value": True}, auth=his)
            assert answer.status_code in (403, 404)
            foreign = {"sec-fetch-site": "cross-site"}
            assert client.post(f"/orders/lamp?key={uuid4()}", headers=foreign, auth=his).status_code == 403

            ann.reload()
            ann.get_by_role("button", name="Yes").click(delay=50, timeout=60_000)
            expect_status(ann, "succeeded")
            expect(ann.locator("#result")).to_contain_text("placed")
            ann.screenshot(path=tmp_path / "bought.png")
            bob.goto(f"{url}/progress/")
            expect(bob.locator("#run")).to_contain_text("Find a desk")
            expect(bob.locator("body")).not_to_contain_text("lamp")

    bought, first = runs_of("ann")
    assert (first, runs_of("bob"), runs.view(stopped).stages) == (asked, [stopped], ())
    assert runs.view(bought).result == {"product": "lamp", "price": 19, "placed": True}
    assert "Traceback" not in (log := (tmp_path / "log").read_text()), log


@pytest.mark.parametrize("answer", [True, False, "stop"])
def test_a_graphs_interrupt_is_a_question_of_the_same_run(runs, answer):
    require_module("langgraph")
    run_id = runs.start(runpy.run_path(str(EXAMPLES / "langgraph_approval.py"))["buy"], "lamp")
    assert question_of(runs, run_id).message == "Buy the lamp for $19?"
    assert [stage.status for stage in runs.view(run_id).stages if stage.label == "purchase"] == ["unfinished"]
    if answer == "stop":
        runs.stop(run_id)
        assert ended(runs, run_id).status == "cancelled"
    else:
        runs.answer(run_id, None, answer)
        view = ended(runs, run_id)
        assert (view.status, view.result) == ("succeeded", {"product": "lamp", "price": 19, "placed": answer})
        assert ({stage.status for stage in view.stages}, view.warnings) == ({"done"}, ())
