"""Stopping and answering the runs of a store, from a server of its own or one mounted in an app."""

import json
import threading
from asyncio import CancelledError
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import uvicorn
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Mount

from progress_adapters import Emitter
from progress_adapters.stores import control
from progress_adapters.stores.opening import open_store
from progress_adapters.watching.feed import Settings
from progress_adapters.web.access import Access
from progress_adapters.web.app import app_for
from progress_adapters.web.server import in_background, listen
from progress_adapters.web.source_runs import SourceRuns
from progress_adapters.web.store_runs import StoreRuns
from tests.support import command, sse, wait_until
from tests.web.serving import (
    RESULT,
    RUNNING,
    client_of,
    serve_command,
    serving,
    serving_runs,
    statuses,
    tap_with,
)

FRIEND = "http://localhost:5173"


@pytest.fixture
def store(tmp_path):
    """It holds one run that has ended."""
    url = f"sqlite:///{tmp_path}/runs.db"
    with Emitter(url, run_id="old") as emit:
        emit.result("ok")
    return url


@contextmanager
def asking(store, *answer_types, run_id="job"):
    """A worker that asks for one answer of each type, and gives them as its result."""
    emit = Emitter(store, run_id=run_id)

    def work():
        with suppress(CancelledError), emit:
            emit.result([emit.ask(f"Question {n}?", answer_type=kind) for n, kind in enumerate(answer_types)])

    with ThreadPoolExecutor() as pool:
        worker = pool.submit(work)
        try:
            yield
        finally:
            with open_store(store) as opened:
                control.stop(opened, run_id)  # or a test that fails would leave it waiting
            worker.result(30)


def open_question(client, run_id="job"):
    def key():
        stages = client.get(f"runs/{run_id}/view").json()["stages"]
        return next((stage["key"] for stage in stages if stage["question"]), None)

    return wait_until(key)


@contextmanager
def mounted(runs, **access):
    """A client at the prefix under which another app has mounted ours."""
    app = Starlette(routes=[Mount("/a/progress", app_for(runs, Access(**access)))])
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))
    with (
        listen("127.0.0.1", 0) as listener,
        in_background(server, listener) as url,
        client_of(f"{url}/a/progress/") as client,
    ):
        yield client


def test_an_answer_is_checked_and_counts_once(store):
    with asking(store, bool), serving_runs(StoreRuns(store, Settings()), control=True) as client:
        stage = open_question(client)
        for body, status in [
            ("{", 400),
            (json.dumps({"stage": stage}), 400),
            (json.dumps({"stage": 1, "value": True}), 400),
            (json.dumps({"stage": "\ud800", "value": True}), 409),
            (json.dumps({"stage": stage, "value": "yes"}), 422),
            (json.dumps({"stage": stage, "value": "x" * 100_000}), 413),
            (json.dumps({"stage": stage, "value": False}), 204),
            (json.dumps({"stage": stage, "value": True}), 409),
        ]:
            assert client.post("/runs/job/answer", content=body).status_code == status, body[:50]
        assert wait_until(lambda: client.get("/runs/job/view").json()["result"]) == [False]


@pytest.mark.slow
def test_the_command_only_reads_unless_control_is_allowed(store):
    with asking(store, bool):
        with serve_command(store) as (_, url), client_of(url) as client:
            answer = {"stage": open_question(client), "value": True}
            for action in ("stop", "answer"):
                assert client.post(f"/runs/job/{action}", json=answer).status_code == 403
            assert client.post("/page/runs/job/stop").status_code == 403
            assert client.get("/page/runs/job/screen").json()["actions"] == []
        with serve_command(store, "--allow-control") as (_, url), client_of(url) as client:
            assert [client.post(f"/runs/{run}/stop").status_code for run in ("job", "old", "no")] == [
                202,
                204,
                404,
            ]
            wait_until(lambda: statuses(client) == {"job": "cancelled", "old": "succeeded"})


def test_control_needs_a_store():
    done = command("serve", "--allow-control")
    assert (done.returncode, b"needs a store" in done.stderr) == (2, True)


@pytest.mark.parametrize(("origins", "status"), [([], 403), (["*"], 403), ([FRIEND], 204)])
def test_another_site_controls_only_if_it_is_named(origins, status, store):
    with serving_runs(StoreRuns(store, Settings()), control=True, origins=origins, token="s3cret") as client:
        assert client.post("/runs/old/stop").status_code == 401
        assert client.post("/runs/old/stop?token=s3cret", headers={"origin": FRIEND}).status_code == status


def test_every_route_of_a_mounted_app_asks_authorize(store):
    runs = StoreRuns(store, Settings())
    routes = app_for(runs, Access()).routes
    assert len(routes) > 10
    with mounted(runs, control=True, authorize=lambda request, run_id, action: None) as client:
        for route in routes:
            path = route.path_format.format(id="old", scenario="normal").removeprefix("/")
            response = client.request("POST" if "POST" in route.methods else "GET", path)
            assert response.status_code == (404 if "demos" in path else 403), path


@pytest.mark.parametrize("style", ["plain", "async", "raising"])
def test_authorize_decides_for_each_run_and_action(style, store):
    with Emitter(store, run_id="mine") as emit:
        emit.result("ok")
    threads = set()

    def plain(request, run_id, action):
        threads.add(threading.current_thread().name)
        return request.headers["x-user"] == "me" and run_id in (None, "mine") and action != "answer"

    async def awaited(*asked):
        return plain(*asked)

    def raising(*asked):
        if not plain(*asked):
            raise HTTPException(403)
        return True

    authorize = {"plain": plain, "async": awaited, "raising": raising}[style]
    with mounted(StoreRuns(store, Settings()), control=True, authorize=authorize) as client:
        client.headers.update({"x-user": "me", "host": "app.example"})
        assert [run["id"] for run in client.get("runs").json()["runs"]] == ["mine"]
        assert [run["id"] for run in client.get("page/runs").json()["runs"]] == ["mine"]
        assert [client.get(f"runs/{run}/view").status_code for run in ("mine", "old")] == [200, 403]
        assert client.get("page/runs/mine/screen").json()["actions"] == ["stop"]
        assert client.get("", headers={"x-user": "you"}).status_code == 403
    assert all("worker" in name for name in threads) == (style != "async")  # it never blocks the loop


def test_a_mounted_app_starts_its_readers_and_knows_its_own_paths():
    with mounted(SourceRuns([tap_with(sse(RESULT))], Settings()), origins=["*"]) as client:
        assert "event: result" in client.get("runs/1/events").text
        foreign = {"origin": FRIEND}
        assert [client.get(path, headers=foreign).status_code for path in ("", "page/runs")] == [200, 403]


@pytest.mark.slow
def test_without_control_the_page_shows_a_question_and_no_button(visit):
    question = {"message": "Go on?", "schema": {"type": "boolean"}}
    with serving(tap_with(sse(("progress", {**RUNNING[1], "question": question})))) as client:
        page = visit(client.base_url)
        expect(page.locator("#questions")).to_contain_text("Go on?")
        assert page.locator("#run").get_by_role("button").count() == 0
