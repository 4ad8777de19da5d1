"""`Runs.response` and `Runs.app`, in a FastAPI app on a socket."""

from contextlib import contextmanager
from itertools import islice

import pytest
from fastapi import BackgroundTasks, FastAPI

from progress_adapters import Runs, watch
from tests.control.works import asks, ended, question
from tests.emitter.serving import served
from tests.support import wait_until
from tests.web.serving import client_of, frames

FRIEND = "https://app.example"


@contextmanager
def serving(url, authorize=lambda request, run_id, action: True, afterwards=list, **options):
    """A server that shares only the store with the worker."""
    app, runs = FastAPI(), Runs(url)
    app.mount("/progress", runs.app(authorize=authorize, **options))

    @app.get("/events/{run_id}")
    async def events(run_id: str, tasks: BackgroundTasks):
        tasks.add_task(afterwards)
        response = runs.response(run_id)
        response.set_cookie("seen", "yes")
        return response

    with served(app) as base, client_of(base) as client:
        yield client


def test_a_client_that_leaves_resumes_at_another_server(any_url):
    runs = Runs(any_url)
    run_id = runs.start(asks)
    with serving(any_url) as first, first.stream("GET", f"/events/{run_id}") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        before = list(islice(frames(response), 2))
    runs.answer(run_id, question(runs, run_id), True)
    with serving(any_url) as second:
        after = list(frames(second.get(f"/events/{run_id}", headers={"last-event-id": "2"})))
        assert [frame["id"] for frame in before + after] == ["1", "2", "3", "4"]
        assert after[-1]["data"] == {"lamp": True}
        assert second.get(f"/events/{run_id}", headers={"last-event-id": "4"}).status_code == 204
        *_, view = watch(f"{second.base_url}/events/{run_id}")
        assert (view.status, view.ended_at) == ("succeeded", runs.view(run_id).ended_at)


def test_a_response_refuses_in_json_and_keeps_what_the_endpoint_adds(runs, url, tmp_path):
    calls = []
    with serving(url, afterwards=lambda: calls.append(1)) as client:
        assert client.get("/events/a").status_code == 404
        runs.start(lambda emit: "done", run_id="a")
        assert client.get("/events/a").cookies["seen"] == "yes"
        wait_until(lambda: len(calls) == 2)
        refusal = client.get("/events/a", headers={"last-event-id": "x"})
        assert (refusal.status_code, "Last-Event-ID" in refusal.json()["detail"]) == (400, True)


def test_a_store_that_cannot_be_read_is_a_503_that_does_not_name_it(url, tmp_path):
    with serving(url) as client:
        (tmp_path / "runs.db").write_text("This is no database, and long enough to show it.")
        refusal = client.get("/events/a")
    assert (refusal.status_code, "runs.db" in refusal.text) == (503, False)


@pytest.mark.parametrize("options", [{}, {"authorize": None}, {"authorize": True}])
def test_there_is_no_app_without_authorize(runs, options):
    with pytest.raises(TypeError, match="authorize"):
        runs.app(**options)


def owns(request, run_id, action):
    user = request.headers.get("x-user")
    return user is not None and (action == "list" or run_id.startswith(f"{user}-"))


async def owns_async(request, run_id, action):
    return owns(request, run_id, action)


@pytest.mark.parametrize("authorize", [owns, owns_async])
def test_authorize_guards_every_route(runs, url, authorize):
    for run_id in "ada-1", "bob-1":
        runs.start(asks, run_id=run_id)
    answer = {"stage": question(runs, "ada-1"), "value": True}
    reads = ["runs/ada-1/view", "runs/ada-1/views", "runs/ada-1/events", "page/runs/ada-1/screen"]
    writes = ["runs/ada-1/stop", "runs/ada-1/answer", "page/runs/ada-1/retry"]
    with serving(url, authorize) as client:
        for path in "", "runs", "page/runs":
            assert client.get(f"/progress/{path}").status_code == 403
        client.headers["x-user"] = "bob"
        assert {client.get(f"/progress/{path}").status_code for path in reads} == {403}
        assert {client.post(f"/progress/{path}", json=answer).status_code for path in writes} == {403}
        for path in "page/runs/ada-1/stop", "page/runs/ada-1/answer", "page/demos/normal", "stream":
            assert client.post(f"/progress/{path}", json=answer).status_code == 404
        for path in "runs", "page/runs":
            assert [run["id"] for run in client.get(f"/progress/{path}").json()["runs"]] == ["bob-1"]
        assert client.post("/progress/runs/bob-1/stop").status_code == 202
        client.headers["x-user"] = "ada"
        assert client.post("/progress/runs/ada-1/answer", json=answer).status_code == 204
    assert [ended(runs, run_id).status for run_id in ("ada-1", "bob-1")] == ["succeeded", "cancelled"]


def test_another_site_may_stop_a_run_only_if_it_is_named(runs, url):
    stop = f"/progress/runs/{runs.start(asks)}/stop"
    with serving(url, allow_origins=[FRIEND.upper() + "/"]) as client:
        assert client.post(stop, headers={"origin": "https://other.example"}).status_code == 403
        assert client.post(stop, headers={"origin": FRIEND}).status_code == 202
    with pytest.raises(ValueError, match="allow_origins takes an origin"):
        runs.app(authorize=owns, allow_origins=["app.example"])
