"""`Runs.response` and `Runs.app`, in a FastAPI app on a socket."""

from contextlib import ExitStack, contextmanager
from itertools import islice, product

import pytest
from fastapi import BackgroundTasks, FastAPI

from progress_adapters import Emitter, Runs, watch
from tests.emitter.serving import served
from tests.redis_streams.processes import RedisServer
from tests.runs.works import asks, ended, question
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
    writes = [f"{page}runs/ada-1/{action}" for page in ("", "page/") for action in ("stop", "answer")]
    writes.append("page/runs/ada-1/retry")
    with serving(url, authorize) as client:
        for path in "", "runs", "page/runs":
            assert client.get(f"/progress/{path}").status_code == 403
        client.headers["x-user"] = "bob"
        assert {client.get(f"/progress/{path}").status_code for path in reads} == {403}
        assert {client.post(f"/progress/{path}", json=answer).status_code for path in writes} == {403}
        for path in "page/demos/normal", "stream":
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


def labels_of(request):
    return {"user": user} if (user := request.headers.get("x-user")) else None


def test_labels_scope_the_list_and_every_route(any_runs, any_url):
    asked = []
    any_runs.start(asks, run_id="ada-1", title="Lamp", labels={"user": "ada"})
    for number in range(3):
        any_runs.queue(f"bob-{number}", labels={"user": "bob"})
    answer = {"stage": question(any_runs, "ada-1"), "value": True}
    with serving(any_url, lambda *call: asked.append(call[1:]) or True, labels=labels_of) as client:
        assert client.get("/progress/runs").json()["code"] == "forbidden"
        client.headers["x-user"] = "bob"
        for path in "view", "views", "events", "questions":
            assert client.get(f"/progress/runs/ada-1/{path}").status_code == 404
        assert client.get("/progress/page/runs/ada-1/screen").status_code == 404
        for page, action in product(("", "page/"), ("stop", "answer")):
            assert client.post(f"/progress/{page}runs/ada-1/{action}", json=answer).status_code == 404
        first = client.get("/progress/runs?limit=2").json()
        rest = client.get("/progress/runs?limit=2&before=bob-1").json()
        assert [run["id"] for run in first["runs"] + rest["runs"]] == ["bob-2", "bob-1", "bob-0"]
        assert (first["has_more"], rest["has_more"]) == (True, False)
        assert client.get(f"/progress/runs?limit=2&revision={first['revision']}").status_code == 304
        assert client.get("/progress/runs?search=lamp").json()["runs"] == []
        assert set(asked) == {(None, "list")}
        client.headers["x-user"] = "ada"
        assert client.get("/progress/runs?search=lamp&waiting=1").json()["runs"][0]["title"] == "Lamp"
        assert client.post("/progress/runs/ada-1/answer", json=answer).status_code == 204
        assert asked[-1] == ("ada-1", "answer")


def test_an_authorize_that_raises_costs_only_that_run(runs, url, caplog):
    for run_id in "known", "unknown":
        runs.queue(run_id)
    with serving(url, lambda request, run_id, action: {None: True, "known": True}[run_id]) as client:
        assert [run["id"] for run in client.get("/progress/runs").json()["runs"]] == ["known"]
        refusal = client.get("/progress/runs/unknown/view")
    assert (refusal.status_code, refusal.json()["code"]) == (500, "authorize_failed")
    assert "KeyError" in caplog.text


def test_a_paused_run_named_dots_tells_its_question_and_its_next_run(runs, url):
    runs.start(lambda emit: emit.pause("Buy?", answer_type=bool, state="hunter2"), run_id="..")
    ended(runs, "..")
    with serving(url) as client:
        assert client.get("/progress/runs/~../view").json()["status"] == "needs_input"
        asked = client.get("/progress/runs/~../questions").json()["questions"]
        assert asked == {"question-1": {"message": "Buy?", "schema": {"type": "boolean"}}}
        first, second = (client.post("/progress/runs/~../answer", json={"value": v}) for v in (True, False))
        assert (second.status_code, second.json()["code"]) == (409, "not_open")
        assert client.get("/progress/runs/~../questions").json()["next_run"] == first.json()["run_id"]


@pytest.mark.parametrize("timings", [True, False])
def test_an_id_that_is_used_again_shows_each_user_only_their_own_run(runs, url, timings):
    with serving(url, labels=lambda request: {"user": request.query_params["user"]}) as client:

        def seen_by(user):
            return client.get(f"/progress/runs/a/view?user={user}").json().get("result")

        for user, other in ("ann", "bob"), ("bob", "ann"), ("ann", "bob"):
            with Emitter(url, run_id="a", labels={"user": user}, timings=timings) as emit:
                emit.result(user)
            assert (seen_by(other), seen_by(user), seen_by(user)) == (None, user, user)
            runs.delete("a")


def test_a_viewer_never_learns_where_the_store_is(url, tmp_path):
    def everything(client, run_id):
        paths = [f"runs/{run_id}/view", f"runs/{run_id}/questions", f"page/runs/{run_id}/screen", "page/runs"]
        replies = [client.get(f"/progress/{path}") for path in paths]
        return "".join(reply.text for reply in [*replies, client.post(f"/progress/runs/{run_id}/stop")])

    with serving(f"{url}?wait=0.2") as client:
        wait_until(lambda: client.get("/progress/runs/unknown/view").json()["ended"])
        assert "runs.db" not in everything(client, "unknown") + everything(client, "another")
    with ExitStack() as redis:
        server = redis.enter_context(RedisServer(tmp_path))
        Runs(server.url).queue("a")
        with serving(f"{server.url}?wait=0.2") as client:
            said = everything(client, "a")
            redis.close()
            assert f":{server.port}" not in said + everything(client, "a") + everything(client, "b")
